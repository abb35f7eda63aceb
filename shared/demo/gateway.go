package demo

import (
	"fmt"
	"net/http"
	"net/netip"
	"strings"

	"github.com/liop/liop/shared/admin"
	"github.com/liop/liop/shared/bridge"
	"github.com/liop/liop/shared/client"
	"github.com/liop/liop/shared/mesh"
	"github.com/liop/liop/shared/router"
)

// tokenHeaderPrefix, followed by a node's name, is a header in its canonical form.
const tokenHeaderPrefix = "Liop-Token-"

// startGateway returns /mcp for the Nexus whose HTTP server is at nexus: an agent
// that joins as any other does, and has no tokens but those of the request in hand.
func startGateway(nexus netip.AddrPort, o Options, running *Running) (http.Handler, error) {
	if nexus.Addr().Unmap().IsUnspecified() {
		nexus = netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), nexus.Port())
	}
	log := o.Logger.With("part", "gateway")
	routes := router.New(&router.Options{Options: client.Options{
		Mesh:  mesh.Options{NexusURL: "http://" + nexus.String(), Logger: log},
		Token: func(string) string { return "" }, // nil would read the environment
	}})
	running.onClose(func() { routes.Close() })

	// Public, because each node judges the caller's token itself.
	handler, err := bridge.NewHandler(routes, &bridge.HandlerOptions{Access: admin.Public(), AllowedHosts: o.AllowedHosts, Logger: log})
	if err != nil {
		return nil, fmt.Errorf("LIOP_ALLOWED_HOSTS: %w", err)
	}
	running.onClose(func() { handler.Close() })
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		handler.ServeHTTP(w, r.WithContext(client.WithTokens(r.Context(), requestTokens(r))))
	}), nil
}

func requestTokens(r *http.Request) client.Tokens {
	tokens := client.Tokens{ByName: map[string]string{}, Bearer: bridge.BearerToken(r)}
	for header, values := range r.Header {
		if name, ok := strings.CutPrefix(header, tokenHeaderPrefix); ok {
			tokens.ByName[admin.Slug(name)] = values[0]
		}
	}
	return tokens
}
