package lower

import (
	"go/constant"
	"go/token"
	"go/types"
	"reflect"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"

	"github.com/gradbook/gradbook/interp/check"
	"github.com/gradbook/gradbook/interp/rt"
)

func tupleOf(list ...types.Type) *types.Tuple {
	var vars []*types.Var
	for _, t := range list {
		vars = append(vars, types.NewParam(token.NoPos, nil, "", t))
	}
	return types.NewTuple(vars...)
}

// asTuple returns a result type, which is nil for none, as a tuple.
func asTuple(t types.Type) *types.Tuple {
	switch t := t.(type) {
	case nil:
		return nil
	case *types.Tuple:
		return t
	}
	return tupleOf(t)
}

// onlyUse returns the instruction that uses v, or nil unless there is exactly one use.
func onlyUse(v ssa.Value) ssa.Instruction {
	if uses := *v.Referrers(); len(uses) == 1 {
		return uses[0]
	}
	return nil
}

func typesOf(values []ssa.Value) (list []types.Type) {
	for _, v := range values {
		list = append(list, v.Type())
	}
	return list
}

func (t *translator) operandsOf(values []ssa.Value) (list []string) {
	for _, v := range values {
		list = append(list, t.operand(v))
	}
	return list
}

// bindOp names an Op as a function of the given types.
func (t *translator) bindOp(hint string, op rt.Op, params []types.Type, result types.Type) string {
	return t.bind(hint, reflect.MakeFunc(funcOf(t.statics(tupleOf(params...)), t.statics(asTuple(result))), op))
}

// apply emits a call of an Op, whose results are v, if any. Nil arguments are left
// out.
func (t *translator) apply(v ssa.Value, hint string, op rt.Op, args ...ssa.Value) {
	var result types.Type
	if v != nil {
		result = v.Type()
	}
	args = slices.DeleteFunc(slices.Clone(args), func(arg ssa.Value) bool { return arg == nil })
	fn, operands := t.bindOp(hint, op, typesOf(args), result), t.operandsOf(args)
	t.markLine()
	t.emitCall(v, result, fn, operands...)
}

func (t *translator) emitCall(v ssa.Value, result types.Type, fn string, args ...string) {
	call := fn + "(" + join(args) + ")"
	defer t.as(calls)
	switch tuple := asTuple(result); {
	case tuple.Len() == 0:
		t.emit("%s", call)
	case tuple.Len() > 1:
		t.tuples[v] = slices.Repeat([]reg{blank}, tuple.Len())
		for _, use := range *v.Referrers() {
			if i := use.(*ssa.Extract).Index; t.tuples[v][i] == blank {
				t.tuples[v][i] = t.newRegister(tuple.At(i).Type())
			}
		}
		t.assign(slices.Clone(t.tuples[v]), "%s", call)
	case t.typeOf(result).Kind == reflect.Func:
		// Without the parentheses, yaegi would replace the variable and not its value.
		t.set(v, "(%s)", call)
	default:
		t.set(v, "%s", call)
	}
}

// target returns the function of a call, with its type and its arguments.
func (t *translator) target(c *ssa.CallCommon) (fn string, typ types.Type, args []ssa.Value) {
	args, results := c.Args, c.Signature().Results()
	if c.IsInvoke() {
		args = append([]ssa.Value{c.Value}, args...)
	}
	typ = types.NewSignatureType(nil, nil, nil, tupleOf(typesOf(args)...), results, false)
	if c.IsInvoke() {
		return t.bindOp(c.Method.Name(), rt.Invoke(t.signature(c.Method)), typesOf(args), results), typ, args
	}
	if builtin, ok := c.Value.(*ssa.Builtin); ok {
		return t.bindOp(builtin.Name(), t.builtin(builtin.Name(), args, results), typesOf(args), results), typ, args
	}
	return t.operand(c.Value), typ, args
}

func (t *translator) builtin(name string, args []ssa.Value, results *types.Tuple) rt.Op {
	switch name {
	case "append":
		return rt.Append
	case "copy":
		return rt.Copy
	case "delete":
		return rt.Delete
	case "clear":
		return rt.Clear
	case "close":
		return rt.Close
	case "min", "max":
		return rt.Extreme(name == "max")
	case "complex", "real", "imag":
		return rt.Complex(name, t.typeOf(results.At(0).Type()))
	case "print", "println":
		return rt.Print(name == "println")
	case "panic":
		from := t.typeOf(args[0].Type())
		return func(args []reflect.Value) []reflect.Value { panic(from.Box(args[0])) }
	case "recover":
		return reflect.ValueOf(rt.Recover).Call
	case "ssa:deferstack":
		return reflect.ValueOf(rt.Frame).Call
	}
	refuse("the built-in %s cannot be used in a cell", name)
	return nil
}

func (t *translator) call(i *ssa.Call) {
	c := &i.Call
	_, builtin := c.Value.(*ssa.Builtin)
	switch {
	case isBuiltin(c, "len", "cap"):
		if n := fixedLength(t.typeOf(c.Args[0].Type())); t.typeOf(c.Args[0].Type()).Kind == reflect.Pointer {
			t.set(i, "%d", n)
		} else {
			t.set(i, "%s(%s)", c.Value.Name(), t.inRegister(c.Args[0]))
		}
		return
	case isBuiltin(c, "ssa:wrapnilchk"):
		owner := t.typeOf(c.Args[0].Type()).Elem
		method := constant.StringVal(c.Args[2].(*ssa.Const).Value)
		fail := func() { owner.NilReceiver(method) }
		t.failIf(t.inRegister(c.Args[0])+" == nil", t.bind("nilReceiver", reflect.ValueOf(fail))+"()")
		t.operands[i] = t.operand(c.Args[0])
		return
	case isBuiltin(c, "append") && t.static(c.Args[0].Type()) == t.static(c.Args[1].Type()) && t.static(i.Type()).Elem().Size() > 0:
		list, more := t.inRegister(c.Args[0]), t.inRegister(c.Args[1])
		length := t.temporary(intType, "len("+list+") + len("+more+")")
		t.failIf(length+" > cap("+list+")", t.bindOp("reserve", rt.ReserveAppend, typesOf(c.Args), nil)+"("+list+", "+more+")")
		t.set(i, "append(%s, %s...)", list, more)
		return
	case isBuiltin(c, "copy"):
		t.keepStored(i, c.Args[0], c.Args[1])
	case !builtin && !c.IsInvoke():
		t.checkNil(c.Value)
	}
	fn, _, args := t.target(c)
	operands := t.operandsOf(args)
	t.markLine()
	t.emitCall(i, i.Type(), fn, operands...)
	if c.Value.Name() == check.HookDeclare {
		t.reloadPointer(c)
	}
	// Compiled code may return long after an interrupt has abandoned it.
	if callee := c.StaticCallee(); !builtin && (callee == nil || callee.Blocks == nil || callee.Name() == check.HookTime) {
		t.poll()
	}
}

// schedule emits a call of an Op that takes a call to make later.
func (t *translator) schedule(hint string, op rt.Op, c *ssa.CallCommon, before ...string) {
	if c.IsInvoke() {
		t.checkNil(c.Value)
	}
	fn, typ, args := t.target(c)
	params := slices.Concat(slices.Repeat([]types.Type{opaque}, len(before)), []types.Type{typ}, typesOf(args))
	operands := slices.Concat(before, []string{fn}, t.operandsOf(args))
	t.markLine()
	t.emit("%s(%s)", t.bindOp(hint, op, params, nil), join(operands))
}

func (t *translator) spawn(i *ssa.Go) {
	switch i.Call.Value.(type) {
	case *ssa.Builtin, *ssa.Function:
	default:
		t.keep(i.Call.Value)
	}
	for _, arg := range i.Call.Args {
		t.keep(arg)
	}
	t.schedule("spawn", rt.Go, &i.Call)
}

func (t *translator) postpone(i *ssa.Defer) {
	callee := i.Call.StaticCallee()
	inSync := callee != nil && strings.HasPrefix(callee.String(), "(*sync.")
	op := rt.Defer(isBuiltin(&i.Call, "close") || inSync && slices.Contains([]string{"Unlock", "RUnlock", "Done"}, callee.Name()))
	if i.DeferStack != nil { // in the body of a range over a function, it is the outer call's
		t.schedule("postpone", op, &i.Call, t.operand(i.DeferStack))
	} else {
		t.schedule("postpone", op, &i.Call, t.temporary(opaque, t.helper("frame", rt.Frame)+"()"))
	}
}

// noteResults tells the runtime where the results are that a recovered call returns,
// once the last of their variables exists.
func (t *translator) noteResults(made *ssa.Alloc) {
	if t.fn.Recover == nil {
		return
	}
	var cells []ssa.Value
	for _, instr := range t.fn.Recover.Instrs {
		if load, ok := instr.(*ssa.UnOp); ok {
			cells = append(cells, load.X)
		}
	}
	if len(cells) > 0 && cells[len(cells)-1] == made {
		t.apply(nil, "resultsAt", rt.ResultsAt, cells...)
	}
}
