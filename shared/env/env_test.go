package env

import (
	"log/slog"
	"net/netip"
	"strings"
	"testing"
)

func TestValues(t *testing.T) {
	loopback := netip.MustParseAddr("127.0.0.1")
	for _, c := range []struct {
		name          string
		read          func(*Reader) any
		good          string
		want, ifUnset any
		bad           []string
	}{
		{"N", func(r *Reader) any { return r.Int("N", 5, 1, 9) }, " 9 ", 9, 5, []string{"0", "10", "1.5", "x"}},
		{"N", func(r *Reader) any { return r.Port("N", 80) }, "0", uint16(0), uint16(80), []string{"65536", "-1"}},
		{"N", func(r *Reader) any { return r.Positive("N", 1, 10) }, "0.25", 0.25, 1.0, []string{"0", "-1", "11", "NaN", "Inf", "1,5"}},
		{"N", func(r *Reader) any { return r.Bool("N", true) }, "0", false, true, []string{"maybe"}},
		{"N", func(r *Reader) any { return r.IP("N", loopback) }, "::1", netip.IPv6Loopback(), loopback, []string{"host"}},
		{"LIOP_NEXUS_URL", func(r *Reader) any { return r.NexusURL("") }, "https://n.example", "https://n.example", "", []string{"n:3000", "http://", "ftp://n"}},
		{"LIOP_LOG_LEVEL", func(r *Reader) any { return r.LogLevel() }, "SILENT", Silent, slog.LevelInfo, []string{"loud"}},
	} {
		for text, want := range map[string]any{c.good: c.want, "": c.ifUnset} {
			t.Setenv(c.name, text)
			var r Reader
			if got := c.read(&r); got != want || r.Err() != nil {
				t.Errorf("%q: got %v, %v; want %v", text, got, r.Err(), want)
			}
		}
		for _, text := range c.bad {
			t.Setenv(c.name, text)
			var r Reader
			if c.read(&r); r.Err() == nil || !strings.HasPrefix(r.Err().Error(), c.name+` is "`+text+`"; set it to `) {
				t.Errorf("%q: got %v", text, r.Err())
			}
		}
	}
}
