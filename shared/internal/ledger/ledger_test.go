package ledger

import (
	"bufio"
	"bytes"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/liop/liop/shared/internal/state"
	"github.com/liop/liop/shared/protocol"
	"github.com/liop/liop/shared/table"
)

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func openState(tb testing.TB, home string) *sql.DB {
	tb.Helper()
	db, err := state.Open(home)
	check(tb, err)
	tb.Cleanup(func() { db.Close() })
	return db
}

func open(tb testing.TB, db *sql.DB, table Identity) *Account {
	tb.Helper()
	a, err := Open(tb.Context(), db, table)
	check(tb, err)
	tb.Cleanup(func() { a.Close() })
	return a
}

func spentIn(tb testing.TB, db *sql.DB) float64 {
	tb.Helper()
	all, err := Statements(tb.Context(), db)
	check(tb, err)
	return all[0].Spent
}

// drain charges from several goroutines until the budget refuses, and counts what it paid for.
func drain(tb testing.TB, a *Account, price float64, paid func()) int {
	var n atomic.Int64
	var calls sync.WaitGroup
	for range 4 {
		calls.Go(func() {
			err := a.Charge(tb.Context(), price)
			for ; err == nil; err = a.Charge(tb.Context(), price) {
				n.Add(1)
				paid()
			}
			if !errors.Is(err, protocol.ErrBudget) {
				tb.Error(err)
			}
		})
	}
	calls.Wait()
	return int(n.Load())
}

func TestTheWholeBudgetIsUsable(t *testing.T) {
	for price, units := range map[float64]int{1.0 / 200: 200, 18.0 / 10_000: 555, 18.0 / 100_000: 5555} {
		a, err := Fresh(t.Context(), 0)
		check(t, err)
		if paid := drain(t, a, price, func() {}); paid != units {
			t.Errorf("paid for %d units, want %d", paid, units)
		}
		for _, rho := range []float64{-1, math.NaN(), math.Inf(1)} {
			if a.Charge(t.Context(), rho) == nil {
				t.Errorf("charged %v", rho)
			}
		}
		check(t, a.Close())
	}
}

const childPrice, childUnits = 0.0005, 2000

// TestChild is the process that TestKilledProcesses starts. It writes a byte for each unit that it was granted.
func TestChild(t *testing.T) {
	home := os.Getenv("LEDGER_TEST_HOME")
	if home == "" {
		t.Skip("only runs as a child")
	}
	drain(t, open(t, openState(t, home), Identity{Name: "t"}), childPrice, func() {
		os.Stdout.WriteString("\x00")
		time.Sleep(time.Millisecond)
	})
}

func TestKilledProcesses(t *testing.T) {
	home := t.TempDir()
	db := openState(t, home)
	last := open(t, db, Identity{Name: "t"})
	var granted atomic.Int64
	before, random := 0.0, rand.New(rand.NewPCG(1, 2))
	for round := range 6 {
		var children sync.WaitGroup
		for range 3 {
			child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestChild$")
			child.Env = append(os.Environ(), "LEDGER_TEST_HOME="+home)
			pipe, err := child.StdoutPipe()
			check(t, errors.Join(err, child.Start()))
			life := time.Duration(random.IntN(15_000)) * time.Microsecond
			children.Go(func() {
				out := bufio.NewReader(pipe)
				if round > 0 { // the first are killed as they start
					_, _ = out.Peek(1)
				}
				time.Sleep(life)
				_ = child.Process.Kill() // fails if it has run out of budget and ended
				var all bytes.Buffer
				_, _ = out.WriteTo(&all)
				_ = child.Wait()
				granted.Add(int64(bytes.Count(all.Bytes(), []byte{0})))
			})
		}
		children.Wait()
		spent := spentIn(t, db)
		if spent < before || spent < float64(granted.Load())*childPrice-1e-12 {
			t.Fatalf("the ledger went from %v to %v, with %d units granted", before, spent, granted.Load())
		}
		before = spent
	}
	all := int(granted.Load()) + drain(t, last, childPrice, func() {})
	if granted.Load() == 0 || all > childUnits || all < childUnits*2/3 {
		t.Errorf("%d of %d units were granted, %d of them to the children", all, childUnits, granted.Load())
	}
}

func TestAccountsShareOneBudget(t *testing.T) {
	home := t.TempDir()
	var paid atomic.Int64
	var nodes sync.WaitGroup
	for range 3 {
		a := open(t, openState(t, home), Identity{Name: "t"})
		nodes.Go(func() {
			paid.Add(int64(drain(t, a, 0.004, func() {})))
			if err := a.Close(); err != nil {
				t.Error(err)
			}
		})
	}
	nodes.Wait()
	db := openState(t, home)
	a := open(t, db, Identity{Name: "t"})
	if all := int(paid.Load()) + drain(t, a, 0.004, func() {}); all != 250 {
		t.Errorf("paid for %d units, want 250", all)
	}
	check(t, Add(t.Context(), db, "t", 0.02))
	if more := drain(t, a, 0.004, func() {}); more != 5 {
		t.Errorf("an addition paid for %d units, want 5", more)
	}
}

func TestCloseGivesBackTheBlockOnce(t *testing.T) {
	db := openState(t, t.TempDir())
	a := open(t, db, Identity{Name: "t"})
	for range 10 {
		check(t, a.Charge(t.Context(), 0.001))
	}
	if spent, total := a.Balance(); spent != 0.01 || total != 1 {
		t.Errorf("the balance is %v of %v", spent, total)
	}
	check(t, errors.Join(a.Close(), a.Charge(t.Context(), 0.001), a.Close()))
	if spent := spentIn(t, db); spent != 0.011 {
		t.Errorf("spent %v, want 0.011", spent)
	}
}

func TestCorruptionRefuses(t *testing.T) {
	for _, damage := range []string{
		`UPDATE accounts SET spent = 0`, `UPDATE accounts SET added = 7`, `PRAGMA foreign_keys = OFF; DELETE FROM accounts`,
		`UPDATE measurements SET batch = x'01'`, `UPDATE facts SET value = x'00'`, "pages",
	} {
		home := t.TempDir()
		db := openState(t, home)
		a := open(t, db, Identity{Name: "t"})
		fact := func(a *Account) error {
			_, err := a.Fact(t.Context(), "n", func() ([]byte, error) { return []byte("7"), nil })
			return err
		}
		check(t, errors.Join(a.Charge(t.Context(), 0.5), fact(a), a.Remember(t.Context(), map[[32]byte][]byte{{1}: {2}}), a.Close()))
		if damage == "pages" {
			check(t, db.Close())
			path := filepath.Join(home, state.FileName)
			file, err := os.ReadFile(path)
			check(t, err)
			clear(file[len(file)/2:])
			check(t, os.WriteFile(path, file, 0o600))
			if db, err = state.Open(home); err != nil {
				continue
			}
		} else {
			_, err := db.Exec(damage)
			check(t, err)
		}
		a, err := Open(t.Context(), db, Identity{Name: "t"})
		if err == nil {
			err = errors.Join(fact(a), a.Close())
		}
		if db.Close(); !errors.Is(err, ErrCorrupt) {
			t.Errorf("after %s: %v", damage, err)
		}
	}
}

type row struct {
	ID    string
	Score float64
	Tags  []struct{ Name string }
}

func makeRows(from, to int) (rows []row) {
	for i := from; i < to; i++ {
		rows = append(rows, row{fmt.Sprint("P-", i), float64(i) / 7, []struct{ Name string }{{"a"}, {"b"}}[:i%3]})
	}
	return rows
}

func identify(tb testing.TB, name string, rows []row) Identity {
	t, err := table.From(rows)
	check(tb, err)
	return Identity{Name: name, Fingerprint: FingerprintOf(t)}
}

func TestTheLedgerFollowsTheTable(t *testing.T) {
	db, rows := openState(t, t.TempDir()), makeRows(0, 5000)
	first := open(t, db, identify(t, "t", rows))
	check(t, errors.Join(first.Charge(t.Context(), 0.5), first.Remember(t.Context(), map[[32]byte][]byte{{1}: {2}}), first.Close()))
	reversed, edited := slices.Clone(rows), slices.Clone(rows)
	slices.Reverse(reversed)
	edited[17].Tags = []struct{ Name string }{{"b"}, {"a"}}
	for _, c := range []struct {
		name         string
		rows         []row
		spent        float64
		sameSnapshot bool
	}{
		{"t", rows, 0.5, true}, {"copy", rows, 0.5, true}, {"reversed", reversed, 0.5, true},
		{"edited", edited, 0.5, false}, {"grown", makeRows(500, 6000), 0.5, false},
		{"t", makeRows(20_000, 20_100), 0.5, false}, {"never charged", makeRows(20_000, 20_100), 0, false},
		{"other", makeRows(10_000, 15_000), 0, false},
	} {
		a := open(t, db, identify(t, c.name, c.rows))
		spent, _ := a.Balance()
		_, recalled, _ := a.Recall(t.Context(), [32]byte{1})
		if same := a.Snapshot() == first.Snapshot(); spent != c.spent || same != c.sameSnapshot || recalled != same {
			t.Errorf("%s: spent %v, same snapshot %v, recalled %v", c.name, spent, same, recalled)
		}
	}
	if _, err := Open(t.Context(), db, identify(t, "other", rows)); err == nil {
		t.Error("spent rows were given the budget of another name")
	}
	if elsewhere := open(t, openState(t, t.TempDir()), identify(t, "t", rows)); elsewhere.Snapshot() == first.Snapshot() {
		t.Error("the snapshot id follows from the rows")
	}
}

func TestMeasurementsAreBounded(t *testing.T) {
	db := openState(t, t.TempDir())
	const rounds, each = 4, 20
	for round := range byte(rounds) {
		a := open(t, db, Identity{Name: "t"})
		for i := range byte(each) {
			for _, value := range []byte{1, 2} {
				check(t, a.Remember(t.Context(), map[[32]byte][]byte{{round, i}: bytes.Repeat([]byte{value}, 90_000)}))
			}
		}
		check(t, a.Close())
	}
	a := open(t, db, Identity{Name: "t"})
	var stored int
	check(t, db.QueryRow(`SELECT sum(length(batch)) FROM measurements`).Scan(&stored))
	_, oldest, _ := a.Recall(t.Context(), [32]byte{})
	newest, _, _ := a.Recall(t.Context(), [32]byte{rounds - 1, each - 1})
	if stored > memoryBytes || a.memory.size > memoryBytes || oldest || len(newest) == 0 || newest[0] != 1 {
		t.Errorf("%d bytes stored, %d in memory, the oldest kept: %v, the newest %.1x", stored, a.memory.size, oldest, newest)
	}
}

func FuzzBatch(f *testing.F) {
	f.Add(append(append([]byte{batchFormat}, make([]byte, 32)...), 2, 7, 7))
	f.Fuzz(func(t *testing.T, batch []byte) {
		var m memory
		if err := m.addBatch(batch); err != nil && !errors.Is(err, ErrCorrupt) || len(m.values)*33 > len(batch) {
			t.Errorf("%d entries, %v", len(m.values), err)
		}
	})
}

func BenchmarkCall(b *testing.B) {
	a := open(b, openState(b, b.TempDir()), Identity{Name: "t", Budget: 1e6})
	for i := 0; b.Loop(); i++ {
		key := [32]byte{byte(i), byte(i >> 8), byte(i >> 16), byte(i >> 24)}
		_, _, err := a.Recall(b.Context(), key)
		check(b, errors.Join(err, a.Charge(b.Context(), 0.0018), a.Remember(b.Context(), map[[32]byte][]byte{key: make([]byte, 64)})))
		a.Balance()
	}
}

func BenchmarkFingerprintOfAMillionRows(b *testing.B) {
	t, err := table.From(makeRows(0, 1_000_000))
	check(b, err)
	for b.Loop() {
		FingerprintOf(t)
	}
}
