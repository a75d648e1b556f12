package lower

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"sort"

	"golang.org/x/tools/go/ssa"
)

// Go leaves open whether fmt.Println(n, next()) reads n before the call or after
// it. go/ssa reads it before, and the gc compiler after: within a statement, gc
// makes the calls first, in order, and does the rest last. Programs come to depend
// on that, so this pass does the same.

// spans are a function's simple statements and conditions, by position.
type spans []ast.Node

func spansOf(fn *ssa.Function) (list spans) {
	if fn.Syntax() == nil {
		return nil
	}
	ast.Inspect(fn.Syntax(), func(n ast.Node) bool {
		switch n.(type) {
		case *ast.FuncLit:
			return n == fn.Syntax()
		case ast.Expr, *ast.AssignStmt, *ast.ReturnStmt, *ast.SendStmt, *ast.IncDecStmt, *ast.ValueSpec:
			list = append(list, n)
			return false
		}
		return true
	})
	slices.SortStableFunc(list, func(a, b ast.Node) int { return int(a.Pos() - b.Pos()) })
	return list
}

// at returns the span that holds a position, or nil.
func (list spans) at(pos token.Pos) ast.Node {
	i := sort.Search(len(list), func(i int) bool { return list[i].Pos() > pos }) - 1
	for start := i; i >= 0 && list[i].Pos() == list[start].Pos(); i-- {
		if pos < list[i].End() {
			return list[i]
		}
	}
	return nil
}

// order returns a block's instructions with the late ones moved past the calls of
// their statement.
func order(b *ssa.BasicBlock, list spans) (ordered []ssa.Instruction) {
	var (
		pending []ssa.Instruction
		span    ast.Node // of the pending instructions
		emit    func(ssa.Instruction)
	)
	waiting := func(v *ssa.Value) int {
		operand, _ := (*v).(ssa.Instruction)
		return slices.Index(pending, operand)
	}
	emit = func(instr ssa.Instruction) {
		for _, v := range instr.Operands(nil) {
			if i := waiting(v); i >= 0 {
				operand := pending[i]
				pending = slices.Delete(pending, i, i+1)
				emit(operand)
			}
		}
		ordered = append(ordered, instr)
	}
	for _, instr := range b.Instrs {
		own := list.at(instr.Pos())
		if own != nil && own != span || endsStatement(instr, func(pos token.Pos) bool { return span != nil && list.at(pos) == span }) {
			ordered, pending, span = append(ordered, pending...), nil, own
		}
		follows := slices.ContainsFunc(instr.Operands(nil), func(v *ssa.Value) bool { return waiting(v) >= 0 })
		if isLate(instr) && (own != nil || follows) || isStep(instr) {
			pending = append(pending, instr)
		} else {
			emit(instr)
		}
	}
	return ordered
}

// isLate reports whether gc leaves an instruction until after the calls.
func isLate(instr ssa.Instruction) bool {
	switch instr := instr.(type) {
	case *ssa.UnOp:
		return instr.Op != token.ARROW && !copiedForInterface(instr)
	case *ssa.Lookup:
		return !instr.CommaOk
	case *ssa.Convert:
		_, toSlice := instr.Type().Underlying().(*types.Slice)
		return !toSlice
	case *ssa.BinOp, *ssa.FieldAddr, *ssa.IndexAddr, *ssa.Field, *ssa.Index, *ssa.ChangeType, *ssa.MakeInterface, *ssa.ChangeInterface:
		return true
	}
	return false
}

// isStep reports whether an instruction steps the hidden counter of a range. Once that comes
// after the last use of the old count, the two share a register.
func isStep(instr ssa.Instruction) bool {
	sum, ok := instr.(*ssa.BinOp)
	return ok && sum.Op == token.ADD && !sum.Pos().IsValid()
}

// copiedForInterface reports whether a load is of a local variable that gc copies at
// once, as it does when converting it to an interface needs its address.
func copiedForInterface(load *ssa.UnOp) bool {
	switch load.X.(type) {
	case *ssa.Alloc, *ssa.FreeVar:
	default:
		return false
	}
	_, converted := onlyUse(load).(*ssa.MakeInterface)
	switch load.Type().Underlying().(type) {
	case *types.Slice:
		return false
	case *types.Basic:
		size := sizes.Sizeof(load.Type())
		return converted && (size == 1 || size == 16 && !isString(load.Type()))
	case *types.Struct, *types.Array:
		size := sizes.Sizeof(load.Type())
		return converted && size != 2 && size != 4 && size != 8
	}
	return converted
}

// endsStatement reports whether all that came before an instruction must be done.
func endsStatement(instr ssa.Instruction, inStatement func(token.Pos) bool) bool {
	switch instr := instr.(type) {
	case *ssa.Store: // unless it fills a literal or an argument list of this very statement
		literal, ok := rootOf(instr.Addr).(*ssa.Alloc)
		return !ok || !inStatement(literal.Pos()) || !slices.Contains([]string{"varargs", "complit", "slicelit"}, literal.Comment)
	case *ssa.Call:
		return !instr.Pos().IsValid()
	case ssa.Value:
		return false
	}
	return true
}
