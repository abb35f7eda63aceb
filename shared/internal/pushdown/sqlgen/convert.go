package sqlgen

func (g *generator) parseNumber(*term) *term {
	g.refuse("text as a number", "compare the text itself")
	return nil
}
