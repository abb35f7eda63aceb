package quickjs

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestRestoreLeavesNoByteOfACall(t *testing.T) {
	first, err := New(t.Context(), 8<<20)
	if err != nil {
		t.Fatal(err)
	}
	defer first.Close()
	snapshot := first.Snapshot()
	vm, err := snapshot.Start(t.Context(), 4<<20)
	if err != nil {
		t.Fatal(err)
	}
	defer vm.Close()
	err = vm.Do(t.Context(), func() { vm.Eval("test", `const kept = []; for (;;) kept.push("marker".repeat(1000))`) })
	if !errors.Is(err, ErrHeap) || !bytes.Contains(vm.bytes(), []byte("marker")) {
		t.Fatalf("got %v, want a full heap of markers", err)
	}
	snapshot.Restore(vm)
	if !bytes.Equal(bytes.TrimRight(vm.bytes(), "\x00"), bytes.TrimRight(snapshot.memory, "\x00")) {
		t.Error("memory differs from the snapshot")
	}
	var got string
	if err := vm.Do(t.Context(), func() { got = vm.Text(vm.Eval("test", "typeof kept")) }); err != nil || got != "undefined" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAWrongEngineIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), fileName)
	if err := os.WriteFile(path, []byte("\x00asm"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv(pathVariable, path)
	if _, err := locate(t.Context()); err == nil || !strings.Contains(err.Error(), "not the pinned engine") {
		t.Errorf("got %v", err)
	}
}

func TestAMissingEngineNamesBothMends(t *testing.T) {
	for _, name := range []string{"HOME", "XDG_CACHE_HOME", "LocalAppData", "PATH"} {
		t.Setenv(name, t.TempDir())
	}
	t.Setenv(pathVariable, "")
	if _, err := locate(t.Context()); err == nil || !strings.Contains(err.Error(), "npm on PATH") || !strings.Contains(err.Error(), pathVariable) {
		t.Errorf("got %v", err)
	}
}
