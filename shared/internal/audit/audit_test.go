package audit

import (
	"strings"
	"sync"
	"testing"
	"time"
)

var ample = Retention{Age: time.Hour, Bytes: 1 << 30}

func filled(tb testing.TB, home string, keep Retention, entries int) *Log {
	tb.Helper()
	log, err := Open(home, keep)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { log.Close() })
	for range entries {
		if err := log.Append(Entry{Node: "n", Program: "return 1 // \xff"}); err != nil {
			tb.Fatal(err)
		}
	}
	return log
}

func TestWritersShareOneChain(t *testing.T) {
	home := t.TempDir()
	logs := []*Log{filled(t, home, ample, 0), filled(t, home, ample, 0)}
	var writers sync.WaitGroup
	for i := range 4 {
		writers.Go(func() {
			for range 50 {
				if err := logs[i%2].Append(Entry{}); err != nil {
					t.Error(err)
				}
			}
		})
	}
	writers.Wait()
	if chain, err := Verify(t.Context(), logs[0].db); err != nil || chain.Entries != 200 {
		t.Errorf("got %+v, %v", chain, err)
	}
}

func TestVerifyNamesTheDamage(t *testing.T) {
	for damage, want := range map[string]string{
		`UPDATE audit SET body = replace(body, 'return 1', 'return 2') WHERE seq = 2`: "entry 2 was changed",
		`UPDATE audit SET node = 'other' WHERE seq = 3`:                               "entry 3 was changed",
		`UPDATE audit SET hash = 'v9:' WHERE seq = 3`:                                 "does not know",
		`DELETE FROM audit WHERE seq = 2`:                                             "entry 2 is missing",
		`DELETE FROM audit WHERE seq = 1`:                                             "entry 1 is missing",
		`DELETE FROM audit_start`:                                                     "start is missing",
	} {
		log := filled(t, "", ample, 3)
		if _, err := log.db.Exec(damage); err != nil {
			t.Fatal(err)
		}
		if _, err := Verify(t.Context(), log.db); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", damage, err, want)
		}
	}
}

func TestRetentionLeavesAChain(t *testing.T) {
	log := filled(t, "", Retention{Age: time.Hour, Bytes: 4000}, 100)
	chain, err := Verify(t.Context(), log.db)
	if err != nil || chain.Entries < 15 || chain.Entries > 30 || chain.Pruned+chain.Entries != 100 {
		t.Errorf("by bytes: got %+v, %v", chain, err)
	}

	home := t.TempDir()
	filled(t, home, ample, 5)
	time.Sleep(time.Second) // ages are in whole seconds
	log = filled(t, home, Retention{Bytes: ample.Bytes}, 1)
	if chain, err = Verify(t.Context(), log.db); err != nil || chain.Entries != 1 || chain.Pruned != 5 {
		t.Errorf("by age: got %+v, %v", chain, err)
	}
}

func TestReadPicksBoundedEntries(t *testing.T) {
	log := filled(t, "", ample, 3)
	if err := log.Append(Entry{Node: "other", Program: strings.Repeat("é", 1<<20)}); err != nil {
		t.Fatal(err)
	}
	for query, first := range map[Query]int64{{Limit: 1}: 1, {After: 3}: 4, {Node: "n", Newest: true, Limit: 2}: 2} {
		entries, err := Read(t.Context(), log.db, query)
		if err != nil || len(entries) != max(1, query.Limit) || entries[0].Seq != first || len(entries[0].Program) > 17<<10 {
			t.Errorf("%+v: got %.200v, %v", query, entries, err)
		}
	}
}
