package lower

import (
	"go/constant"
	"go/token"
	"go/types"
	"reflect"

	"golang.org/x/tools/go/ssa"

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

// comparesDeeply reports whether == on the operands is more than yaegi's to do.
func (t *translator) comparesDeeply(i *ssa.BinOp) bool {
	kind := t.typeOf(i.X.Type()).Kind
	return (kind == reflect.Interface || kind == reflect.Struct || kind == reflect.Array) && !isNil(i.X) && !isNil(i.Y)
}

// isInlined reports whether a comparison stands in the one branch that uses it.
func (t *translator) isInlined(i *ssa.BinOp) bool {
	_, isBranch := onlyUse(i).(*ssa.If)
	return isBranch && !t.comparesDeeply(i)
}

func (t *translator) arithmetic(i *ssa.BinOp) {
	switch {
	case t.isInlined(i):
	case t.comparesDeeply(i):
		t.apply(i, "equal", rt.Equal(t.typeOf(i.X.Type()), i.Op == token.EQL), i.X, i.Y)
	default:
		t.set(i, "%s", t.binary(i))
		t.as(computes)
	}
}

// binary returns the code of an operation, after emitting its checks.
func (t *translator) binary(i *ssa.BinOp) string {
	x, y := i.X, i.Y
	if isNil(x) {
		x, y = y, x
	}
	if isNil(y) {
		return t.inRegister(x) + " " + i.Op.String() + " nil"
	}
	c, isConst := y.(*ssa.Const)
	left, right := t.operand(x), t.operand(y)
	switch i.Op {
	case token.QUO, token.REM:
		if !isConst || constant.Sign(c.Value) == 0 {
			if right = t.inRegister(y); is(y.Type(), types.IsInteger) {
				t.markLine()
			}
		}
	case token.SHL, token.SHR:
		if left, right = t.inRegister(x), t.inRegister(y); !is(y.Type(), types.IsUnsigned) && !isNatural(y) {
			t.failIf(right+" < 0", t.helper("negativeShift", rt.NegativeShift)+"()")
		}
	}
	if left[:1] != mark && right[:1] != mark {
		left = t.inRegister(x)
	}
	return left + " " + i.Op.String() + " " + right
}

func (t *translator) convert(i *ssa.Convert) {
	from, to := i.X.Type(), t.typeOf(i.Type())
	delicate := to.Kind == reflect.Float32 && is(from, types.IsInteger) && sizes.Sizeof(from) == 8 ||
		to.Kind == reflect.Int32 && is(from, types.IsFloat)
	switch {
	case t.static(from) == to.Static():
		t.operands[i] = t.inRegister(i.X)
	case is(from, types.IsNumeric) && is(i.Type(), types.IsNumeric) && !delicate:
		t.set(i, "%s(%s)", t.typeName(to.Static()), t.inRegister(i.X))
	default:
		t.apply(i, "convert", rt.Convert(to), i.X)
	}
}

// changeType emits a conversion that keeps the value, or the value held.
func (t *translator) changeType(v, x ssa.Value) {
	from, to := t.typeOf(x.Type()), t.typeOf(v.Type())
	switch {
	case from.Static() == to.Static():
		t.operands[v] = t.inRegister(x)
	case to.Kind == reflect.Interface:
		t.apply(v, "hold", rt.MakeInterface(from, to), x)
	default:
		t.apply(v, "retype", must(rt.Retype(from, to)), x)
	}
}

func (t *translator) makeInterface(i *ssa.MakeInterface) {
	t.tableMethods(i.X.Type())
	if from := t.typeOf(i.X.Type()); from.IsPlain() {
		t.set(i, "%s", t.operand(i.X))
	} else {
		t.apply(i, "hold", rt.MakeInterface(from, t.typeOf(i.Type())), i.X)
	}
}
