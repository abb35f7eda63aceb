package agent

import (
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/liop/liop/shared/demo"
	"github.com/liop/liop/shared/env"
)

// Settings say which mesh to join, and how. Get them from [ReadSettings].
type Settings struct {
	NexusURL  string
	Bootstrap []string
	// The first list of tools waits for ExpectedProviders nodes, but no longer than DiscoveryTimeout.
	ExpectedProviders int
	DiscoveryTimeout  time.Duration
	// CompactDescriptions leaves out of each tool's description what a right call does not need.
	CompactDescriptions bool
	// QueryBudget is how many logic calls the client may make, or 0 for any number.
	QueryBudget int
	// DockerMap reaches the demo's containers at the ports that they publish on this host.
	DockerMap bool
	// WAN allows dialling the public addresses that peers give.
	WAN bool
	// Logger writes to stderr.
	Logger *slog.Logger
}

// ReadSettings reads the environment. With no bootstrap multiaddr and no
// LIOP_NEXUS_URL, the mesh is the local demo.
func ReadSettings(bootstrap []string) (*Settings, error) {
	for _, address := range bootstrap {
		if _, err := peer.AddrInfoFromString(address); err != nil {
			return nil, fmt.Errorf("%q is not a peer's address (%w); write it as /ip4/HOST/tcp/PORT/p2p/PEER_ID", address, err)
		}
	}
	const maxProviders, maxTimeoutMs, maxQueries = 10_000, 600_000, 1_000_000_000
	var vars env.Reader
	s := &Settings{
		NexusURL:            vars.NexusURL(""),
		Bootstrap:           bootstrap,
		ExpectedProviders:   vars.Int("LIOP_EXPECTED_PROVIDERS", 1, 1, maxProviders),
		DiscoveryTimeout:    time.Duration(vars.Int("LIOP_INITIAL_DISCOVERY_TIMEOUT_MS", 8000, 1, maxTimeoutMs)) * time.Millisecond,
		CompactDescriptions: vars.Bool("LIOP_MCP_COMPACT_TOOL_DESCRIPTIONS", true),
		QueryBudget:         vars.Int("LIOP_QUERY_BUDGET", 0, 1, maxQueries),
		DockerMap:           vars.Bool("LIOP_DOCKER_MAP", false),
		WAN:                 vars.Bool("LIOP_WAN", false),
		Logger:              env.NewLogger(os.Stderr, vars.LogLevel()),
	}
	devMode := vars.Bool("LIOP_DEV_MODE", false)
	if err := vars.Err(); err != nil {
		return nil, err
	}
	if s.NexusURL == "" && len(bootstrap) == 0 {
		s.NexusURL = demo.NexusURL
	}
	s.DockerMap = s.DockerMap || devMode && isLocalDemo(s.NexusURL)
	if os.Getenv("LIOP_BOOTSTRAP_FILE") != "" {
		s.Logger.Warn("LIOP_BOOTSTRAP_FILE is deprecated and not read; set LIOP_NEXUS_URL")
	}
	return s, nil
}
