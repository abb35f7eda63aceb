package prim

import (
	"errors"
	"math"
	"strings"
	"unicode/utf16"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"
	"golang.org/x/text/unicode/norm"

	"github.com/liop/liop/shared/internal/collation"
)

// stringMethod defines a method. Its arguments start with the receiver, which is also s.
func stringMethod(name string, cost, costPerByte int, result Type, f func(s string, a []Value) Value) *Func {
	define("string."+name, cost, costPerByte, on(Text, result), func(a []Value) Value {
		if arg(a, 0).Type != Text {
			return UndefinedValue
		}
		return f(a[0].Str, a)
	})
	return functions["string."+name]
}

func ofInt(n int) Value { return OfNumber(float64(n)) }

func integerOr(a []Value, i, otherwise int) int {
	if given(a, i) {
		return integer(a, i)
	}
	return otherwise
}

// fromEnd counts a negative index from the end.
func fromEnd(s string, i int) int {
	if i < 0 {
		return max(0, unitCount(s)+i)
	}
	return i
}

// arrayIndex returns the index that a property's key names, or a negative number.
func arrayIndex(key *Value) int {
	x := key.ToNumber()
	if isInteger(x) && (key.Type == Number || key.Type == Text && key.Str == formatNumber(x)) {
		return int(max(-1, min(x, math.MaxInt32-1)))
	}
	return -1
}

// Methods that read a part.
func init() {
	stringMethod("length", 6, 1, Number, func(s string, _ []Value) Value { return ofInt(unitCount(s)) })
	stringMethod("index", 30, 1, Text|Undefined, func(s string, a []Value) Value {
		if arg(a, 1).Str == "length" {
			return ofInt(unitCount(s))
		}
		return unitAt(s, arrayIndex(arg(a, 1)))
	}).Result = func(args []Type) Type {
		if typeAt(args, 1)&Text != 0 {
			return on(Text, Text|Number|Undefined)(args)
		}
		return on(Text, Text|Undefined)(args)
	}
	stringMethod("charAt", 30, 1, Text, func(s string, a []Value) Value { return OfText(unitAt(s, integer(a, 1)).Str) })
	stringMethod("at", 30, 1, Text|Undefined, func(s string, a []Value) Value {
		i := integer(a, 1)
		if i < 0 {
			i += unitCount(s)
		}
		return unitAt(s, i)
	})
	stringMethod("charCodeAt", 20, 1, Number, func(s string, a []Value) Value {
		r := codePointAt(s, integer(a, 1))
		if r < 0 {
			return OfNumber(math.NaN())
		}
		if r > lastUnit {
			r, _ = utf16.EncodeRune(r)
		}
		return ofInt(int(r))
	})
	stringMethod("codePointAt", 20, 1, Number|Undefined, func(s string, a []Value) Value {
		if r := codePointAt(s, integer(a, 1)); r >= 0 {
			return ofInt(int(r))
		}
		return UndefinedValue
	})
	stringMethod("slice", 40, 1, Text, func(s string, a []Value) Value {
		return OfText(cut(s, fromEnd(s, integer(a, 1)), fromEnd(s, integerOr(a, 2, len(s)))))
	})
	stringMethod("substring", 40, 1, Text, func(s string, a []Value) Value {
		from, to := max(0, integer(a, 1)), max(0, integerOr(a, 2, len(s)))
		return OfText(cut(s, min(from, to), max(from, to)))
	})
	stringMethod("substr", 40, 1, Text, func(s string, a []Value) Value {
		from := fromEnd(s, integer(a, 1))
		return OfText(cut(s, from, from+min(len(s), integerOr(a, 2, len(s)))))
	})
	for name, trim := range map[string]func(string, func(rune) bool) string{
		"trim": strings.TrimFunc, "trimStart": strings.TrimLeftFunc, "trimLeft": strings.TrimLeftFunc,
		"trimEnd": strings.TrimRightFunc, "trimRight": strings.TrimRightFunc,
	} {
		stringMethod(name, 20, 3, Text, func(s string, _ []Value) Value { return OfText(trim(s, isSpace)) })
	}
	for _, name := range []string{"toString", "valueOf"} {
		stringMethod(name, 5, 0, Text, func(s string, _ []Value) Value { return OfText(s) })
	}
}

// Methods that search and compare.
func init() {
	stringMethod("indexOf", 30, 1, Number, func(s string, a []Value) Value { return ofInt(indexOf(s, text(a, 1), max(0, integer(a, 2)))) })
	stringMethod("includes", 30, 1, Bool, func(s string, a []Value) Value { return OfBool(indexOf(s, text(a, 1), max(0, integer(a, 2))) >= 0) })
	stringMethod("lastIndexOf", 30, 2, Number, func(s string, a []Value) Value {
		from := len(s)
		if !math.IsNaN(number(a, 2)) {
			from = max(0, integer(a, 2))
		}
		return ofInt(lastIndexOf(s, text(a, 1), from))
	})
	stringMethod("startsWith", 20, 1, Bool, func(s string, a []Value) Value {
		start, split := locate(s, max(0, integerOr(a, 2, 0)))
		part := text(a, 1)
		return OfBool(part == "" || !split && strings.HasPrefix(s[start:], part))
	})
	stringMethod("endsWith", 20, 1, Bool, func(s string, a []Value) Value {
		end, split := locate(s, max(0, integerOr(a, 2, len(s))))
		part := text(a, 1)
		return OfBool(part == "" || !split && strings.HasSuffix(s[:end], part))
	})
	compare := stringMethod("localeCompare", 200, 30, Number, func(s string, a []Value) Value {
		return ofInt(collation.Compare(s, text(a, 1), collation.Options(integer(a, 2))))
	})
	bind := compare.Bind
	compare.Bind = func(constants []*Value) (Eval, error) {
		if len(constants) > 2 && (constants[2] == nil || constants[2].Type&(Number|Undefined) == 0) {
			return nil, errors.New(`localeCompare takes constant options only; write a.localeCompare(b, "en", {numeric: true})`)
		}
		return bind(constants)
	}
}

// Methods that make new text.
func init() {
	changeCase := func(name string, ascii func(string) string, full func(language.Tag, ...cases.Option) cases.Caser) {
		stringMethod(name, 50, 6, Text, func(s string, a []Value) Value {
			if asciiPrefix(s) == len(s) {
				return OfText(ascii(s))
			}
			return bounded(full(language.Und).String(s), a)
		})
	}
	changeCase("toLowerCase", strings.ToLower, cases.Lower)
	changeCase("toUpperCase", strings.ToUpper, cases.Upper)
	forms := map[string]norm.Form{"NFC": norm.NFC, "NFD": norm.NFD, "NFKC": norm.NFKC, "NFKD": norm.NFKD}
	stringMethod("normalize", 50, 10, Text|Undefined, func(s string, a []Value) Value {
		if form, ok := forms[arg(a, 1).Str]; ok || !given(a, 1) {
			return bounded(form.String(s), a)
		}
		return UndefinedValue
	}).Result = withOption(Text, Text|Undefined)
	stringMethod("padStart", 100, 2, Text, func(s string, a []Value) Value { return bounded(padding(s, a)+s, a) })
	stringMethod("padEnd", 100, 2, Text, func(s string, a []Value) Value { return bounded(s+padding(s, a), a) })
	stringMethod("repeat", 100, 2, Text|Undefined, func(s string, a []Value) Value {
		if integer(a, 1) < 0 || math.IsInf(number(a, 1), 1) {
			return UndefinedValue
		}
		return bounded(strings.Repeat(s, min(integer(a, 1), room(a)/max(1, len(s))+1)), a)
	})
	stringMethod("concat", 60, 1, Text, func(_ string, a []Value) Value {
		var out strings.Builder
		for i, most := 0, room(a); i < len(a) && out.Len() <= most; i++ {
			out.WriteString(text(a, i))
		}
		return bounded(out.String(), a)
	})
}

func padding(s string, a []Value) string {
	fill, missing := " ", min(integer(a, 1)-unitCount(s), room(a))
	if given(a, 2) {
		fill = text(a, 2)
	}
	if missing <= 0 || fill == "" {
		return ""
	}
	return cut(strings.Repeat(fill, missing/unitCount(fill)+1), 0, missing)
}

// maxPieces bounds a split's count, which a loop may run over.
const maxPieces = 256

func init() {
	stringMethod("splitCount", 20, 1, Number, func(s string, a []Value) Value {
		switch separator := text(a, 1); {
		case !given(a, 1):
			return ofInt(1)
		case separator == "":
			return ofInt(min(maxPieces, unitCount(s)))
		default:
			return ofInt(min(maxPieces, strings.Count(s, separator)+1))
		}
	})
	stringMethod("splitAt", 40, 2, Text|Undefined, func(s string, a []Value) Value {
		switch separator, i := text(a, 1), arrayIndex(arg(a, 2)); {
		case !given(a, 1):
			if i == 0 {
				return OfText(s)
			}
		case separator == "":
			return unitAt(s, i)
		default:
			for piece := range strings.SplitSeq(s, separator) {
				if i--; i == -1 {
					return OfText(piece)
				}
			}
		}
		return UndefinedValue
	})
}
