// Package env reads the LIOP_* environment variables that the agent and the
// nodes have in common. Start at [Reader].
package env

import (
	"errors"
	"fmt"
	"math"
	"net/netip"
	"net/url"
	"os"
	"strconv"
	"strings"
)

// A Reader reads variables and collects their faults, so that one run reports
// them all. An empty variable counts as unset. The zero value is ready to use.
type Reader struct {
	faults []error
}

// Err names each bad value read so far and what would be right, or is nil.
func (r *Reader) Err() error { return errors.Join(r.faults...) }

func read[T any](r *Reader, name string, fallback T, want string, parse func(string) (T, bool)) T {
	text := strings.TrimSpace(os.Getenv(name))
	if text == "" {
		return fallback
	}
	value, ok := parse(text)
	if !ok {
		r.faults = append(r.faults, fmt.Errorf("%s is %q; set it to %s", name, text, want))
		return fallback
	}
	return value
}

// Int reads a whole number from low to high.
func (r *Reader) Int(name string, fallback, low, high int) int {
	return read(r, name, fallback, fmt.Sprintf("a whole number from %d to %d", low, high), func(text string) (int, bool) {
		n, err := strconv.Atoi(text)
		return n, err == nil && low <= n && n <= high
	})
}

// Port reads a TCP port, where 0 stands for any free one.
func (r *Reader) Port(name string, fallback uint16) uint16 {
	return uint16(r.Int(name, int(fallback), 0, math.MaxUint16))
}

// Positive reads a number above 0 and at most high.
func (r *Reader) Positive(name string, fallback, high float64) float64 {
	return read(r, name, fallback, fmt.Sprintf("a number above 0 and at most %g", high), func(text string) (float64, bool) {
		n, err := strconv.ParseFloat(text, 64)
		return n, err == nil && 0 < n && n <= high
	})
}

// Bool reads 1, 0, true or false.
func (r *Reader) Bool(name string, fallback bool) bool {
	return read(r, name, fallback, "true, false, 1 or 0", func(text string) (bool, bool) {
		b, err := strconv.ParseBool(text)
		return b, err == nil
	})
}

// IP reads an IP address.
func (r *Reader) IP(name string, fallback netip.Addr) netip.Addr {
	return read(r, name, fallback, "an IP address such as 0.0.0.0", func(text string) (netip.Addr, bool) {
		ip, err := netip.ParseAddr(text)
		return ip, err == nil
	})
}

// NexusURL reads LIOP_NEXUS_URL.
func (r *Reader) NexusURL(fallback string) string {
	return read(r, "LIOP_NEXUS_URL", fallback, "a URL such as http://nexus.example:3000", func(text string) (string, bool) {
		u, err := url.Parse(text)
		return text, err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != ""
	})
}
