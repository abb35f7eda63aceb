//go:build docker

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// image is the one that docker-compose.yml builds.
const image = "liop:local"

// What the project promises.
const (
	firstAnswerBound = 5 * time.Second  // from an agent's start
	joinBound        = 2 * time.Second  // from a node's health check to its answer
	leaveBound       = 15 * time.Second // from a node's death to its tools' leaving the list
)

// patience only ends a hang.
const patience = 60 * time.Second

// liop is the command, built for this host.
var liop string

func TestMain(m *testing.M) {
	if err := buildAndRun(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func buildAndRun(m *testing.M) error {
	for _, variable := range os.Environ() { // the developer's own settings
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "LIOP_") && name != "LIOP_ENGINE_WASM" {
			os.Unsetenv(name)
		}
	}
	if _, err := output("docker", "version"); err != nil {
		return fmt.Errorf("these tests need Docker; start it, or run them under scripts/with-docker: %w", err)
	}
	dir, err := os.MkdirTemp("", "liop-e2e")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	liop = filepath.Join(dir, "liop")
	if _, err := output("go", "build", "-o", liop, "../agent/cmd/liop"); err != nil {
		return err
	}
	if _, err := output("docker", composeArgs("build")...); err != nil {
		return err
	}
	m.Run()
	return nil
}

// output runs a command. Its error holds all that the command printed.
func output(name string, args ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.Command(name, args...)
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%v: %w\n%s%s", cmd, err, stdout, &stderr)
	}
	return strings.TrimSpace(string(stdout)), nil
}

func docker(t *testing.T, args ...string) string {
	t.Helper()
	stdout, err := output("docker", args...)
	must(t, err)
	return stdout
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// within waits for check to pass, no later than bound after since, and logs how long that took.
func within(t *testing.T, since time.Time, bound time.Duration, what string, check func() error) {
	t.Helper()
	for ; ; time.Sleep(25 * time.Millisecond) {
		err := check()
		switch took := time.Since(since).Round(time.Millisecond); {
		case err == nil && took <= bound:
			t.Logf("%s: %v", what, took)
			return
		case err == nil:
			t.Errorf("%s: took %v, want at most %v", what, took, bound)
			return
		case took > bound+leaveBound: // late enough to tell slow from never
			t.Fatalf("%s: not after %v: %v", what, took, err)
		}
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Fatalf("got error %v, want one with %q", err, part)
	}
}
