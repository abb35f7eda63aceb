package server_test

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/liop/liop/shared/demo"
	"github.com/liop/liop/shared/internal/corpus"
	"github.com/liop/liop/shared/protocol"
	"github.com/liop/liop/shared/server"
	"github.com/liop/liop/shared/source"
	"github.com/liop/liop/shared/table"
)

// asInLIOP gives a program in V8 its own rows, and our encoding of a Map and a Set.
const asInLIOP = `env.records = structuredClone(env.records);
Map.prototype.toJSON = function () { return Object.fromEntries(this); };
Set.prototype.toJSON = function () { return [...this]; };`

// liftAll runs programs on exact tables that withhold nothing. An answer that is
// not V8's fails the test; it returns the refusals by the program's id.
func liftAll(t *testing.T, rows int, programs []corpus.Program) map[string]error {
	var mu sync.Mutex
	refused := map[string]error{}
	t.Run("tables", func(t *testing.T) {
		for _, name := range []string{"patients", "accounts", "requests"} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				path := corpus.MakeTable(t, name, rows)
				s, _ := serve(t, &server.Options{ThrowawayLedger: true}, must(source.Load(t.Context(), path))(t), server.TableOptions{Policy: server.Exact, MinGroup: 1})
				v8 := corpus.Baseline(t, path)
				for _, program := range programs {
					if program.Table != name {
						continue
					}
					answer, err := ask(t.Context(), s, program.Code)
					if refusal, ok := errors.AsType[*protocol.Refusal](err); ok && refusal.Line > 0 && refusal.Reason != protocol.ErrThrown {
						mu.Lock()
						refused[program.ID] = err
						mu.Unlock()
						continue
					}
					if err == nil {
						want, _ := v8.Run(asInLIOP + program.Code)
						err = corpus.Equal(answer.Result, want)
					}
					if err != nil {
						t.Errorf("%s: %v", program.ID, err)
					}
				}
			})
		}
	})
	return refused
}

func TestExactTablesGiveV8sAnswersOrRefuse(t *testing.T) {
	refused := liftAll(t, 10_000, corpus.Analyst())
	for id, err := range refused {
		t.Logf("%s: %v", id, err)
	}
	if len(refused) > 6 {
		t.Errorf("%d programs were refused, want at most 6", len(refused))
	}
}

func TestMostFreshProgramsLift(t *testing.T) {
	refused := liftAll(t, 10_000, corpus.Fresh())
	for id, err := range refused {
		t.Logf("%s: %v", id, err)
	}
	if len(refused)*10 > len(corpus.Fresh()) {
		t.Errorf("%d of %d programs were refused, want at most a tenth", len(refused), len(corpus.Fresh()))
	}
}

// One ledger pays for the whole corpus, and its usual questions are cheap enough for 400 of them.
func TestWhatLiftsAlsoRunsInPrivate(t *testing.T) {
	used := regexp.MustCompile(`used ([\d.]+)%`)
	for name, rows := range map[string]*table.Table{"patients": demo.Patients(100_000, 1), "accounts": demo.Accounts(100_000, 1), "requests": nil} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if rows == nil {
				rows = must(source.Load(t.Context(), corpus.MakeTable(t, name, 100_000)))(t)
			}
			private, _ := serve(t, &server.Options{ThrowawayLedger: true}, rows, server.TableOptions{})
			exact, _ := serve(t, nil, rows, server.TableOptions{Policy: server.Exact})
			var questions, percent float64
			for _, program := range corpus.Analyst() {
				if program.Table != name {
					continue
				}
				answer, err := ask(t.Context(), private, program.Code)
				if err != nil {
					if _, exactErr := ask(t.Context(), exact, program.Code); !errors.Is(exactErr, errors.Unwrap(err)) {
						t.Errorf("%s: private gives %v, and exact %v", program.ID, err, exactErr)
					}
				} else if match := used.FindSubmatch(answer.Budget); match != nil && program.Level != "hard" {
					questions, percent = questions+1, percent+must(strconv.ParseFloat(string(match[1]), 64))(t)
				}
			}
			t.Logf("the budget pays for %.0f questions", 100*questions/percent)
			if name == "patients" && 100*questions/percent < 400 {
				t.Errorf("%.0f questions took %.2f%% of the budget", questions, percent)
			}
		})
	}
}

func TestMistakesCostNoBudget(t *testing.T) {
	s, _ := serve(t, &server.Options{ThrowawayLedger: true}, demo.Patients(10_000, 1), server.TableOptions{})
	const first = "const n = env.records.filter(r => r.age > 33).length;\n"
	for program, want := range map[string]string{
		"return env.records.filter(r => r.agee > n).length":                          `line 2: no column "agee"; did you mean "age"?`,
		"return ['bmi', 'BMI'].map(f => env.records.filter(r => r[f] > n).length)":   `line 2: no column "BMI"`,
		"return env.records.filter(({ email }) => email.endsWith('.org')).length":    "--expose",
		"const g = {}; for (const r of env.records) g[r.name] = 1;\nreturn { n, g }": "line 3:",
	} {
		if _, err := ask(t.Context(), s, first+program); !errors.Is(err, protocol.ErrColumn) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "budget") {
			t.Errorf("%s\n got %v\nwant %s, and no charge", program, err, want)
		}
	}
}

func TestTheLifterHasLimits(t *testing.T) {
	s, _ := serve(t, &server.Options{Limits: server.Limits{Time: time.Minute}}, visits(t, 50), everything)
	for _, body := range []string{
		"for (;;);",
		"const all = []; for (;;) all.push({});",
		"let x = {}; for (let i = 0; i < 5000; i++) x = r['stay-days'] > i ? { i } : x; n += x.i",
		"let x = r['stay-days']; for (let i = 0; i < 1e5; i++) x = x * x + 1; n += x",
		"const f = () => f(); f()",
	} {
		_, err := ask(t.Context(), s, "let n = 0; for (const r of env.records) { "+body+" } return n")
		if !errors.Is(err, protocol.ErrLimit) && !errors.Is(err, protocol.ErrNotLifted) {
			t.Errorf("%s: got %v", body, err)
		}
	}
}
