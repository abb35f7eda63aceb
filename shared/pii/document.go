package pii

import (
	"bytes"
	"slices"
)

func isSSN(c *chain) bool {
	if c.digits != 9 {
		return false
	}
	grouped := c.is(3, 2, 4)
	if printed := grouped && c.separator == '-'; !printed {
		if !grouped && !c.is(9) || !c.labelled("ssn", "socialsecurity") {
			return false
		}
	}
	n := 0
	for i, g := range c.groups {
		for range g.len() {
			n *= 10
		}
		n += valueOf(c.group(i))
	}
	area, group, serial := n/1e6, n/1e4%100, n%1e4
	return area != 0 && area != 666 && area < 900 && group != 0 && serial != 0
}

// mrzWidth is the length of a line in a passport's machine-readable zone (ICAO 9303, TD3).
const mrzWidth = 44

func hasMRZ(text []byte) bool {
	if len(text) < mrzWidth {
		return false
	}
	start := 0
	for i, b := range text {
		if !isDigit(b) && b != '<' && (b < 'A' || b > 'Z') {
			start = i + 1
		} else if line := text[start : i+1]; len(line) == mrzWidth {
			if isMRZNameLine(line) || isMRZNumberLine(line) {
				return true
			}
			start = i + 1
		}
	}
	return false
}

func isMRZNameLine(line []byte) bool {
	return line[0] == 'P' && isLetter(line[2]) && isLetter(line[5]) &&
		bytes.Contains(line[6:], []byte("<<")) && !slices.ContainsFunc(line, isDigit)
}

// isMRZNumberLine checks the nationality, and the digits that guard the number, birth and expiry.
func isMRZNumberLine(line []byte) bool {
	return isLetter(line[10]) && endsInCheckDigit(line[:10]) && endsInCheckDigit(line[13:20]) && endsInCheckDigit(line[21:28])
}

func endsInCheckDigit(field []byte) bool {
	sum, last := 0, len(field)-1
	for i, b := range field[:last] {
		sum += base36(b) * [3]int{7, 3, 1}[i%3]
	}
	return field[last] == '0'+byte(sum%10)
}
