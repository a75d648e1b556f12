package lower

import (
	"go/constant"
	"go/token"
	"go/types"
	"reflect"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/gradbook/gradbook/interp/check"
	"github.com/gradbook/gradbook/interp/core"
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

func (t *translator) operandsOf(values []ssa.Value) (list []*core.Expr) {
	for _, v := range values {
		list = append(list, t.operand(v))
	}
	return list
}

// apply emits an operation whose results are v, if any. Nil arguments are left out.
func (t *translator) apply(v ssa.Value, o core.Operation, args ...ssa.Value) {
	var result types.Type
	if v != nil {
		result = v.Type()
	}
	args = slices.DeleteFunc(slices.Clone(args), func(arg ssa.Value) bool { return arg == nil })
	t.applyTo(v, asTuple(result), o, t.operandsOf(args)...)
}

func (t *translator) applyTo(v ssa.Value, results *types.Tuple, o core.Operation, args ...*core.Expr) {
	o.Results = t.statics(results)
	checkArity(len(args) + len(o.Results))
	t.emit(core.Statement{Do: core.Apply, Operation: &o, Args: args, Line: t.line(), Defines: t.results(v, results)})
}

// results gives registers to the results of v that are used.
func (t *translator) results(v ssa.Value, tuple *types.Tuple) []core.Reg {
	switch tuple.Len() {
	case 0:
		return nil
	case 1:
		return []core.Reg{t.define(v)}
	}
	t.tuples[v] = slices.Repeat([]core.Reg{core.Blank}, tuple.Len())
	for _, use := range *v.Referrers() {
		if i := use.(*ssa.Extract).Index; t.tuples[v][i] == core.Blank {
			t.tuples[v][i] = t.newRegister(tuple.At(i).Type())
		}
	}
	return slices.Clone(t.tuples[v])
}

// callHelper emits a call of a compiled function of package rt.
func (t *translator) callHelper(name string, fn any, defines []core.Reg, args ...*core.Expr) {
	helper := t.once(name, name, func() reflect.Value { return reflect.ValueOf(fn) })
	t.emit(core.Statement{Do: core.Call, Defines: defines, Args: append([]*core.Expr{helper}, args...), Line: t.line()})
}

// operation returns what a call does if it is of a built-in or through an interface, and
// its arguments.
func (t *translator) operation(c *ssa.CallCommon) (o core.Operation, args []ssa.Value, ok bool) {
	if c.IsInvoke() {
		method := t.signature(c.Method)
		return core.Operation{Name: core.Invoke, Op: rt.Invoke(method), Method: method}, append([]ssa.Value{c.Value}, c.Args...), true
	}
	builtin, ok := c.Value.(*ssa.Builtin)
	if !ok {
		return o, c.Args, false
	}
	if builtin.Name() == "ssa:deferstack" {
		return deferrals, nil, true
	}
	return core.Operation{Name: core.Builtin(builtin.Name()), Op: t.builtin(builtin.Name(), c.Args, c.Signature().Results())}, c.Args, true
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
	case "complex", "real", "imag":
		return rt.Complex(name, t.typeOf(results.At(0).Type()))
	case "print", "println":
		return rt.Print(name == "println")
	case "panic":
		from := t.typeOf(args[0].Type())
		return func(args []reflect.Value) []reflect.Value { panic(from.Box(args[0])) }
	case "recover":
		return reflect.ValueOf(rt.Recover).Call
	}
	refuse("the built-in %s cannot be used in a cell", name)
	return nil
}

func (t *translator) call(i *ssa.Call) {
	c := &i.Call
	_, builtin := c.Value.(*ssa.Builtin)
	switch {
	case isBuiltin(c, "len", "cap"):
		t.length(i)
		return
	case isBuiltin(c, "min", "max"):
		t.extreme(i, core.Operator(c.Value.Name()))
		return
	case isBuiltin(c, "ssa:wrapnilchk"):
		owner := t.typeOf(c.Args[0].Type()).Elem
		method := constant.StringVal(c.Args[2].(*ssa.Const).Value)
		t.operands[i] = t.operand(c.Args[0])
		t.check(&core.Guard{Test: core.NotNil, Fail: func() { owner.NilReceiver(method) }}, t.operands[i])
		return
	case isBuiltin(c, "copy"):
		t.keepStored(i, c.Args[0], c.Args[1])
	case !builtin && !c.IsInvoke():
		t.checkNil(c.Value)
	}
	if o, args, ok := t.operation(c); ok {
		t.apply(i, o, args...)
	} else {
		operands := t.operandsOf(append([]ssa.Value{c.Value}, args...))
		t.emit(core.Statement{Do: core.Call, Args: operands, Line: t.line(), Defines: t.results(i, asTuple(i.Type()))})
	}
	// Compiled code may return long after an interrupt has abandoned it.
	callee := c.StaticCallee()
	t.latest().Polls = !builtin && (callee == nil || callee.Blocks == nil || callee.Name() == check.HookTime)
}

// length emits a call of the built-in len or cap.
func (t *translator) length(i *ssa.Call) {
	x, kind := i.Call.Args[0], core.Length
	if isBuiltin(&i.Call, "cap") {
		kind = core.Capacity
	}
	switch typ := t.typeOf(x.Type()); typ.Kind {
	case reflect.Pointer:
		t.operands[i] = literal(typ.Elem.Len)
	case reflect.Array:
		t.operands[i] = literal(typ.Len)
	default:
		t.set(i, expr(kind, t.static(intType), t.operand(x)))
	}
}

// schedule emits an operation that takes a call to make later.
func (t *translator) schedule(later core.Operation, c *ssa.CallCommon, before ...*core.Expr) {
	if c.IsInvoke() {
		t.checkNil(c.Value)
	}
	var fn *core.Expr
	o, args, isOperation := t.operation(c)
	if isOperation {
		typ := funcOf(t.statics(tupleOf(typesOf(args)...)), t.statics(c.Signature().Results()))
		fn = named(string(o.Name), reflect.MakeFunc(typ, o.Op))
	} else {
		fn = t.operand(c.Value)
	}
	t.applyTo(nil, nil, later, slices.Concat(before, []*core.Expr{fn}, t.operandsOf(args))...)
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
	t.schedule(core.Operation{Name: "spawn", Op: rt.Go}, &i.Call)
}

// closure emits the making of a func value that captures variables.
func (t *translator) closure(i *ssa.MakeClosure) {
	fn := i.Fn.(*ssa.Function)
	f, captured := t.compile(fn), t.operandsOf(i.Bindings)
	for n, v := range fn.FreeVars {
		if t.needsHome(v) {
			captured = append(captured, t.home(i.Bindings[n]))
		}
	}
	t.applyTo(i, asTuple(i.Type()), core.Operation{Name: core.Closure, Op: f.Bind(), Function: f}, captured...)
}
