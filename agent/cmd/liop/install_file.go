package main

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
)

// install adds start to the client's configuration at path.
func install(cmd *cobra.Command, start launch, path string) error {
	target, old, mode, err := readClientConfig(path)
	if err != nil {
		return err
	}
	text, kept, err := start.addTo(old)
	if err != nil {
		return fmt.Errorf("%s is left as it was: %w", path, err)
	}
	for _, name := range kept {
		say(cmd, "The entry keeps its own %s; to change that, edit the file.\n", name)
	}
	if bytes.Equal(text, old) {
		say(cmd, "%s already has %q.\n", path, start.name)
		return nil
	}
	if len(old) > 0 {
		backup, err := backUp(path, old, mode)
		if err != nil {
			return err
		}
		say(cmd, "The old file is kept as %s.\n", backup)
	}
	if err := replaceFile(target, bytes.NewReader(text), mode); err != nil {
		return err
	}
	say(cmd, "Added %q to %s. Restart the client to use it.\n", start.name, path)
	return nil
}

// readClientConfig follows links to the file. A missing one is empty and, as it will hold tokens, private.
func readClientConfig(path string) (target string, text []byte, mode os.FileMode, err error) {
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return path, nil, 0o600, nil
	}
	if target, err = filepath.EvalSymlinks(path); err != nil {
		return "", nil, 0, fmt.Errorf("following %s: %w", path, err)
	}
	info, err := os.Stat(target)
	if err != nil {
		return "", nil, 0, err
	}
	if !info.Mode().IsRegular() {
		return "", nil, 0, fmt.Errorf("%s is not a file; name the client's configuration with --file", path)
	}
	text, err = os.ReadFile(target)
	return target, text, info.Mode().Perm(), err
}

// backUp writes text under the first name that no earlier backup has.
func backUp(path string, text []byte, mode os.FileMode) (string, error) {
	for n := 1; ; n++ {
		name := fmt.Sprintf("%s.backup-%d", path, n)
		file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
		if errors.Is(err, fs.ErrExist) {
			continue
		}
		if err != nil {
			return "", err
		}
		_, err = file.Write(text)
		return name, errors.Join(err, file.Sync(), file.Close())
	}
}
