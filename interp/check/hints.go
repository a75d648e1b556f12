package check

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"regexp"
	"slices"
	"strings"
)

// People bring habits from Python and PyTorch. An error that such a habit causes says
// what to write in its place.

var tensorOperators = map[token.Token]string{
	token.ADD: "Add", token.SUB: "Sub", token.MUL: "Mul", token.QUO: "Div", token.REM: "Mod",
	token.AND: "And", token.LAND: "And", token.OR: "Or", token.LOR: "Or", token.XOR: "Xor",
	token.EQL: "Eq", token.NEQ: "Ne", token.LSS: "Lt", token.LEQ: "Le", token.GTR: "Gt", token.GEQ: "Ge",
}

// mirrored is the method that gives a OP b when it is called on b.
var mirrored = map[string]string{"Lt": "Gt", "Le": "Ge", "Gt": "Lt", "Ge": "Le", "Sub": "Neg().Add", "Div": "Reciprocal().Mul"}

const gradientHint = "gradients come from a tape: see autodiff.Watch, or Minimize of an optimizer"

// tensorMembers is keyed by a name in lower case, without underscores.
var tensorMembers = map[string]string{
	"backward": gradientHint, "grad": gradientHint, "requiresgrad": gradientHint,
	"view": "use Reshape", "size": "use Shape, Dim or Len", "numel": "use Len", "ndim": "use Rank",
	"numpy": "use Float32s, Float64s or Ints", "tolist": "use Float32s, Float64s or Ints",
	"cuda": `use To("cuda")`, "cpu": `use To("cpu")`, "float": "use As(tensor.Float32)", "long": "use As(tensor.Int64)", "astype": "use As",
	"mm": "use MatMul", "bmm": "use MatMul", "expand": "use BroadcastTo", "clip": "use Clamp", "contiguous": "no call is needed",
}

var pythonNames = map[string]string{
	"True": "write true", "False": "write false", "None": "write nil", "self": "a method names its own receiver",
	"np": "arrays are in package tensor", "numpy": "arrays are in package tensor", "torch": "see packages tensor, nn and optim",
	"F": "losses and activations are in package nn, or are methods of a tensor", "plt": "plots are in package display",
	"pd": "tables are in package data: see data.ReadCSV", "tqdm": "use display.Progress", "help": "write a ? after the name",
	"str": "use fmt.Sprint", "float": "write float64", "enumerate": "range gives the index too: for i, v := range list",
}

// hint returns what to write in place of the code at a position, or "".
func (c *Cell) hint(u *Unit, p problem) string {
	var path []ast.Node
	for i, d := range u.decls {
		if d == p.in {
			ast.Inspect(u.Files[i].Decls[1], func(n ast.Node) bool {
				holds := n != nil && n.Pos() <= p.Pos && p.Pos <= n.End()
				if holds {
					path = append(path, n)
				}
				return holds
			})
		}
	}
	h := hinter{c, u.Info}
	for _, n := range slices.Backward(path) {
		if text := h.of(n, p); text != "" {
			return text
		}
		if _, isStatement := n.(ast.Stmt); isStatement {
			break
		}
	}
	return ""
}

type hinter struct {
	cell *Cell
	info *types.Info
}

func (h hinter) isTensor(e ast.Expr) bool {
	t := h.info.TypeOf(e)
	return t != nil && types.Unalias(t).String() == tensorType
}

// short returns an expression as it is written, or a stand-in if that is long.
func short(e ast.Expr, otherwise string) string {
	if text := types.ExprString(e); len(text) <= 24 {
		return text
	}
	return otherwise
}

// receiver is short for an expression that a method is called on.
func receiver(e ast.Expr) string {
	switch e.(type) {
	case *ast.BinaryExpr, *ast.UnaryExpr, *ast.StarExpr:
		return "x"
	}
	return short(e, "x")
}

func (h hinter) of(n ast.Node, p problem) string {
	switch n := n.(type) {
	case *ast.Ident:
		if p.Msg == "undefined: "+n.Name {
			return pythonNames[n.Name]
		}
	case *ast.SelectorExpr:
		return h.member(n, p)
	case *ast.BinaryExpr:
		if text := h.operator(n.X, n.Op, n.Y); text != "" {
			return "a tensor has methods in place of operators: write " + text
		}
	case *ast.UnaryExpr:
		if method := map[token.Token]string{token.SUB: "Neg", token.NOT: "Not", token.XOR: "Not"}[n.Op]; method != "" && h.isTensor(n.X) {
			return fmt.Sprintf("write %s.%s()", receiver(n.X), method)
		}
	case *ast.AssignStmt:
		return h.assignment(n, p)
	case *ast.IndexExpr:
		return h.index(n.X, n.Index)
	case *ast.IndexListExpr:
		return h.index(n.X, n.Indices...)
	case *ast.SliceExpr:
		if h.isTensor(n.X) {
			bounds := []string{"0", "tensor.End"}
			for i, e := range []ast.Expr{n.Low, n.High} {
				if e != nil {
					bounds[i] = short(e, "i")
				}
			}
			return fmt.Sprintf("write %s.Slice(0, %s), where 0 is the axis", receiver(n.X), strings.Join(bounds, ", "))
		}
	case *ast.RangeStmt:
		if h.isTensor(n.X) {
			return fmt.Sprintf("range over %s.Unstack(0) for its rows, or over Float32s() for its values", receiver(n.X))
		}
	case *ast.CallExpr:
		return h.call(n)
	}
	return ""
}

func (h hinter) operator(x ast.Expr, op token.Token, y ast.Expr) string {
	method := tensorOperators[op]
	if star, ok := y.(*ast.StarExpr); ok && op == token.MUL { // x ** 2
		method, y = "Pow", star.X
	}
	switch {
	case method == "" || (op == token.EQL || op == token.NEQ) && (h.isTensor(x) == h.isTensor(y) || h.info.Types[x].IsNil() || h.info.Types[y].IsNil()):
		return ""
	case h.isTensor(x):
	case !h.isTensor(y) || method == "Pow" || method == "Mod":
		return ""
	default:
		if x, y = y, x; mirrored[method] != "" {
			method = mirrored[method]
		}
	}
	return fmt.Sprintf("%s.%s(%s)", receiver(x), method, short(y, "y"))
}

func (h hinter) assignment(s *ast.AssignStmt, p problem) string {
	if len(s.Lhs) != 1 || len(s.Rhs) != 1 {
		return ""
	}
	if id, ok := s.Lhs[0].(*ast.Ident); ok && s.Tok == token.ASSIGN && p.Pos == id.Pos() && p.Msg == "undefined: "+id.Name {
		return "declare a new variable with :="
	}
	if s.Tok >= token.ADD_ASSIGN && s.Tok <= token.XOR_ASSIGN && h.isTensor(s.Lhs[0]) {
		return fmt.Sprintf("write %s = %s", short(s.Lhs[0], "x"), h.operator(s.Lhs[0], s.Tok-token.ADD_ASSIGN+token.ADD, s.Rhs[0]))
	}
	return ""
}

func (h hinter) index(x ast.Expr, indices ...ast.Expr) string {
	if !h.isTensor(x) {
		return ""
	}
	var list []string
	for _, e := range indices {
		list = append(list, short(e, "i"))
	}
	return fmt.Sprintf("write %s.At(%s), or %[1]s.Set(value, %[2]s) to change it; Take and Mask index by a tensor", receiver(x), strings.Join(list, ", "))
}

func (h hinter) call(call *ast.CallExpr) string {
	fun := h.info.Types[call.Fun]
	if len(call.Args) == 1 && h.isTensor(call.Args[0]) {
		x := receiver(call.Args[0])
		if id, ok := call.Fun.(*ast.Ident); ok && h.info.Uses[id] == types.Universe.Lookup("len") {
			return fmt.Sprintf("write %s.Dim(0) for its rows, or %[1]s.Len() for all its elements", x)
		}
		if _, basic := fun.Type.(*types.Basic); basic && fun.IsType() {
			return fmt.Sprintf("write %s.Item(), or Int or Bool, to read its one value", x)
		}
	}
	if fun.IsValue() {
		_, callable := fun.Type.Underlying().(*types.Signature)
		if forward, _, _ := types.LookupFieldOrMethod(fun.Type, true, nil, "Forward"); forward != nil && !callable {
			return fmt.Sprintf("write %s.Forward(...)", short(call.Fun, "model"))
		}
	}
	return ""
}

func (h hinter) member(sel *ast.SelectorExpr, p problem) string {
	if h.info.Uses[sel.Sel] != nil {
		return ""
	}
	if h.isTensor(sel.X) {
		return tensorMembers[strings.ToLower(strings.ReplaceAll(sel.Sel.Name, "_", ""))]
	}
	id, ok := sel.X.(*ast.Ident)
	if !ok || h.info.Uses[id] == nil {
		return ""
	}
	obj := h.info.Uses[id]
	name := Plain(id.Name)
	pkg, err := importFrom(h.cell.view.nb.packages, h.cell.packageNamed(name))
	if _, isPackage := obj.(*types.PkgName); isPackage || err != nil || pkg.Scope().Lookup(sel.Sel.Name) == nil || p.Pos < sel.Pos() {
		return ""
	}
	if d := h.cell.view.nb.names[name]; d != nil && obj.Parent() == obj.Pkg().Scope() && !h.cell.locals[name] {
		return fmt.Sprintf("the %s %s of cell %d hides package %[2]s: give it another name, and %%drop %[2]s", d.kind(), name, d.Source.Cell)
	}
	return fmt.Sprintf("this cell's %s hides package %[1]s: give it another name", name)
}

// pythonLines are tried on the line of a syntax error, in order.
var pythonLines = []struct{ pattern, hint string }{
	{`^#`, "a comment begins with //"},
	{`^(import \w+( as \w+)?$|import \w+\.\w|from [\w.]+ import )`, `this kernel runs Go, and its own packages need no import; for others, write import "path"`},
	{`^(def|class) \w+.*:$`, "this kernel runs Go: write func f(x int) int { ... }, or type T struct { ... }"},
	{`^for .* in .*:$`, "write for i := range n { ... }, or for i, v := range list { ... }"},
	{`^[^"]*[\w)] *@ *[\w(]`, "for a matrix product, write a.MatMul(b)"},
	{`^[^"]*\w\[([^\]]*,\s*)?:?[^\]]*(:\s*,|,\s*:)[^\]]*\]`, "for part of a tensor, write x.Select(axis, i) or x.Slice(axis, lo, hi)"},
	{`^[^"]*\w\[[^\]]*,\s*-?\d[^\]]*\]`, "for an element or a row of a tensor, write x.At(i, j)"},
	{`^[^"]*'[^'\\"]{2,}'`, "a string takes double quotes"},
}

// syntaxHint returns an error with what to write in place of its line, if that is Python.
func syntaxHint(e Error) Error {
	if e.Line == 0 {
		return e
	}
	for _, habit := range pythonLines {
		if regexp.MustCompile(habit.pattern).MatchString(strings.TrimSpace(e.Source.Lines[e.Line-1])) {
			e.Message += "; " + habit.hint
			break
		}
	}
	return e
}
