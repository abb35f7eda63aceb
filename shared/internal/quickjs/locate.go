package quickjs

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const (
	npmPackage = "@jitl/quickjs-wasmfile-release-sync@0.32.0"
	npmFile    = "dist/emscripten-module.wasm"
	wasmSHA256 = "105c3bed22d457e43e3d1c3c1c6959fda62a8fe06f0fc8a985303c3a2be72232"
	// fileName is what the engine is called beside the binary.
	fileName     = "quickjs.wasm"
	pathVariable = "LIOP_ENGINE_WASM"
)

// locate returns the pinned engine from LIOP_ENGINE_WASM, beside the binary or
// the user's cache, which as a last step it fills with npm.
func locate(ctx context.Context) ([]byte, error) {
	if path := os.Getenv(pathVariable); path != "" {
		wasm, err := readPinned(path)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", pathVariable, err)
		}
		return wasm, nil
	}
	if self, err := os.Executable(); err == nil {
		if self, err = filepath.EvalSymlinks(self); err == nil {
			if wasm, err := readPinned(filepath.Join(filepath.Dir(self), fileName)); !os.IsNotExist(err) {
				return wasm, err
			}
		}
	}
	wasm, err := cached(ctx)
	if err != nil {
		return nil, fmt.Errorf("no JavaScript engine (%w); put npm on PATH and start again, or set %s to the file %s of the npm package %s",
			err, pathVariable, npmFile, npmPackage)
	}
	return wasm, nil
}

func readPinned(path string) ([]byte, error) {
	wasm, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if sum := sha256.Sum256(wasm); hex.EncodeToString(sum[:]) != wasmSHA256 {
		return nil, fmt.Errorf("%s is not the pinned engine; replace it with %s of the npm package %s", path, npmFile, npmPackage)
	}
	return wasm, nil
}

func cached(ctx context.Context) ([]byte, error) {
	dir, err := os.UserCacheDir()
	if err != nil {
		return nil, err
	}
	path := filepath.Join(dir, "liop", "quickjs-"+wasmSHA256[:12]+".wasm")
	if wasm, err := readPinned(path); err == nil {
		return wasm, nil
	}
	if err := download(ctx, path); err != nil {
		return nil, err
	}
	return readPinned(path)
}

func download(ctx context.Context, path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	work, err := os.MkdirTemp(filepath.Dir(path), "download")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	pack := exec.CommandContext(ctx, "npm", "pack", "--silent", "--ignore-scripts", npmPackage)
	pack.Dir = work
	name, err := pack.Output()
	if err != nil {
		return fmt.Errorf("npm pack: %w", err)
	}
	wasm, err := extract(filepath.Join(work, strings.TrimSpace(string(name))), "package/"+npmFile)
	if err != nil {
		return fmt.Errorf("npm pack: %w", err)
	}
	// The rename keeps other processes from reading half a file.
	whole := filepath.Join(work, fileName)
	if err := os.WriteFile(whole, wasm, 0o644); err != nil {
		return err
	}
	return os.Rename(whole, path)
}

func extract(archive, name string) ([]byte, error) {
	file, err := os.Open(archive)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		return nil, err
	}
	for entries := tar.NewReader(unzipped); ; {
		entry, err := entries.Next()
		if err != nil {
			return nil, err
		}
		if entry.Name == name {
			return io.ReadAll(entries)
		}
	}
}
