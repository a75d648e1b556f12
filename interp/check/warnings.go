package check

import (
	"go/ast"
	"go/types"
	"slices"

	"github.com/gradbook/gradbook/interp/symbols"
)

const tensorType = "*" + symbols.Module + "/tensor.Tensor"

// IsTensorMethod reports whether a signature is that of a method of *tensor.Tensor.
func IsTensorMethod(s *types.Signature) bool {
	return s.Recv() != nil && s.Recv().Type().String() == tensorType
}

// warnOfDiscards finds statements that look as if they changed x and do not, such as
// x.To("cuda") and x.At(1).Assign(0).
func (c *Cell) warnOfDiscards(node ast.Node) {
	ast.Inspect(node, func(n ast.Node) bool {
		stmt, ok := n.(*ast.ExprStmt)
		if !ok {
			return true
		}
		fn, receiver := c.tensorMethod(stmt.X)
		if isPure(fn) {
			c.Warnings = append(c.Warnings, c.source.ErrorAt(stmt.Pos(), "the result of %s is discarded: it returns a new tensor and changes none", fn.Name()))
		} else if inner, _ := c.tensorMethod(receiver); isPure(inner) && slices.Contains([]string{"Assign", "Set", "SetSlice"}, fn.Name()) {
			c.Warnings = append(c.Warnings, c.source.ErrorAt(stmt.Pos(), "%s changes only the result of %s, which is discarded: call Set or SetSlice on the tensor itself", fn.Name(), inner.Name()))
		}
		return true
	})
}

// tensorMethod returns the method of a tensor that an expression calls, and its
// receiver, or nil.
func (c *Cell) tensorMethod(e ast.Expr) (*types.Func, ast.Expr) {
	fn := callee(c.Info, e)
	if fn == nil || !IsTensorMethod(fn.Signature()) {
		return nil, nil
	}
	return fn, ast.Unparen(ast.Unparen(e).(*ast.CallExpr).Fun).(*ast.SelectorExpr).X
}

func isPure(method *types.Func) bool {
	if method == nil || method.Name() == "Keep" {
		return false
	}
	results := method.Signature().Results()
	return results.Len() == 1 && results.At(0).Type().String() == tensorType
}
