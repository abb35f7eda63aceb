package source

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
)

// How much of a file's start decides its separator.
const (
	sampleBytes = 256 << 10
	sampleRows  = 50
)

// separatorTrial is how a file's first rows split at one separator.
type separatorTrial struct {
	separator rune
	line      int // of the header
	columns   int // in the header
	rows      int // after the header
	split     int // rows of several cells
	fitting   int // rows as wide as the header
}

func trySeparator(sample []byte, separator rune) separatorTrial {
	trial := separatorTrial{separator: separator}
	rows := newRows(bytes.NewReader(sample), separator)
	header, err := rows.next()
	if err != nil {
		return trial // the full read explains it
	}
	trial.line, trial.columns = rows.line, len(header)
	for ; trial.rows < sampleRows; trial.rows++ {
		cells, err := rows.next()
		if err != nil {
			break
		}
		if len(cells) > 1 {
			trial.split++
		}
		if len(cells) == trial.columns {
			trial.fitting++
		}
	}
	return trial
}

// findSeparator returns the separator that splits the header, and the most rows like it.
func findSeparator(in input) (rune, error) {
	sample, err := io.ReadAll(io.LimitReader(text(in), sampleBytes))
	if err != nil {
		return 0, err
	}
	if first, _, _ := bytes.Cut(sample, []byte("\n")); bytes.ContainsRune(bytes.TrimSpace(first), '\r') {
		return 0, errors.New("line 1: lines end in a bare carriage return; save the file with LF or CRLF line endings")
	}
	if bytes.HasPrefix(sample, []byte("sep=")) {
		return 0, errors.New(`line 1: "sep=" is not a header; remove the line, and the separator will be found without it`)
	}
	var trials []separatorTrial
	for _, separator := range ",;\t|" {
		trials = append(trials, trySeparator(sample, separator))
	}
	candidates := slices.DeleteFunc(slices.Clone(trials), func(t separatorTrial) bool { return t.columns < 2 })
	if len(candidates) == 0 {
		for _, t := range trials {
			if t.split > t.rows/2 {
				return 0, fmt.Errorf("line %d: has one cell, but the rows below are split by %q; %s, and put double quotes around a cell that holds %[2]q", t.line, t.separator, headerMend)
			}
		}
		return ',', nil
	}
	slices.SortStableFunc(candidates, func(a, b separatorTrial) int { return b.fitting - a.fitting })
	best := candidates[0]
	if len(candidates) > 1 && candidates[1].fitting == best.fitting {
		return 0, fmt.Errorf("line %d: either %q or %q could be the separator; put double quotes around each column name", best.line, best.separator, candidates[1].separator)
	}
	return best.separator, nil
}
