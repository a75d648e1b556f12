package export

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strconv"
	"strings"

	"github.com/gradbook/gradbook/interp/check"
	"github.com/gradbook/gradbook/interp/symbols/comments"
)

// A piece is the Go of a cell, or between two of its magics, while it is being read.
type piece struct {
	*source
	setting  map[ast.Node]setting
	declared int                // how many of the cell's Variables have been met
	planned  map[string]*entity // what its last declaration of a name will declare
}

// addCode adds Go that stands at a line of the current cell.
func (x *exporter) addCode(line int, code string) error {
	text := check.NewSource(x.cell.number, "", strings.Repeat("\n", line)+code)
	if err := x.loadPackages(text); err != nil {
		return err
	}
	checked, err := x.checker.Check(text)
	if err != nil {
		return err
	}
	outline := checked.Outline()
	for _, v := range checked.Variables {
		x.words[v.Names[0]], x.declared[v.Names[0]] = true, true
	}
	p := &piece{source: x.newSource(text, checked), planned: map[string]*entity{}}
	var nodes []ast.Node
	for _, d := range outline.Decls {
		nodes = append(nodes, d)
	}
	for _, s := range outline.Statements {
		nodes = append(nodes, s.Stmt)
	}
	var rest string
	p.setting, rest = p.settings(nodes)
	for _, spec := range outline.Imports {
		if path, _ := strconv.Unquote(spec.Path.Value); spec.Name != nil && spec.Name.Name == "_" {
			x.blank = append(x.blank, x.checker.Meant(path))
		}
	}
	if len(outline.Statements) > 0 && nodes[0] == outline.Statements[0].Stmt {
		x.flushProse()
	}

	inits := x.addDecls(p, outline)
	x.checker.Refresh(x.checker.Commit(checked))
	if outline.IsMain {
		x.addProgram(p, outline, inits)
	} else {
		x.call(inits)
		for _, s := range outline.Statements {
			x.addStatement(p, s)
		}
	}
	clear(p.planned)
	if rest != "" {
		x.say(rest)
	}
	return nil
}

// addDecls returns the cell's init functions.
func (x *exporter) addDecls(p *piece, outline check.Outline) (inits []*entity) {
	var defs []*def
	var meanings [][]string
	for _, node := range outline.Decls {
		if d, meaning := x.newDef(p, node); d != nil {
			defs, meanings = append(defs, d), append(meanings, meaning)
		}
	}
	for _, types := range []bool{true, false} { // a function's signature may use a type below it
		for i, d := range defs {
			switch {
			case types != (d.kind == typeOrConstant):
			case d.names[0] == "init" && d.kind == function:
				inits = append(inits, x.newEntity("init", function, "", d))
			default:
				x.warnOfLateMethod(d)
				x.declare(d, meanings[i])
			}
		}
	}
	// The declarations see the last variable of each name that their own cell declares.
	for i, v := range slices.Backward(p.cell.Variables) {
		name := v.Names[0]
		if p.planned[name] == nil && (outline.IsMain || slices.ContainsFunc(defs, func(d *def) bool { return strings.Contains(d.text, mark(markName, name)) })) {
			p.planned[name] = x.variableFor(p, i)
		}
	}
	return inits
}

// newDef returns a declaration with the meaning of each of its names, or nil if it has none.
func (x *exporter) newDef(p *piece, node ast.Decl) (d *def, meanings []string) {
	x.defs++
	d = &def{order: x.defs, kind: typeOrConstant, variables: p.planned, where: fmt.Sprintf("cell %d, line %d", p.Cell, check.Line(node.Pos()))}
	scope := p.cell.Types.Scope()
	add := func(id *ast.Ident) {
		if obj := scope.Lookup(id.Name); obj != nil {
			meaning := fmt.Sprintf("%T %s", obj, p.cell.Fingerprint(obj.Type()))
			if c, ok := obj.(*types.Const); ok {
				meaning += c.Val().ExactString()
			}
			p.setMark(id, mark(markName, id.Name))
			d.names, meanings = append(d.names, id.Name), append(meanings, meaning)
		}
	}
	header := node.End()
	switch node := node.(type) {
	case *ast.GenDecl:
		for _, spec := range node.Specs {
			if t, ok := spec.(*ast.TypeSpec); ok {
				add(t.Name)
			} else if c, ok := spec.(*ast.ValueSpec); ok {
				for _, id := range c.Names {
					add(id)
				}
			}
		}
	case *ast.FuncDecl:
		meaning, generic := x.describeFunction(p, node, d)
		if meanings = []string{meaning}; !generic && node.Body != nil {
			header = node.Body.Pos()
		}
	}
	if len(d.names) == 0 {
		return nil, nil
	}
	d.text, x.prose = x.prose+strings.TrimLeft(p.setting[node].around(p.of(node)), "\n"), ""
	d.header = marked(p.between(p.at(node.Pos()), p.at(header)), markName)
	p.inspect(node, func(name string, how usage) {
		if how == addressed {
			d.addressed = append(d.addressed, name)
		}
	})
	return d, meanings
}

func (x *exporter) describeFunction(p *piece, node *ast.FuncDecl, d *def) (meaning string, generic bool) {
	name, receiver := node.Name.Name, comments.Receiver(node)
	if name == "_" {
		return "", false
	}
	p.setMark(node.Name, mark(markSelf, ""))
	obj := p.cell.Types.Scope().Lookup(name)
	if d.kind, d.names = function, []string{name}; receiver != "" {
		d.kind, d.names = method, []string{receiver + "." + name}
		obj, _, _ = types.LookupFieldOrMethod(p.cell.Types.Scope().Lookup(receiver).Type(), true, p.cell.Types, name)
	} else if name == "init" {
		return "", false
	}
	sig := obj.Type().(*types.Signature)
	if sig.TypeParams().Len()+sig.RecvTypeParams().Len() > 0 {
		return p.of(node), true // no variable can hold it
	}
	d.signature = &signature{}
	for v := range sig.Params().Variables() {
		d.signature.parameters = append(d.signature.parameters, x.spell(v.Type()))
	}
	if last := len(d.signature.parameters) - 1; sig.Variadic() {
		d.signature.parameters[last] = "..." + strings.TrimPrefix(d.signature.parameters[last], "[]")
	}
	var results []string
	for v := range sig.Results().Variables() {
		results = append(results, x.spell(v.Type()))
	}
	if results != nil {
		d.signature.results = "(" + strings.Join(results, ", ") + ")"
	}
	if sig.Recv() != nil {
		d.signature.receiver = x.spell(sig.Recv().Type())
	}
	return d.signature.receiver + p.cell.Fingerprint(sig), false
}

// warnOfLateMethod tells of a method that fmt and json look for. A program's types have their
// methods from the start.
func (x *exporter) warnOfLateMethod(d *def) {
	owner, name, _ := strings.Cut(d.names[0], ".")
	t := x.current[owner]
	if t != nil && len(t.bodies) > 0 && x.current[d.names[0]] == nil && x.Package == "" &&
		slices.Contains([]string{"String", "GoString", "Error", "Format", "MarshalJSON", "UnmarshalJSON", "MarshalText", "UnmarshalText"}, name) {
		x.warn("%s: in the program, %s has its %s method from the start, so the cells above may print otherwise", d.where, owner, name)
	}
}

// addProgram runs a pasted package main.
func (x *exporter) addProgram(p *piece, outline check.Outline, inits []*entity) {
	var lines []*line
	var others []check.Statement
	for _, s := range outline.Statements {
		if _, isVar := s.Stmt.(*ast.DeclStmt); !isVar {
			others = append(others, s)
		}
	}
	if len(others) > 0 { // then it runs as any cell does
		x.call(inits)
		for _, s := range outline.Statements {
			x.addStatement(p, s)
		}
		inits = nil
	} else {
		for i, v := range p.cell.Variables {
			x.enter(p, i, p.planned[v.Names[0]])
			x.current[v.Names[0]].global = true
		}
		x.settle()
		rank := map[*line]int{}
		for _, s := range outline.Statements {
			above := p.setting[s.Stmt]
			for _, spec := range s.Stmt.(*ast.DeclStmt).Decl.(*ast.GenDecl).Specs {
				for _, part := range single(spec.(*ast.ValueSpec)) {
					l := x.newLine(above)
					l.typed = spec.(*ast.ValueSpec).Type != nil
					x.fillValues(p, l, part.Values)
					for _, id := range part.Names {
						l.addTarget(x.current[id.Name], x.cell)
					}
					if above = (setting{}); part.Values != nil {
						rank[l] = 1 + slices.Index(outline.InitOrder, p.at(part.Values[0].Pos()))
					}
					lines = append(lines, l)
				}
			}
		}
		slices.SortStableFunc(lines, func(a, b *line) int { return rank[a] - rank[b] })
		for _, l := range lines {
			x.add(l)
		}
	}
	if main := x.current["main"]; main != nil && main.def != nil && main.def.order > x.defs-len(outline.Decls) && x.Package == "" {
		inits = append(inits, main)
	}
	x.call(inits)
}

// single splits var a, b = 1, 2, whose parts Go initialises each in its turn.
func single(spec *ast.ValueSpec) (parts []*ast.ValueSpec) {
	if len(spec.Names) != len(spec.Values) {
		return []*ast.ValueSpec{spec}
	}
	for i := range spec.Names {
		parts = append(parts, &ast.ValueSpec{Names: spec.Names[i : i+1], Values: spec.Values[i : i+1]})
	}
	return parts
}

func (x *exporter) call(functions []*entity) {
	for _, f := range functions {
		if l := x.newLine(setting{}); !l.skipped {
			x.settle()
			x.use(f)
			l.text, l.always = f.mark()+"()", true
			x.add(l)
		}
	}
}

type usage int

const (
	captured usage = iota // by a closure
	addressed
	assigned
)

// inspect tells of the uses of the notebook's variables that are more than reads.
func (p *piece) inspect(root ast.Node, found func(name string, how usage)) {
	tell := func(e ast.Expr, how usage) {
		if id := rootOf(e); id != nil && p.marks[p.at(id.Pos())].text == mark(markName, id.Name) {
			found(id.Name, how)
		}
	}
	ast.PreorderStack(root, nil, func(n ast.Node, stack []ast.Node) bool {
		switch n := n.(type) {
		case *ast.Ident:
			if slices.ContainsFunc(stack, is[*ast.FuncLit]) {
				tell(n, captured)
			}
		case *ast.UnaryExpr:
			if n.Op == token.AND {
				tell(n.X, addressed)
			}
		case *ast.AssignStmt:
			for _, target := range n.Lhs {
				tell(target, assigned)
			}
		case *ast.IncDecStmt:
			tell(n.X, assigned)
		}
		return true
	})
}

func is[T ast.Node](n ast.Node) bool {
	_, ok := n.(T)
	return ok
}

// rootOf returns the variable that a field or an element belongs to, or nil.
func rootOf(e ast.Expr) *ast.Ident {
	switch e := ast.Unparen(e).(type) {
	case *ast.Ident:
		return e
	case *ast.SelectorExpr:
		return rootOf(e.X)
	case *ast.IndexExpr:
		return rootOf(e.X)
	case *ast.StarExpr:
		return rootOf(e.X)
	}
	return nil
}
