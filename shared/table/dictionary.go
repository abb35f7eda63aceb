package table

import (
	"bytes"
	"hash/maphash"
	"math/bits"
)

// dictionary gives each distinct byte string a code, from 1, in first-seen order.
// Unlike a Go map it holds no pointers, and costs 12 to 20 bytes an entry beyond the text.
type dictionary struct {
	arena   []byte
	offsets []uint32 // entry n is arena[offsets[n]:offsets[n+1]]; entry 0, null, is empty
	seed    maphash.Seed

	// slots is probed linearly and is at most half full; 0 is free. A code fits
	// in the bits that index slots. The bits above hold part of the entry's
	// hash, which spares most probes a read of the arena. It is nil for as long
	// as keys come in ascending order, as serial ids do: each is then plainly new.
	slots []uint32
}

func newDictionary() *dictionary {
	return &dictionary{offsets: []uint32{0, 0}, seed: maphash.MakeSeed()}
}

// size counts the entries, null's among them.
func (d *dictionary) size() uint32 { return uint32(len(d.offsets) - 1) }

func (d *dictionary) entry(code uint32) []byte { return d.arena[d.offsets[code]:d.offsets[code+1]] }

// intern returns the code of key, adding a copy of key if it is new.
func (d *dictionary) intern(key []byte) uint32 {
	if d.slots == nil {
		last := d.entry(d.size() - 1)
		if len(key) > len(last) || len(key) == len(last) && bytes.Compare(key, last) > 0 {
			return d.add(key)
		}
		d.grow()
	}
	mask := uint32(len(d.slots) - 1)
	hash := uint32(maphash.Bytes(d.seed, key))
	i := hash & mask
	for ; d.slots[i] != 0; i = (i + 1) & mask {
		if slot := d.slots[i]; slot&^mask == hash&^mask && bytes.Equal(d.entry(slot&mask), key) {
			return slot & mask
		}
	}
	code := d.add(key)
	d.slots[i] = hash&^mask | code
	if code > mask/2 {
		d.grow()
	}
	return code
}

func (d *dictionary) add(key []byte) uint32 {
	d.arena = append(d.arena, key...)
	d.offsets = append(d.offsets, uint32(len(d.arena)))
	return d.size() - 1
}

func (d *dictionary) grow() {
	d.slots = make([]uint32, max(16, 2<<bits.Len32(d.size())))
	mask := uint32(len(d.slots) - 1)
	for code := uint32(1); code < d.size(); code++ {
		hash := uint32(maphash.Bytes(d.seed, d.entry(code)))
		i := hash & mask
		for d.slots[i] != 0 {
			i = (i + 1) & mask
		}
		d.slots[i] = hash&^mask | code
	}
}
