// Package agent is the desktop agent: an MCP server on stdio whose tools are
// those of a whole mesh. Start at [Run].
package agent

import (
	"context"

	"github.com/liop/liop/shared/bridge"
	"github.com/liop/liop/shared/client"
	"github.com/liop/liop/shared/identity"
	"github.com/liop/liop/shared/mesh"
	"github.com/liop/liop/shared/protocol"
	"github.com/liop/liop/shared/router"
)

// Run serves MCP on the standard streams, under the identity kept in the home
// folder, until the input or ctx ends. The handshake does not wait for the mesh.
func Run(ctx context.Context, s *Settings) error {
	home, err := identity.Home()
	if err != nil {
		return err
	}
	key, err := identity.LoadAgent(home)
	if err != nil {
		return err
	}
	s.Logger.Info("LIOP Guard is active: logic goes to the data, and only verified results come back",
		"version", protocol.Version, "peer", key.ID(), "nexus", s.NexusURL, "bootstrap", s.Bootstrap)

	options := s.RouterOptions()
	options.Mesh.Key = key
	routes := router.New(options)
	defer routes.Close()
	return bridge.ServeStdio(ctx, routes, &bridge.Options{Logger: s.Logger})
}

// MeshOptions describe a peer of the configured mesh that only dials, under a key of its own that is not kept.
func (s *Settings) MeshOptions() *mesh.Options {
	options := &mesh.Options{NexusURL: s.NexusURL, Bootstrap: s.Bootstrap, WAN: s.WAN, Logger: s.Logger}
	if s.DockerMap {
		options.Locate = demoContainers.locate
	}
	return options
}

// RouterOptions describe a router on such a peer.
func (s *Settings) RouterOptions() *router.Options {
	return &router.Options{
		Options: client.Options{
			Mesh:              *s.MeshOptions(),
			ExpectedProviders: s.ExpectedProviders,
			DiscoveryTimeout:  s.DiscoveryTimeout,
		},
		FullDescriptions: !s.CompactDescriptions,
		QueryBudget:      s.QueryBudget,
	}
}
