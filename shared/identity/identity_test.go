package identity

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

func TestSignAndVerify(t *testing.T) {
	key, msg := Generate(), []byte("test: hello")
	sig := key.Sign(msg)
	if err := Verify(key.ID(), msg, sig); err != nil {
		t.Fatal(err)
	}
	for name, err := range map[string]error{
		"other signer":    Verify(Generate().ID(), msg, sig),
		"other message":   Verify(key.ID(), []byte("test: hullo"), sig),
		"short signature": Verify(key.ID(), msg, sig[:10]),
		"not an id":       Verify("bank", msg, sig),
		"id with no key":  Verify("QmYyQSo1c1Ym7orWxLYvCrM2EmxFTANf8wXmmE7DWjhx5N", msg, sig),
	} {
		if err == nil {
			t.Errorf("%s: accepted", name)
		}
	}
}

func TestStartsAtOnceShareOnePrivateFile(t *testing.T) {
	home := filepath.Join(t.TempDir(), "new home")
	t.Setenv("LIOP_HOME", home)
	ids := make([]string, 16)
	var starts sync.WaitGroup
	for i := range ids {
		starts.Go(func() {
			home, err := Home()
			if err != nil {
				t.Error(err)
				return
			}
			key, err := LoadAgent(home)
			if err != nil {
				t.Error(err)
				return
			}
			ids[i] = key.ID()
		})
	}
	starts.Wait()
	for _, id := range ids {
		if id != ids[0] {
			t.Fatalf("several identities: %v", ids)
		}
	}
	if files, _ := os.ReadDir(home); len(files) != 1 {
		t.Errorf("home holds %v", files)
	}
	for path, want := range map[string]os.FileMode{home: 0o700, filepath.Join(home, "identity.json"): 0o600} {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm() != want {
			t.Errorf("%s: %v, %v; want mode %v", path, info, err, want)
		}
	}
}

// fileFor builds a key file by the format's definition, without the package's encoder.
func fileFor(id string, private []byte) []byte {
	protobuf := append([]byte{0x08, 0x01, 0x12, 0x40}, private...)
	return fmt.Appendf(nil, `{"id": %q, "privKey": %q}`, id, base64.RawStdEncoding.EncodeToString(protobuf))
}

func TestLoadKeepsForeignFilesAndRefusesDamagedOnes(t *testing.T) {
	key := Generate()
	private, _ := key.Libp2p().Raw()
	path := filepath.Join(t.TempDir(), "identity.json")
	load := func(data []byte) (*Key, error) {
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
		return Load(path)
	}
	if got, err := load(fileFor(key.ID(), private)); err != nil || got.ID() != key.ID() {
		t.Fatalf("got %v, %v; want %v", got, err, key)
	}
	otherSeed := append(make([]byte, ed25519.SeedSize), private[ed25519.SeedSize:]...)
	for _, data := range [][]byte{
		{}, []byte("{bad"), []byte("{}"), []byte(`{"privKey":"!"}`),
		fileFor(Generate().ID(), private), fileFor(key.ID(), private[:40]), fileFor(key.ID(), otherSeed),
	} {
		if _, err := load(data); err == nil || !strings.Contains(err.Error(), path) {
			t.Errorf("%s: got %v", data, err)
		}
		if after, _ := os.ReadFile(path); !bytes.Equal(after, data) {
			t.Errorf("%s was overwritten", data)
		}
	}
}

func TestEachNodeNameHasItsOwnFile(t *testing.T) {
	home := t.TempDir()
	names := []string{"bank", "Bank", "a b", "a_b", "a/b", "../identity", "..", "", "銀行", strings.Repeat("x", 300), strings.Repeat("x", 301)}
	for range 2 {
		for _, name := range names {
			if _, err := LoadNode(home, name); err != nil {
				t.Fatal(err)
			}
		}
	}
	if files, _ := os.ReadDir(filepath.Join(home, "nodes")); len(files) != len(names) {
		t.Errorf("%d names gave %v", len(names), files)
	}
	if _, err := os.Stat(filepath.Join(home, "nodes", "bank.json")); err != nil {
		t.Error(err)
	}
}

func FuzzDecode(f *testing.F) {
	key := Generate()
	private, _ := key.Libp2p().Raw()
	f.Add(fileFor(key.ID(), private))
	f.Fuzz(func(t *testing.T, data []byte) {
		if key, err := decode(data); err == nil && Verify(key.ID(), data, key.Sign(data)) != nil {
			t.Error("loaded a key that cannot sign")
		}
	})
}
