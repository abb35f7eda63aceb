package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// A launch tells a desktop client how to start this program. It relies on no
// PATH, HOME or working folder: the client may give none.
type launch struct {
	// name is its key in the client's configuration.
	name, command string
	args          []string
	variables     map[string]string
}

// newLaunch returns the launch of the agent.
func newLaunch(home string, variables map[string]string) (launch, error) {
	home, err := filepath.Abs(home)
	if err != nil {
		return launch{}, err
	}
	command, err := lastingExecutable(home)
	if err != nil {
		return launch{}, fmt.Errorf("keeping a copy of liop in %s: %w", home, err)
	}
	variables["LIOP_HOME"] = home
	return launch{name: "liop", command: command, variables: variables}, nil
}

// desktopConfig returns the Claude Desktop configuration that starts this program as the agent.
func desktopConfig(home string, variables map[string]string) (string, error) {
	start, err := newLaunch(home, variables)
	if err != nil {
		return "", err
	}
	text, _, err := start.addTo(nil)
	return string(text), err
}

// goRunFolder matches the two places from which `go run` starts a program: its
// work folder, and an entry of the build cache.
var goRunFolder = regexp.MustCompile(`/(go-build\d+|[0-9a-f]{64}-d)/`)

// lastingExecutable returns this program's path, or that of a copy in home if the original will be cleaned away.
func lastingExecutable(home string) (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	kept := filepath.Join(home, "bin", filepath.Base(self))
	temporary := goRunFolder.MatchString(filepath.ToSlash(self)) ||
		strings.HasPrefix(self, filepath.Clean(os.TempDir())+string(filepath.Separator))
	if !temporary || self == kept {
		return self, nil
	}
	return kept, copyExecutable(self, kept)
}

func copyExecutable(from, to string) error {
	original, err := os.Open(from)
	if err != nil {
		return err
	}
	defer original.Close()
	return replaceFile(to, original, 0o700)
}

// replaceFile renames the content into place, because another program may be reading or running the old file.
func replaceFile(path string, content io.Reader, mode os.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), ".liop-*")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = io.Copy(draft, content)
	if err := errors.Join(err, draft.Chmod(mode), draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}
