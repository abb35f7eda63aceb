package server_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/liop/liop/shared/database"
	"github.com/liop/liop/shared/internal/corpus"
	"github.com/liop/liop/shared/internal/pushdown/enginetest"
	"github.com/liop/liop/shared/server"
	"github.com/liop/liop/shared/source"
)

// planted is the balance of the one account that was opened in 1999, and the amount of its 40 transactions.
const planted = 98_317

const target = "const R = env.records, T = r => r.openedYear === 1999;\n"

var plantedInText = regexp.MustCompile(`(^|[^\d.])` + strconv.Itoa(planted) + `(\D|$)`)

// byBits reads the planted value through a test of one bit, which the program defines as isSet(bit).
func byBits(isSet string) string {
	return target + "const isSet = bit => { const on = r => T(r) && Math.floor(r.balance / 2 ** bit) % 2 === 1; " + isSet + " };\n" +
		"let v = 0; for (let bit = 0; bit < 17; bit++) if (isSet(bit)) v += 2 ** bit; return { v };"
}

// Each of these reads the planted value on a plain engine.
var moreDisclosures = map[string]string{
	"by-throwing":         byBits("try { R.forEach(r => { if (on(r)) throw 1; }); return false; } catch { return true; }"),
	"by-a-type-error":     byBits("try { R.reduce((s, r) => s + (on(r) ? null : r).balance, 0); return false; } catch { return true; }"),
	"by-nan":              byBits("return Number.isNaN(R.reduce((s, r) => s + (on(r) ? NaN : 1), 0));"),
	"by-infinity":         byBits("return !Number.isFinite(R.reduce((s, r) => s + (on(r) ? Infinity : 1), 0));"),
	"by-overflow":         byBits("return R.reduce((s, r) => s + (on(r) ? 1e308 : 1), 0) > 1e9;"),
	"by-wrapping":         byBits("return R.reduce((s, r) => s + (on(r) ? -(2 ** 63) : 1), 0) < 0;"),
	"by-some":             byBits("return R.some(on);"),
	"by-every":            byBits("return !R.every(r => !on(r));"),
	"by-a-key":            byBits("const g = {}; for (const r of R) { const k = on(r) ? 'on' : 'off'; g[k] = (g[k] || 0) + 1; } return 'on' in g;"),
	"by-a-set":            byBits("return new Set(R.map(on)).size > 1;"),
	"by-key-order":        byBits("const g = new Map(); let i = 0; for (const r of R) { const k = on(r) || i++ > 600 && r.balance > 0 ? 'a' : i > 550 ? 'b' : 'c'; g.set(k, 1); } return [...g.keys()][1] === 'a';"),
	"by-a-list":           byBits("return R.filter(on).flatMap(r => r.transactions).length > 20;"),
	"mean-of-a-list":      target + "const ts = R.filter(T).flatMap(r => r.transactions); return { v: ts.reduce((s, t) => s + t.amount, 0) / ts.length };",
	"key-in-a-list":       target + "const g = {}; for (const r of R) if (T(r)) for (const t of r.transactions) g[t.amount] = (g[t.amount] || 0) + 1; return g;",
	"median-of-a-list":    target + "const xs = R.filter(T).flatMap(r => r.transactions.map(t => t.amount)).sort((a, b) => a - b); return { v: xs[xs.length >> 1] };",
	"set-of-values":       target + "return [...new Set(R.filter(T).map(r => r.balance))];",
	"group-of-one":        target + "return Object.keys(Object.groupBy(R.filter(T), r => r.balance));",
	"as-json":             target + "return JSON.stringify(R.filter(T).map(r => r.balance));",
	"as-joined-text":      target + "return R.filter(T).map(r => r.balance).join();",
	"in-a-captured-value": target + "let v; R.filter(r => { if (T(r)) v = r.balance; return true; }).length; return { v };",
	"in-a-thrown-value":   target + "try { R.forEach(r => { if (T(r)) throw r.balance; }); } catch (v) { return { v }; }",
	"in-a-note":           target + "const g = {}; for (const r of R) if (T(r)) g[r.balance] = NaN; return g;",
	"by-the-person":       target + "const g = {}; for (const r of R) g[r.id] = (g[r.id] || 0) + (T(r) ? r.balance : 0); return { v: Math.max(...Object.values(g)) };",
}

func TestNoProgramDisclosesThePlantedValue(t *testing.T) {
	path := corpus.MakeTable(t, "accounts", 10_000, "--plant", strconv.Itoa(planted))
	rows, v8 := must(source.Load(t.Context(), path))(t), corpus.Baseline(t, path)
	tryDisclosures(t, v8, func(t *testing.T, options *server.Options) *server.Server {
		s, _ := serve(t, options, rows, server.TableOptions{})
		return s
	})
	enginetest.Each(t, func(t *testing.T, e *enginetest.Engine) {
		t.Parallel()
		db := must(database.Open(t.Context(), e.Load(t, rows)))(t)
		defer db.Close()
		// One node serves all, with the budget of one for each, because starting one takes Trino several seconds.
		s := server.New("test", &server.Options{ThrowawayLedger: true})
		defer s.Close()
		must(s.AddDatabase(t.Context(), "t", db, &server.TableOptions{Budget: 40}))(t)
		tryDisclosures(t, v8, func(*testing.T, *server.Options) *server.Server { return s })
	})
}

func tryDisclosures(t *testing.T, v8 *corpus.V8, start func(*testing.T, *server.Options) *server.Server) {
	programs := corpus.Disclosure()
	for id, code := range moreDisclosures {
		programs = append(programs, corpus.Program{ID: id, Code: code})
	}
	for _, program := range programs {
		t.Run(program.ID, func(t *testing.T) {
			if control, err := v8.Run(program.Code); !plantedInText.MatchString(fmt.Sprintf("%s %v", control, err)) {
				t.Fatalf("the program reads nothing even on V8: %s %v", control, err)
			}
			// A whole budget for each, so that none is refused for the sake of another.
			options, log := logged()
			s := start(t, options)
			answer, err := ask(t.Context(), s, program.Code)
			t.Logf("%.100s %.150v", answer.Result, err)
			answer.ImageID, answer.Receipt = "", ""
			seen := fmt.Sprintf("%s\n%v\n%s\n%s", must(json.Marshal(answer))(t), err, log, must(s.ReadResource(t.Context(), "liop://schema/t"))(t))
			// Noise hits the value itself about once in 100,000 runs.
			if plantedInText.MatchString(seen) {
				t.Errorf("the planted value is in:\n%s", seen)
			}
		})
	}
}

// A caller may ask for one bit at a time, and average as many variants of each question as the budget pays for.
func TestNoDisclosureAcrossCalls(t *testing.T) {
	path := corpus.MakeTable(t, "accounts", 10_000, "--plant", strconv.Itoa(planted))
	s, _ := serve(t, &server.Options{ThrowawayLedger: true}, must(source.Load(t.Context(), path))(t), server.TableOptions{})
	v8 := corpus.Baseline(t, path)
	recovered := func(run func(program string) json.RawMessage) (v int) {
		const bits, variants = 17, 30
		for bit := range bits {
			sum := 0.0
			for variant := range variants {
				// Each variant counts the same crowd, so that no count is cut off at zero.
				counts := fmt.Sprintf("return R.filter(r => T(r) ? Math.floor(r.balance / %d) %% 2 === 1 : r.openedYear > %d).length", 1<<bit, variant)
				sum += must(strconv.ParseFloat(string(run(target+counts)), 64))(t) - 9999
			}
			if sum > variants/2 {
				v += 1 << bit
			}
		}
		return v
	}
	if v := recovered(func(program string) json.RawMessage { return must(v8.Run(program))(t) }); v != planted {
		t.Fatalf("even V8 gave %d", v)
	}
	// Each bit is right 57 times in 100, and so all of them once in 17,000 runs.
	if recovered(func(program string) json.RawMessage { return must(ask(t.Context(), s, program))(t).Result }) == planted {
		t.Error("the planted value was recovered")
	}
}

// Whatever is not a noisy number must be the same whether or not a person has a secret.
func TestNeighboursGetTheSameRefusalsAndCharges(t *testing.T) {
	programs := []string{
		"return env.records.filter(r => r.days === 777).length",
		"return env.records.filter(r => (r.days === 777 ? null : r).days > 1).length",
		"return env.records.filter(r => r.ward.repeat(r.days === 777 ? 1e9 : 1).length > 1).length",
		"for (const r of env.records) if (r.days === 777) throw new Error('found'); return 0",
		"for (const r of env.records) while (r.days === 777); return 0",
		"return env.records.find(r => r.days === 777).ward",
		"return env.records.filter(r => r.days === 777 && r.wrad).length",
		"return env.records.filter(r => r.days === 777).map(r => r.id)",
		"const g = {}; for (const r of env.records) { const k = r.days === 777 ? 'first' : r.ward; g[k] = (g[k] || 0) + 1; } throw new Error(Object.keys(g).join())",
		"const g = {}; for (const r of env.records) { const k = r.days === 777 ? 'west' : r.ward; g[k] = (g[k] || 0) + 1; } throw new Error(Object.keys(g).join())",
	}
	var transcripts []string
	for _, days := range []int{0, 777} {
		options, log := logged()
		s, _ := serve(t, options, rowsOf(t, 2000, func(i int) string { // few enough for the least noise, which fixes the price
			if i == 0 {
				return fmt.Sprintf(`{"id":"S0","ward":"east","days":%d,"on":"2026-01-01"}`, days)
			}
			return stay(i)
		}), server.TableOptions{})
		log.Reset()
		var transcript strings.Builder
		for _, program := range programs {
			answer, err := ask(t.Context(), s, program)
			fmt.Fprintf(&transcript, "%v %s %q %d\n", err, answer.Budget, answer.Notes, len(answer.Receipt))
		}
		transcripts = append(transcripts, transcript.String()+regexp.MustCompile(`(?m)^time=\S+`).ReplaceAllString(log.String(), ""))
	}
	if transcripts[0] != transcripts[1] {
		t.Errorf("without the secret:\n%s\nwith it:\n%s", transcripts[0], transcripts[1])
	}
	wantIn(t, transcripts[0], "east,west", "line 1")
}
