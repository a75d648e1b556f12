package check

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/gradbook/gradbook/interp/symbols/comments"
)

// Under the debugger, the syntax of a unit is patched so that each function reports its
// calls, its lines and the addresses of its variables. That is ordinary Go, so lowering
// needs no form of its own, and without the debugger none of it is there:
//
//	func f(x int) {
//		·frame := ·enter(0)
//		defer ·leave(·frame)
//		·bind(·frame, 0, &x)
//		·line(·frame, 0)
//		fmt.Println(x)
//	}
const (
	HookEnter = "·enter" // (index in Unit.Probes), which returns the call's frame
	HookLeave = "·leave" // (frame)
	HookBind  = "·bind"  // (frame, index in Probe.Locals, pointer to the variable)
	HookLine  = "·line"  // (frame, index in Probe.Stops)
)

const frameName = "·frame"

const probePrelude = `
func enter(int) any { return 0 }
func leave(any) {}
func bind(any, int, any) {}
func line(any, int) {}`

var probeHooks = sync.OnceValue(func() (decls []*Decl) {
	source, nodes := generated(probePrelude)
	for _, node := range nodes {
		nameOf(node).Name = "·" + nameOf(node).Name
		decls = append(decls, split(source, node)[0])
	}
	return decls
})

// A Probe describes a function that reports to the debugger.
type Probe struct {
	Name   string
	IsCell bool // it is the cell's own statements
	Source *Source
	Locals []Local // in order of declaration
	Stops  []Stop
}

// A Local is a parameter, a result, a local variable or a captured one.
type Local struct {
	Name, Type string
	Outer      int // the latest of Locals that is in scope where this one is declared, or -1

	spelling    string // empty for a type that no cell can name
	imports     map[string]string
	fingerprint string
}

// A Stop is the start of a line, or of a round of a loop.
type Stop struct {
	Line int
	Last int // the latest of Locals that is in scope, or -1
}

// Debug chooses whether the units from now on have probes. If that is a change, it returns
// the notebook's functions to compile again, and otherwise nil.
func (nb *Notebook) Debug(on bool) *Unit {
	if nb.debug == on {
		return nil
	}
	nb.debug = on
	v := nb.newView()
	for _, d := range nb.names {
		if _, isFunc := d.node.(*ast.FuncDecl); isFunc && d.Stale == "" {
			v.roots, v.bodies = append(v.roots, d), true
		}
	}
	if len(v.roots) == 0 {
		return nil
	}
	u, _ := v.check(nil) // a function that waits for a dropped variable stays as it is
	return v.probe(v.watchErrors(u))
}

// probe returns the unit with probes, if the notebook is being debugged.
func (v *view) probe(u *Unit) *Unit {
	if !v.nb.debug {
		return u
	}
	var probes []*Probe
	for _, d := range u.decls {
		fn, isFunc := d.node.(*ast.FuncDecl)
		if !isFunc || !u.compiled[d] || d.Source.Cell == 0 || fn.Body == nil {
			continue
		}
		name, isCell := Plain(fn.Name.Name), fn.Name.Name == Main
		if isCell {
			name = fmt.Sprint("cell ", d.Source.Cell)
		} else if d.receiver != "" {
			name = d.Names[0]
		}
		probes = u.addProbes(probes, v.nb, fn, &Probe{Name: name, IsCell: isCell, Source: d.Source})
	}
	v.roots = slices.Concat(v.roots, probeHooks())
	probed, problems := v.once()
	if len(problems) > 0 {
		panic("the debugger's probes do not compile: " + problems[0].Msg)
	}
	probed.Probes = probes
	return probed
}

// addProbes patches a function and the literals in it, and appends their probes.
func (u *Unit) addProbes(probes []*Probe, nb *Notebook, fn *ast.FuncDecl, own *Probe) []*Probe {
	add := func(p *Probe, body *ast.BlockStmt, start []*types.Var) {
		(&prober{Probe: p, nb: nb, unit: u}).function(len(probes), body, start)
		probes = append(probes, p)
	}
	for _, n := range slices.Collect(ast.Preorder(fn.Body)) {
		if lit, ok := n.(*ast.FuncLit); ok {
			add(&Probe{Name: "a func literal in " + own.Name, Source: own.Source}, lit.Body, append(u.captured(lit), u.parameters(lit.Type.Params, lit.Type.Results)...))
		}
	}
	add(own, fn.Body, u.parameters(fn.Recv, fn.Type.Params, fn.Type.Results))
	return probes
}

// probe gives a checked package its probes, for good.
func (p *Package) probe() error {
	var probes []*Probe
	for i, file := range p.Files[:len(p.contents.Files)] {
		for _, decl := range file.Decls {
			if fn, ok := decl.(*ast.FuncDecl); ok {
				name := strings.TrimPrefix(comments.Receiver(fn)+"."+fn.Name.Name, ".")
				probes = p.addProbes(probes, new(Notebook), fn, &Probe{Name: p.Types.Name() + "." + name, Source: p.decls[i].Source})
			}
		}
	}
	hooks, err := p.addPrelude(probePrelude)
	if err != nil {
		return err
	}
	for _, decl := range hooks.Decls {
		nameOf(decl).Name = "·" + nameOf(decl).Name
	}
	p.Probes = probes
	return p.report(p.once())
}

// defined returns the variables that the identifiers among the expressions declare.
func (u *Unit) defined(names ...ast.Expr) (vars []*types.Var) {
	for _, e := range names {
		id, _ := e.(*ast.Ident)
		if v, ok := u.Info.Defs[id].(*types.Var); ok {
			vars = append(vars, v)
		}
	}
	return vars
}

// declaredBy returns the variables of a simple statement, which may be nil.
func (u *Unit) declaredBy(stmt ast.Stmt) (vars []*types.Var) {
	for _, id := range declared(stmt) {
		vars = append(vars, u.defined(id)...)
	}
	return vars
}

func (u *Unit) parameters(lists ...*ast.FieldList) (vars []*types.Var) {
	for _, list := range lists {
		for i := 0; list != nil && i < len(list.List); i++ {
			for _, id := range list.List[i].Names {
				vars = append(vars, u.defined(id)...)
			}
		}
	}
	return vars
}

// captured returns the local variables that a literal uses from outside it. To show it
// any others would make it keep them alive.
func (u *Unit) captured(lit *ast.FuncLit) (vars []*types.Var) {
	seen := map[types.Object]bool{}
	for n := range ast.Preorder(lit) {
		seen[u.Info.Implicits[n]] = true
		id, _ := n.(*ast.Ident)
		seen[u.Info.Defs[id]] = true
		if v, ok := u.Info.Uses[id].(*types.Var); ok && !seen[v] && !v.IsField() && v.Parent() != v.Pkg().Scope() {
			vars, seen[v] = append(vars, v), true
		}
	}
	return vars
}

// A prober patches one function.
type prober struct {
	*Probe
	nb   *Notebook
	unit *Unit
	line int // of the latest stop, which later statements on that line share
}

func intAt(pos token.Pos, n int) ast.Expr {
	return &ast.BasicLit{ValuePos: pos, Kind: token.INT, Value: strconv.Itoa(n)}
}

func (p *prober) function(index int, body *ast.BlockStmt, start []*types.Var) {
	at := body.Lbrace
	call := func(hook string, arg ast.Expr) *ast.CallExpr {
		return callAt(at, hook, arg).(*ast.ExprStmt).X.(*ast.CallExpr)
	}
	patch(p.nb, &body.List, append([]ast.Stmt{
		&ast.AssignStmt{Lhs: []ast.Expr{identAt(at, frameName)}, TokPos: at, Tok: token.DEFINE, Rhs: []ast.Expr{call(HookEnter, intAt(at, index))}},
		&ast.DeferStmt{Defer: at, Call: call(HookLeave, identAt(at, frameName))},
	}, p.list(body.List, -1, start, nil)...))
}

// list returns statements with their probes. The variables in unbound have just come into
// scope, after the local last. A loop's body begins with a stop on the loop's own line.
func (p *prober) list(stmts []ast.Stmt, last int, unbound []*types.Var, loop ast.Stmt) (probed []ast.Stmt) {
	report := func(at token.Pos) {
		for _, v := range unbound {
			if v.Name() == "_" || strings.Contains(v.Name(), "·") {
				continue
			}
			address := &ast.UnaryExpr{OpPos: at, Op: token.AND, X: identAt(at, v.Name())}
			probed = append(probed, callAt(at, HookBind, identAt(at, frameName), intAt(at, len(p.Locals)), address))
			p.Locals, last = append(p.Locals, p.unit.local(v, last)), len(p.Locals)
		}
		unbound = nil
	}
	stop := func(at token.Pos) {
		probed = append(probed, callAt(at, HookLine, identAt(at, frameName), intAt(at, len(p.Stops))))
		p.line = Line(at)
		p.Stops = append(p.Stops, Stop{p.line, last})
	}
	if loop != nil {
		report(loop.Pos())
		stop(loop.Pos())
	}
	for _, stmt := range stmts {
		report(stmt.Pos())
		if line := Line(stmt.Pos()); isStop(stmt) && line > 0 && line != p.line {
			stop(stmt.Pos())
		}
		p.inside(stmt, last)
		probed, unbound = append(probed, stmt), p.unit.declaredBy(stmt)
	}
	return probed
}

func isStop(n ast.Node) bool {
	switch n.(type) {
	case *ast.BlockStmt, *ast.EmptyStmt, *ast.CaseClause, *ast.CommClause:
		return false
	}
	_, ok := n.(ast.Stmt)
	return ok
}

// inside patches the lists of statements in one statement.
func (p *prober) inside(stmt ast.Stmt, last int) {
	visit := func(list *[]ast.Stmt, unbound []*types.Var, loop ast.Stmt) {
		patch(p.nb, list, p.list(*list, last, unbound, loop))
	}
	clauses := func(body *ast.BlockStmt, init ast.Stmt) {
		line := p.line
		for _, clause := range body.List {
			switch p.line = line; c := clause.(type) {
			case *ast.CommClause:
				visit(&c.Body, p.unit.declaredBy(c.Comm), nil)
			case *ast.CaseClause:
				unbound := p.unit.declaredBy(init)
				if v, ok := p.unit.Info.Implicits[c].(*types.Var); ok {
					unbound = append(unbound, v)
				}
				visit(&c.Body, unbound, nil)
			}
		}
	}
	switch s := stmt.(type) {
	case *ast.LabeledStmt:
		p.inside(s.Stmt, last)
	case *ast.BlockStmt:
		visit(&s.List, nil, nil)
	case *ast.ForStmt:
		visit(&s.Body.List, p.unit.declaredBy(s.Init), s)
	case *ast.RangeStmt:
		visit(&s.Body.List, p.unit.defined(s.Key, s.Value), s)
	case *ast.SwitchStmt:
		clauses(s.Body, s.Init)
	case *ast.TypeSwitchStmt:
		clauses(s.Body, s.Init)
	case *ast.SelectStmt:
		clauses(s.Body, nil)
	case *ast.IfStmt:
		if visit(&s.Body.List, p.unit.declaredBy(s.Init), nil); s.Else != nil {
			list := p.list([]ast.Stmt{s.Else}, last, p.unit.declaredBy(s.Init), nil)
			patch(p.nb, &s.Else, ast.Stmt(&ast.BlockStmt{Lbrace: s.Else.Pos(), List: list, Rbrace: s.Else.End() - 1}))
		}
	}
}

func (u *Unit) local(v *types.Var, outer int) Local {
	l := Local{Name: v.Name(), Type: Text(v.Type()), Outer: outer, imports: map[string]string{}}
	generic := false
	(&printer{name: byPath, parameter: func(*types.TypeParam) { generic = true }}).write(v.Type())
	if text, ok := spell(v.Type(), l.imports); ok && !generic {
		l.spelling, l.fingerprint = text, u.Fingerprint(v.Type())
	}
	return l
}
