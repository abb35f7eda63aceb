package sqlgen

import "github.com/liop/liop/shared/internal/plan"

func (g *generator) collection(*plan.Expr) *term {
	g.refuse("this use of a list", "use the row's plain columns")
	return nil
}

func (g *generator) join(plan.Loop) string { return g.collection(nil).sql }
