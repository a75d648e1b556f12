package check

import (
	"go/ast"
	"go/types"
	"maps"
	"regexp"
	"slices"
)

// A paragraph is the declarations and statements between two blank lines.
type paragraph struct {
	offset                  int // of the blank line above it
	declarations, variables set
	mentions                set
	last                    ast.Node
	binds                   bool // it defers or has labels, which reach to the end of its cell
}

// Cuts returns the offsets at which to split a Go file that is a notebook's cells end to end,
// as JupyterLab exports them, with only a blank line between two. A file that could be one
// cell has none. Otherwise it is cut wherever a cell must have ended, and wherever one may
// have ended and that matters: after a call, whose value is shown, and before a variable that
// is declared again.
func Cuts(text string) []int {
	paragraphs := paragraphsOf(text)
	declaredAt := map[string]int{}
	for i, p := range slices.Backward(paragraphs) {
		for _, names := range []set{p.declarations, p.variables} {
			for name := range names {
				declaredAt[name] = i
			}
		}
	}
	var cuts []int
	needed, reach := false, 0 // the paragraphs up to reach belong together
	declarations, variables := set{}, set{}
	for i, p := range paragraphs {
		var value *ast.ExprStmt
		if i > 0 {
			value, _ = paragraphs[i-1].last.(*ast.ExprStmt)
		}
		must := value != nil && !isStatement(value.X) ||
			intersect(p.declarations, declarations) || intersect(p.declarations, variables) || intersect(p.variables, declarations)
		if must || i > reach && (value != nil || intersect(p.variables, variables)) {
			cuts, needed, reach, declarations, variables = append(cuts, p.offset), needed || must, i, set{}, set{}
		}
		maps.Copy(declarations, p.declarations)
		maps.Copy(variables, p.variables)
		for name := range p.mentions {
			reach = max(reach, declaredAt[name])
		}
		if p.binds {
			reach = len(paragraphs)
		}
	}
	if !needed {
		return nil
	}
	return cuts
}

// isStatement reports whether an expression may stand alone, as far as its syntax tells.
func isStatement(e ast.Expr) bool {
	switch e := ast.Unparen(e).(type) {
	case *ast.UnaryExpr:
		return e.Op.String() == "<-"
	case *ast.CallExpr:
		id, ok := e.Fun.(*ast.Ident)
		if !ok {
			_, converts := e.Fun.(*ast.ArrayType)
			return !converts
		}
		return types.Universe.Lookup(id.Name) == nil ||
			slices.Contains([]string{"clear", "close", "copy", "delete", "panic", "print", "println", "recover"}, id.Name)
	}
	return false
}

func paragraphsOf(text string) (paragraphs []*paragraph) {
	s := NewSource(0, "", text)
	defer s.Release()
	syn, err := s.parse()
	if err != nil || syn.isMain {
		return nil
	}
	offset := func(n ast.Node) (from, to int) {
		from, _ = s.Offset(n.Pos())
		to, _ = s.Offset(n.End())
		return from, to
	}
	var nodes []ast.Node
	for _, d := range syn.decls {
		nodes = append(nodes, d)
	}
	for _, stmt := range syn.stmts {
		nodes = append(nodes, stmt)
	}
	slices.SortFunc(nodes, func(a, b ast.Node) int { x, _ := offset(a); y, _ := offset(b); return x - y })
	blankLine, end := regexp.MustCompile(`\n[ \t\r]*\n`), 0
	for _, n := range nodes {
		from, to := offset(n)
		if at := blankLine.FindStringIndex(text[end:max(from, end)]); paragraphs == nil {
			paragraphs = append(paragraphs, newParagraph(0))
		} else if at != nil && IsBetweenStatements(text[end:end+at[0]+1]) { // and not within a comment or an import
			paragraphs = append(paragraphs, newParagraph(end+at[0]+1))
		}
		paragraphs[len(paragraphs)-1].add(s, n)
		end = to
	}
	return paragraphs
}

func newParagraph(offset int) *paragraph {
	return &paragraph{offset: offset, declarations: set{}, variables: set{}, mentions: set{}}
}

func (p *paragraph) add(s *Source, n ast.Node) {
	p.last = n
	maps.Copy(p.mentions, identifiers(n, nil))
	if decl, ok := n.(ast.Decl); ok {
		for _, d := range split(s, decl) {
			for _, name := range d.Names {
				p.declarations[name] = name != "init"
			}
		}
		maps.DeleteFunc(p.declarations, func(_ string, counts bool) bool { return !counts })
		return
	}
	for _, id := range declared(n.(ast.Stmt)) {
		p.variables[id.Name] = true
	}
	ast.Inspect(n, func(n ast.Node) bool {
		switch n.(type) {
		case *ast.DeferStmt, *ast.LabeledStmt:
			p.binds = true
		case *ast.FuncLit:
			return false
		}
		return true
	})
}
