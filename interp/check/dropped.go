package check

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strconv"
	"strings"
)

// A call statement that drops a non-nil error warns when it runs. Which statements can
// do so depends on signatures that later cells may change. So the syntax that a
// notebook keeps is patched for one Unit, and mended before the next check.

// watchErrors returns the unit with its call statements watched.
func (v *view) watchErrors(u *Unit) *Unit {
	for _, d := range u.decls {
		if u.compiled[d] && d.Source.Cell != 0 {
			w := watcher{v.nb, u.Info, d.Source.Cell}
			ast.Inspect(d.node, w.visit)
		}
	}
	if len(v.nb.mends) == 0 {
		return u
	}
	v.watching = true
	if watched, problems := v.once(); len(problems) == 0 {
		return watched
	}
	v.nb.mend() // the code hides nil, or the like
	return u
}

func (nb *Notebook) mend() {
	for _, undo := range nb.mends {
		undo()
	}
	nb.mends = nil
}

func patch[T any](nb *Notebook, place *T, with T) {
	old := *place
	*place, nb.mends = with, append(nb.mends, func() { *place = old })
}

type watcher struct {
	nb   *Notebook
	info *types.Info
	cell int
}

func (w watcher) visit(n ast.Node) bool {
	switch n := n.(type) {
	case *ast.BlockStmt:
		w.list(n.List)
	case *ast.CaseClause:
		w.list(n.Body)
	case *ast.CommClause:
		w.list(n.Body)
	case *ast.ExprStmt: // one that list has left: it has a label, or stands in a header
		w.wrap(n.X)
	case *ast.DeferStmt:
		w.wrap(n.Call)
	case *ast.GoStmt:
		w.wrap(n.Call)
	}
	return true
}

// list gives call statements this form, which costs a hot loop next to nothing:
//
//	if _, ·err := f(x); ·err != nil { _dropped(cell, line, "f", ·err) }
func (w watcher) list(stmts []ast.Stmt) {
	for i, stmt := range stmts {
		s, ok := stmt.(*ast.ExprStmt)
		if !ok {
			continue
		}
		call, results := w.fallible(s.X)
		if call == nil {
			continue
		}
		at := s.Pos()
		var names []ast.Expr
		for range results - 1 {
			names = append(names, identAt(at, "_"))
		}
		warn := callAt(at, HookDropped, append(w.site(call), identAt(at, "·err"))...)
		patch(w.nb, &stmts[i], ast.Stmt(&ast.IfStmt{
			If:   at,
			Init: &ast.AssignStmt{Lhs: append(names, identAt(at, "·err")), TokPos: at, Tok: token.DEFINE, Rhs: []ast.Expr{call}},
			Cond: &ast.BinaryExpr{X: identAt(at, "·err"), OpPos: at, Op: token.NEQ, Y: identAt(at, "nil")},
			Body: &ast.BlockStmt{Lbrace: at, List: []ast.Stmt{warn}, Rbrace: s.End() - 1},
		}))
	}
}

// wrap serves where no if statement can stand, and leaves the arguments to be evaluated
// when they were:
//
//	defer _watched(cell, line, "f", f)(x)
func (w watcher) wrap(e ast.Expr) {
	call, _ := w.fallible(e)
	if call == nil {
		return
	}
	if fn := callee(w.info, call); fn != nil && fn.Signature().TypeParams().Len() > 0 {
		return // without its arguments, a generic function is no value
	}
	patch(w.nb, &call.Fun, callAt(call.Pos(), "_watched", append(w.site(call), call.Fun)...).(*ast.ExprStmt).X)
}

func (w watcher) site(call *ast.CallExpr) []ast.Expr {
	name := "the call"
	switch fun := ast.Unparen(call.Fun).(type) {
	case *ast.Ident:
		name = fun.Name
	case *ast.SelectorExpr:
		name = fun.Sel.Name
		if base, ok := fun.X.(*ast.Ident); ok {
			name = base.Name + "." + name
		}
	}
	literal := func(kind token.Token, text string) ast.Expr {
		return &ast.BasicLit{ValuePos: call.Pos(), Kind: kind, Value: text}
	}
	return []ast.Expr{literal(token.INT, strconv.Itoa(w.cell)), literal(token.INT, strconv.Itoa(Line(call.Pos()))), literal(token.STRING, strconv.Quote(Plain(name)))}
}

// infallible are the receivers whose errors are always nil.
var infallible = []string{"*strings.Builder", "*bytes.Buffer", "hash.Hash", "hash.Hash32", "hash.Hash64", "*hash/maphash.Hash"}

// fallible returns a call whose last result is an error worth a warning, and how many
// results it has, or nil.
func (w watcher) fallible(e ast.Expr) (call *ast.CallExpr, results int) {
	call, ok := ast.Unparen(e).(*ast.CallExpr)
	if !ok || !w.info.Types[call.Fun].IsValue() {
		return nil, 0
	}
	list := resultsOf(w.info, call)
	if len(list) == 0 || !isError(list[len(list)-1]) {
		return nil, 0
	}
	if fn := callee(w.info, call); fn != nil && (isPrint(fn) || fn.Name() == "Close") {
		return nil, 0
	}
	if method, ok := ast.Unparen(call.Fun).(*ast.SelectorExpr); ok && w.info.Selections[method] != nil && method.Sel.Name != "WriteTo" && strings.HasPrefix(method.Sel.Name, "Write") {
		if t := w.info.Selections[method].Recv().String(); slices.Contains(infallible, t) || slices.Contains(infallible, "*"+t) {
			return nil, 0
		}
	}
	return call, len(list)
}

func isError(t types.Type) bool {
	_, isParameter := types.Unalias(t).(*types.TypeParam)
	return !isParameter && types.IsInterface(t) && types.AssignableTo(t, errorType)
}

var errorType = types.Universe.Lookup("error").Type()

// resultsOf returns the types of an expression's values.
func resultsOf(info *types.Info, e ast.Expr) (results []types.Type) {
	switch t := info.TypeOf(e).(type) {
	case *types.Tuple:
		for v := range t.Variables() {
			results = append(results, v.Type())
		}
	case nil:
	default:
		results = []types.Type{t}
	}
	return results
}
