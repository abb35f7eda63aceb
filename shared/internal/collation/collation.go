// Package collation orders strings as JavaScript's localeCompare does in English.
package collation

import (
	"sync"

	"golang.org/x/text/collate"
	"golang.org/x/text/language"
)

// Options are the parts of Intl.Collator that are supported, as bit flags.
type Options uint8

// Numeric orders runs of digits by value; Base ignores case and accents.
const (
	Numeric Options = 1 << iota
	Base
)

// A Collator keeps buffers, so each goroutine needs its own.
var collators [(Numeric | Base) + 1]sync.Pool

// Compare returns -1, 0 or 1.
func Compare(a, b string, options Options) int {
	options &= Numeric | Base
	collator, ok := collators[options].Get().(*collate.Collator)
	if !ok {
		var settings []collate.Option
		if options&Numeric != 0 {
			settings = append(settings, collate.Numeric)
		}
		if options&Base != 0 {
			settings = append(settings, collate.Loose)
		}
		collator = collate.New(language.English, settings...)
	}
	defer collators[options].Put(collator)
	return collator.CompareString(a, b)
}
