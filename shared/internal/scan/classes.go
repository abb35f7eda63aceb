package scan

import (
	"hash/maphash"
	"math"
	"slices"

	"github.com/liop/liop/shared/internal/prim"
)

const (
	// maxDense bounds the codes that are numbered through an array.
	maxDense = 1 << 22
	// maxKeptBytes bounds the tuples that one core keeps. The others are computed again on demand.
	maxKeptBytes = 1 << 20
	valueBytes   = 32
	recentBits   = 9
)

// A fingerprint stands for a tuple of values. It has 128 bits and secret seeds,
// so two tuples share one neither by chance nor by design.
type fingerprint [2]uint64

var seeds = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}

func fingerprintOf(tuple []prim.Value) (all fingerprint) {
	for i, v := range tuple {
		one := fingerprint{uint64(v.Type), math.Float64bits(v.Num)}
		switch {
		case v.Type == prim.Text:
			one = fingerprint{maphash.String(seeds[0], v.Str), maphash.String(seeds[1], v.Str)}
		case v.Num == 0:
			one[1] = 0
		case math.IsNaN(v.Num):
			one[1] = math.MaxUint64
		}
		if pair := [2]fingerprint{all, one}; i > 0 {
			one = fingerprint{maphash.Comparable(seeds[0], pair), maphash.Comparable(seeds[1], pair)}
		}
		all = one
	}
	return all
}

// A classifier sorts entries into classes by a tuple: into groups by their keys, or by their values.
type classifier struct {
	terms []*term
	// nodes has the codes of each coded term, and the values of the others.
	nodes []*node
	// dense, if not nil, has a small code that decides the tuple.
	dense *node
	// domain, if not nil, lists the only classes, and known numbers them from 1.
	domain [][]prim.Value
	known  map[fingerprint]uint32
	// distinct says that dense is a column's own code, which no other tuple shares.
	distinct bool
}

func newClassifier(terms []*term, domain [][]prim.Value, in *scope, rows int) *classifier {
	limit := min(maxDense, 4*rows+maxWidth)
	digits, size := digitsOf(terms, limit)
	if size == 0 {
		terms = narrowed(terms)
		digits, size = digitsOf(terms, limit)
	}
	c := &classifier{terms: terms, domain: domain}
	if size > 0 {
		c.dense = in.lift(combine(digits))
		c.distinct = len(terms) == 1 && terms[0].column != nil && domain == nil
	}
	for _, t := range terms {
		if t.isCoded() {
			c.nodes = append(c.nodes, in.lift(t.codes()))
		} else {
			c.nodes = append(c.nodes, in.lift(t.flat()))
		}
	}
	if domain != nil {
		c.known = make(map[fingerprint]uint32, len(domain))
		for i, key := range slices.Backward(domain) {
			c.known[fingerprintOf(key)] = uint32(i + 1)
		}
	}
	return c
}

func (c *classifier) appendTuple(tuple []prim.Value, m *machine, lane uint32) []prim.Value {
	for i, t := range c.terms {
		if v := m.of(c.nodes[i]); t.isCoded() {
			tuple = append(tuple, t.entry(v.code[lane]))
		} else {
			tuple = append(tuple, v.value(int(lane)))
		}
	}
	return tuple
}

// A class is the entries that have one tuple.
type class struct {
	print fingerprint
	// first is the position of the first entry, and root its lane among all of the root scope's.
	first uint64
	root  uint32
	// kept is where the tuple is among those kept, or nowhere.
	kept uint32
}

// A numbering holds the classes that one core has seen.
type numbering struct {
	*classifier
	classes []class
	// byPrint numbers the classes from 1, and byCode from 2.
	byCode    []uint32
	byPrint   map[fingerprint]uint32
	kept      []prim.Value
	keptBytes int
	tuple     []prim.Value
	// recent spares a single computed key its fingerprint, which takes three times as long.
	recent []recentClass
}

type recentClass struct {
	value prim.Value
	id    uint32
}

func (c *classifier) start() *numbering {
	u := &numbering{classifier: c, byPrint: c.known, classes: make([]class, len(c.domain))}
	if c.dense != nil {
		u.byCode = make([]uint32, c.dense.size)
	} else if len(c.terms) == 1 && !c.terms[0].isCoded() {
		u.recent = make([]recentClass, 1<<recentBits)
	}
	if c.domain == nil {
		u.byPrint = map[fingerprint]uint32{}
	}
	return u
}

// number sets each id to the class of its lane, or to nowhere if that is outside the domain.
func (u *numbering) number(w *worker, lanes, ids []uint32) {
	switch ids = ids[:len(lanes)]; {
	case u.recent != nil:
		values := w.of(u.nodes[0])
		for i, lane := range lanes {
			v := values.value(int(lane))
			hash := math.Float64bits(v.Num) * 0x9E3779B97F4A7C15
			if v.Type == prim.Text {
				hash = maphash.String(seeds[0], v.Str)
			}
			recent := &u.recent[hash>>(64-recentBits)]
			if recent.value != v {
				recent.value, recent.id = v, u.find(w, lane)-1
			}
			ids[i] = recent.id
		}
	case u.dense == nil:
		for i, lane := range lanes {
			ids[i] = u.find(w, lane) - 1
		}
	default:
		dense, byCode := w.of(u.dense).code, u.byCode
		for i, lane := range lanes {
			id := byCode[dense[lane]]
			if id == 0 {
				// Adding 1 tells a code outside the domain from one not yet seen.
				id = u.find(w, lane) + 1
				byCode[dense[lane]] = id
			}
			ids[i] = id - 2
		}
	}
	if w.byPerson {
		for i, id := range ids {
			if id != nowhere {
				u.classes[id].see(w, lanes[i])
			}
		}
	}
}

func (c *class) see(w *worker, lane uint32) {
	if at := w.position(lane); c.first == 0 || at < c.first {
		c.first, c.root = at, w.rootOf(lane)
	}
}

// find returns a lane's class, from 1, or 0 if it is outside the domain.
func (u *numbering) find(w *worker, lane uint32) (id uint32) {
	found := class{kept: nowhere}
	if u.distinct {
		found.print[0] = uint64(w.of(u.dense).code[lane])
	} else {
		u.tuple = u.appendTuple(u.tuple[:0], w.machine, lane)
		found.print = fingerprintOf(u.tuple)
		id = u.byPrint[found.print]
	}
	if id == 0 && u.domain == nil {
		if id = uint32(len(u.classes) + 1); !u.distinct {
			u.byPrint[found.print], found.kept = id, u.keep(u.tuple)
		}
		u.classes = append(u.classes, found)
	}
	if id != 0 && u.classes[id-1].first == 0 {
		u.classes[id-1].see(w, lane)
	}
	return id
}

func (u *numbering) keep(tuple []prim.Value) (at uint32) {
	if u.keptBytes > maxKeptBytes {
		return nowhere
	}
	for _, v := range tuple {
		u.keptBytes += valueBytes + len(v.Str)
	}
	u.kept = append(u.kept, tuple...)
	return uint32(len(u.kept) - len(tuple))
}

// absorb adds another core's classes, and renumbers its ids.
func (u *numbering) absorb(other *numbering, ids []uint32) {
	renumbered := make([]uint32, len(other.classes))
	for i, c := range other.classes {
		var id uint32
		switch next := uint32(len(u.classes) + 1); {
		case u.domain != nil:
			id = uint32(i + 1)
		case u.distinct:
			if u.byCode[c.print[0]] == 0 {
				u.byCode[c.print[0]] = next + 1
			}
			id = u.byCode[c.print[0]] - 1
		default:
			if id = u.byPrint[c.print]; id == 0 {
				id, u.byPrint[c.print] = next, next
			}
		}
		if renumbered[i] = id - 1; int(id) > len(u.classes) {
			if c.kept != nowhere {
				c.kept = u.keep(other.kept[c.kept:][:len(u.terms)])
			}
			u.classes = append(u.classes, c)
		} else if mine := &u.classes[id-1]; c.first != 0 && (mine.first == 0 || c.first < mine.first) {
			mine.first, mine.root = c.first, c.root
		}
	}
	if len(u.terms) > 0 {
		gather(ids, renumbered, ids)
	}
}

// tupleOf returns the tuple of a class.
func (u *numbering) tupleOf(s *scan, id uint32) []prim.Value {
	switch c := u.classes[id]; {
	case u.domain != nil:
		return u.domain[id]
	case u.distinct:
		return []prim.Value{u.terms[0].entry(uint32(c.print[0]))}
	case c.kept != nowhere:
		return slices.Clip(u.kept[c.kept:][:len(u.terms)])
	default:
		return s.replay(u.classifier, c)
	}
}
