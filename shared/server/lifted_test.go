package server_test

import (
	"errors"
	"sync"
	"testing"

	"github.com/liop/liop/shared/internal/corpus"
	"github.com/liop/liop/shared/protocol"
	"github.com/liop/liop/shared/server"
	"github.com/liop/liop/shared/source"
)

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
						// The baseline's rows are shared between calls, so each program gets a copy.
						want, _ := v8.Run("env.records = structuredClone(env.records);" + program.Code)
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
