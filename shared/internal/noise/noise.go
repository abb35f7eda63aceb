// Package noise draws from the exact discrete Gaussian of Canonne, Kamath and
// Steinke (2020). It uses integers only, because the rounding of a floating-point
// sampler can reveal the value under the noise. Start at [New].
package noise

import (
	secure "crypto/rand"
	"encoding/binary"
	"math/bits"
	"math/rand/v2"
)

// MaxSigma is the largest scale, at which 2σ² still fits in 64 bits.
const MaxSigma = 1 << 31

// A Source is a stream of noise. It serves one goroutine.
type Source struct {
	stream rand.ChaCha8
	random *rand.Rand
}

// New returns a source whose ChaCha8 stream has a key from crypto/rand.
func New() *Source {
	var key [32]byte
	_, _ = secure.Read(key[:]) // never fails
	return keyed(key)
}

// Seeded returns a repeatable source. It needs a test, so that no setting can reach it.
func Seeded(_ interface{ Helper() }, seed uint64) *Source {
	var key [32]byte
	binary.LittleEndian.PutUint64(key[:], seed)
	return keyed(key)
}

func keyed(key [32]byte) *Source {
	s := &Source{}
	s.stream.Seed(key)
	s.random = rand.New(&s.stream) //nolint:gosec // ChaCha8 is a cryptographic generator
	return s
}

// Below returns a uniform integer from 0 to n-1.
func (s *Source) Below(n uint64) uint64 { return s.random.Uint64N(n) }

// Gaussian returns the integer x with a probability proportional to exp(-x²/2σ²).
// It panics unless sigma is from 1 to [MaxSigma].
func (s *Source) Gaussian(sigma uint64) int64 {
	if sigma == 0 || sigma > MaxSigma {
		panic("noise: the scale is out of range")
	}
	for {
		// A Laplace draw of scale σ, kept with probability exp(-(|x|-σ)²/2σ²).
		size, negative := s.laplace(sigma)
		gap := max(size, sigma) - min(size, sigma)
		high, low := bits.Mul64(gap, gap)
		denominator := 2 * sigma * sigma
		whole, rest := bits.Div64(high, low, denominator)
		for whole > 0 && s.decay(1, 1) {
			whole--
		}
		if whole > 0 || !s.decay(rest, denominator) {
			continue
		}
		if negative {
			return -int64(size) //nolint:gosec // a few times σ
		}
		return int64(size) //nolint:gosec // a few times σ
	}
}

// laplace draws x with a probability proportional to exp(-|x|/scale).
func (s *Source) laplace(scale uint64) (size uint64, negative bool) {
	for {
		if size = s.Below(scale); !s.decay(size, scale) {
			continue
		}
		for s.decay(1, 1) {
			size += scale
		}
		if negative = s.stream.Uint64()&1 == 1; size != 0 || !negative {
			return size, negative
		}
	}
}

// decay is true with probability exp(-n/d), for n ≤ d.
func (s *Source) decay(n, d uint64) bool {
	k := uint64(1)
	for (k == 1 || s.Below(k) == 0) && (n == d || s.Below(d) < n) {
		k++
	}
	return k&1 == 1
}
