package server_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/liop/liop/shared/database"
	"github.com/liop/liop/shared/internal/corpus"
	"github.com/liop/liop/shared/internal/pushdown/conn"
	"github.com/liop/liop/shared/internal/pushdown/enginetest"
	"github.com/liop/liop/shared/internal/pushdown/sqlgen"
	"github.com/liop/liop/shared/protocol"
	"github.com/liop/liop/shared/server"
	"github.com/liop/liop/shared/source"
)

func serveDatabase(tb testing.TB, url string, options server.TableOptions) *server.Server {
	tb.Helper()
	t := must(database.Open(tb.Context(), url))(tb)
	s := server.New("test", &server.Options{ThrowawayLedger: true})
	tb.Cleanup(func() { s.Close(); t.Close() })
	must(s.AddDatabase(tb.Context(), "t", t, &options))(tb)
	return s
}

var everything = server.TableOptions{Policy: server.Exact, MinGroup: 1}

func TestDatabasesGiveTheFilesAnswers(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *enginetest.Engine) {
		t.Parallel()
		flat, flatRun, lifted, run := 0, 0, 0, 0
		for _, name := range []string{"patients", "accounts", "requests"} {
			rows := must(source.Load(t.Context(), corpus.MakeTable(t, name, 3000)))(t)
			file, _ := serve(t, nil, rows, everything)
			pushed := serveDatabase(t, e.Load(t, rows), everything)
			for _, program := range corpus.Analyst() {
				if program.Table != name {
					continue
				}
				want, err := ask(t.Context(), file, program.Code)
				if err != nil {
					continue
				}
				got, err := ask(t.Context(), pushed, program.Code)
				isFlat := !strings.Contains(program.Code, "medications") && !strings.Contains(program.Code, "transactions")
				if lifted++; isFlat {
					flat++
				}
				if errors.Is(err, protocol.ErrNotLifted) {
					t.Logf("%s is refused: %.160v", program.ID, err)
					continue
				}
				if run++; isFlat {
					flatRun++
				}
				if err == nil && corpus.Equal(got.Result, want.Result) != nil {
					err = corpus.Equal(unordered(t, got.Result), unordered(t, want.Result))
				}
				if err != nil {
					t.Errorf("%s: %v", program.ID, err)
				}
			}
		}
		t.Logf("%d of %d run, and %d of the %d on flat columns", run, lifted, flatRun, flat)
		if flatRun*100 < flat*85 {
			t.Error("under 85% of the programs on flat columns run")
		}
	})
}

// unordered keys each list of objects by its items' first text, and folds the case
// of keys: a database's rows have no order, and Trino's names no case.
func unordered(tb testing.TB, text json.RawMessage) json.RawMessage {
	var value any
	if err := json.Unmarshal(text, &value); err != nil {
		tb.Fatal(err)
	}
	var fold func(value any) any
	fold = func(value any) any {
		folded := map[string]any{}
		switch v := value.(type) {
		case map[string]any:
			for key, item := range v {
				folded[strings.ToLower(key)] = fold(item)
			}
		case []any:
			for i, item := range v {
				key := fmt.Sprint(i)
				if object, ok := item.(map[string]any); ok {
					texts := map[string]string{}
					for name, field := range object {
						texts[name], _ = field.(string)
					}
					if key = fmt.Sprint(texts); folded[key] != nil {
						key += fmt.Sprint(i)
					}
				}
				folded[key] = fold(item)
			}
		default:
			return value
		}
		return folded
	}
	return must(json.Marshal(fold(value)))(tb)
}

func TestALiveTableKeepsAnswersForOnePeriod(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *enginetest.Engine) {
		t.Parallel()
		url := e.Load(t, visits(t, 3000))
		_, name, _ := strings.Cut(url, "table=")
		steady := serveDatabase(t, url, server.TableOptions{Freshness: 1e5 * time.Hour})
		fresh := serveDatabase(t, url, server.TableOptions{Freshness: time.Second})
		const count = "return env.records.filter(r => r.ward !== 'north').length"
		before, _ := number(t, steady, count), number(t, fresh, count)
		e.Exec(t, fmt.Sprintf("insert into %s select * from %[1]s", name))
		if again := number(t, steady, count); again != before {
			t.Errorf("a repeat gave %v after %v", again, before)
		}
		for tries := 0; number(t, fresh, count) < 5000; tries++ {
			if time.Sleep(200 * time.Millisecond); tries > 100 {
				t.Fatal("the new rows were never counted")
			}
		}
	})
}

func TestADatabaseIsOnlyReadAndSaysNothing(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *enginetest.Engine) {
		t.Parallel()
		url := e.Load(t, visits(t, 100))
		_, name, _ := strings.Cut(url, "table=")
		c := must(conn.Open(t.Context(), url))(t)
		defer c.Close()
		query := func(ctx context.Context, sql string) error {
			return c.Query(ctx, sqlgen.Statement{SQL: sql}, func(func(...any) error) error { return nil })
		}
		if e.Dialect == sqlgen.Postgres && query(t.Context(), "delete from "+name) == nil {
			t.Error("the connection can write")
		}

		brief, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		endless := fmt.Sprintf(`select max(a."stay-days" * b."stay-days" + c."stay-days" * d."stay-days" + e."stay-days" * f."stay-days") as %s_endless `+
			"from %[1]s a, %[1]s b, %[1]s c, %[1]s d, %[1]s e, %[1]s f", name)
		if err := query(brief, endless); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v, want the deadline", err)
		}
		running := map[sqlgen.Dialect]string{
			sqlgen.Postgres: "select count(*) from pg_stat_activity where state = 'active'",
			sqlgen.Trino:    "select count(*) from system.runtime.queries where state not in ('FINISHED', 'FAILED')",
		}[e.Dialect] + " and query like '%" + name + "' || '_endless%'"
		for n, tries := 1, 0; n > 0; tries++ {
			err := c.Query(t.Context(), sqlgen.Statement{SQL: running}, func(scan func(...any) error) error { return scan(&n) })
			if time.Sleep(100 * time.Millisecond); err != nil || tries > 100 {
				t.Fatalf("the cancelled query is still running: %v", err)
			}
		}

		s := serveDatabase(t, url, everything)
		e.Exec(t, "drop table "+name)
		if _, err := ask(t.Context(), s, "return env.records.length"); !errors.Is(err, protocol.ErrUnavailable) || strings.Contains(err.Error(), name) {
			t.Errorf("got %v, want a refusal without the engine's words", err)
		}
	})
}

// BenchmarkPushDown reports each call's time as a multiple of the SQL that a person would write.
func BenchmarkPushDown(b *testing.B) {
	for engine, variable := range map[string]string{"postgres": "LIOP_TEST_POSTGRES", "trino": "LIOP_TEST_TRINO"} {
		url := enginetest.URL(b, variable)
		db, _, err := conn.Connect(url, true)
		if err != nil {
			b.Fatal(err)
		}
		numbers := map[string]string{"postgres": "generate_series(1, 1000000) s(i)",
			"trino": "(select a * 1000 + b as i from unnest(sequence(0, 999)) x(a), unnest(sequence(1, 1000)) y(b))"}[engine]
		must(db.Exec("create table bench as select i * 37 % 97 as age, i % 7 = 0 as smoker, concat('c', cast(i % 6 as varchar)) as condition, " +
			"cast(i % 1001 as double precision) / 1000 as riskscore from " + numbers))(b)
		b.Cleanup(func() { must(db.Exec("drop table bench"))(b); db.Close() })
		for _, policy := range []server.Policy{server.Exact, server.Private} {
			options := server.TableOptions{Policy: policy}
			if policy == server.Private {
				options.Budget = 1e6
			}
			s, round := serveDatabase(b, url+"?table=bench", options), 0
			for _, program := range corpus.Speed()[:4] {
				sql := strings.NewReplacer("from t", "from bench", "median(riskScore)",
					map[string]string{"postgres": "percentile_disc(0.5) within group (order by riskscore)", "trino": "element_at(array_sort(array_agg(riskscore)), count(*) / 2 + 1)"}[engine]).Replace(program.SQL)
				b.Run(fmt.Sprintf("%s/%s/%s", engine, policy, program.ID), func(b *testing.B) {
					var ours, plain time.Duration
					for b.Loop() {
						round++
						k, start := fmt.Sprint(20+round%60), time.Now()
						must(ask(b.Context(), s, strings.NewReplacer("$K", k, "riskScore", "riskscore").Replace(program.Code)))(b)
						ours, start = ours+time.Since(start), time.Now()
						rows := must(db.Query(strings.ReplaceAll(sql, "$K", k)))(b)
						for rows.Next() {
							continue
						}
						plain += time.Since(start)
					}
					b.ReportMetric(float64(ours)/float64(plain), "x-SQL")
				})
			}
		}
	}
}
