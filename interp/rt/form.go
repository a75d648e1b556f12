package rt

import (
	"fmt"
	"reflect"
	"slices"
	"sync/atomic"

	"github.com/gradbook/gradbook/interp/rt/forge"
)

var (
	anyType  = reflect.TypeFor[any]()
	byteType = reflect.TypeFor[byte]()
)

// A form is one reflect.Type of a Type, made when it is first needed.
type form struct{ atomic.Pointer[reflect.Type] }

// Static returns the form of t that yaegi sees.
func (t *Type) Static() reflect.Type {
	if r := t.static.Load(); r != nil {
		return *r
	}
	return t.universe.build(t, false)
}

// Dynamic returns the form of t that interfaces hold. It changes when a type in t
// gains or loses a method.
func (t *Type) Dynamic() reflect.Type {
	if r := t.dynamic.Load(); r != nil {
		return *r
	}
	return t.universe.build(t, true)
}

// A builder makes the forms of a group of types, which may refer to each other.
// None is published until all are whole.
type builder struct {
	dynamic bool
	made    map[*Type]reflect.Type
}

func (u *Universe) build(t *Type, dynamic bool) reflect.Type {
	u.mu.Lock()
	defer u.mu.Unlock()
	return buildLocked(t, dynamic)
}

func buildLocked(t *Type, dynamic bool) reflect.Type {
	b := builder{dynamic, map[*Type]reflect.Type{}}
	result := b.of(t)
	for t, r := range b.made {
		if dynamic && t.Reaches((*Type).isForged) {
			byDynamic.Store(r, t)
		}
	}
	for t, r := range b.made {
		b.form(t).Store(&r)
	}
	return result
}

func (b builder) form(t *Type) *form {
	if b.dynamic {
		return &t.dynamic
	}
	return &t.static
}

func (b builder) of(t *Type) reflect.Type {
	if r := b.form(t).Load(); r != nil {
		return *r
	}
	if r := b.made[t]; r != nil {
		return r
	}
	switch {
	case t.Compiled != nil && (b.dynamic || t.opaque()):
		b.made[t] = t.Compiled
	case b.dynamic && t.isForged():
		methods := t.exportedMethods()
		draft := forge.Declare(forge.Name{Text: t.Text, PkgPath: t.PkgPath}, shape(t), len(methods))
		b.made[t] = draft.Type()
		draft.Define(b.structure(t), t.embedded()...)
		draft.SetMethods(b.methods(t, methods))
	case !b.dynamic && t.Named() && (t.Kind == reflect.Struct || t.refersToItself()):
		draft := forge.Declare(forge.Name{Text: fmt.Sprint("main.T", t.ID), PkgPath: "main"}, shape(t), 0)
		b.made[t] = draft.Type()
		draft.Define(b.structure(t))
	default:
		b.made[t] = b.structure(t)
	}
	return b.made[t]
}

// isForged reports whether reflect alone cannot make the dynamic form.
func (t *Type) isForged() bool {
	return t.Compiled == nil && (t.Named() || len(t.Needs) > 0 || len(t.embedded()) > 0)
}

// opaque reports whether a compiled type has no layout but its own.
func (t *Type) opaque() bool {
	return t.Compiled != nil && (t.Kind == reflect.Struct || len(t.Needs) > 0)
}

func (t *Type) embedded() (indices []int) {
	for i, f := range t.Fields {
		if f.Embedded {
			indices = append(indices, i)
		}
	}
	return indices
}

// refersToItself reports whether erasing t's name would never end.
func (t *Type) refersToItself() bool {
	next := func(t *Type) []*Type {
		if t.Named() && t.Kind == reflect.Struct {
			return nil
		}
		return t.parts()
	}
	seen := map[*Type]bool{}
	return slices.ContainsFunc(t.parts(), func(p *Type) bool {
		return reaches(p, next, func(q *Type) bool { return q == t }, seen)
	})
}

func (b builder) list(ts []*Type) (list []reflect.Type) {
	for _, t := range ts {
		list = append(list, b.of(t))
	}
	return list
}

// structure returns the form of t's underlying type. Every interface that a cell
// declares is an empty one here: its methods are checked by this package.
func (b builder) structure(t *Type) reflect.Type {
	switch t.Kind {
	case reflect.Array:
		return reflect.ArrayOf(t.Len, b.of(t.Elem))
	case reflect.Chan:
		if b.dynamic {
			return reflect.ChanOf(t.Dir, b.of(t.Elem))
		}
		return reflect.ChanOf(reflect.BothDir, b.of(t.Elem))
	case reflect.Func:
		return reflect.FuncOf(b.list(t.In), b.list(t.Out), t.Variadic && b.dynamic)
	case reflect.Interface:
		return anyType
	case reflect.Map:
		return reflect.MapOf(b.of(t.Key), b.of(t.Elem))
	case reflect.Pointer:
		return reflect.PointerTo(b.of(t.Elem))
	case reflect.Slice:
		return reflect.SliceOf(b.of(t.Elem))
	case reflect.Struct:
		fields := make([]reflect.StructField, len(t.Fields))
		for i, f := range t.Fields {
			fields[i] = reflect.StructField{Name: FieldName(i), Type: b.of(f.Type)}
			if b.dynamic {
				fields[i].Name, fields[i].PkgPath, fields[i].Tag = f.Name, f.PkgPath, reflect.StructTag(f.Tag)
			}
		}
		return reflect.StructOf(fields)
	}
	return Basic(t.Kind)
}

// FieldName returns the name of a static struct's i-th field.
func FieldName(i int) string { return fmt.Sprint("F", i) }

// shape returns a type with the layout of t that leads to no other Type.
func shape(t *Type) reflect.Type {
	if t.opaque() {
		return t.Compiled
	}
	switch t.Kind {
	case reflect.Array:
		return reflect.ArrayOf(t.Len, shape(t.Elem))
	case reflect.Chan:
		return reflect.TypeFor[chan byte]()
	case reflect.Func:
		bytes := func(n int) []reflect.Type { return slices.Repeat([]reflect.Type{byteType}, n) }
		return reflect.FuncOf(bytes(len(t.In)), bytes(len(t.Out)), false)
	case reflect.Interface:
		return anyType
	case reflect.Map:
		return reflect.TypeFor[map[byte]byte]()
	case reflect.Pointer:
		return reflect.TypeFor[*byte]()
	case reflect.Slice:
		return reflect.TypeFor[[]byte]()
	case reflect.Struct:
		fields := make([]reflect.StructField, len(t.Fields))
		for i, f := range t.Fields {
			fields[i] = reflect.StructField{Name: FieldName(i), Type: shape(f.Type)}
		}
		return reflect.StructOf(fields)
	}
	return Basic(t.Kind)
}

// Basic returns the predeclared type of a kind.
func Basic(k reflect.Kind) reflect.Type { return basics[k] }

var basics = func() map[reflect.Kind]reflect.Type {
	m := map[reflect.Kind]reflect.Type{}
	for _, v := range []any{false, "", 0, int8(0), int16(0), int32(0), int64(0), uint(0), uint8(0), uint16(0), uint32(0),
		uint64(0), uintptr(0), float32(0), 0.0, complex64(0), 0i, reflect.ValueOf(&m).UnsafePointer()} {
		m[reflect.TypeOf(v).Kind()] = reflect.TypeOf(v)
	}
	return m
}()

// retype returns v under another type of the same layout.
func retype(v reflect.Value, to reflect.Type) reflect.Value {
	if v.Type() == to {
		return v
	}
	return reflect.ValueOf(forge.Retype(v.Interface(), to))
}
