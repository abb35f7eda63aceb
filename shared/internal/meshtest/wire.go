package meshtest

import (
	"context"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/liop/liop/shared/mesh"
)

// A Wire is a port that forwards to a node, and can fail as a network does.
type Wire struct {
	// Multiaddrs lead to the node through the wire.
	Multiaddrs []string
	// Cut closes every connection, and each later one.
	Cut func()

	frozen atomic.Bool
}

// NewWire returns a wire to a node's first TCP address. It is cut when the test ends.
func NewWire(tb testing.TB, to *mesh.Node) *Wire {
	tb.Helper()
	listener := Listen(tb)
	intact, cut := context.WithCancel(tb.Context())
	w := &Wire{Multiaddrs: []string{Multiaddr(listener) + "/p2p/" + to.PeerID()}, Cut: cut}
	target := Libp2pAddress(to)
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := new(net.Dialer).DialContext(intact, "tcp", target)
			if err != nil {
				near.Close()
				continue
			}
			context.AfterFunc(intact, func() { near.Close(); far.Close() })
			go w.carry(near, far)
			go w.carry(far, near)
		}
	}()
	return w
}

// Freeze drops all traffic from now on, and closes nothing.
func (w *Wire) Freeze() { w.frozen.Store(true) }

func (w *Wire) carry(from io.Reader, to io.WriteCloser) {
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		if w.frozen.Load() {
			return
		}
		if _, writeErr := to.Write(buffer[:n]); err != nil || writeErr != nil {
			to.Close()
			return
		}
	}
}

// Multiaddr returns a loopback listener's address as a multiaddr.
func Multiaddr(listener net.Listener) string {
	return "/ip4/" + strings.Replace(listener.Addr().String(), ":", "/tcp/", 1)
}

// Libp2pAddress returns a node's first address as IP:port.
func Libp2pAddress(node *mesh.Node) string {
	parts := strings.Split(node.Multiaddrs()[0], "/")
	return net.JoinHostPort(parts[2], parts[4])
}
