package table

import "math"

// Codes is one dictionary code per row. Exactly one slice is non-nil, the
// narrowest that fits, so that a scan reads as few bytes as it can.
type Codes struct {
	U8  []uint8
	U16 []uint16
	U32 []uint32
}

// At returns the code of row i.
func (c Codes) At(i int) uint32 {
	switch {
	case c.U8 != nil:
		return uint32(c.U8[i])
	case c.U16 != nil:
		return uint32(c.U16[i])
	}
	return c.U32[i]
}

// add appends a code, widening the slice when the code needs it.
func (c *Codes) add(code uint32) {
	if c.U8 != nil {
		if code <= math.MaxUint8 {
			c.U8 = append(c.U8, uint8(code))
			return
		}
		c.U8, c.U16 = nil, widen[uint16](c.U8)
	}
	if c.U16 != nil {
		if code <= math.MaxUint16 {
			c.U16 = append(c.U16, uint16(code))
			return
		}
		c.U16, c.U32 = nil, widen[uint32](c.U16)
	}
	c.U32 = append(c.U32, code)
}

func widen[Wide, Narrow uint8 | uint16 | uint32](narrow []Narrow) []Wide {
	wide := make([]Wide, len(narrow), cap(narrow))
	for i, code := range narrow {
		wide[i] = Wide(code)
	}
	return wide
}
