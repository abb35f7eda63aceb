package bridge

import (
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"strings"

	"github.com/liop/liop/shared/internal/token"
)

// hosts are the names, besides those of loopback, under which a handler answers.
// Checking them stops a web page, also one whose own name it has pointed at us.
type hosts map[string]bool

var hostName = regexp.MustCompile(`^[a-z0-9_.-]+$`)

func parseHosts(names []string) (hosts, error) {
	allowed := hosts{}
	for _, name := range names {
		host := strings.ToLower(name)
		if address, err := netip.ParseAddr(strings.Trim(host, "[]")); err == nil {
			host = address.String()
		} else if !hostName.MatchString(host) {
			return nil, fmt.Errorf("%q cannot be an allowed host; give a name or an IP address, with no scheme, port or wildcard", name)
		}
		allowed[host] = true
	}
	return allowed, nil
}

func (h hosts) allow(u *url.URL) bool {
	host := strings.ToLower(u.Hostname())
	if address, err := netip.ParseAddr(host); err == nil {
		return address.IsLoopback() || h[address.String()]
	}
	return host == "localhost" || h[host]
}

// check goes by the headers alone: behind a Docker port, no address of the connection is loopback.
func (h hosts) check(r *http.Request) *httpError {
	const mend = "use localhost, or have the owner allow the name (on a Nexus, with LIOP_ALLOWED_HOSTS)"
	if !h.allow(&url.URL{Host: r.Host}) {
		return refuse(http.StatusForbidden, "this server does not answer to the host %.100q; %s", r.Host, mend)
	}
	for _, origin := range r.Header.Values("Origin") {
		if u, err := url.Parse(origin); err != nil || u.Scheme != "http" && u.Scheme != "https" || !h.allow(u) {
			return refuse(http.StatusForbidden, "this server does not answer pages from %.100q; %s", origin, mend)
		}
	}
	return nil
}

// BearerToken returns the token in a request's Authorization header, or "".
func BearerToken(r *http.Request) string {
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(secret)
}

// authenticate returns the id of the request's token, which is empty under public access.
func (h *Handler) authenticate(r *http.Request) (tokenID string, _ *httpError) {
	if h.access.Public() {
		return "", nil
	}
	secret := BearerToken(r)
	if secret == "" {
		return "", refuse(http.StatusUnauthorized, `this server needs a token; ask its owner for one, and send it as "Authorization: Bearer TOKEN"`)
	}
	verifiers, err := h.access.Verifiers(r.Context())
	if err != nil {
		return "", refuse(http.StatusInternalServerError, "%s", h.bridge.explain("authenticate", err))
	}
	offered := token.Derive(secret).Verifier
	for _, verifier := range verifiers {
		if verifier.PublicKey.Equal(offered.PublicKey) {
			return verifier.ID, nil
		}
	}
	return "", refuse(http.StatusUnauthorized, "the token is wrong or was revoked; ask the server's owner for a new one")
}
