package corpus

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// MakeTable writes a seeded table (patients, accounts or requests) with
// scripts/make-table, and returns the path of NAME.jsonl, which lasts as long as tb.
func MakeTable(tb testing.TB, name string, rows int, extraArgs ...string) string {
	tb.Helper()
	file, err := os.Create(filepath.Join(tb.TempDir(), name+".jsonl"))
	if err != nil {
		tb.Fatal(err)
	}
	defer file.Close()
	args := append([]string{"-X", "utf8", inModule(tb, "scripts/make-table"), name, strconv.Itoa(rows)}, extraArgs...)
	var stderr strings.Builder
	cmd := exec.Command("python3", args...)
	cmd.Stdout, cmd.Stderr = file, &stderr
	if err := cmd.Run(); err != nil {
		tb.Fatalf("scripts/make-table, which needs python3: %v\n%s", err, &stderr)
	}
	return file.Name()
}

// DataFile returns the path of a real table in ../shared/data, beside the
// module. If it is absent the test is skipped, or fails under CI=true.
func DataFile(tb testing.TB, name string) string {
	tb.Helper()
	path := inModule(tb, "../shared/data/"+name)
	if _, err := os.Stat(path); err != nil {
		if os.Getenv("CI") == "true" {
			tb.Fatalf("CI needs the real tables: %v", err)
		}
		tb.Skipf("no real table: %v", err)
	}
	return path
}

// startDir is the package under test, noted before a test can change directory.
var startDir, _ = os.Getwd()

func inModule(tb testing.TB, path string) string {
	tb.Helper()
	for dir := startDir; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return filepath.Join(dir, path)
		}
	}
	tb.Fatalf("no go.mod above %q; run the tests inside the module", startDir)
	return ""
}
