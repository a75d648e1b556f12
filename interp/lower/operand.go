package lower

import (
	"go/constant"
	"go/token"
	"go/types"
	"reflect"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/gradbook/gradbook/interp/core"
	"github.com/gradbook/gradbook/interp/rt"
)

func expr(kind core.Kind, typ reflect.Type, args ...*core.Expr) *core.Expr {
	return &core.Expr{Kind: kind, Type: typ, Args: args}
}

func literal(v any) *core.Expr { return named("", reflect.ValueOf(v)) }

func named(name string, v reflect.Value) *core.Expr {
	return &core.Expr{Kind: core.Constant, Type: v.Type(), Name: name, Value: v}
}

func deref(pointer *core.Expr) *core.Expr { return expr(core.Deref, pointer.Type.Elem(), pointer) }

// once returns the named constant that a key identifies.
func (l *lowerer) once(key any, name string, value func() reflect.Value) *core.Expr {
	if l.constants[key] == nil {
		e := named(name, value())
		l.constants[key] = e
	}
	return l.constants[key]
}

// operand returns a register or a constant that holds a value.
func (t *translator) operand(v ssa.Value) *core.Expr {
	switch v := v.(type) {
	case *ssa.Const:
		return t.constant(v)
	case *ssa.Function:
		return t.functionValue(v)
	case *ssa.Global:
		if variable := t.variable(v); variable != nil {
			t.share(variable)
			return t.temporary(v.Type(), t.storage(v, variable))
		}
		return t.once(v, v.Name(), func() reflect.Value { return t.symbol(v.Object(), t.static(v.Type())) })
	}
	return t.operands[v]
}

func (t *translator) constant(c *ssa.Const) *core.Expr {
	typ := t.static(c.Type())
	if c.Value == nil {
		return expr(core.Zero, typ)
	}
	v := reflect.New(typ).Elem()
	switch {
	case v.CanInt():
		v.SetInt(c.Int64())
	case v.CanUint():
		v.SetUint(c.Uint64())
	case v.Kind() == reflect.Float32:
		f, _ := constant.Float32Val(constant.ToFloat(c.Value))
		v.SetFloat(float64(f))
	case v.CanFloat():
		v.SetFloat(c.Float64())
	case v.CanComplex():
		v.SetComplex(c.Complex128())
	case v.Kind() == reflect.Bool:
		v.SetBool(constant.BoolVal(c.Value))
	case c.Value.Kind() == constant.String:
		v.SetString(constant.StringVal(c.Value))
	default: // T(65), where the type parameter T is string
		v.SetString(string(rune(c.Int64())))
	}
	return literal(v.Interface())
}

// storage returns the place of the pointer to a notebook variable. The checker has seen
// to it that the cell's own statements use only variables that have one.
func (t *translator) storage(g *ssa.Global, v *rt.Variable) *core.Expr {
	pointer := deref(t.once(v, g.Name(), v.Address))
	if !t.isMain() && !t.isChecked(g) {
		t.share(v)
		t.check(&core.Guard{Test: core.NotNil, Fail: v.Fail}, pointer)
	}
	return pointer
}

// isChecked reports whether a check of the value has run already, and notes that one
// is about to if not.
func (t *translator) isChecked(v any) bool {
	if at := t.checked[v]; at != nil && at.Dominates(t.source) {
		return true
	}
	t.checked[v] = t.source
	return false
}

var notNil = &core.Guard{Test: core.NotNil, Fail: rt.NilPointer}

func (t *translator) checkNil(v ssa.Value) {
	switch v.(type) {
	case *ssa.Alloc, *ssa.FieldAddr, *ssa.IndexAddr, *ssa.Global, *ssa.Function, *ssa.MakeClosure:
	default:
		if _, captured := v.(*ssa.FreeVar); (!captured || t.functions[t.fn].Wrapper) && !t.isChecked(v) {
			t.check(notNil, t.operand(v))
		}
	}
}

// place returns what an address points to.
func (t *translator) place(address ssa.Value) *core.Expr {
	if place, ok := t.places[address]; ok {
		return place
	}
	if g, ok := address.(*ssa.Global); ok && t.variable(g) != nil {
		return deref(t.storage(g, t.variable(g)))
	}
	t.checkNil(address)
	return deref(t.operand(address))
}

// locate records the place of an address. The address itself is computed only if
// something needs more than the place.
func (t *translator) locate(address ssa.Value, place *core.Expr) {
	t.places[address] = place
	if slices.ContainsFunc(*address.Referrers(), func(use ssa.Instruction) bool {
		switch use := use.(type) {
		case *ssa.UnOp, *ssa.IndexAddr:
			return false
		case *ssa.FieldAddr:
			return t.typeOf(address.Type()).Elem.Compiled != nil
		case *ssa.Store:
			return use.Val == address
		}
		return true
	}) {
		if g, ok := rootOf(address).(*ssa.Global); ok && t.variable(g) != nil {
			t.share(t.variable(g))
		}
		t.set(address, expr(core.Address, t.static(address.Type()), place))
	}
}

// field emits the selection of a field, from a struct or through its address.
func (t *translator) field(v, x ssa.Value, index int) {
	owner := x.Type()
	pointer, isAddress := owner.Underlying().(*types.Pointer)
	if isAddress {
		owner = pointer.Elem()
	}
	field := owner.Underlying().(*types.Struct).Field(index)
	of := func(base *core.Expr) *core.Expr {
		return &core.Expr{Kind: core.Field, Type: t.static(field.Type()), Args: []*core.Expr{base}, Field: index}
	}
	switch {
	case t.typeOf(owner).Compiled != nil:
		name, typ := core.FieldOf, t.typeOf(field.Type())
		if isAddress {
			name = core.FieldAddress
			t.checkNil(x)
		}
		offset := must(rt.FieldOffset(t.typeOf(owner), field.Name(), typ))
		t.apply(v, core.Operation{Name: name, Op: typ.Field(offset), Offset: offset}, x)
	case isAddress:
		t.locate(v, of(t.place(x)))
	default:
		t.set(v, of(t.operand(x)))
	}
}

// element returns x[index] after checking the index. x is an array, its address, a
// slice or a string.
func (t *translator) element(x, index ssa.Value) *core.Expr {
	var base *core.Expr
	if t.typeOf(x.Type()).Kind == reflect.Pointer {
		base = t.place(x)
	} else {
		base = t.operand(x)
	}
	length, typ := expr(core.Length, t.static(intType), base), reflect.TypeFor[byte]()
	if base.Type.Kind() != reflect.String {
		typ = base.Type.Elem()
	}
	if base.Type.Kind() == reflect.Array {
		length = literal(base.Type.Len())
		if c, ok := index.(*ssa.Const); ok && c.Int64() >= 0 && c.Int64() < int64(base.Type.Len()) {
			return expr(core.Index, typ, base, literal(int(c.Int64())))
		}
	}
	i := t.operand(index)
	if i.Type.Kind() != reflect.Int {
		i = t.temporary(intType, expr(core.Convert, t.static(intType), i))
	}
	if !t.isChecked([2]ssa.Value{x, index}) {
		t.check(&core.Guard{Test: core.InRange, Unsigned: is(index.Type(), types.IsUnsigned), Natural: isNatural(index)}, i, length)
	}
	return expr(core.Index, typ, base, i)
}

// isNatural reports whether an integer is plainly not negative, even as an int.
func isNatural(v ssa.Value) bool {
	switch v := v.(type) {
	case *ssa.Const:
		n, exact := constant.Int64Val(constant.ToInt(v.Value))
		return exact && n >= 0
	case *ssa.Phi:
		return v.Comment == "rangeint.iter" && types.Identical(v.Type(), intType)
	case *ssa.BinOp:
		counter, ok := v.X.(*ssa.Phi)
		return ok && v.Op == token.ADD && counter.Comment == "rangeindex" && !v.Pos().IsValid()
	}
	return false
}
