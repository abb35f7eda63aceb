package mesh

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"

	"github.com/liop/liop/shared/protocol"
)

const (
	healthPath     = "/health"
	maxHealthBytes = 1 << 20
	// maxAddrs bounds the addresses that one peer's word can make us dial.
	maxAddrs = 32
)

type health struct {
	Status string        `json:"status"`
	Node   protocol.Info `json:"node"`
	Mesh   struct {
		PeerID     string   `json:"peerId"`
		Multiaddrs []string `json:"multiaddrs"`
	} `json:"mesh"`
	Tools     []string `json:"tools"`
	Timestamp string   `json:"timestamp"`
}

// HealthHandler serves the /health document, through which [Options.NexusURL]
// finds a node. The function tools may be nil.
func HealthHandler(node *Node, info protocol.Info, tools func() []string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		doc := health{Status: "healthy", Node: info, Tools: []string{}, Timestamp: time.Now().UTC().Format(time.RFC3339)}
		doc.Mesh.PeerID, doc.Mesh.Multiaddrs = node.PeerID(), node.Multiaddrs()
		if tools != nil {
			doc.Tools = append(doc.Tools, tools()...)
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(doc) // fails only if the caller has gone
	})
}

func healthURL(nexus string) (*url.URL, error) {
	text := nexus
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return nil, fmt.Errorf("the Nexus URL %q is not an HTTP address; write it like http://127.0.0.1:13000", nexus)
	}
	u.Path = strings.TrimSuffix(strings.TrimRight(u.Path, "/"), healthPath) + healthPath
	return u, nil
}

// healthClient follows no redirect, which could lead to a host that nobody named.
var healthClient = &http.Client{
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

func resolveNexus(ctx context.Context, g *gate, health *url.URL) (peer.AddrInfo, error) {
	ips, err := allowHost(ctx, g, health.Hostname())
	if err != nil {
		return peer.AddrInfo{}, err
	}
	return fetchHealth(ctx, health, ips)
}

// PeerIDAt returns the peer id that the /health under an HTTP address gives. It proves nothing.
func PeerIDAt(ctx context.Context, address string) (string, error) {
	health, err := healthURL(address)
	if err != nil {
		return "", err
	}
	target, err := fetchHealth(ctx, health, nil)
	return target.ID.String(), err
}

func fetchHealth(ctx context.Context, health *url.URL, ips []netip.Addr) (peer.AddrInfo, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, health.String(), nil)
	if err != nil {
		return peer.AddrInfo{}, err
	}
	request.Close = true
	response, err := healthClient.Do(request)
	if err != nil {
		return peer.AddrInfo{}, errors.Unwrap(err) // the wrapper only repeats the URL
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return peer.AddrInfo{}, fmt.Errorf("%s answered with status %d", healthPath, response.StatusCode)
	}
	return parseHealth(io.LimitReader(response.Body, maxHealthBytes), ips)
}

// parseHealth returns the peer that a /health document describes. Its addresses
// may be internal to a container, so each port is also tried on hostIPs.
func parseHealth(r io.Reader, hostIPs []netip.Addr) (peer.AddrInfo, error) {
	var doc health
	err := json.NewDecoder(r).Decode(&doc)
	id, idErr := peer.Decode(doc.Mesh.PeerID)
	if err != nil || idErr != nil {
		return peer.AddrInfo{}, fmt.Errorf("%s is not that of a LIOP node", healthPath)
	}
	target := peer.AddrInfo{ID: id}
	for _, addr := range parseAddrs(doc.Mesh.Multiaddrs) {
		target.Addrs = append(target.Addrs, addr)
		for _, ip := range hostIPs {
			if host, err := manet.FromIP(ip.Unmap().AsSlice()); err == nil {
				target.Addrs = append(target.Addrs, host.Encapsulate(addr[1:]))
			}
		}
	}
	if len(target.Addrs) == 0 {
		return peer.AddrInfo{}, fmt.Errorf("%s lists no mesh address", healthPath)
	}
	target.Addrs = ma.Unique(target.Addrs)
	return target, nil
}

// parseAddrs reads a peer's list of its multiaddrs, less any final /p2p/ID, and skips bad ones.
func parseAddrs(texts []string) []ma.Multiaddr {
	var addrs []ma.Multiaddr
	for _, text := range texts[:min(len(texts), maxAddrs)] {
		full, err := ma.NewMultiaddr(text)
		if addr, _ := peer.SplitAddr(full); err == nil && len(addr) > 1 {
			addrs = append(addrs, addr)
		}
	}
	return addrs
}
