package check

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"github.com/gradbook/gradbook/interp/symbols"
)

// An Outline is a cell as it was written, for a tool that writes Go from it. The nodes are
// its own, and meet those of the cell's Info only by their offsets.
type Outline struct {
	Imports    []*ast.ImportSpec
	Decls      []ast.Decl
	Statements []Statement
	IsMain     bool  // it is a whole program
	InitOrder  []int // then, the offsets of its variables' values in Go's order
}

// A Statement is one at the top level, with what the cell does with its values.
type Statement struct {
	ast.Stmt
	Results  []types.Type // of an expression other than a print
	Fallible bool         // the last of them is an error that fails the cell
	Shown    bool
}

// Outline parses the cell again.
func (c *Cell) Outline() Outline {
	syn, _ := c.source.parse() // it has parsed before
	o := Outline{Imports: syn.imports, Decls: syn.decls, IsMain: syn.isMain}
	for i, stmt := range syn.stmts {
		s := Statement{Stmt: stmt}
		if e, ok := c.syntax.stmts[i].(*ast.ExprStmt); ok {
			if fn := callee(c.Info, e.X); fn == nil || !isPrint(fn) {
				s.Results = resultsOf(c.Info, e.X)
			}
			call, isCall := ast.Unparen(e.X).(*ast.CallExpr)
			s.Fallible = len(s.Results) > 0 && isCall && !c.Info.Types[call.Fun].IsType() && types.Identical(s.Results[len(s.Results)-1], errorType)
			s.Shown = e == c.lastExpression() && syn.showsValue
		}
		o.Statements = append(o.Statements, s)
	}
	if i := slices.IndexFunc(c.Unit.decls, func(d *Decl) bool { return nameOf(d.node).Name == Main }); o.IsMain && i >= 0 {
		for _, stmt := range c.Unit.decls[i].node.(*ast.FuncDecl).Body.List {
			if assign, ok := stmt.(*ast.AssignStmt); ok {
				offset, _ := c.source.Offset(assign.TokPos)
				o.InitOrder = append(o.InitOrder, offset)
			}
		}
	}
	return o
}

// Offset returns where a position lies in the source's text, if it does.
func (s *Source) Offset(pos token.Pos) (int, bool) {
	file := symbols.FileSet.File(pos)
	if !slices.Contains(s.files, file) {
		return 0, false
	}
	offset := file.Offset(pos) - len(declPrefix)
	return offset, offset >= 0 && offset <= len(s.Text)
}

// Droppable returns a call whose error, if a statement drops it, is worth a warning, and how
// many results it has. For any other expression it returns nil.
func Droppable(info *types.Info, e ast.Expr) (call *ast.CallExpr, results int) {
	return watcher{info: info}.fallible(e)
}
