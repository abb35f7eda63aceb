package scan

import "testing"

// UseCores splits all work into n parts, however small it is, until the test ends.
func UseCores(t *testing.T, n int) {
	usual := coresFor
	coresFor = func(int) int { return n }
	t.Cleanup(func() { coresFor = usual })
}
