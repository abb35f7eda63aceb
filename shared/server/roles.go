package server

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/liop/liop/shared/internal/ledger"
	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/prim"
	"github.com/liop/liop/shared/pii"
	"github.com/liop/liop/shared/table"
)

// EachRow is the [TableOptions.Person] of a table in which no two rows are about one person.
const EachRow = "-"

// schemaFact names the frozen schema in the ledger, and its format.
const schemaFact = "schema/1"

// freeze returns the table's schema. It is learnt from the first rows only, since
// a schema that followed the rows would tell callers about them. The owner's person
// and identifiers stay with it; what is exposed has to be asked for at each start.
func (d *Dataset) freeze(ctx context.Context, from *origin, account *ledger.Account) (*plan.Schema, error) {
	frozen, err := d.frozen, error(nil)
	learn := func() ([]byte, error) { return learnSchema(ctx, from, d.options) }
	if frozen == nil && account != nil {
		frozen, err = account.Fact(ctx, schemaFact, learn)
	} else if frozen == nil {
		frozen, err = learn()
	}
	if err != nil {
		return nil, err
	}
	schema := &plan.Schema{}
	if err := json.Unmarshal(frozen, schema); err != nil {
		return nil, fmt.Errorf("%w: %w", ledger.ErrCorrupt, err)
	}
	if err := d.reportMisfits(schema, from); err != nil {
		return nil, err
	}
	if err := d.options.protect(schema); err != nil {
		return nil, err
	}
	amended, err := json.Marshal(schema)
	if err == nil && account != nil && !slices.Equal(amended, frozen) {
		err = account.Restate(ctx, schemaFact, amended) // what was measured rests on who a person is
	}
	if err != nil {
		return nil, err
	}
	d.frozen = amended
	eachScalar(schema.Columns, nil, func(scalar *plan.Shape, paths []string) {
		scalar.Identifier = scalar.Identifier && !anyIn(paths, d.options.Expose) || slices.ContainsFunc(paths, d.forbidden)
	})
	return schema, nil
}

func anyIn(paths, list []string) bool {
	return slices.ContainsFunc(paths, func(path string) bool { return slices.Contains(list, path) })
}

func learnSchema(ctx context.Context, from *origin, options TableOptions) ([]byte, error) {
	rows := from.rows
	if rows.Len() == 0 {
		return nil, errors.New("there are no rows to take the columns' types and roles from; serve it once it has some")
	}
	if err := pii.CheckNames(rows); err != nil {
		return nil, err
	}
	schema, findings := &plan.Schema{Columns: from.shapes(), AnyCase: from.anyCase}, pii.Columns(rows)
	eachScalar(schema.Columns, nil, func(scalar *plan.Shape, paths []string) {
		scalar.Identifier = slices.ContainsFunc(findings, func(f pii.Finding) bool { return f.Column == paths[len(paths)-1] })
	})
	if options.Person == "" {
		candidates, err := personColumns(ctx, from, findings)
		if err != nil {
			return nil, err
		}
		switch len(candidates) {
		case 0:
		case 1:
			schema.Person = candidates[0]
		default:
			return nil, fmt.Errorf("any of %q could say whose row it is; name the one with --person (or --person %s if each row is another person)", candidates, EachRow)
		}
	}
	return json.Marshal(schema)
}

// protect gives the schema the owner's person and identifiers.
func (o TableOptions) protect(schema *plan.Schema) error {
	if schema.Person = cmp.Or(o.Person, schema.Person); schema.Person == EachRow {
		schema.Person = ""
	}
	person := (&plan.Shape{Fields: schema.Columns}).Field(schema.Person)
	if schema.Person != "" && (person == nil || person.Type&(prim.Text|prim.Number) == 0) {
		return fmt.Errorf("--person %q is not a top-level column of text or numbers; name one that is", schema.Person)
	}
	for _, path := range o.Expose {
		if slices.Contains(o.Identifiers, path) {
			return fmt.Errorf("%q is both an identifier and exposed; choose one", path)
		}
	}
	eachScalar(schema.Columns, nil, func(scalar *plan.Shape, paths []string) {
		scalar.Identifier = scalar.Identifier || scalar == person && schema.Person != "" || anyIn(paths, o.Identifiers)
	})
	return nil
}

// personColumns returns the id columns that best say whose row it is: those that
// repeat, else those that name a person, else those that name a row.
func personColumns(ctx context.Context, from *origin, findings []pii.Finding) ([]string, error) {
	var repeating, ofPeople, ofRows []string
	for _, found := range findings {
		column := from.rows.Column(found.Column)
		if column == nil || column.Kind() == table.List || !slices.Contains([]string{pii.KindPersonID, pii.KindNationalID, pii.KindID}, found.Kind) {
			continue
		}
		switch repeats, err := from.repeats(ctx, found.Column); {
		case err != nil:
			return nil, fmt.Errorf("finding whose rows they are (--person would say): %w", err)
		case repeats:
			repeating = append(repeating, found.Column)
		case column.HasNulls(): // it would only make one person of all the rows without it
		case found.Kind == pii.KindPersonID:
			ofPeople = append(ofPeople, found.Column)
		default:
			ofRows = append(ofRows, found.Column)
		}
	}
	for _, best := range [][]string{repeating, ofPeople} {
		if best != nil {
			return best, nil
		}
	}
	return ofRows[:min(1, len(ofRows))], nil // each of them makes each row a person
}

// repeats reports whether two rows of a scalar column have the same value.
func repeats(column *table.Column) bool {
	if !column.Coded() {
		sorted := slices.DeleteFunc(slices.Clone(column.Numbers()), math.IsNaN)
		slices.Sort(sorted)
		return len(slices.Compact(sorted)) < len(sorted)
	}
	filled := 0
	for i := range column.Len() {
		if !column.IsNull(i) {
			filled++
		}
	}
	return column.Cardinality()-1 < filled
}

func (d *Dataset) reportMisfits(schema *plan.Schema, from *origin) error {
	null, unknown := misfits("", schema.Columns, from.shapes())
	mend := "to take the columns anew, restart the node"
	if d.options.policy() == Private {
		mend += " after: liop budget relearn " + shellWord(d.name)
	}
	lost := slices.DeleteFunc(slices.Clone(schema.Columns), func(s *plan.Shape) bool { return !slices.Contains(null, s.Name) })
	if from.rows.Len() > 0 && len(lost)*2 > len(schema.Columns) {
		return fmt.Errorf("most of the columns that it was first served with are gone: %q. If it is another table, give it another name; %s", null, mend)
	}
	if null != nil || unknown != nil {
		d.server.log.Warn("the columns differ from those that the table was first served with; "+mend,
			"table", d.name, "read_as_null", null, "left_out", unknown)
	}
	return nil
}

// reportRoles tells the owner whom the table protects, for a wrong guess weakens the guarantee.
func (d *Dataset) reportRoles(schema *plan.Schema) {
	var identifiers []string
	eachScalar(schema.Columns, nil, func(scalar *plan.Shape, paths []string) {
		if scalar.Identifier {
			identifiers = append(identifiers, paths[len(paths)-1])
		}
	})
	person := "each row is one person; if someone can have several rows, name their column with --person"
	if schema.Person != "" {
		person = "the rows with the same " + schema.Person + " are one person; --person names another column"
	}
	d.server.log.Info(person, "table", d.name, "policy", d.options.policy(), "identifiers", identifiers)
}
