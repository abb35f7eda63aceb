package rpc

import (
	"net"
	"sync"
)

const (
	maxConnections = 1024
	// Every caller behind a NAT or a published Docker port has the same address.
	maxConnectionsPerHost = 256
)

// capacity counts a server's connections, from before their handshakes.
type capacity struct {
	mu     sync.Mutex
	total  int
	byHost map[string]int
}

// take claims a place for a connection from address, if there is one.
func (c *capacity) take(address string) (release func(), ok bool) {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		host = address // a peer id
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.total >= maxConnections || c.byHost[host] >= maxConnectionsPerHost {
		return nil, false
	}
	if c.byHost == nil {
		c.byHost = map[string]int{}
	}
	c.total++
	c.byHost[host]++
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.total--
		if c.byHost[host]--; c.byHost[host] == 0 {
			delete(c.byHost, host)
		}
	}, true
}
