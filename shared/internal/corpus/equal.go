package corpus

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
)

// tolerance allows for sums taken in another order.
const tolerance = 1e-9

// Equal returns an error that names the first difference between two JSON
// values. Key order is ignored, and numbers may differ by a relative 1e-9.
func Equal(got, want json.RawMessage) error {
	var g, w any
	if err := json.Unmarshal(got, &g); err != nil {
		return fmt.Errorf("got: %w", err)
	}
	if err := json.Unmarshal(want, &w); err != nil {
		return fmt.Errorf("want: %w", err)
	}
	return compare("result", g, w)
}

func compare(path string, got, want any) error {
	switch w := want.(type) {
	case map[string]any:
		if g, ok := got.(map[string]any); ok {
			return compareObjects(path, g, w)
		}
	case []any:
		if g, ok := got.([]any); ok {
			return compareLists(path, g, w)
		}
	case float64:
		if g, ok := got.(float64); ok && math.Abs(g-w) <= tolerance*max(math.Abs(g), math.Abs(w)) {
			return nil
		}
	default:
		if got == want {
			return nil
		}
	}
	return fmt.Errorf("%s: got %#v, want %#v", path, got, want)
}

func compareObjects(path string, got, want map[string]any) error {
	keys := slices.Sorted(maps.Keys(want))
	if gotKeys := slices.Sorted(maps.Keys(got)); !slices.Equal(gotKeys, keys) {
		return fmt.Errorf("%s: got keys %q, want %q", path, gotKeys, keys)
	}
	for _, key := range keys {
		if err := compare(path+"."+key, got[key], want[key]); err != nil {
			return err
		}
	}
	return nil
}

func compareLists(path string, got, want []any) error {
	if len(got) != len(want) {
		return fmt.Errorf("%s: got %d items, want %d", path, len(got), len(want))
	}
	for i := range want {
		if err := compare(fmt.Sprintf("%s[%d]", path, i), got[i], want[i]); err != nil {
			return err
		}
	}
	return nil
}
