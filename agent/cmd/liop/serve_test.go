package main

import (
	"fmt"
	"log/slog"
	"net"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestReload(t *testing.T) {
	t.Parallel()
	path := writeFile(t, "birds.csv", birds)
	node := newShell(t, silentNexus(t)).start("serve", path, "--policy", "open").initialize()
	wantEqual(t, node.analyze("analyze_birds", countRows), "2")

	must(t, os.WriteFile(path, []byte(birds+"Gentoo,5000,extra\n"), 0o600))
	node.awaitLog("last good version")
	wantIn(t, node.stderr.String(), "line 4")
	wantEqual(t, node.analyze("analyze_birds", countRows), "2")

	must(t, os.Rename(writeFile(t, "next.csv", birds+"Gentoo,5000\n"), path))
	node.awaitLog("reloaded")
	wantEqual(t, node.analyze("analyze_birds", countRows), "3")
}

func TestReloadKeepsTheLedger(t *testing.T) {
	t.Parallel()
	sh, path := newShell(t, silentNexus(t)), writeFile(t, "birds.csv", birds)
	node := sh.start("serve", path, "--policy", "private").initialize()
	node.analyze("analyze_birds", `return env.records.filter(r => r.mass > 4000).length`)
	must(t, os.WriteFile(path, []byte("species,mass\n"+strings.Repeat("Emperor,30000\n", 500)), 0o600))
	node.awaitLog("reloaded")
	wantEqual(t, node.analyze("analyze_birds", `return env.records.filter(r => r.mass > 4000).length > 400`), "true")
	node.stdin.Close()
	node.awaitExit()
	// One unit each for the people, and for the count on either version.
	wantIn(t, strings.Join(strings.Fields(sh.run("budget")), " "), "birds 0.015 1 ")
}

func TestAFileIsReadOnceItHasSettled(t *testing.T) {
	path := writeFile(t, "birds.csv", "")
	synctest.Test(t, func(t *testing.T) {
		sizes := make(chan int64, 100)
		go watchFile(t.Context(), path, stampOf(path), func(s stamp) { sizes <- s.info.Size() })
		for i := range 20 {
			must(t, os.WriteFile(path, make([]byte, i+1), 0o600))
			time.Sleep(settleTime / 2)
		}
		time.Sleep(10 * settleTime)
		if n := len(sizes); n != 1 || <-sizes != 20 {
			t.Errorf("%d reloads; want one, of the whole file", n)
		}
	})
}

func TestOnlyASlowLoadShowsProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for took, want := range map[time.Duration]int{900 * time.Millisecond: 0, 2500 * time.Millisecond: 2} {
			var logged lockedBuffer
			done := showProgress(slog.New(slog.NewTextHandler(&logged, nil)), "birds", func() string { return "40% read" })
			time.Sleep(took)
			done()
			if got := strings.Count(logged.String(), "loading: 40% read"); got != want {
				t.Errorf("%d lines in %v, want %d", got, took, want)
			}
		}
	})
}

// The load lasts for as long as the test's own listener keeps the node waiting.
func TestTheHandshakeDoesNotWaitForTheLoad(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	config := writeFile(t, "liop.yaml", fmt.Sprintf("tables:\n- source: postgres://u:${SECRET}@%s/d?table=t\n", listener.Addr()))
	sh := newShell(t, silentNexus(t)).with("SECRET="+secret, "LIOP_LOG_LEVEL=debug")

	leaving := sh.start("serve", "--config", config).initialize()
	leaving.stdin.Close()
	leaving.awaitExit()

	node := sh.start("serve", "--config", config).initialize()
	node.send("tools/list", nil)
	node.ask("ping", nil)
	node.awaitLog("loading: connecting")
	if len(node.lines) > 0 {
		t.Errorf("an answer came before the load: %s", node.line())
	}
	must(t, listener.Close())
	select {
	case <-node.exited:
	case <-time.After(patience):
		t.Fatal("the failed load did not end the node")
	}
	if logged := node.stderr.String(); node.cmd.ProcessState.Success() || !strings.Contains(logged, "liop: ") || strings.Contains(logged, "s3cr") {
		t.Errorf("want a failure that says why, without the secret; got %v and:\n%s", node.cmd.ProcessState, logged)
	}
}

func TestConfigDescribesTheTools(t *testing.T) {
	t.Parallel()
	config := writeFile(t, "liop.yaml", "tables:\n- source: ${BIRDS}\n  name: flock\n  policy: open\n  description: A row is a penguin\n  columns: {mass: In grams}\n")
	node := newShell(t, silentNexus(t)).with("BIRDS="+writeFile(t, "birds.csv", birds)).start("serve", "--config", config).initialize()
	wantIn(t, node.ask("tools/list", nil), "analyze_flock", "A row is a penguin", "mass: number. In grams")
}
