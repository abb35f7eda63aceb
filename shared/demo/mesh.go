package demo

import (
	"cmp"
	"context"
	"log/slog"
	"sync"

	"golang.org/x/sync/errgroup"
)

// MeshOptions adjust [StartMesh]. Home, Scale and Logger are as in [Options].
type MeshOptions struct {
	Home  string
	Scale float64
	// FreePorts takes any free ports in place of each node's own.
	FreePorts bool
	Logger    *slog.Logger
}

// A Mesh is the four demo nodes, running in this process.
type Mesh map[*Node]*Running

// StartMesh starts every demo node on loopback.
func StartMesh(ctx context.Context, options *MeshOptions) (Mesh, error) {
	o := cmp.Or(options, &MeshOptions{})
	start := func(node *Node, nexusURL string) (*Running, error) {
		own := &Options{Home: o.Home, NexusURL: nexusURL, Scale: o.Scale, Logger: o.Logger}
		if !o.FreePorts {
			own.Ports = node.Ports
		}
		return node.Start(ctx, own)
	}
	nexus, err := start(Nexus, "")
	if err != nil {
		return nil, err
	}

	m := Mesh{Nexus: nexus}
	var mu sync.Mutex
	var starting errgroup.Group
	for _, node := range DataNodes() {
		starting.Go(func() error {
			running, err := start(node, nexus.URL)
			if err != nil {
				return err
			}
			mu.Lock()
			defer mu.Unlock()
			m[node] = running
			return nil
		})
	}
	if err := starting.Wait(); err != nil {
		m.Close()
		return nil, err
	}
	return m, nil
}

// Close stops every node.
func (m Mesh) Close() {
	var closing sync.WaitGroup
	for _, running := range m {
		closing.Go(running.Close)
	}
	closing.Wait()
}
