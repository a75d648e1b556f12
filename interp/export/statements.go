package export

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"github.com/gradbook/gradbook/interp/check"
)

// A line is a statement of the program's main function, or a comment there.
type line struct {
	setting
	cell      *cell
	statement int  // its number, or -1 if it is none
	skipped   bool // a library does not need it
	always    bool // a library needs it, whatever it does
	text      string
	label     string

	// A declaration has its values as its text.
	targets []target
	typed   bool // it gives their type
	literal bool // its value is the same whenever it is computed

	assigns  []*entity
	installs *body // it makes this the body of its function
}

type target struct {
	*entity      // nil for the blank
	first   bool // this is its first declaration
}

func (x *exporter) newLine(around setting) *line {
	x.count++
	return &line{setting: around, cell: x.cell, statement: x.count, skipped: x.wanted != nil && !x.wanted[x.count]}
}

func (x *exporter) add(l *line) {
	if !l.skipped {
		x.lines = append(x.lines, l)
	}
}

// say adds a comment to a program.
func (x *exporter) say(comment string) {
	if x.Package == "" {
		x.lines = append(x.lines, &line{setting: setting{above: comment}, cell: x.cell, statement: -1})
	}
}

func (x *exporter) flushProse() {
	if x.prose != "" {
		x.say(strings.TrimRight(x.prose, "\n"))
	}
	x.prose = ""
}

func (l *line) addTarget(e *entity, in *cell) {
	if e == nil || l.skipped {
		l.targets = append(l.targets, target{})
		return
	}
	e.declarations++
	e.cells[in], l.targets, l.assigns = true, append(l.targets, target{e, e.declarations == 1}), append(l.assigns, e)
}

// variableFor returns the entity that the i-th of a cell's Variables declares.
func (x *exporter) variableFor(p *piece, i int) *entity {
	name, t := p.cell.Variables[i].Names[0], p.cell.VariableType(i)
	meaning := p.cell.Fingerprint(t)
	if planned := p.planned[name]; planned != nil && planned.meaning == meaning {
		return planned
	}
	old := x.current[name]
	if old != nil && old.kind == variable && old.meaning == meaning && x.works(name) {
		// A pointer to the old variable keeps the old value, and a closure sees the new.
		if old.addressed && old.captured {
			x.warn("cell %d: %s is declared again, which the program does by assigning to it, so a pointer to the old %[2]s sees the new value", p.Cell, name)
		}
		if !old.addressed || old.captured {
			return old
		}
	}
	e := x.newEntity(name, variable, meaning, nil)
	e.t = t
	return e
}

// enter makes the i-th of a cell's Variables the meaning of its name.
func (x *exporter) enter(p *piece, i int, e *entity) {
	if x.current[e.name] != e {
		x.replace(e.name, e)
	}
	x.checker.Refresh(x.checker.Declare(p.cell.Variables[i]))
	if e.typeText == "" {
		e.typeText = bind(x.spell(e.t), func(name string) *entity { return x.current[name] })
	}
}

func (x *exporter) addStatement(p *piece, s check.Statement) {
	around, label := p.setting[s.Stmt], ""
	p.findEnclosing(s.Stmt, x.cell)
	if labelled, ok := s.Stmt.(*ast.LabeledStmt); ok {
		s.Stmt, label = labelled.Stmt, labelled.Label.Name+":\n"
	}
	switch stmt := s.Stmt.(type) {
	case *ast.DeclStmt:
		specs := stmt.Decl.(*ast.GenDecl).Specs
		for i, spec := range specs {
			spec := spec.(*ast.ValueSpec)
			inner := setting{beside: around.beside}
			if len(specs) > 1 {
				inner = setting{above: p.comments(spec.Doc) + "\n", beside: p.comments(spec.Comment)}
				inner.above = strings.TrimPrefix(inner.above, "\n")
			}
			if i == 0 {
				inner.above = around.above + inner.above
			}
			l := x.newLine(inner)
			if l.label, label = label, ""; slices.ContainsFunc(spec.Names, func(id *ast.Ident) bool { return id.Name != "_" }) {
				l.typed = spec.Type != nil
				x.addDeclaration(p, l, spec.Names, spec.Values)
				x.keepSpelling(p, l, spec.Type)
			} else {
				x.addPlain(p, l, spec, "var "+p.of(spec))
			}
		}
		return
	case *ast.AssignStmt:
		if stmt.Tok == token.DEFINE {
			var names []*ast.Ident
			for _, e := range stmt.Lhs {
				names = append(names, e.(*ast.Ident))
			}
			l := x.newLine(around)
			l.label = label
			x.addDeclaration(p, l, names, stmt.Rhs)
			return
		}
	}
	l := x.newLine(around)
	l.label = label
	x.addPlain(p, l, s.Stmt, x.withResults(s, p.of(s.Stmt)))
}

// keepSpelling leaves a type as it was written if that needs no marks, since rune and byte
// would come back as int32 and uint8.
func (x *exporter) keepSpelling(p *piece, l *line, written ast.Expr) {
	plain := written != nil
	if plain {
		ast.Inspect(written, func(n ast.Node) bool {
			id, ok := n.(*ast.Ident)
			plain = plain && (!ok || types.Universe.Lookup(id.Name) != nil && !x.declared[id.Name])
			if ok && plain {
				x.builtins[id.Name] = true
			}
			return plain
		})
	}
	for _, t := range l.targets {
		if plain && t.first {
			t.typeText = p.of(written)
		}
	}
}

func (p *piece) comments(group *ast.CommentGroup) string {
	if group == nil {
		return ""
	}
	return p.of(group)
}

// findEnclosing gives a cell a function of its own if it defers, returns or has labels.
func (*piece) findEnclosing(stmt ast.Stmt, c *cell) {
	ast.Inspect(stmt, func(n ast.Node) bool {
		c.enclosed = c.enclosed || is[*ast.DeferStmt](n) || is[*ast.ReturnStmt](n) || is[*ast.LabeledStmt](n)
		return !is[*ast.FuncLit](n)
	})
}

func (x *exporter) addPlain(p *piece, l *line, node ast.Node, text string) {
	if !l.skipped {
		x.settle()
		x.noteUses(p, l, node)
		l.text = x.bindNow(text)
		x.add(l)
	}
}

func (x *exporter) noteUses(p *piece, l *line, node ast.Node) {
	p.inspect(node, func(name string, how usage) {
		if e := x.current[name]; e != nil && e.kind == variable {
			e.captured, e.addressed = e.captured || how == captured, e.addressed || how == addressed
			if how != captured {
				l.assigns = append(l.assigns, e)
			}
		}
	})
	ast.Inspect(node, func(n ast.Node) bool { // a slice of an array points into it
		if slice, ok := n.(*ast.SliceExpr); ok && rootOf(slice.X) != nil {
			if e := x.current[rootOf(slice.X).Name]; e != nil && e.kind == variable && !isNilable(e.t) && !isBasic(e.t, types.IsString) {
				e.addressed = true
			}
		}
		return true
	})
}

func (x *exporter) fillValues(p *piece, l *line, values []ast.Expr) {
	if l.skipped || len(values) == 0 {
		return
	}
	x.settle()
	l.literal = true
	for _, v := range values {
		x.noteUses(p, l, v)
		ast.Inspect(v, func(n ast.Node) bool {
			unary, _ := n.(*ast.UnaryExpr)
			l.literal = l.literal && !is[*ast.CallExpr](n) && !is[*ast.FuncLit](n) && !is[*ast.SelectorExpr](n) && (unary == nil || unary.Op != token.ARROW)
			return true
		})
	}
	text := p.between(p.at(values[0].Pos()), p.at(values[len(values)-1].End()))
	l.literal = l.literal && !slices.ContainsFunc(marked(text, markName), func(name string) bool {
		return x.current[name] == nil || x.current[name].kind != typeOrConstant
	})
	l.text = x.bindNow(text)
}

func (x *exporter) addDeclaration(p *piece, l *line, names []*ast.Ident, values []ast.Expr) {
	x.fillValues(p, l, values)
	for _, id := range names {
		_, assigns := p.marks[p.at(id.Pos())]
		if assigns || id.Name == "_" { // a := may just assign to some of its names
			l.addTarget(x.current[id.Name], x.cell)
			continue
		}
		e := x.variableFor(p, p.declared)
		x.enter(p, p.declared, e)
		if p.declared++; !l.skipped {
			x.bindNow(x.spell(e.t))
		}
		l.addTarget(e, x.cell)
	}
	x.add(l)
}

// withResults does with an expression's values what its cell does.
func (x *exporter) withResults(s check.Statement, code string) string {
	n := len(s.Results)
	if n == 0 {
		return code
	}
	call, isCall := ast.Unparen(s.Stmt.(*ast.ExprStmt).X).(*ast.CallExpr)
	blanks := func(n int) string { return strings.Repeat("_, ", n) }
	fail := "{\n" + mark(markHelper, "fail") + "(err)\n}"
	values := s.Results
	if s.Fallible {
		values = values[:n-1]
	}
	switch {
	case s.Fallible && (!s.Shown || n == 1):
		if call != nil && slices.ContainsFunc([]ast.Node{call.Fun}, hasBareLiteral) {
			code = "(" + code + ")"
		}
		return "if " + blanks(n-1) + "err := " + code + "; err != nil " + fail
	case !s.Shown && isCall && is[*ast.SelectorExpr](call.Fun) || !s.Shown && is[*ast.UnaryExpr](s.Stmt.(*ast.ExprStmt).X) && strings.HasPrefix(code, "<-"):
		return code
	case !s.Shown:
		return blanks(n-1) + "_ = " + code
	case n == 1:
		return show(code, values[0])
	case n == 2 && s.Fallible:
		return show(mark(markHelper, "must")+"("+code+")", values[0])
	}
	var names, shows []string
	for i, t := range values {
		names = append(names, fmt.Sprint("value", i+1))
		shows = append(shows, show(names[i], t))
	}
	if s.Fallible {
		names, shows = append(names, "err"), append([]string{"if err != nil " + fail}, shows...)
	}
	return "{\n" + strings.Join(names, ", ") + " := " + code + "\n" + strings.Join(shows, "\n") + "\n}"
}

// hasBareLiteral reports whether an expression could not stand in the header of an if.
func hasBareLiteral(n ast.Node) (found bool) {
	ast.Inspect(n, func(n ast.Node) bool {
		found = found || is[*ast.CompositeLit](n)
		return !is[*ast.ParenExpr](n) && !is[*ast.FuncLit](n)
	})
	return found
}

func show(code string, t types.Type) string {
	if _, plain := t.(*types.Basic); plain && isBasic(t, types.IsInteger|types.IsBoolean) {
		return mark(markAdded, "fmt") + ".Println(" + code + ")"
	}
	return mark(markAdded, module+"/display") + ".Show(" + code + ")"
}

func isBasic(t types.Type, kinds types.BasicInfo) bool {
	basic, ok := t.Underlying().(*types.Basic)
	return ok && basic.Info()&kinds != 0
}

func isNilable(t types.Type) bool {
	switch t.Underlying().(type) {
	case *types.Basic, *types.Struct, *types.Array:
		return false
	}
	return true
}

func (e *entity) zero() string {
	switch {
	case isNilable(e.t):
		return "nil"
	case isBasic(e.t, types.IsString):
		return `""`
	case isBasic(e.t, types.IsBoolean):
		return "false"
	case isBasic(e.t, types.IsNumeric):
		return "0"
	}
	return e.typeText + "{}"
}

// declaration spells a declaration, now that it is known which variables are global.
func (l *line) declaration() string {
	var names, zeros, before []string
	var locals, others int
	for _, t := range l.targets {
		switch {
		case t.entity == nil:
			names = append(names, "_")
			continue
		case t.first && !t.global:
			locals, before = locals+1, append(before, "var "+t.mark()+" "+t.typeText)
		case t.global || l.typed || l.cell.isFunction():
			others++
		}
		if names = append(names, t.mark()); !t.first || l.cell.enclosed && t.global {
			zeros = append(zeros, t.mark()+" = "+t.zero())
		}
	}
	list := strings.Join(names, ", ")
	i := slices.IndexFunc(l.targets, func(t target) bool { return t.entity != nil })
	switch {
	case locals > 0 && others == 0 && l.typed:
		return strings.TrimSuffix("var "+list+" "+l.targets[i].typeText+" = "+l.text, " = ")
	case locals > 0 && others == 0:
		return list + " := " + l.text
	case l.text == "":
		return strings.Join(append(before, zeros...), "\n")
	case list == l.text:
		return ""
	}
	return strings.Join(append(before, list+" = "+l.text), "\n")
}
