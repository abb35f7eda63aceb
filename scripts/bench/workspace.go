package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
)

// workspace is the module, and a temporary folder that holds a fresh build of liop.
type workspace struct{ root, temp, liop string }

type program struct{ ID, Code, SQL string }

func newWorkspace(ctx context.Context) (*workspace, error) {
	root, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}").Output()
	if err != nil {
		return nil, fmt.Errorf("finding the module: %w; run this inside a clone", err)
	}
	temp, err := os.MkdirTemp("", "liop-bench")
	if err != nil {
		return nil, err
	}
	w := &workspace{root: strings.TrimSpace(string(root)), temp: temp, liop: filepath.Join(temp, "liop")}
	build := exec.CommandContext(ctx, "go", "build", "-o", w.liop, "./agent/cmd/liop")
	build.Dir, build.Stderr = w.root, os.Stderr
	if err := build.Run(); err != nil {
		os.RemoveAll(temp)
		return nil, fmt.Errorf("building liop: %w", err)
	}
	return w, nil
}

// programs reads the corpus's file, since its package is internal to shared.
func (w *workspace) programs() ([]program, error) {
	lines, err := os.ReadFile(filepath.Join(w.root, "shared/internal/corpus/speed.jsonl"))
	if err != nil {
		return nil, err
	}
	var programs []program
	for line := range bytes.Lines(lines) {
		var p program
		if err := json.Unmarshal(line, &p); err != nil {
			return nil, fmt.Errorf("speed.jsonl: %w", err)
		}
		programs = append(programs, p)
	}
	return programs, nil
}

// patients returns the path of a patients.jsonl, cached by its size and the script that writes it.
func (w *workspace) patients(ctx context.Context, rows int) (string, error) {
	script := filepath.Join(w.root, "scripts/make-table")
	source, err := os.ReadFile(script)
	if err != nil {
		return "", err
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "liop", "bench", fmt.Sprintf("%.4x-%d", sha256.Sum256(source), rows))
	path := filepath.Join(dir, "patients.jsonl")
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	partial, err := os.CreateTemp(dir, "partial")
	if err != nil {
		return "", err
	}
	defer os.Remove(partial.Name())
	defer partial.Close()
	fmt.Fprintln(os.Stderr, "writing", path)
	cmd := exec.CommandContext(ctx, "python3", "-X", "utf8", script, "patients", strconv.Itoa(rows))
	cmd.Stdout, cmd.Stderr = partial, os.Stderr
	if err := cmd.Run(); err != nil {
		return "", fmt.Errorf("scripts/make-table: %w", err)
	}
	return path, os.Rename(partial.Name(), path)
}
