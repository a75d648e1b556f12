package check

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/tools/go/types/typeutil"

	"github.com/gradbook/gradbook/internal/task"
)

// A rewriter turns a cell's top-level statements into plain Go over package-level
// variables and hooks.
type rewriter struct {
	*Cell
	unit    *Unit                   // the first check
	renamed map[types.Object]string // each new variable's name at package level
	indices map[types.Object]int    // and its place in Cell.Variables
}

func (c *Cell) newRewriter(first *Unit) *rewriter {
	return &rewriter{c, first, map[types.Object]string{}, map[types.Object]int{}}
}

func identAt(pos token.Pos, name string) *ast.Ident { return &ast.Ident{NamePos: pos, Name: name} }

func callAt(pos token.Pos, name string, args ...ast.Expr) ast.Stmt {
	call := &ast.CallExpr{Fun: identAt(pos, name), Lparen: pos, Args: args, Rparen: pos}
	for _, arg := range args {
		call.Rparen = max(call.Rparen, arg.End())
	}
	return &ast.ExprStmt{X: call}
}

// checkDereferences makes &*p panic for a nil p, as in Go. go/ssa takes it for p.
func (syn *syntax) checkDereferences() {
	visit := func(n ast.Node) bool {
		if star := addressOfStar(n); star != nil {
			star.X = nonNil(star)
		}
		return true
	}
	ast.Inspect(syn.body, visit)
	for _, decl := range syn.decls {
		ast.Inspect(decl, visit)
	}
}

// addressOfStar returns the *p of a node &*p, or nil.
func addressOfStar(n ast.Node) (star *ast.StarExpr) {
	if address, ok := n.(*ast.UnaryExpr); ok && address.Op == token.AND {
		star, _ = ast.Unparen(address.X).(*ast.StarExpr)
	}
	return star
}

func nonNil(star *ast.StarExpr) ast.Expr {
	return callAt(star.Star, "_nonNil", star.X).(*ast.ExprStmt).X
}

// time makes the statements a function that HookTime gets. The call is at no line of
// the cell.
func (syn *syntax) time() {
	at := syn.body.Lbrace
	syn.timed, syn.showsValue = syn.body, false
	syn.stmts = []ast.Stmt{callAt(at, HookTime, &ast.FuncLit{Type: &ast.FuncType{Func: at, Params: &ast.FieldList{}}, Body: syn.body})}
}

func callee(info *types.Info, e ast.Expr) *types.Func {
	call, ok := ast.Unparen(e).(*ast.CallExpr)
	if !ok {
		return nil
	}
	fn, _ := typeutil.Callee(info, call).(*types.Func)
	return fn
}

func (r *rewriter) addVariable(obj types.Object) *Decl {
	d := r.unit.newVariable(r.source, obj.Name(), obj.Type())
	task.Current().Poll()
	r.indices[obj] = len(r.Variables)
	r.Variables = append(r.Variables, d)
	r.usedBefore = append(r.usedBefore, len(r.used))
	r.renamed[obj] = version(obj.Name(), len(r.Variables))
	return d
}

// nameOf returns what the statements call an object in the second check.
func (r *rewriter) nameOf(obj types.Object) string {
	if name, ok := r.renamed[obj]; ok {
		return name
	}
	if _, isVar := obj.(*types.Var); isVar && r.locals[obj.Name()] && obj.Parent() == r.unit.Types.Scope() {
		return version(obj.Name(), 0)
	}
	return obj.Name()
}

// calls returns a call of each function. They are at no line of the cell.
func (r *rewriter) calls(names ...string) (stmts []ast.Stmt) {
	for _, name := range names {
		stmts = append(stmts, callAt(r.syntax.body.Lbrace, name))
	}
	return stmts
}

// finish returns the function of the rewritten statements.
func (r *rewriter) finish(stmts []ast.Stmt, imports map[string]string) *Decl {
	if main := r.view.own["main"]; r.syntax.isMain && main != nil && nameOf(main.node).Name == "main" {
		stmts = append(stmts, r.calls("main")...)
	}
	for _, stmt := range stmts {
		ast.Inspect(stmt, func(n ast.Node) bool {
			if id, ok := n.(*ast.Ident); ok && r.unit.Info.Uses[id] != nil {
				if _, isVar := r.unit.Info.Uses[id].(*types.Var); isVar {
					id.Name = r.nameOf(r.unit.Info.Uses[id])
				}
			}
			return true
		})
	}
	main := r.mainDecl(stmts)
	main.imports = imports
	for name := range r.locals { // what is left under such a name is a package or a built-in
		delete(main.mentions, name)
	}
	for _, d := range r.Variables {
		maps.Copy(main.imports, d.imports)
	}
	for i, d := range r.Variables { // lowering finds each one's type by this name
		main.mentions[version(d.Names[0], i+1)] = true
	}
	return main
}

func (r *rewriter) statement(stmt ast.Stmt) ast.Stmt {
	switch s := stmt.(type) {
	case *ast.LabeledStmt:
		s.Stmt = r.statement(s.Stmt)
	case *ast.ExprStmt:
		return r.expression(s)
	case *ast.AssignStmt:
		if s.Tok == token.DEFINE {
			return r.declaration(s.Lhs, s.Rhs)
		}
	case *ast.DeclStmt:
		block := &ast.BlockStmt{Lbrace: s.Pos(), Rbrace: s.End()}
		for _, spec := range s.Decl.(*ast.GenDecl).Specs {
			var names []ast.Expr
			for _, id := range spec.(*ast.ValueSpec).Names {
				names = append(names, id)
			}
			if values := spec.(*ast.ValueSpec).Values; slices.ContainsFunc(names, func(e ast.Expr) bool { return e.(*ast.Ident).Name != "_" }) {
				block.List = append(block.List, r.declaration(names, values))
			} else {
				block.List = append(block.List, &ast.DeclStmt{Decl: &ast.GenDecl{TokPos: spec.Pos(), Tok: token.VAR, Specs: []ast.Spec{spec}}})
			}
		}
		return block
	}
	return stmt
}

// declaration returns a block that gives each new variable fresh storage, assigns
// the values, and only then hands the storage to the notebook:
//
//	{ var ·0 T; ·0 = value; _declare(0, &·0) }
func (r *rewriter) declaration(names, values []ast.Expr) ast.Stmt {
	at := names[0].Pos()
	block := &ast.BlockStmt{Lbrace: at, Rbrace: at}
	assign := &ast.AssignStmt{Lhs: slices.Clone(names), TokPos: at, Tok: token.ASSIGN, Rhs: values}
	var commits []ast.Stmt
	for i, name := range names {
		index, isNew := r.indices[r.unit.Info.Defs[name.(*ast.Ident)]]
		if !isNew { // the blank, or a name that := only assigns to
			continue
		}
		storage := fmt.Sprint("·", index)
		spec := &ast.ValueSpec{Names: []*ast.Ident{identAt(at, storage)}, Type: r.Variables[index].typeExpr()}
		block.List = append(block.List, &ast.DeclStmt{Decl: &ast.GenDecl{TokPos: at, Tok: token.VAR, Specs: []ast.Spec{spec}}})
		assign.Lhs[i] = identAt(at, storage)
		commits = append(commits, callAt(at, HookDeclare,
			&ast.BasicLit{ValuePos: at, Kind: token.INT, Value: strconv.Itoa(index)},
			&ast.UnaryExpr{OpPos: at, Op: token.AND, X: identAt(at, storage)}))
	}
	if values != nil {
		block.List = append(block.List, assign)
	}
	block.List = append(block.List, commits...)
	return block
}

// expression makes a call's error fail the cell, and shows the last expression.
func (r *rewriter) expression(s *ast.ExprStmt) ast.Stmt {
	results := resultsOf(r.unit.Info, s.X)
	call, isCall := ast.Unparen(s.X).(*ast.CallExpr)
	isLast, at := s == r.lastExpression(), s.Pos()
	if fn := callee(r.unit.Info, s.X); len(results) == 0 || fn != nil && isPrint(fn) {
		return s
	}
	fallible := isCall && !r.unit.Info.Types[call.Fun].IsType() && types.Identical(results[len(results)-1], errorType)
	switch shown := isLast && r.syntax.showsValue; {
	case !fallible && shown:
		return callAt(at, HookShow, s.X)
	case !fallible && isLast:
		return &ast.AssignStmt{Lhs: slices.Repeat([]ast.Expr{identAt(at, "_")}, len(results)), TokPos: at, Tok: token.ASSIGN, Rhs: []ast.Expr{s.X}}
	case !fallible:
		return s
	default:
		names := func(n int) (list []ast.Expr) {
			for i := range n {
				list = append(list, identAt(at, fmt.Sprint("·", i)))
			}
			return list
		}
		n := len(results)
		stmts := []ast.Stmt{
			&ast.AssignStmt{Lhs: names(n), TokPos: at, Tok: token.DEFINE, Rhs: []ast.Expr{s.X}},
			callAt(at, HookFail, names(n)[n-1]),
		}
		if shown && n > 1 {
			stmts = append(stmts, callAt(at, HookShow, names(n-1)...))
		}
		return &ast.BlockStmt{Lbrace: at, List: stmts, Rbrace: s.End()}
	}
}

func isPrint(fn *types.Func) bool {
	return fn.Pkg() != nil && fn.Pkg().Path() == "fmt" && (strings.HasPrefix(fn.Name(), "Print") || strings.HasPrefix(fn.Name(), "Fprint"))
}
