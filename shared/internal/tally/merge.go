package tally

import (
	"math"

	"github.com/liop/liop/shared/internal/scan"
)

const (
	// Merging pays from mergeFrom entries, and gives up past maxMerged different ones.
	mergeFrom, maxMerged = 1024, 1 << 12
	slotBits             = 13
)

// merged returns numeric parts as one, in which people of the same group and value
// share a weighted entry. A sum or a quantile makes several requests of a frame, and
// most columns have few values. Parts that it cannot shrink come back as they are.
func merged(parts []scan.Part) []scan.Part {
	entries := 0
	for i := range parts {
		if entries += len(parts[i].Group); parts[i].Person != nil {
			return parts
		}
	}
	if entries < mergeFrom {
		return parts
	}
	var slots [1 << slotBits]uint16 // 1 + the place of an entry
	groups, numbers, weights := make([]uint32, 0, mergeFrom), make([]float64, 0, mergeFrom), make([]uint32, 0, mergeFrom)
	for p := range parts {
		part := &parts[p]
		for i, group := range part.Group {
			bits := math.Float64bits(part.Number[i])
			slot := (bits ^ bits>>32 + uint64(group)<<20) * 0x9E3779B97F4A7C15 >> (64 - slotBits)
			at := int(slots[slot]) - 1
			for probes := 0; at >= 0 && (groups[at] != group || math.Float64bits(numbers[at]) != bits); probes++ {
				// Values chosen to collide must not make this slow.
				if probes == 64 {
					return parts
				}
				slot = (slot + 1) % uint64(len(slots))
				at = int(slots[slot]) - 1
			}
			if at < 0 {
				if at = len(groups); at == maxMerged {
					return parts
				}
				groups, numbers, weights = append(groups, group), append(numbers, part.Number[i]), append(weights, 0)
				slots[slot] = uint16(len(groups))
			}
			weights[at] += uint32(weight(part, i))
		}
	}
	return []scan.Part{{Group: groups, Number: numbers, Weight: weights}}
}
