package noise

import (
	"math"
	"testing"
)

// chiSquare returns how many standard deviations the counts lie from their expectations.
func chiSquare(counts, expected []float64) float64 {
	sum, freedom := 0.0, float64(len(counts)-1)
	for i, n := range counts {
		sum += (n - expected[i]) * (n - expected[i]) / expected[i]
	}
	return (sum - freedom) / math.Sqrt(2*freedom)
}

const draws = 400_000

func TestSmallScalesHaveTheExactProbabilities(t *testing.T) {
	for _, sigma := range []int{1, 2, 3, 10} {
		s, edge := Seeded(t, uint64(sigma)), 4*sigma
		counts, expected := make([]float64, 2*edge+1), make([]float64, 2*edge+1)
		for range draws {
			counts[min(max(int(s.Gaussian(uint64(sigma))), -edge), edge)+edge]++
		}
		density, whole := func(x int) float64 { return math.Exp(-float64(x*x) / float64(2*sigma*sigma)) }, 0.0
		for x := -5 * edge; x <= 5*edge; x++ {
			whole += density(x)
		}
		for x := -5 * edge; x <= 5*edge; x++ {
			expected[min(max(x, -edge), edge)+edge] += draws * density(x) / whole
		}
		if z := chiSquare(counts, expected); z > 4 {
			t.Errorf("σ %d: the counts are %.1f deviations off", sigma, z)
		}
	}
}

func TestLargeScalesAreNormalDownToTheLastBits(t *testing.T) {
	for _, sigma := range []uint64{30<<18 + 1, MaxSigma} {
		const bins = 256
		s, shares, lowBits, expected := Seeded(t, sigma), make([]float64, bins), make([]float64, bins), make([]float64, bins)
		for range draws {
			x := s.Gaussian(sigma)
			shares[int(bins*math.Erfc(float64(x)/float64(sigma)/math.Sqrt2)/2)]++
			lowBits[x&(bins-1)]++
		}
		for i := range expected {
			expected[i] = float64(draws) / bins
		}
		if z := max(chiSquare(shares, expected), chiSquare(lowBits, expected)); z > 4 {
			t.Errorf("σ %d: the counts are %.1f deviations off", sigma, z)
		}
	}
}

func TestSourcesDiffer(t *testing.T) {
	if a, b := New().Below(1<<63), New().Below(1<<63); a == b {
		t.Error("two sources drew the same number")
	}
}

func BenchmarkGaussian(b *testing.B) {
	s := New()
	for b.Loop() {
		s.Gaussian(30 << 18)
	}
}
