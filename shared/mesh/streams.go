package mesh

import (
	"net"

	"github.com/libp2p/go-libp2p/core/network"
	manet "github.com/multiformats/go-multiaddr/net"
)

// A streamListener gives each libp2p stream the address that limits on a caller
// should count: IP:port, or a relayed caller's peer id, since its IP is the relay's.
type streamListener struct{ net.Listener }

func (l streamListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	addr := conn.(interface{ Conn() network.Conn }).Conn().RemoteMultiaddr()
	if isCircuit(addr) {
		return conn, nil
	}
	remote, err := manet.ToNetAddr(addr[:2]) // IP and TCP, less any /ws
	if err != nil {
		return conn, nil //nolint:nilerr // the peer id will do, and an error would stop the server
	}
	return addressedConn{conn, remote}, nil
}

type addressedConn struct {
	net.Conn
	remote net.Addr
}

func (c addressedConn) RemoteAddr() net.Addr { return c.remote }
