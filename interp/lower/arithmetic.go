package lower

import (
	"go/constant"
	"go/token"
	"go/types"
	"reflect"

	"golang.org/x/tools/go/ssa"

	"github.com/gradbook/gradbook/interp/core"
	"github.com/gradbook/gradbook/interp/rt"
)

func is(t types.Type, kinds types.BasicInfo) bool {
	basic, ok := t.Underlying().(*types.Basic)
	return ok && basic.Info()&kinds != 0
}

func isString(t types.Type) bool { return is(t, types.IsString) }

func isNil(v ssa.Value) bool {
	c, ok := v.(*ssa.Const)
	return ok && c.IsNil()
}

// comparesDeeply reports whether == on the operands is an Operation.
func (t *translator) comparesDeeply(i *ssa.BinOp) bool {
	kind := t.typeOf(i.X.Type()).Kind
	return (kind == reflect.Interface || kind == reflect.Struct || kind == reflect.Array) && !isNil(i.X) && !isNil(i.Y)
}

// isInlined reports whether a comparison stands in the one branch that uses it.
func (t *translator) isInlined(i *ssa.BinOp) bool {
	branch, isBranch := onlyUse(i).(*ssa.If)
	return isBranch && branch.Block() == i.Block() && !t.comparesDeeply(i)
}

func (t *translator) arithmetic(i *ssa.BinOp) {
	switch {
	case t.isInlined(i):
	case t.comparesDeeply(i):
		name, operands := map[token.Token]core.Builtin{token.EQL: core.Equal, token.NEQ: core.Unequal}[i.Op], t.typeOf(i.X.Type())
		t.apply(i, core.Operation{Name: name, Op: rt.Equal(operands, name == core.Equal), From: operands}, i.X, i.Y)
	default:
		t.set(i, t.binary(i))
	}
}

var (
	notZero     = &core.Guard{Test: core.NotZero, Fail: rt.DivideByZero}
	notNegative = &core.Guard{Test: core.NotNegative, Fail: rt.NegativeShift}
)

// binary returns an operation, after emitting its checks.
func (t *translator) binary(i *ssa.BinOp) *core.Expr {
	x, y := i.X, i.Y
	if isNil(x) {
		x, y = y, x
	}
	left, right := t.operand(x), t.operand(y)
	switch c, isConst := y.(*ssa.Const); i.Op {
	case token.QUO, token.REM:
		if is(y.Type(), types.IsInteger) && (!isConst || constant.Sign(c.Value) == 0) {
			t.check(notZero, right)
		}
	case token.SHL, token.SHR:
		if !is(y.Type(), types.IsUnsigned) && !isNatural(y) {
			t.check(notNegative, right)
		}
	}
	return &core.Expr{Kind: core.Binary, Type: t.static(i.Type()), Op: core.Operator(i.Op.String()), Args: []*core.Expr{left, right}}
}

// extreme emits a call of the built-in min or max.
func (t *translator) extreme(i *ssa.Call, op core.Operator) {
	best := t.operand(i.Call.Args[0])
	for _, arg := range i.Call.Args[1:] {
		best = t.temporary(i.Type(), &core.Expr{Kind: core.Binary, Type: best.Type, Op: op, Args: []*core.Expr{best, t.operand(arg)}})
	}
	t.operands[i] = best
}

func (t *translator) convert(i *ssa.Convert) {
	from, to := t.typeOf(i.X.Type()), t.typeOf(i.Type())
	switch {
	case from.Static() == to.Static():
		t.operands[i] = t.operand(i.X)
	case is(i.X.Type(), types.IsNumeric) && is(i.Type(), types.IsNumeric):
		t.set(i, expr(core.Convert, to.Static(), t.operand(i.X)))
	default:
		t.apply(i, core.Operation{Name: core.ConvertText, Op: rt.Convert(to.Static())}, i.X)
	}
}

// changeType emits a conversion that keeps the value, or the value held.
func (t *translator) changeType(v, x ssa.Value) {
	from, to := t.typeOf(x.Type()), t.typeOf(v.Type())
	switch {
	case from.Static() == to.Static():
		t.operands[v] = t.operand(x)
	case to.Kind == reflect.Interface:
		t.hold(v, x)
	default:
		t.apply(v, core.Operation{Name: core.Retype, Op: must(rt.Retype(from, to))}, x)
	}
}

// hold emits the conversion of x to the interface v.
func (t *translator) hold(v, x ssa.Value) {
	from, to := t.typeOf(x.Type()), t.typeOf(v.Type())
	t.apply(v, core.Operation{Name: core.Hold, Op: rt.MakeInterface(from, to), From: from, To: to}, x)
}
