package mesh

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	ma "github.com/multiformats/go-multiaddr"

	"github.com/liop/liop/shared/identity"
	"github.com/liop/liop/shared/protocol"
)

func TestGate(t *testing.T) {
	local, wan, told := &gate{}, &gate{wan: true}, &gate{}
	told.allow(netip.MustParseAddr("::ffff:203.0.113.7"))
	for addr, want := range map[string][3]bool{
		"/ip4/127.0.0.1/tcp/1":          {true, true, true},
		"/ip4/172.18.0.2/tcp/1/ws":      {true, true, true},
		"/ip6/fd00::1/tcp/1":            {true, true, true},
		"/ip4/203.0.113.7/tcp/1":        {false, true, true},
		"/ip4/203.0.113.8/tcp/1":        {false, true, false},
		"/ip6/::ffff:203.0.113.8/tcp/1": {false, true, false},
		"/ip4/169.254.1.1/tcp/1":        {false, false, false},
		"/dns4/example.invalid/tcp/1":   {false, false, false},
	} {
		for i, g := range []*gate{local, wan, told} {
			if got := g.InterceptAddrDial("", ma.StringCast(addr)); got != want[i] {
				t.Errorf("gate %d allows %s: %v", i, addr, got)
			}
		}
	}
}

func TestOpenManifest(t *testing.T) {
	key, other := identity.Generate(), identity.Generate()
	sign := func(signer *identity.Key, change func(*signedManifest)) []byte {
		data, err := signManifest(signer, Manifest{Info: protocol.Info{Name: "bank"}, PeerID: key.ID()})
		var signed signedManifest
		if err != nil || json.Unmarshal(data, &signed) != nil {
			t.Fatal(err)
		}
		change(&signed)
		data, _ = json.Marshal(signed)
		return data
	}
	if manifest, err := openManifest(sign(key, func(*signedManifest) {}), key.ID()); err != nil || manifest.Name != "bank" {
		t.Fatal(manifest, err)
	}
	for _, c := range []struct {
		data       []byte
		from, want string
	}{
		{sign(other, func(*signedManifest) {}), key.ID(), "signature"},
		{sign(other, func(*signedManifest) {}), other.ID(), "malformed"},
		{sign(key, func(s *signedManifest) { s.Manifest = bytes.Replace(s.Manifest, []byte("bank"), []byte("tank"), 1) }), key.ID(), "signature"},
		{sign(key, func(s *signedManifest) { s.Format = 2 }), key.ID(), "upgrade"},
		{make([]byte, maxManifestBytes+1), key.ID(), "limit"},
	} {
		if _, err := openManifest(c.data, c.from); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
	if _, err := signManifest(key, Manifest{Instance: strings.Repeat("x", maxManifestBytes)}); err == nil {
		t.Error("signed a manifest that no peer would read")
	}
}

func FuzzOpenManifest(f *testing.F) {
	key := identity.Generate()
	valid, _ := signManifest(key, Manifest{Info: protocol.Info{Name: "bank"}, PeerID: key.ID()})
	f.Add(valid)
	f.Fuzz(func(t *testing.T, data []byte) {
		if manifest, err := openManifest(data, key.ID()); err == nil && manifest.Name != "bank" {
			t.Errorf("accepted %+v, which nobody signed", manifest)
		}
	})
}

func healthDocument(id string) string {
	return fmt.Sprintf(`{"mesh":{"peerId":%q,"multiaddrs":["/ip4/172.18.0.2/tcp/4000/ws/p2p/%s","junk","/p2p/%[2]s"]}}`, id, id)
}

func TestHealthAddressesAreAlsoTriedOnTheURLsHost(t *testing.T) {
	id := identity.Generate().ID()
	target, err := parseHealth(strings.NewReader(healthDocument(id)), []netip.Addr{netip.MustParseAddr("10.0.0.5")})
	var got []string
	for _, addr := range target.Addrs {
		got = append(got, addr.String())
	}
	slices.Sort(got)
	if want := []string{"/ip4/10.0.0.5/tcp/4000/ws", "/ip4/172.18.0.2/tcp/4000/ws"}; err != nil || target.ID.String() != id || !slices.Equal(got, want) {
		t.Errorf("got %v, %v", target, err)
	}
}

func FuzzParseHealth(f *testing.F) {
	f.Add(healthDocument(identity.Generate().ID()))
	f.Add("<html>")
	f.Fuzz(func(t *testing.T, doc string) {
		target, err := parseHealth(strings.NewReader(doc), []netip.Addr{netip.IPv6Loopback()})
		if err == nil && (len(target.Addrs) == 0 || len(target.Addrs) > 2*maxAddrs) {
			t.Errorf("%d addresses", len(target.Addrs))
		}
	})
}
