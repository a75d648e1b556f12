package export

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/types/typeutil"

	"github.com/gradbook/gradbook/interp/symbols"
)

// A keeper adds a Keep wherever a cell would keep: on what a function stores beyond its own
// locals, sends, passes to go, or hands to a container of the standard library. Keeping too
// much is safe, for the sweep of a long loop releases it, so where in doubt it keeps.
type keeper struct {
	*polisher
	top ast.Node // main or init, around whose own statements no Scope is open
	// shared has the variables whose own storage other code may reach, and lent those whose
	// elements it may.
	shared, lent, fresh map[types.Object]bool
}

func newKeeper(p *polisher, decl ast.Decl) *keeper {
	k := &keeper{polisher: p, shared: map[types.Object]bool{}, lent: map[types.Object]bool{}, fresh: map[types.Object]bool{}}
	if fn, ok := decl.(*ast.FuncDecl); ok && fn.Recv == nil && (fn.Name.Name == "main" && p.own == ownPath || fn.Name.Name == "init") {
		k.top = fn
	}
	ast.PreorderStack(decl, nil, func(n ast.Node, stack []ast.Node) bool {
		if id, ok := n.(*ast.Ident); ok && p.info.ObjectOf(id) != nil {
			k.noteUse(id, stack)
		}
		return true
	})
	return k
}

func (k *keeper) noteUse(id *ast.Ident, stack []ast.Node) {
	obj := k.info.ObjectOf(id)
	if slices.ContainsFunc(stack, func(n ast.Node) bool { return is[*ast.GoStmt](n) && n.Pos() > obj.Pos() }) {
		k.shared[obj], k.lent[obj] = true, true
	}
	for _, n := range stack {
		if address, ok := n.(*ast.UnaryExpr); ok && address.Op == token.AND && rootOf(address.X) == id {
			k.shared[obj], k.lent[obj] = true, true
		}
	}
	switch parent := stack[len(stack)-1].(type) {
	case *ast.AssignStmt:
		i := slices.Index(parent.Lhs, ast.Expr(id))
		made := i >= 0 && len(parent.Lhs) == len(parent.Rhs) && k.isFresh(parent.Rhs[i], obj)
		k.fresh[obj], k.lent[obj] = k.fresh[obj] || made && parent.Tok == token.DEFINE, k.lent[obj] || !made
	case *ast.ValueSpec:
		k.fresh[obj], k.lent[obj] = parent.Values == nil, k.lent[obj] || parent.Values != nil
	case *ast.IndexExpr, *ast.ReturnStmt, *ast.RangeStmt:
	case *ast.SelectorExpr:
		if selection := k.info.Selections[parent]; selection != nil && selection.Kind() != types.FieldVal && parent.X == id {
			k.lent[obj] = true
		}
	case *ast.CallExpr:
		callee := typeutil.Callee(k.info, parent)
		_, builtin := callee.(*types.Builtin)
		k.lent[obj] = k.lent[obj] || !builtin && (callee == nil || callee.Pkg() == nil || callee.Pkg().Path() != module+"/tensor")
	default:
		k.lent[obj] = true
	}
}

// isFresh reports whether an expression makes new memory, or extends the variable's own.
func (k *keeper) isFresh(e ast.Expr, variable types.Object) bool {
	switch e := ast.Unparen(e).(type) {
	case *ast.UnaryExpr:
		return e.Op == token.AND && is[*ast.CompositeLit](e.X)
	case *ast.CallExpr:
		if k.isBuiltin(e, "append") {
			id, ok := e.Args[0].(*ast.Ident)
			return ok && k.info.ObjectOf(id) == variable
		}
		return k.isBuiltin(e, "make") || k.isBuiltin(e, "new")
	}
	return is[*ast.CompositeLit](e)
}

func (k *keeper) isBuiltin(call *ast.CallExpr, name string) bool {
	builtin, ok := typeutil.Callee(k.info, call).(*types.Builtin)
	return ok && builtin.Name() == name
}

// isLocal reports whether only the function can reach a place that it stores into.
func (k *keeper) isLocal(place ast.Expr, function ast.Node) bool {
	root := rootOf(place)
	if root == nil {
		return false
	}
	obj := k.info.ObjectOf(root)
	if root.Name == "_" {
		return true
	} else if obj == nil || obj.Pos() < function.Pos() || obj.Pos() >= function.End() || k.shared[obj] {
		return false
	}
	for e := ast.Unparen(place); e != root; {
		var base ast.Expr
		switch e := e.(type) {
		case *ast.SelectorExpr:
			base = e.X
			if selection := k.info.Selections[e]; selection != nil && len(selection.Index()) > 1 && selection.Indirect() {
				return false
			}
		case *ast.IndexExpr:
			base = e.X
		case *ast.StarExpr:
			base = e.X
		}
		if e = ast.Unparen(base); isNilable(k.info.TypeOf(e)) {
			return e == root && k.fresh[obj] && !k.lent[obj]
		}
	}
	return true
}

func (k *keeper) visit(node ast.Node, stack []ast.Node) {
	var function ast.Node
	for _, n := range stack {
		if is[*ast.FuncLit](n) || is[*ast.FuncDecl](n) {
			function = n
		}
	}
	if function == nil || function == k.top {
		return
	}
	switch node := node.(type) {
	case *ast.AssignStmt:
		k.assignment(node, function, isListed(node, stack))
	case *ast.SendStmt:
		k.keep(node.Value)
	case *ast.GoStmt:
		k.handOver(node.Call, stack, node)
	case *ast.CallExpr:
		callee := typeutil.Callee(k.info, node)
		if k.isBuiltin(node, "copy") && !k.isLocal(&ast.IndexExpr{X: node.Args[0]}, function) {
			k.keep(node.Args[1])
		} else if callee != nil && callee.Pkg() != nil && !is[*ast.GoStmt](stack[len(stack)-1]) && (holdsOn(callee) || k.stores(callee.Pkg().Path())) {
			k.handOver(node, stack, node)
		}
	}
}

// holdsOn reports whether a function of the standard library keeps its arguments for later.
func holdsOn(callee types.Object) bool {
	switch name := callee.Name(); callee.Pkg().Path() {
	case "sync", "sync/atomic":
		return slices.Contains([]string{"Go", "Put", "Store", "Swap", "LoadOrStore", "CompareAndSwap"}, name)
	case "container/list":
		return strings.HasPrefix(name, "Push") || strings.HasPrefix(name, "Insert")
	case "time", "context":
		return name == "AfterFunc" || name == "WithValue"
	}
	return false
}

func (k *keeper) assignment(s *ast.AssignStmt, function ast.Node, listed bool) {
	var stored []string
	for i, place := range s.Lhs {
		if s.Tok != token.ASSIGN || k.isLocal(place, function) || !isHeavy(k.info.TypeOf(place), nil) {
			continue
		}
		if len(s.Lhs) != len(s.Rhs) {
			stored = append(stored, k.of(place))
		} else if call, ok := s.Rhs[i].(*ast.CallExpr); ok && k.isBuiltin(call, "append") && k.of(call.Args[0]) == k.of(place) {
			k.keep(call.Args[1:]...) // the rest is kept already
		} else {
			k.keep(s.Rhs[i])
		}
	}
	if stored != nil && listed {
		k.insert(k.afterComment(s.End()), "\n"+keepAll(stored))
	} else if stored != nil { // in a header
		k.wrap(s, "func() { ", "; "+keepAll(stored)+" }()")
	}
}

func keepAll(values []string) string {
	return mark(markAdded, module+"/tensor") + ".KeepAll(" + strings.Join(values, ", ") + ")"
}

// handOver keeps the receiver and the arguments of a call that outlives its statement.
func (k *keeper) handOver(call *ast.CallExpr, stack []ast.Node, node ast.Node) {
	var captured []string
	values := call.Args
	if is[*ast.GoStmt](node) {
		if selector, ok := call.Fun.(*ast.SelectorExpr); ok && k.info.Selections[selector] != nil && rootOf(selector.X) != nil && isHeavy(k.info.TypeOf(selector.X), nil) {
			captured = append(captured, "&"+rootOf(selector.X).Name)
		} else if _, declared := typeutil.Callee(k.info, call).(*types.Func); !declared {
			values = append([]ast.Expr{call.Fun}, values...)
		}
	}
	for _, v := range values {
		literal, ok := v.(*ast.FuncLit)
		if !ok {
			k.keep(v)
			continue
		}
		ast.Inspect(literal, func(n ast.Node) bool {
			id, _ := n.(*ast.Ident)
			if v, ok := k.info.Uses[id].(*types.Var); ok && !v.IsField() && v.Parent() != v.Pkg().Scope() && v.Pos() < literal.Pos() &&
				isHeavy(v.Type(), nil) && !slices.Contains(captured, v.Name()) {
				captured = append(captured, v.Name())
			}
			return true
		})
	}
	for stack = append(stack[:len(stack):len(stack)], node); captured != nil; stack = stack[:len(stack)-1] {
		if stmt := stack[len(stack)-1]; isListed(stmt, stack[:len(stack)-1]) && !is[*ast.CaseClause](stmt) && !is[*ast.CommClause](stmt) {
			k.edits = slices.Insert(k.edits, 0, edit{stmt.Pos(), keepAll(captured) + "\n"})
			return
		}
	}
}

func (k *keeper) keep(values ...ast.Expr) {
	for _, v := range values {
		t := k.info.Types[v]
		call, _ := v.(*ast.CallExpr)
		if _, several := t.Type.(*types.Tuple); t.Type == nil || several || t.IsNil() || !isHeavy(t.Type, nil) || call != nil && k.isBuiltin(call, "make") {
			continue
		}
		if _, declared := typeutil.Callee(k.info, &ast.CallExpr{Fun: v}).(*types.Func); declared {
			if selector, _ := ast.Unparen(v).(*ast.SelectorExpr); k.info.Selections[selector] == nil {
				continue // it holds nothing, and may be generic
			}
		}
		// What package tensor returns is never nil.
		if call != nil && t.Type.String() == "*"+module+"/tensor.Tensor" {
			if callee := typeutil.Callee(k.info, call); callee != nil && callee.Pkg() != nil && callee.Pkg().Path() == module+"/tensor" {
				if callee.Name() != "Keep" {
					k.insert(v.End(), ".Keep()")
				}
				continue
			}
		}
		k.wrap(v, mark(markHelper, "keep")+"(", ")")
	}
}

// isHeavy reports whether a value of the type may lead to a tensor or a tape.
func isHeavy(t types.Type, within []types.Type) bool {
	if named, ok := types.Unalias(t).(*types.Named); ok {
		pkg := named.Obj().Pkg()
		_, isStruct := t.Underlying().(*types.Struct)
		switch {
		case pkg == nil || slices.Contains(within, t) || len(within) > 32: // an error, or a type that leads back to itself
			return false
		case isStruct && strings.HasPrefix(pkg.Path(), module):
			return !strings.HasSuffix(pkg.Path(), "/display") && named.Obj().Name() != "Table"
		case isStruct && symbols.Has(pkg.Path()) && symbols.IsStandard(pkg.Path()): // its contents were kept on their way in
			return false
		}
		within = append(within, t)
	}
	switch t := t.Underlying().(type) {
	case *types.Basic:
		return false
	case *types.Struct:
		for f := range t.Fields() {
			if isHeavy(f.Type(), within) {
				return true
			}
		}
		return false
	case *types.Map:
		return isHeavy(t.Key(), within) || isHeavy(t.Elem(), within)
	case interface{ Elem() types.Type }:
		return isHeavy(t.Elem(), within)
	}
	return true // an interface or a function
}
