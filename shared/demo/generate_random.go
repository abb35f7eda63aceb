package demo

import (
	"math"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/liop/liop/shared/table"
)

var (
	givenNames  = []string{"Ada", "Bo", "Cleo", "Dev", "Eun", "Femi", "Gus", "Hana", "Ivo", "Jun", "Kai", "Lena", "Mika", "Noor", "Omar", "Pia", "Rui", "Sana", "Tom", "Zoë"}
	familyNames = []string{"Abara", "Berg", "Costa", "Dahl", "Endo", "Frey", "Gupta", "Haas", "Ito", "Jara", "Kovač", "Lund", "Moss", "Nagy", "Okafor", "Park"}
	firstDay    = time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC)
)

// sampler draws the values of synthetic rows. Text that it returns as bytes lasts until its next call.
type sampler struct {
	*rand.Rand
	days []string // two years from firstDay
	text []byte
}

func newSampler(seed uint64) *sampler {
	s := &sampler{Rand: rand.New(rand.NewPCG(seed, 0)), days: make([]string, 730)}
	for i := range s.days {
		s.days[i] = firstDay.AddDate(0, 0, i).Format(time.DateOnly)
	}
	return s
}

// pick returns an index, with odds in proportion to its weight.
func (s *sampler) pick(weights []float64) int {
	total := 0.0
	for _, w := range weights {
		total += w
	}
	left := s.Float64() * total
	for i, w := range weights {
		if left -= w; left < 0 {
			return i
		}
	}
	return len(weights) - 1
}

func (s *sampler) chance(p float64) bool { return s.Float64() < p }

func (s *sampler) normal(mean, deviation float64) float64 { return mean + deviation*s.NormFloat64() }

func (s *sampler) logNormal(mu, sigma float64) float64 { return math.Exp(s.normal(mu, sigma)) }

func (s *sampler) day() string { return s.days[s.IntN(len(s.days))] }

func (s *sampler) fullName() []byte {
	s.text = append(append(s.text[:0], givenNames[s.IntN(len(givenNames))]...), ' ')
	s.text = append(s.text, familyNames[s.IntN(len(familyNames))]...)
	return s.text
}

// serial writes n, padded with zeros to a width, between a prefix and a suffix.
func (s *sampler) serial(prefix string, n, width int, suffix string) []byte {
	var buffer [20]byte
	digits := strconv.AppendInt(buffer[:0], int64(n), 10)
	s.text = append(s.text[:0], prefix...)
	for range width - len(digits) {
		s.text = append(s.text, '0')
	}
	s.text = append(append(s.text, digits...), suffix...)
	return s.text
}

func roundTo(x float64, decimals int) float64 {
	scale := math.Pow10(decimals)
	return math.Round(x*scale) / scale
}

// generate calls addRow for each row. A generator's columns are fixed, so an
// error is a bug in it, or more rows than a table can hold.
func generate(b *table.Builder, rows int, addRow func(i int)) *table.Table {
	for i := range rows {
		addRow(i)
		if b.EndRow() != nil {
			break
		}
	}
	t, err := b.Table()
	if err != nil {
		panic("demo: " + err.Error())
	}
	return t
}
