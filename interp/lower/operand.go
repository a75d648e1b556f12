package lower

import (
	"fmt"
	"go/constant"
	"go/token"
	"go/types"
	"reflect"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/gradbook/gradbook/interp/check"
	"github.com/gradbook/gradbook/interp/rt"
)

// operand returns a register or a bound name that holds a value.
func (t *translator) operand(v ssa.Value) string {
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
		return t.bindOnce(v, v.Name(), func() reflect.Value { return t.symbol(v.Object(), t.static(v.Type())) })
	}
	return t.operands[v]
}

// inRegister is operand for where yaegi would fold or judge a constant.
func (t *translator) inRegister(v ssa.Value) string {
	code := t.operand(v)
	if code[:1] != mark {
		return t.temporary(v.Type(), code)
	}
	return code
}

// constant binds a constant with its exact type and value, so that yaegi's own
// rules for literals play no part.
func (t *translator) constant(c *ssa.Const) string {
	typ := t.static(c.Type())
	if c.Value == nil {
		return t.out.zero(typ).String()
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
	return t.bindOnce(v.Interface(), "k", func() reflect.Value { return reflect.ValueOf(v.Interface()) })
}

// storage returns the pointer to a notebook variable. The checker has seen to it
// that the cell's own statements use only variables that have one.
func (t *translator) storage(g *ssa.Global, v *rt.Variable) string {
	pointer := "*" + t.bindOnce(v, g.Name(), v.Address)
	if r, ok := t.pointers[g]; ok {
		return r.String()
	}
	if !t.isMain() && !t.isChecked(g) {
		t.share(v)
		t.failIf(pointer+" == nil", t.bindOnce([1]any{v}, "unbound", func() reflect.Value { return reflect.ValueOf(v.Fail) })+"()")
	}
	return pointer
}

// holdPointers gives registers to the pointers of the variables that a cell's own
// loops use, which saves a step at each use. They change only where the cell declares
// them.
func (t *translator) holdPointers(blocks []*ssa.BasicBlock) {
	t.pointers = map[*ssa.Global]reg{}
	for _, b := range blocks[1:] {
		for _, instr := range b.Instrs {
			for _, operand := range instr.Operands(nil) {
				g, ok := (*operand).(*ssa.Global)
				if _, held := t.pointers[g]; ok && !held && t.variable(g) != nil && !t.isHeavy(g.Type()) {
					t.pointers[g] = t.newRegister(g.Type())
					t.loadPointer(g)
				}
			}
		}
	}
}

func (t *translator) loadPointer(g *ssa.Global) {
	v := t.variable(g)
	t.assign([]reg{t.pointers[g]}, "*%s", t.bindOnce(v, g.Name(), v.Address))
}

// reloadPointer follows a call that declares a variable.
func (t *translator) reloadPointer(declare *ssa.CallCommon) {
	for g := range t.pointers {
		if check.IsVersion(g.Name(), int(declare.Args[0].(*ssa.Const).Int64())) {
			t.loadPointer(g)
		}
	}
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

func (t *translator) checkNil(v ssa.Value) {
	switch v.(type) {
	case *ssa.Alloc, *ssa.FieldAddr, *ssa.IndexAddr, *ssa.Global, *ssa.Function, *ssa.MakeClosure:
	default:
		if _, captured := v.(*ssa.FreeVar); (!captured || t.functions[t.fn].Wrapper) && !t.isChecked(v) {
			t.failIf(t.inRegister(v)+" == nil", t.helper("nilPointer", rt.NilPointer)+"()")
		}
	}
}

// place returns what an address points to, as code that can be read or assigned.
func (t *translator) place(address ssa.Value) string {
	if place, ok := t.places[address]; ok {
		return place
	}
	if g, ok := address.(*ssa.Global); ok && t.variable(g) != nil {
		return "*" + t.storage(g, t.variable(g))
	}
	t.checkNil(address)
	return "*" + t.operand(address)
}

// base returns a place that a field or an index can follow.
func (t *translator) base(address ssa.Value) string {
	if place := t.place(address); place[0] == '*' {
		return "(" + place + ")"
	}
	return t.place(address)
}

// locate records the place of an address. The address itself is computed only if
// something needs more than the place.
func (t *translator) locate(address ssa.Value, place string) {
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
		t.set(address, "&%s", place)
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
	switch {
	case t.typeOf(owner).Compiled != nil:
		if isAddress {
			t.checkNil(x)
		}
		address := types.NewPointer(field.Type())
		op := must(rt.FieldAddress(t.typeOf(owner), field.Name(), t.typeOf(field.Type())))
		call := fmt.Sprintf("%s(%s)", t.bindOp(field.Name(), op, []types.Type{x.Type()}, address), t.operand(x))
		if isAddress {
			t.set(v, "%s", call)
		} else {
			t.set(v, "*%s", t.temporary(address, call))
		}
	case isAddress:
		t.locate(v, t.base(x)+"."+rt.FieldName(index))
	default:
		t.set(v, "%s.%s", t.operand(x), rt.FieldName(index))
	}
}

// element returns x[index] after checking the index. x is an array, its address, a
// slice or a string.
func (t *translator) element(x, index ssa.Value) string {
	var base, length string
	switch typ := t.typeOf(x.Type()); typ.Kind {
	case reflect.Pointer:
		base, length = t.base(x), fmt.Sprint(typ.Elem.Len)
	case reflect.Array:
		base, length = t.operand(x), fmt.Sprint(typ.Len)
	default:
		base = t.inRegister(x)
		length = "len(" + base + ")"
	}
	c, isConst := index.(*ssa.Const)
	if isConst && c.Int64() >= 0 && c.Int64() < fixedLength(t.typeOf(x.Type())) {
		return fmt.Sprintf("%s[%d]", base, c.Int64())
	}
	given := t.inRegister(index)
	i := given
	if t.typeOf(index.Type()).Kind != reflect.Int {
		i = t.temporary(intType, "int("+given+")")
	}
	if t.isChecked([2]ssa.Value{x, index}) {
		return base + "[" + i + "]"
	}
	fail := fmt.Sprintf("%s(%s, %s)", t.bindOp("outOfRange", rt.OutOfRange, []types.Type{index.Type(), intType}, nil), given, length)
	if !isNatural(index) {
		t.failIf(i+" < 0", fail)
	}
	t.failIf(i+" >= "+length, fail)
	return base + "[" + i + "]"
}

// fixedLength returns the length of an array, or of the one pointed to, else 0.
func fixedLength(t *rt.Type) int64 {
	if t.Kind == reflect.Pointer {
		t = t.Elem
	}
	return int64(t.Len)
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
