package server

import "fmt"

// A Policy says what a table's callers may learn.
type Policy string

// Open gives programs the rows, and callers exact answers. It is for data about
// nobody: a caller can read any column that the owner does not hide.
const Open Policy = "open"

// ParsePolicy returns the policy of that name.
func ParsePolicy(name string) (Policy, error) {
	if Policy(name) != Open {
		return "", fmt.Errorf("the policy %q is not available; name %q, which lets callers read the rows, if the data is about nobody", name, Open)
	}
	return Open, nil
}
