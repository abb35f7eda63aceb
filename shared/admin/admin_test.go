package admin_test

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/liop/liop/shared/admin"
	"github.com/liop/liop/shared/protocol"
)

const childHome = "LIOP_ADMIN_TEST_HOME"

func TestMain(m *testing.M) {
	home := os.Getenv(childHome)
	if home == "" {
		os.Exit(m.Run())
	}
	store, err := admin.Open(home)
	if err == nil {
		err = errors.Join(store.RevokeToken(context.Background(), os.Args[1]), store.Close())
	}
	if err != nil {
		log.Fatal(err)
	}
}

func openWithToken(tb testing.TB, home string) (*admin.Store, string, admin.Token) {
	tb.Helper()
	store, err := admin.Open(home)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { store.Close() })
	secret, token, err := store.CreateToken(tb.Context(), "my-data", "laptop")
	if err != nil {
		tb.Fatal(err)
	}
	return store, secret, token
}

func wantAccess(t *testing.T, access admin.Access, id string, want bool) {
	t.Helper()
	if got, err := access.Admits(t.Context(), id); got != want || err != nil {
		t.Errorf("Admits = %v, %v; want %v", got, err, want)
	}
	if got, err := access.Verifiers(t.Context()); (len(got) > 0) != want || err != nil {
		t.Errorf("%d verifiers, %v; want some: %v", len(got), err, want)
	}
}

func TestTokenBelongsToASlug(t *testing.T) {
	store, _, token := openWithToken(t, t.TempDir())
	wantAccess(t, store.Access("My Data"), token.ID, true)
	wantAccess(t, store.Access("bank"), token.ID, false)
	wantAccess(t, store.Access(""), token.ID, false)
	for node, want := range map[string]int{"": 1, "MY_DATA": 1, "bank": 0} {
		if got, err := store.Tokens(t.Context(), node); err != nil || len(got) != want || want == 1 && got[0] != token {
			t.Errorf("Tokens(%q) = %v, %v", node, got, err)
		}
	}
	if got := admin.TokenVariable("my-daté.2"); got != "LIOP_TOKEN_MY_DAT__2" {
		t.Error(got)
	}
}

func TestRevokeFromAnotherProcess(t *testing.T) {
	home := t.TempDir()
	store, _, token := openWithToken(t, home)
	access := store.Access("my-data")
	wantAccess(t, access, token.ID, true)
	child := exec.CommandContext(t.Context(), os.Args[0], token.ID)
	child.Env = append(os.Environ(), childHome+"="+home)
	if output, err := child.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	wantAccess(t, access, token.ID, false)
	if got, err := store.Tokens(t.Context(), ""); err != nil || got[0].Revoked.IsZero() {
		t.Errorf("Tokens = %v, %v", got, err)
	}
	if err := store.RevokeToken(t.Context(), token.ID); err != nil {
		t.Errorf("second revocation: %v", err)
	}
}

func TestSecretIsNotStored(t *testing.T) {
	home := t.TempDir()
	_, secret, token := openWithToken(t, home)
	files, _ := filepath.Glob(filepath.Join(home, "*"))
	var stored []byte
	for _, file := range files {
		data, _ := os.ReadFile(file)
		stored = append(stored, data...)
	}
	_, digits, _ := strings.Cut(secret, "_")
	random, err := hex.DecodeString(digits)
	if err != nil || !bytes.Contains(stored, []byte(token.ID)) {
		t.Fatalf("the test does not see the token: %v", err)
	}
	if bytes.Contains(stored, []byte(digits)) || bytes.Contains(stored, random) {
		t.Error("the secret is on disk")
	}
}

func TestBadInput(t *testing.T) {
	store, secret, token := openWithToken(t, t.TempDir())
	for _, c := range [][2]string{{"", ""}, {"--", ""}, {"a\nb", ""}, {"a", "\x1b[2J"}, {"a", "\xff"}, {"a", strings.Repeat("x", 201)}} {
		if _, _, err := store.CreateToken(t.Context(), c[0], c[1]); !errors.Is(err, protocol.ErrInvalid) {
			t.Errorf("CreateToken%q: %v", c, err)
		}
	}
	if err := store.RevokeToken(t.Context(), secret); !errors.Is(err, protocol.ErrNotFound) || strings.Contains(err.Error(), secret) {
		t.Errorf("revoking by secret: %v", err)
	}
	wantAccess(t, admin.FixedTokens("", " "), "", false)
	store.Close()
	if ok, err := store.Access("my-data").Admits(t.Context(), token.ID); ok || err == nil {
		t.Errorf("a closed store: %v, %v", ok, err)
	}
}

func BenchmarkAdmits(b *testing.B) {
	store, _, token := openWithToken(b, b.TempDir())
	access := store.Access("my-data")
	for b.Loop() {
		if ok, err := access.Admits(b.Context(), token.ID); !ok {
			b.Fatal(err)
		}
	}
}
