package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// desktopConfig returns the Claude Desktop configuration that starts this program
// as the agent. It relies on no PATH, HOME or working folder: the client gives none.
func desktopConfig(home string, variables map[string]string) (string, error) {
	home, err := filepath.Abs(home)
	if err != nil {
		return "", err
	}
	command, err := lastingExecutable(home)
	if err != nil {
		return "", fmt.Errorf("keeping a copy of liop in %s: %w", home, err)
	}
	variables["LIOP_HOME"] = home

	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err = encoder.Encode(map[string]any{"mcpServers": map[string]any{
		"liop": map[string]any{"command": command, "env": variables},
	}})
	return text.String(), err
}

// goRunFolder matches the two places from which `go run` starts a program: its
// work folder, and an entry of the build cache.
var goRunFolder = regexp.MustCompile(`/(go-build\d+|[0-9a-f]{64}-d)/`)

// lastingExecutable returns this program's path, or that of a copy in home if the original will be cleaned away.
func lastingExecutable(home string) (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	kept := filepath.Join(home, "bin", filepath.Base(self))
	temporary := goRunFolder.MatchString(filepath.ToSlash(self)) ||
		strings.HasPrefix(self, filepath.Clean(os.TempDir())+string(filepath.Separator))
	if !temporary || self == kept {
		return self, nil
	}
	return kept, copyExecutable(self, kept)
}

// copyExecutable renames the copy into place, because an agent may be running the old one.
func copyExecutable(from, to string) error {
	original, err := os.Open(from)
	if err != nil {
		return err
	}
	defer original.Close()
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(to), ".liop-*")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = io.Copy(draft, original)
	if err := errors.Join(err, draft.Chmod(0o700), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), to)
}
