package main

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/liop/liop/shared/protocol"
	"github.com/liop/liop/shared/server"
)

// newUser has a home folder of its own, with no engine in its cache.
func newUser(t *testing.T, nexusURL string) (s shell, home string) {
	home = t.TempDir()
	s = newShell(t, nexusURL).with("XDG_CONFIG_HOME=", "XDG_CACHE_HOME=", "CLAUDE_CONFIG_DIR=", "LIOP_ENGINE_WASM=")
	for _, name := range []string{"HOME", "USERPROFILE", "AppData", "LocalAppData"} {
		s = s.with(name + "=" + home)
	}
	return s, home
}

// fail returns all the output of a command that must fail.
func (s shell) fail(args ...string) string {
	s.t.Helper()
	out, err := s.command(args...).CombinedOutput()
	if err == nil {
		s.t.Fatalf("liop %v succeeded:\n%s", args, out)
	}
	return string(out)
}

func contentOf(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestInstallKeepsTheRestOfTheFile(t *testing.T) {
	const old = `{"z":1.50,"big":12345678901234567890,"\u0061":"<&>","mcpServers":{"other":{"command":"x"},` +
		`"liop":{"command":"npx","args":["-y"],"timeout":1e3,"env":{"MINE":"1","LIOP_NEXUS_URL":"mine"}}},"last":[]}`
	start := launch{name: "liop", command: "/bin/liop", variables: map[string]string{"LIOP_NEXUS_URL": "new", "LIOP_HOME": "/h"}}
	text, kept, err := start.addTo([]byte(old))
	var compact bytes.Buffer
	if err != nil || json.Compact(&compact, text) != nil {
		t.Fatal(err, string(text))
	}
	wantEqual(t, compact.String(), strings.NewReplacer("npx", "/bin/liop", `"-y"`, "", `"mine"`, `"mine","LIOP_HOME":"/h"`).Replace(old))
	wantEqual(t, strings.Join(kept, " "), "LIOP_NEXUS_URL")
}

func FuzzInstallTwice(f *testing.F) {
	for _, seed := range []string{"", "\ufeff{}", "[]", "{", `{"mcpServers":null}`, "{\n\t\"a\" : 1 , \"a\":2}", `{"mcpServers":{"liop":3}}`} {
		f.Add([]byte(seed))
	}
	start := launch{name: "liop", command: "liop"}
	f.Fuzz(func(t *testing.T, config []byte) {
		if once, _, err := start.addTo(config); err == nil {
			if twice, _, err := start.addTo(once); err != nil || !bytes.Equal(once, twice) {
				t.Fatalf("%s became %s (%v)", once, twice, err)
			}
		}
	})
}

func TestInstallWritesThroughALinkAndKeepsBackups(t *testing.T) {
	s, home := newUser(t, silentNexus(t))
	const old = `{"theme": "dark"}`
	target, link := writeFile(t, "dotfile.json", old), filepath.Join(home, ".claude.json")
	if os.Chmod(target, 0o640) != nil || os.Symlink(target, link) != nil {
		t.Fatal("cannot make the link")
	}
	wantIn(t, s.run("install", "claude-code", "--print"), `"mcpServers"`)
	wantEqual(t, contentOf(t, target), old)

	s.run("install", "claude-code")
	wantIn(t, s.run("install", "claude-code"), "already has")
	s.with("LIOP_TOKEN_BIRDS=secret").run("install", "claude-code")
	wantIn(t, contentOf(t, target), `"theme": "dark"`, `"LIOP_TOKEN_BIRDS": "secret"`)
	wantEqual(t, contentOf(t, link+".backup-1"), old)
	wantIn(t, contentOf(t, link+".backup-2"), "LIOP_HOME")
	if info, err := os.Stat(target); err != nil || info.Mode().Perm() != 0o640 {
		t.Errorf("the mode changed: %v, %v", info, err)
	}
}

func TestInstallRefusesBadInput(t *testing.T) {
	s, _ := newUser(t, silentNexus(t))
	for text, want := range map[string]string{
		"{\n\"a\": 1,\n}":                     "line 3 is not valid JSON",
		`{"mcpServers":[]}`:                   `"mcpServers" is not a JSON object`,
		`{"mcpServers":{"liop":{"url":"u"}}}`: "remote server",
	} {
		path := writeFile(t, "config.json", text)
		wantIn(t, s.fail("install", "claude", "--file", path), want)
		wantEqual(t, contentOf(t, path), text)
	}
	wantIn(t, s.fail("install", "emacs"), "claude|claude-code|cursor")
	wantIn(t, s.fail("install", "cursor", "--policy", "open"), "add --serve")
	wantIn(t, s.fail("install", "cursor", "--serve", writeFile(t, "birds.csv", birds), "--person", "nobody"), "names no column")
}

func TestAnInstalledTableAnswersWithNoEnvironment(t *testing.T) {
	engine, err := server.FetchEngine(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	s, home := newUser(t, silentNexus(t))
	installer := s.with("LIOP_ENGINE_WASM="+engine).command("install", "cursor", "--serve", "birds.csv", "--policy", "open")
	installer.Dir = filepath.Dir(writeFile(t, "birds.csv", birds))
	if out, err := installer.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	var config struct {
		MCPServers map[string]struct {
			Command string
			Args    []string
			Env     map[string]string
		}
	}
	if err := json.Unmarshal([]byte(contentOf(t, filepath.Join(home, ".cursor", "mcp.json"))), &config); err != nil {
		t.Fatal(err)
	}
	entry := config.MCPServers["liop-birds"]
	wantIn(t, entry.Env["LIOP_ENGINE_WASM"], home)
	cmd := exec.CommandContext(t.Context(), entry.Command, entry.Args...)
	for name, value := range entry.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	wantEqual(t, startProcess(t, cmd).initialize().analyze("analyze_birds", countRows), "2")
}

func TestStatusNamesEachMend(t *testing.T) {
	other := httptest.NewServer(http.NotFoundHandler())
	s, _ := newUser(t, other.URL)
	s = s.with("LIOP_INITIAL_DISCOVERY_TIMEOUT_MS=200")
	wantIn(t, s.fail("status"), "is in use by something", "liop demo --free-ports", "no JavaScript engine", "npm on PATH")
	other.Close()
	wantIn(t, s.fail("status"), "nothing listens at", "liop demo")
}

func TestHelpVersionAndCompletion(t *testing.T) {
	root := rootCommand()
	for path := range examples {
		if cmd, _, err := root.Find(strings.Fields(path)[1:]); err != nil || cmd.CommandPath() != path || cmd.Example == "" {
			t.Errorf("no command %q with an example", path)
		}
	}
	s, _ := newUser(t, silentNexus(t))
	wantIn(t, s.run("--version"), protocol.Version)
	wantIn(t, s.run("completion", "bash"), "__start_liop")
	wantEqual(t, s.run("__complete", "install", "cl"), "claude\nclaude-code\n:4\n")
	wantEqual(t, s.run("__complete", "serve", "--policy", ""), "private\nexact\nopen\n:4\n")
	wantEqual(t, s.run("__complete", "call", ""), ":4\n")
	wantEqual(t, s.run("__complete", "call", "tool", ""), ":0\n")
}
