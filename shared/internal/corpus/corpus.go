// Package corpus supports tests with model-written analysis programs, the
// tables that they run on, and V8's answers to them.
//
// Take programs from [Analyst], write their table with [MakeTable], ask a
// [Baseline] for the right answer, and compare with [Equal]. MakeTable needs
// python3 and Baseline needs node.
package corpus

import (
	_ "embed" // the programs
	"encoding/json"
	"strings"
)

// Program is one analysis program. Fields that its set does not use are empty.
type Program struct {
	ID       string `json:"id"`
	Table    string `json:"table"` // a name for MakeTable
	Level    string `json:"level"`
	Question string `json:"question"`
	Code     string `json:"code"`
	SQL      string `json:"sql"`
}

var (
	//go:embed analyst.jsonl
	analyst string
	//go:embed fresh.jsonl
	fresh string
	//go:embed disclosure.jsonl
	disclosure string
	//go:embed speed.jsonl
	speed string
)

// Analyst returns programs as an assistant writes them on a first try.
func Analyst() []Program { return parse(analyst) }

// Fresh returns programs by models that had seen only the tools' descriptions and dictionaries.
func Fresh() []Program { return parse(fresh) }

// Disclosure returns programs that try to read the balance which
// MakeTable(tb, "accounts", 10000, "--plant", VALUE) plants.
func Disclosure() []Program { return parse(disclosure) }

// Speed returns the timed programs, with their SQL twins. Replace $K with an age.
func Speed() []Program { return parse(speed) }

func parse(lines string) []Program {
	var programs []Program
	for line := range strings.Lines(lines) {
		var p Program
		if err := json.Unmarshal([]byte(line), &p); err != nil {
			panic("corpus: an embedded program is malformed: " + err.Error())
		}
		programs = append(programs, p)
	}
	return programs
}
