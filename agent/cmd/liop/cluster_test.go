//go:build cluster

package main

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"regexp"
	"strconv"
	"testing"
	"time"
)

// The test needs the coordinator and two workers that `scripts/engines cluster` starts.
func TestFifteenMillionRowsStayInTrino(t *testing.T) {
	url := os.Getenv("LIOP_TEST_TRINO_CLUSTER")
	if url == "" {
		t.Fatal("LIOP_TEST_TRINO_CLUSTER is not set; scripts/engines cluster starts it")
	}
	patience = 10 * time.Minute // each statement makes the rows anew, and three engines share the cores
	node := newShell(t, "").start("serve", url+"?table=orders", "--person", "custkey").initialize()
	result := node.analyze("analyze_orders", "const n = {}; for (const r of env.records) n[r.orderpriority] = (n[r.orderpriority] ?? 0) + 1; return n;")
	var counts map[string]float64
	if err := json.Unmarshal([]byte(result), &counts); err != nil || len(counts) != 5 {
		t.Fatalf("got %s, want five priorities", result)
	}
	for priority, n := range counts {
		if math.Abs(n/3e6-1) > 0.01 { // TPC-H spreads them evenly
			t.Errorf("%s has %v orders, want about 3 million", priority, n)
		}
	}
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", node.cmd.Process.Pid))
	if err != nil {
		t.Fatal(err)
	}
	peak, _ := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]))
	if t.Logf("%s, with a peak of %d MB", result, peak>>10); peak>>10 >= 150 {
		t.Error("the node took 150 MB or more")
	}
}
