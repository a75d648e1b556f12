package lower

import (
	"fmt"
	"go/types"
	"reflect"
	"slices"

	"golang.org/x/tools/go/types/typeutil"

	"github.com/gradbook/gradbook/interp/check"
	"github.com/gradbook/gradbook/interp/rt"
	"github.com/gradbook/gradbook/interp/symbols"
)

var basicKinds = map[types.BasicKind]reflect.Kind{
	types.Bool: reflect.Bool, types.String: reflect.String, types.UnsafePointer: reflect.UnsafePointer,
	types.Int: reflect.Int, types.Int8: reflect.Int8, types.Int16: reflect.Int16, types.Int32: reflect.Int32, types.Int64: reflect.Int64,
	types.Uint: reflect.Uint, types.Uint8: reflect.Uint8, types.Uint16: reflect.Uint16, types.Uint32: reflect.Uint32, types.Uint64: reflect.Uint64,
	types.Uintptr: reflect.Uintptr, types.Float32: reflect.Float32, types.Float64: reflect.Float64,
	types.Complex64: reflect.Complex64, types.Complex128: reflect.Complex128,
}

var (
	sizes   = types.SizesFor("gc", "amd64") // the same on every platform that gradbook runs on
	opaque  = types.Typ[types.UnsafePointer]
	intType = types.Typ[types.Int]
)

// maxValueBytes bounds an array or struct. Go ends the process when it cannot
// allocate one.
const maxValueBytes = 1 << 30

// typeOf returns the run-time description of a type.
func (l *lowerer) typeOf(t types.Type) *rt.Type {
	if t = types.Default(types.Unalias(t)); isInternal(t) {
		t = opaque
	}
	if known := l.types.At(t); known != nil {
		return known.(*rt.Type)
	}
	key := l.unit.Fingerprint(t)
	d, fresh := l.universe.Intern(key)
	l.types.Set(t, d)
	if fresh {
		complete := false
		defer func() {
			if !complete {
				l.universe.Forget(d)
				l.types = typeutil.Map{}
			}
		}()
		l.describe(d, t)
		named, ok := t.(*types.Named)
		d.Declared = ok && l.unit.Interprets(named.Obj().Pkg()) && !check.NamesLocalType(key)
		complete = true
	}
	return d
}

// isInternal reports whether go/ssa made the type up, for an iterator or a stack of
// deferred calls, or whether it is the type of nil.
func isInternal(t types.Type) bool {
	named, ok := t.(*types.Named)
	return ok && named.Obj().Pkg() != nil && named.Obj().Pkg().Path() == "$ssa" || t == types.Typ[types.UntypedNil]
}

func (l *lowerer) describe(d *rt.Type, t types.Type) {
	d.Text = check.ReflectText(t)
	if named, ok := t.(*types.Named); ok {
		l.name(d, named)
	}
	switch u := t.Underlying().(type) {
	case *types.Basic:
		if d.Kind = basicKinds[u.Kind()]; !d.Named() {
			d.Compiled = rt.Basic(d.Kind)
		}
	case *types.Pointer:
		d.Kind, d.Elem = reflect.Pointer, l.typeOf(u.Elem())
	case *types.Slice:
		d.Kind, d.Elem = reflect.Slice, l.typeOf(u.Elem())
	case *types.Array:
		checkSize(t)
		d.Kind, d.Len, d.Elem = reflect.Array, int(u.Len()), l.typeOf(u.Elem())
	case *types.Map:
		d.Kind, d.Key, d.Elem = reflect.Map, l.typeOf(u.Key()), l.typeOf(u.Elem())
	case *types.Chan:
		d.Kind, d.Elem = reflect.Chan, l.typeOf(u.Elem())
		d.Dir = []reflect.ChanDir{types.SendRecv: reflect.BothDir, types.SendOnly: reflect.SendDir, types.RecvOnly: reflect.RecvDir}[u.Dir()]
	case *types.Signature:
		d.Kind, d.In, d.Out, d.Variadic = reflect.Func, l.list(u.Params()), l.list(u.Results()), u.Variadic()
	case *types.Interface:
		d.Kind = reflect.Interface
		for m := range u.Methods() {
			d.Needs = append(d.Needs, l.signature(m))
		}
	case *types.Struct:
		d.Kind = reflect.Struct
		for i := 0; i < u.NumFields() && d.Compiled == nil; i++ {
			f := rt.Field{Name: u.Field(i).Name(), Tag: u.Tag(i), Embedded: u.Field(i).Embedded(), Type: l.typeOf(u.Field(i).Type())}
			if !u.Field(i).Exported() {
				f.PkgPath = u.Field(i).Pkg().Path()
			}
			d.Fields = append(d.Fields, f)
		}
		checkSize(t)
	default:
		refuse("the type %s cannot be used in a cell", check.Text(t))
	}
}

func checkSize(t types.Type) {
	if size := sizes.Sizeof(t); size < 0 || size > maxValueBytes {
		refuse("the type %s is larger than the limit of %d MiB: use a slice", check.Text(t), maxValueBytes>>20)
	}
}

// name finds the compiled form of a named type, if it has one.
func (l *lowerer) name(d *rt.Type, t *types.Named) {
	obj := t.Obj()
	if obj.Pkg() == nil {
		d.PkgPath, d.Compiled = "builtin", reflect.TypeFor[error]()
		return
	}
	d.PkgPath = obj.Pkg().Path()
	if l.isCompiled(t) {
		var ok bool
		if d.Compiled, ok = symbols.Type(d.PkgPath, obj.Name()); !ok {
			refuse("the type %s cannot be used in a cell: no importable package leads to it", d.Text)
		}
	}
}

func (l *lowerer) isCompiled(t *types.Named) bool {
	pkg := t.Obj().Pkg()
	return pkg == nil || !l.unit.Interprets(pkg) && t.TypeArgs().Len() == 0 && !symbols.IsSource(pkg.Path())
}

// signature returns the key of a method. An unexported one of another package gets
// a name that no cell's method can match.
func (l *lowerer) signature(m *types.Func) rt.Signature {
	name := m.Name()
	switch {
	case m.Exported():
	case l.unit.PackageOf(m.Pkg()) != nil:
		name = "_" + m.Id()
	case m.Pkg() != l.unit.Types:
		name = fmt.Sprintf("%s.%s", m.Pkg().Name(), name)
	}
	return rt.Signature{Name: name, Type: l.typeOf(m.Signature())}
}

func (l *lowerer) list(t *types.Tuple) (list []*rt.Type) {
	for v := range t.Variables() {
		list = append(list, l.typeOf(v.Type()))
	}
	return list
}

func (l *lowerer) static(t types.Type) reflect.Type { return l.typeOf(t).Static() }

func (l *lowerer) statics(t *types.Tuple) (list []reflect.Type) {
	for _, d := range l.list(t) {
		list = append(list, d.Static())
	}
	return list
}

// tableMethods compiles the methods of a type whose values enter an interface, and
// those of every type that reflection can reach from it.
func (l *lowerer) tableMethods(t types.Type) {
	if t = types.Unalias(t); l.tabled.Set(t, true) != nil {
		return
	}
	named, isNamed := t.(*types.Named)
	if isNamed && l.isCompiled(named) {
		return
	}
	if _, isStruct := t.(*types.Struct); isStruct || isNamed && !types.IsInterface(t) {
		l.table(t)
	}
	if isNamed && l.unit.Interprets(named.Obj().Pkg()) {
		l.Instances = append(l.Instances, Instance{named.Obj(), slices.Collect(named.TypeArgs().Types())})
	}
	switch u := t.Underlying().(type) {
	case *types.Map:
		l.tableMethods(u.Key())
		l.tableMethods(u.Elem())
	case interface{ Elem() types.Type }:
		l.tableMethods(u.Elem())
	case *types.Struct:
		for f := range u.Fields() {
			l.tableMethods(f.Type())
		}
	case *types.Signature:
		for v := range u.Results().Variables() {
			l.tableMethods(v.Type())
		}
	}
}

func (l *lowerer) table(t types.Type) {
	table := map[string]*rt.Method{}
	onValue := l.prog.MethodSets.MethodSet(t)
	for selection := range l.prog.MethodSets.MethodSet(types.NewPointer(t)).Methods() {
		m := selection.Obj().(*types.Func)
		if !m.Exported() && !l.unit.Interprets(m.Pkg()) {
			continue
		}
		sig := l.signature(m)
		method := &rt.Method{Type: sig.Type}
		if direct := onValue.Lookup(m.Pkg(), m.Name()); direct != nil {
			selection, method.OnValue = direct, true
		}
		path := selection.Index()
		if promoted := l.typeOf(t).Promoted(path[:len(path)-1], sig, method.OnValue); promoted != nil {
			method = promoted
		} else {
			l.define(method, l.prog.MethodValue(selection))
		}
		table[sig.Name] = method
		l.tableMethods(types.NewSignatureType(nil, nil, nil, nil, m.Signature().Results(), false))
	}
	l.Methods[l.typeOf(t)] = table
}
