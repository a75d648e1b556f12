package lower

import (
	"go/types"
	"reflect"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"

	"github.com/gradbook/gradbook/interp/check"
	"github.com/gradbook/gradbook/interp/core"
	"github.com/gradbook/gradbook/interp/rt"
	"github.com/gradbook/gradbook/interp/symbols"
)

// function returns a function that captures nothing, as a value of its static type.
func (l *lowerer) function(fn *ssa.Function) reflect.Value {
	obj, _ := fn.Object().(*types.Func)
	interpreted := obj != nil && l.unit.Interprets(obj.Pkg())
	if fn.Blocks == nil && !interpreted {
		return l.compiled(fn)
	}
	if obj != nil && obj.Pkg() != nil && !interpreted && len(fn.TypeArgs()) > 0 {
		if builtin := rt.Builtin(obj.Pkg().Path()+"."+obj.Name(), l.staticSignature(fn.Signature)); builtin.IsValid() {
			return builtin
		}
	}
	in := func(slot *rt.Slot) reflect.Value {
		return slot.Closure(rt.PrototypeOf(l.staticSignature(fn.Signature))).Func()
	}
	if !interpreted || fn.Syntax() == nil {
		return in(l.compile(fn).Slot()) // a literal, a wrapper or the standard library's
	}
	decl := l.unit.DeclAt(obj.Pos())
	hooks := l.hooks
	if p := l.unit.PackageOf(obj.Pkg()); p != nil {
		hooks = p.Hooks
	}
	if hook, ok := hooks[obj.Name()]; ok && decl.Source.Cell == 0 {
		return reflect.ValueOf(hook)
	}
	if decl.Source.Cell == 0 || strings.HasPrefix(obj.Name(), "init·") || obj.Name() == "init" && fn.Signature.Recv() == nil {
		return in(l.compile(fn).Slot())
	}
	slot := l.universe.Slot(obj.Pkg().Path()+" "+l.slotKey(fn), displayName(fn))
	instanceOfPackage := obj.Pkg() != l.unit.Types && fn.Blocks != nil
	if _, done := l.Definitions[slot]; !done && (l.unit.Compiles(decl) || instanceOfPackage) {
		l.Definitions[slot] = Definition{l.compile(fn), decl}
		if recv := fn.Signature.Recv(); recv == nil && len(fn.TypeArgs()) > 0 {
			l.Instances = append(l.Instances, Instance{obj, fn.TypeArgs()})
		} else if len(fn.TypeArgs()) > 0 {
			l.tableMethods(recv.Type())
		}
	}
	return in(slot)
}

// slotKey identifies a declared function across cells.
func (l *lowerer) slotKey(fn *ssa.Function) string {
	parts := append([]types.Type{fn.Signature}, fn.TypeArgs()...)
	if recv := fn.Signature.Recv(); recv != nil {
		parts = append(parts, recv.Type())
	}
	return displayName(fn) + l.fingerprints(parts)
}

func (l *lowerer) fingerprints(list []types.Type) (key string) {
	for _, t := range list {
		key += " " + l.unit.Fingerprint(t)
	}
	return key
}

// compiled resolves a function that has no body.
func (l *lowerer) compiled(fn *ssa.Function) reflect.Value {
	obj, static := fn.Object().(*types.Func), l.staticSignature(fn.Signature)
	name := obj.Pkg().Path() + "." + obj.Name()
	recv := fn.Signature.Recv()
	if len(fn.TypeArgs()) > 0 {
		var typeArgs []*rt.Type
		for _, t := range fn.TypeArgs() {
			l.tableMethods(t)
			typeArgs = append(typeArgs, l.typeOf(t))
		}
		if recv != nil {
			owner, _, _ := strings.Cut(strings.TrimPrefix(recv.Type().String(), "*"), "[")
			name = owner + "." + obj.Name()
		}
		op := rt.Generic(name, typeArgs, static)
		if op == nil {
			refuse("%s cannot be used in a cell: it is generic, and only its compiled form is built in", name)
		}
		return reflect.MakeFunc(static, op)
	}
	if recv != nil {
		return must(rt.CompiledMethod(l.typeOf(recv.Type()).Dynamic(), obj.Name(), static))
	}
	return l.symbol(obj, static)
}

// symbol returns a compiled function, or the address of a compiled variable.
func (l *lowerer) symbol(obj types.Object, static reflect.Type) reflect.Value {
	name := obj.Pkg().Path() + "." + obj.Name()
	v, ok := symbols.Value(obj.Pkg().Path(), obj.Name())
	if !ok {
		refuse("%s cannot be used in a cell: it is not built in", name)
	}
	return must(rt.Compiled(name, v, static))
}

// define gives a method of a table its function. One that cannot be used fails when it is
// called, since most methods in a table never are.
func (l *lowerer) define(m *rt.Method, fn *ssa.Function) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case refusal:
			m.Op = func([]reflect.Value) []reflect.Value { panic(r.error) }
		default:
			panic(r)
		}
	}()
	m.Func = l.function(fn)
	if m.Op, m.Closure = m.Func.Call, rt.ClosureOf(m.Func); m.Closure != nil {
		m.Op = m.Closure.Call
	}
}

// functionValue returns the constant of a function.
func (l *lowerer) functionValue(fn *ssa.Function) *core.Expr {
	return l.once(fn, fn.Name(), func() reflect.Value { return l.function(fn) })
}

// variable returns the variable that a global stands for, or nil if it is
// a compiled package's.
func (l *lowerer) variable(g *ssa.Global) *rt.Variable {
	if p := l.unit.PackageOf(g.Pkg.Pkg); p != nil {
		return l.Variable(p.Path+"."+g.Name(), g.Object().Type())
	}
	if g.Pkg.Pkg != l.unit.Types {
		return nil
	}
	return l.Variable(check.Plain(g.Name()), g.Object().Type())
}

func (l *lowerer) share(v *rt.Variable) {
	if !slices.Contains(l.Shared, v) {
		l.Shared = append(l.Shared, v)
	}
}
