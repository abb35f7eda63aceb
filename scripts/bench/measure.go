package main

import (
	"fmt"
	"io"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
)

// minCalls is the fewest calls that warm a server, and that -time lets a median rest on.
const minCalls = 5

// threshold returns the $K of a round: an age from 20 to 60, evenly spread and never repeated.
func threshold(round int) string {
	_, fraction := math.Modf(float64(round+1) * math.Phi)
	return strconv.FormatFloat(20+40*fraction, 'f', 9, 64)
}

// measure appends the program's first time and its median warm time to each target.
func measure(targets []*target, p program, s settings) error {
	round := 0
	var times [][]float64
	for _, limit := range []time.Duration{s.limit / 5, s.limit} { // the first pass only warms
		times = make([][]float64, len(targets))
		start := time.Now()
		for n := 0; n < s.calls && (n < minCalls || time.Since(start) < limit); n++ {
			// Ages are whole, so SQL selects the same rows without the fraction, which would make DuckDB cast the column.
			whole, _, _ := strings.Cut(threshold(round), ".")
			asked := program{Code: strings.ReplaceAll(p.Code, "$K", threshold(round)), SQL: strings.ReplaceAll(p.SQL, "$K", whole)}
			results := make([]any, len(targets))
			for turn := range targets {
				i := (turn + round) % len(targets)
				result, elapsed, err := targets[i].ask(asked)
				if err != nil {
					return fmt.Errorf("%s: %w", targets[i].name, err)
				}
				results[i], times[i] = result, append(times[i], elapsed.Seconds())
				if round == 0 {
					targets[i].firsts = append(targets[i].firsts, elapsed.Seconds())
				}
			}
			for i, result := range results {
				if s.policy == "open" && targets[i].name != duckDB && !reflect.DeepEqual(result, results[0]) {
					return fmt.Errorf("with $K = %s, %s answered %v and V8 %v", threshold(round), targets[i].name, result, results[0])
				}
			}
			round++
		}
	}
	for i, t := range targets {
		t.medians = append(t.medians, median(times[i]))
	}
	return nil
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func geometricMean(values []float64) float64 {
	sum := 0.0
	for _, v := range values {
		sum += math.Log(v)
	}
	return math.Exp(sum / float64(len(values)))
}

func milliseconds(seconds float64) string { return fmt.Sprintf("%.3f ms", seconds*1000) }

func report(out io.Writer, programs []program, targets []*target) error {
	w := tabwriter.NewWriter(out, 0, 0, 3, ' ', tabwriter.AlignRight)
	row := func(label string, cell func(*target) string) {
		fmt.Fprint(w, label, "\t")
		for _, t := range targets {
			fmt.Fprint(w, cell(t), "\t")
		}
		fmt.Fprintln(w)
	}
	row("median", func(t *target) string { return t.name })
	for i, p := range programs {
		row(p.ID, func(t *target) string { return milliseconds(t.medians[i]) })
	}
	row("geometric mean", func(t *target) string { return milliseconds(geometricMean(t.medians)) })
	ratio := func(label string, base *target) {
		row(label, func(t *target) string {
			return fmt.Sprintf("%.2fx", geometricMean(t.medians)/geometricMean(base.medians))
		})
	}
	named := map[string]*target{}
	for _, t := range targets {
		named[t.name] = t
	}
	ratio("ratio to V8", targets[0])
	if named[duckDB] != nil {
		ratio("ratio to DuckDB", named[duckDB])
	}
	for i, p := range programs {
		row("first "+p.ID, func(t *target) string { return milliseconds(t.firsts[i]) })
	}
	row("peak RSS", func(t *target) string { return t.node.peakRSS() })
	if stdio, mesh := named[viaStdio], named[viaMesh]; stdio != nil && mesh != nil {
		added := make([]float64, len(programs))
		for i := range added {
			added[i] = mesh.medians[i] - stdio.medians[i]
		}
		fmt.Fprintf(w, "The mesh adds %s (median over the programs), and an agent of %s.\n", milliseconds(median(added)), mesh.front.peakRSS())
	}
	return w.Flush()
}
