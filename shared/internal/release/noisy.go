package release

import (
	"context"
	"crypto/sha256"
	"errors"
	"math"

	"github.com/liop/liop/shared/internal/noise"
	"github.com/liop/liop/shared/internal/prim"
	"github.com/liop/liop/shared/internal/tally"
	"github.com/liop/liop/shared/protocol"
)

// This file is all that touches a private table's aggregates. Each function pays
// for one request, whose L2 sensitivity is tally.One, and adds noise of σ·One/√units.
// That is ρ = units/2σ². The mechanisms in the other files see only what comes out.

const (
	// callShare is the part of the whole budget that one call may spend.
	callShare = 0.2
	// deltaPerRho is the δ that goes with each ρ of budget, for keys.
	deltaPerRho = 1e-6
	// keyPeople is the fewest people behind a released key, whatever the noise.
	keyPeople = 5
	// keyUnits is the price of finding keys. At one unit, a group of 271 among 32,561
	// people would be missed once in 350 times; at two, next to never.
	keyUnits = 2
	// maxOwnKeys is how many keys a person with several entries can help to release.
	maxOwnKeys = 64
)

// The kinds of request, which keep their records apart.
const (
	askKeys = iota
	askClipped
	askNorms
	askVariety
	askDistinct
)

// recall returns the record of a request on the measurement's view and value.
// If there is none it charges, scans and calls measure.
func (m *measurement) recall(ctx context.Context, request []float64, units float64, measure func() (record, error)) (record, error) {
	name := record{numbers: append(request, units, m.terms.Sigma, bit(m.firstRows))}.encode()
	key := sha256.Sum256(append(append(name, m.digest[:]...), m.table.schema.Person...))
	if known, ok := m.records[key]; ok {
		return known, nil
	}
	stored, found, err := m.table.options.Ledger.Recall(ctx, key)
	if err != nil {
		return record{}, err
	}
	if m.records == nil {
		m.records, m.fresh = map[[32]byte]record{}, map[[32]byte][]byte{}
	}
	var r record
	if found {
		r, err = decode(stored)
	} else if err = m.open(ctx, func() error { return m.charge(ctx, units) }); err == nil {
		if r, err = measure(); err == nil {
			m.fresh[key] = r.encode()
		}
	}
	if err == nil {
		m.records[key] = r
	}
	return r, err
}

func (s *Session) charge(ctx context.Context, units float64) error {
	account, rho := s.table.options.Ledger, units*s.terms.UnitRho
	spent, total := account.Balance()
	left := func() string { return percent(1-spent/total, 3) }
	if s.spent+rho > callShare*total*(1+1e-9) {
		return protocol.Refuse(protocol.ErrBudget, "one call may use a fifth of the table's privacy budget, of which %s is left; "+
			"ask for fewer figures at once. Repeats are free, so what this call measured costs nothing next time", left())
	}
	err := account.Charge(ctx, rho)
	if errors.Is(err, protocol.ErrBudget) {
		return protocol.Refuse(protocol.ErrBudget, "the table's privacy budget cannot pay for this: %s is left. "+
			"Repeats of earlier questions are free, and the owner can add to it with `liop budget add`", left())
	}
	if err == nil {
		s.spent += rho
	}
	return err
}

// noisy releases a request's cells, multiplied by scale and rounded to a multiple of grain.
func (m *measurement) noisy(ctx context.Context, request []float64, units, scale, grain float64, ask func() ([]int64, error)) ([]float64, error) {
	r, err := m.recall(ctx, append(request, scale), units, func() (record, error) {
		cells, err := ask()
		if err != nil {
			return record{}, err
		}
		sigma, random, numbers := m.fixedSigma(units), m.random(), make([]float64, len(cells))
		for i, cell := range cells {
			numbers[i] = math.Round(float64(cell+random.Gaussian(sigma))*(scale/tally.One/grain)) * grain
		}
		return record{numbers: numbers}, nil
	})
	return r.numbers, err
}

func (s *Session) fixedSigma(units float64) uint64 {
	return uint64(math.Ceil(s.terms.Sigma * tally.One / math.Sqrt(units)))
}

// maxSigma is reached at about 2.4 billion people.
const maxSigma = noise.MaxSigma / tally.One

// clipped releases a term's cells, with each person clipped to norm. Their noise is σ·norm/√units.
func (m *measurement) clipped(ctx context.Context, term tally.Term, norm, units float64) ([]float64, error) {
	grain := 1.0
	if term.Clamps != nil {
		grain = 1.0 / tally.One
	}
	return m.noisy(ctx, describe(askClipped, term), units, norm, grain, func() ([]int64, error) {
		return m.reader.Clipped(ctx, term, norm)
	})
}

// norms releases how many people's vectors fall in each of tally.NormBins.
func (m *measurement) norms(ctx context.Context, term tally.Term) ([]float64, error) {
	return m.noisy(ctx, describe(askNorms, term), 1, 1, 1, func() ([]int64, error) { return m.reader.Norms(ctx, term) })
}

// variety releases how many people's numbers of different values fall in each of tally.NormBins.
func (m *measurement) variety(ctx context.Context) ([]float64, error) {
	return m.noisy(ctx, []float64{askVariety}, 1, 1, 1, func() ([]int64, error) { return m.reader.Variety(ctx) })
}

// distinct releases each group's number of values, of which a person gives at most limit.
func (m *measurement) distinct(ctx context.Context, limit int) ([]float64, error) {
	// One value weighs a whole number, of which limit make at most One.
	weight := tally.One / int64(limit)
	return m.noisy(ctx, []float64{askDistinct, float64(limit)}, 1, tally.One/float64(weight), 1, func() ([]int64, error) {
		cells, err := m.reader.Distinct(ctx, limit)
		for i := range cells {
			cells[i] = cells[i] / tally.One * weight
		}
		return cells, err
	})
}

// keys releases the view's common keys, sorted, and their weights. If it scans, it leaves the reader with those groups.
func (m *measurement) keys(ctx context.Context, limit int) (record, error) {
	return m.recall(ctx, []float64{askKeys, float64(limit)}, keyUnits, func() (r record, err error) {
		sigma, threshold := m.fixedSigma(keyUnits), keyThreshold(m.terms.Sigma, limit)
		found, err := m.reader.Keys(ctx, limit, keyPeople, func(weight int64) (int64, bool) {
			weight += m.random().Gaussian(sigma)
			return weight, float64(weight)/tally.One > threshold
		})
		places := sortedPlaces(len(found), func(i int) []prim.Value { return found[i].Key })
		for _, place := range places {
			r.keys, r.numbers = append(r.keys, found[place].Key), append(r.numbers, math.Round(float64(found[place].Weight)/tally.One))
		}
		m.reader.Keep(places)
		return r, err
	})
}

// keyThreshold is the weight that a key must pass. A key that is a candidate only
// thanks to one person weighs at most keyPeople, and a person has at most limit
// of them, so one is released with a probability of at most the request's δ.
func keyThreshold(sigma float64, limit int) float64 {
	delta, low, high := deltaPerRho*keyUnits*unitRho(sigma)/float64(limit), 0.0, 16.0
	for range 16 {
		if z := (low + high) / 2; math.Erfc(z/math.Sqrt2)/2 > delta {
			low = z
		} else {
			high = z
		}
	}
	// The last term covers the rounding of σ, and the step from the normal tail to the discrete one.
	return keyPeople + high*sigma/math.Sqrt(keyUnits) + 0.001
}

// describe spells a request as numbers, for its record's key.
func describe(kind float64, term tally.Term) []float64 {
	out := append(make([]float64, 0, 24), kind, bit(term.Pool), bit(term.Once), bit(term.Only != nil), bit(term.Bins != nil),
		bit(term.Within != nil), float64(len(term.Only)), float64(len(term.Clamps)))
	for _, group := range term.Only {
		out = append(out, float64(group))
	}
	for _, c := range term.Clamps {
		out = append(out, c.Low, c.High, c.Centre)
	}
	if b := term.Bins; b != nil {
		out = append(out, b.Step, float64(b.Least), float64(b.Bits), float64(b.First), float64(b.Last), float64(b.Merge))
	}
	if term.Within != nil {
		out = append(out, term.Within.Low, term.Within.High)
	}
	return out
}

func bit(b bool) float64 { return prim.OfBool(b).Num }
