package server

import (
	"context"
	"fmt"
	"net/url"
	"slices"

	"github.com/liop/liop/shared/protocol"
)

type prompt struct {
	protocol.Prompt
	render func(context.Context, map[string]string) (string, error)
}

type resource struct {
	protocol.Resource
	read func(context.Context) string
}

// Catalog lists the server's tools, prompts and resources, in the order in which they were added.
func (s *Server) Catalog(context.Context) protocol.Catalog {
	s.mu.RLock()
	defer s.mu.RUnlock()
	var catalog protocol.Catalog
	for _, t := range s.tools {
		catalog.Tools = append(catalog.Tools, t.describe())
	}
	for _, p := range s.prompts {
		catalog.Prompts = append(catalog.Prompts, p.Prompt)
	}
	for _, r := range s.resources {
		catalog.Resources = append(catalog.Resources, r.Resource)
	}
	return catalog
}

// AddPrompt adds a prompt, or replaces the one of that name. The text that
// render returns is the owner's own, and is not shielded.
func (s *Server) AddPrompt(p protocol.Prompt, render func(ctx context.Context, arguments map[string]string) (string, error)) error {
	if p.Name == "" || p.Name != toolName(p.Name) {
		return fmt.Errorf("%q cannot name a prompt; use 1 to %d letters, digits, _ and -", p.Name, maxToolName)
	}
	return s.update(func() error {
		s.prompts = append(slices.DeleteFunc(s.prompts, func(old prompt) bool { return old.Name == p.Name }), prompt{p, render})
		return nil
	})
}

// GetPrompt renders a prompt.
func (s *Server) GetPrompt(ctx context.Context, name string, arguments map[string]string) (string, error) {
	p, err := find(s, &s.prompts, "prompt", name, func(p prompt) string { return p.Name })
	if err != nil {
		return "", err
	}
	for _, argument := range p.Arguments {
		if argument.Required && arguments[argument.Name] == "" {
			return "", protocol.Refuse(protocol.ErrInvalid, "the prompt %s needs the argument %q; pass it", name, argument.Name)
		}
	}
	text, err := p.render(ctx, arguments)
	if err != nil {
		return "", s.handlerError(err)
	}
	return text, nil
}

// AddResource publishes a text, or replaces the one at that URI. The text is
// the owner's own, and is not shielded.
func (s *Server) AddResource(r protocol.Resource, text string) error {
	if uri, err := url.Parse(r.URI); err != nil || uri.Scheme == "" || r.Name == "" {
		return fmt.Errorf("the resource %q needs a name and an absolute URI, such as liop://docs/guide", r.URI)
	}
	return s.update(func() error {
		s.setResource(resource{r, func(context.Context) string { return text }})
		return nil
	})
}

func (s *Server) setResource(r resource) {
	s.resources = append(slices.DeleteFunc(s.resources, func(old resource) bool { return old.URI == r.URI }), r)
}

// ReadResource returns a resource's text.
func (s *Server) ReadResource(ctx context.Context, uri string) (string, error) {
	r, err := find(s, &s.resources, "resource", uri, func(r resource) string { return r.URI })
	if err != nil {
		return "", err
	}
	return r.read(ctx), nil
}

// find looks up an entry of one of the server's lists.
func find[T any](s *Server, list *[]T, kind, name string, nameOf func(T) string) (found T, err error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.closed {
		return found, errClosed
	}
	var names []string
	for _, entry := range *list {
		if nameOf(entry) == name {
			return entry, nil
		}
		names = append(names, nameOf(entry))
	}
	return found, protocol.Refuse(protocol.ErrNotFound, "there is no %s %.80q; use one of %q", kind, name, names)
}
