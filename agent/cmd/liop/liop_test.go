package main

import (
	"encoding/json"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/liop/liop/shared/demo"
)

const (
	birds      = "species,mass\nAdelie,3700\nGentoo,5100\n"
	countRows  = "return env.records.length"
	demoRows   = "200"
	serveReady = "serving on the mesh"
)

// silentNexus accepts connections and never answers.
func silentNexus(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	return "http://" + listener.Addr().String()
}

func TestScripts(t *testing.T) {
	nodes := startMesh(t)
	notNexus := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(notNexus.Close)
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, outerEnv()...)
			env.Setenv("LIOP_HOME", filepath.Join(env.WorkDir, "home"))
			env.Setenv("LIOP_NEXUS_URL", nodes[demo.Nexus].URL)
			env.Setenv("LIOP_EXPECTED_PROVIDERS", "3")
			env.Setenv("NOT_A_NEXUS", notNexus.URL)
			env.Setenv("ORACLE_ID", nodes[demo.Oracle].PeerID)
			env.Setenv("VAULT_ID", nodes[demo.Vault].PeerID)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			// capture NAME REGEXP sets a variable to the first group's match in stdout.
			"capture": func(ts *testscript.TestScript, _ bool, args []string) {
				match := regexp.MustCompile(args[1]).FindStringSubmatch(ts.ReadFile("stdout"))
				if match == nil {
					ts.Fatalf("no match")
				}
				ts.Setenv(args[0], match[1])
			},
			// replace FILE OLD NEW edits a file.
			"replace": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(strings.Replace(ts.ReadFile(args[0]), args[1], args[2], 1)), 0o600))
			},
		},
	})
}

func TestDemoOnce(t *testing.T) {
	out := newShell(t, "").with("LIOP_DATASET_SCALE=0.2").run("demo", "--once", "--free-ports")
	wantIn(t, out, "20000 rows", `Verified answer: {"smokers":0.`, `Verified answer: {"Checking":`, `"ALFA":`, "Accuracy: ", `Refused: line 1`, "mcpServers")
}

func TestDemoConfigWorksWithNothingElse(t *testing.T) {
	running := newShell(t, "").with("LIOP_DATASET_SCALE=0.002").start("demo", "--free-ports")
	var out string
	for !strings.Contains(out, "Ctrl-C") {
		out += running.line() + "\n"
	}
	var config struct {
		MCPServers map[string]struct {
			Command string
			Env     map[string]string
		}
	}
	_, printed, _ := strings.Cut(out, "claude_desktop_config.json:")
	if err := json.NewDecoder(strings.NewReader(printed)).Decode(&config); err != nil {
		t.Fatal(err)
	}
	entry := config.MCPServers["liop"]
	// The test binary is temporary, as under go run.
	wantEqual(t, filepath.Dir(entry.Command), filepath.Join(entry.Env["LIOP_HOME"], "bin"))

	cmd := exec.CommandContext(t.Context(), entry.Command)
	cmd.Dir, cmd.Env = "/", []string{"PATH="}
	for name, value := range entry.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	agent := startProcess(t, cmd).initialize()
	for _, node := range demo.DataNodes() {
		agent.awaitTool(node.Tool)
		wantEqual(t, agent.analyze(node.Tool, "return Math.abs(env.records.length - "+demoRows+") < 70"), "true")
	}
	wantIn(t, agent.stderr.String(), "LIOP Guard")

	if err := running.cmd.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	running.awaitExit()
}

func TestAdultThroughTheMesh(t *testing.T) {
	adult := filepath.Join("..", "..", "..", "..", "shared", "data", "adult.csv")
	if _, err := os.Stat(adult); err != nil {
		if os.Getenv("CI") == "true" {
			t.Fatal(err)
		}
		t.Skip(err)
	}
	sh := newShell(t, startMesh(t)[demo.Nexus].URL)
	node := sh.start("serve", adult, "--policy", "open", "--mesh")
	node.awaitLog("liop token create adult")
	node.awaitLog(serveReady)

	stranger := sh.start().initialize()
	stranger.awaitTool("analyze_adult")
	wantIn(t, stranger.analyze("analyze_adult", countRows), "refused: ", "LIOP_TOKEN_ADULT")

	agent := sh.with(strings.TrimSpace(sh.run("token", "create", "adult"))).start().initialize()
	agent.awaitTool("analyze_adult")
	wantEqual(t, agent.analyze("analyze_adult", `@LIOP{wasi_v1,Figures}
		const races = {};
		for (const r of env.records) races[r.race] = (races[r.race] ?? 0) + 1;
		const men = env.records.filter(r => r.sex === "Male");
		return {
			rows: env.records.length,
			races: Object.values(races).sort((a, b) => b - a),
			menAge: +(men.reduce((sum, r) => sum + r.age, 0) / men.length).toFixed(1),
			bachelors: +(100 * env.records.filter(r => r.education === "Bachelors").length / env.records.length).toFixed(1),
		};
		@END`), `{"rows":32561,"races":[27816,3124,1039,311,271],"menAge":39.4,"bachelors":16.4}`)

	id := strings.Fields(strings.Split(sh.run("token", "list", "adult"), "\n")[1])[0]
	sh.run("token", "revoke", id)
	wantIn(t, agent.analyze("analyze_adult", countRows), "refused: ", "token")
}

// loggedID returns the peer id that a process logs under key.
func loggedID(p *process, key string) string {
	p.awaitLog(key + "=12D3")
	return regexp.MustCompile(key + `=(12D3\w+)`).FindStringSubmatch(p.stderr.String())[1]
}

func TestAgentsOnOneEmptyHome(t *testing.T) {
	sh := newShell(t, startMesh(t)[demo.Nexus].URL)
	agents := []*process{sh.start(), sh.start(), sh.start()}
	program := writeFile(t, "count.js", countRows)
	calls := []*process{sh.start("call", demo.Oracle.Tool, program), sh.start("call", demo.Oracle.Tool, program)}
	for _, agent := range agents {
		agent.initialize().awaitTool(demo.Oracle.Tool)
		wantEqual(t, loggedID(agent, "peer"), loggedID(agents[0], "peer"))
		wantEqual(t, agent.analyze(demo.Oracle.Tool, countRows), demoRows)
	}
	for _, call := range calls {
		wantEqual(t, call.line(), demoRows)
	}

	// Every agent learns of a later node, and outlives the others.
	sh.start("serve", writeFile(t, "birds.csv", birds), "--policy", "open", "--mesh", "--public").awaitLog(serveReady)
	joined := time.Now()
	for i, agent := range agents {
		agent.awaitTool("analyze_birds")
		t.Logf("agent %d had the new tool after %v", i, time.Since(joined))
	}
	for _, agent := range agents {
		wantEqual(t, agent.analyze("analyze_birds", countRows), "2")
		agent.stdin.Close()
		agent.awaitExit()
	}
}

func TestServersOnOneEmptyHome(t *testing.T) {
	sh, args := newShell(t, silentNexus(t)), []string{"serve", writeFile(t, "birds.csv", birds), "--policy", "open"}
	servers := []*process{sh.start(args...), sh.start(args...), sh.start(args...)}
	for _, server := range servers {
		wantEqual(t, server.initialize().analyze("analyze_birds", countRows), "2")
		wantEqual(t, loggedID(server, "signer"), loggedID(servers[0], "signer"))
	}
	if other := sh.start(append(args, "--name", "other")...); loggedID(other, "signer") == loggedID(servers[0], "signer") {
		t.Error("two names share a key")
	}
}

func TestServeHidesIdentifiers(t *testing.T) {
	server := newShell(t, silentNexus(t)).start("serve", writeFile(t, "birds.csv", birds), writeFile(t, "nests.jsonl", `{"eggs":2}`),
		"--policy", "open", "--identifier", "species").initialize()
	wantIn(t, server.analyze("analyze_birds", "return env.records[0].species"), "refused: line 1")
	wantEqual(t, server.analyze("analyze_nests", "return env.records[0].eggs"), "2")
	wantIn(t, server.ask("prompts/get", map[string]any{"name": "liop_blind_analyst"}), "@LIOP{wasi_v1")
}

func TestStdoutIsOnlyJSONRPCAndSilentIsSilent(t *testing.T) {
	nexus := startMesh(t)[demo.Nexus].URL
	for _, level := range []string{"debug", "silent"} {
		for tool, args := range map[string][]string{
			demo.Oracle.Tool: nil,
			"analyze_birds":  {"serve", writeFile(t, "birds.csv", birds), "--policy", "open"},
		} {
			t.Run(level+"/"+tool, func(t *testing.T) {
				p := newShell(t, nexus).with("LIOP_LOG_LEVEL="+level, "LIOP_BOOTSTRAP_FILE=old.json").start(args...).initialize()
				p.awaitTool(tool)
				wantEqual(t, p.analyze(tool, `console.log("hello"); return 1`), "1")
				wantIn(t, p.analyze(tool, "return ("), "refused: line 1")
				p.stdin.Close()
				p.awaitExit()
				for line := range p.lines {
					p.decode(line)
				}
				if logged := p.stderr.String(); level == "silent" {
					wantEqual(t, logged, "")
				} else {
					wantIn(t, logged, "LIOP_BOOTSTRAP_FILE is deprecated")
				}
			})
		}
	}
}

func TestNexusThatNeverAnswers(t *testing.T) {
	sh := newShell(t, silentNexus(t))
	// This discovery outlasts the test's patience, so a handshake that waited for it would fail.
	waiting := sh.with("LIOP_INITIAL_DISCOVERY_TIMEOUT_MS=600000").start().initialize()
	waiting.send("tools/list", nil)
	waiting.ask("ping", nil)
	waiting.stdin.Close()
	waiting.awaitExit()

	agent := sh.with("LIOP_INITIAL_DISCOVERY_TIMEOUT_MS=200").start().initialize()
	wantIn(t, agent.ask("tools/list", nil), `"LiopMeshStatus"`, `"LiopCall"`)
	wantIn(t, agent.ask("tools/call", map[string]any{"name": "LiopMeshStatus"}), `"connected":false`)
}

func TestExitsMidCall(t *testing.T) {
	nexus := startMesh(t)[demo.Nexus].URL
	for how, stop := range map[string]func(*process) error{
		"EOF":     func(p *process) error { return p.stdin.Close() },
		"SIGTERM": func(p *process) error { return p.cmd.Process.Signal(syscall.SIGTERM) },
	} {
		for tool, args := range map[string][]string{
			demo.Oracle.Tool: nil,
			"analyze_birds":  {"serve", writeFile(t, "birds.csv", birds), "--policy", "open"},
		} {
			t.Run(how+"/"+tool, func(t *testing.T) {
				p := newShell(t, nexus).start(args...).initialize()
				p.awaitTool(tool)
				p.send("tools/call", logicCall(tool, "while (1) {}"))
				p.ask("ping", nil) // so the call has been read
				if err := stop(p); err != nil {
					t.Fatal(err)
				}
				p.awaitExit()
			})
		}
	}
}

func TestPrintable(t *testing.T) {
	const text = "a\x1b[2J\r\u009b\u202eé\x00\n\tb"
	wantEqual(t, printable(text), "a[2Jé\n\tb")
	wantEqual(t, oneLine(text), "a[2Jé b")
}

// BenchmarkHandshake times the agent from its start to its answer to initialize.
func BenchmarkHandshake(b *testing.B) {
	nexus := httptest.NewServer(http.NotFoundHandler())
	defer nexus.Close()
	env := append(outerEnv(), "LIOP_HOME="+b.TempDir(), "LIOP_NEXUS_URL="+nexus.URL)
	for b.Loop() {
		cmd := exec.Command("liop")
		cmd.Env = env
		cmd.Stdin = strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25"}}` + "\n")
		stdout, err := cmd.StdoutPipe()
		if err == nil {
			err = cmd.Start()
		}
		var reply message
		if err == nil {
			err = json.NewDecoder(stdout).Decode(&reply)
		}
		b.StopTimer()
		if err != nil || reply.Result == nil || cmd.Wait() != nil {
			b.Fatalf("%v, %+v", err, reply)
		}
		b.StartTimer()
	}
}
