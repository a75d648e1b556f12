package rt

import (
	"maps"
	"reflect"
	"slices"
	"sync/atomic"

	"github.com/gradbook/gradbook/interp/rt/forge"
)

// A Variable is a notebook variable. Code reaches its storage through one more
// pointer, so declaring it again can give earlier functions the new storage while
// pointers to the old one keep the old value.
type Variable struct {
	Type *Type

	cell    reflect.Value // a **T; the *T is nil while there is no value
	problem atomic.Pointer[Stale]
}

// Variable returns the variable of a name and type. It has no value at first.
func (u *Universe) Variable(name string, t *Type) *Variable {
	pointer := reflect.PointerTo(t.Static())
	u.mu.Lock()
	defer u.mu.Unlock()
	key := Signature{name, t}
	if u.variables[key] == nil {
		u.variables[key] = &Variable{Type: t, cell: reflect.New(pointer)}
		u.variables[key].Unbind(name + " has no value")
	}
	return u.variables[key]
}

// Address returns the **T that lowered code goes through.
func (v *Variable) Address() reflect.Value { return v.cell }

// Bind makes the *T in storage the variable.
func (v *Variable) Bind(storage any) {
	v.cell.Elem().Set(reflect.ValueOf(forge.Retype(storage, v.cell.Type().Elem())))
}

// Unbind lets go of the storage. Reading the variable then reports the problem.
func (v *Variable) Unbind(problem string) {
	v.problem.Store((*Stale)(&problem))
	v.cell.Elem().SetZero()
}

// Clear zeroes the storage, which yaegi may hold on to until the cell ends.
func (v *Variable) Clear() {
	if v.IsBound() {
		v.cell.Elem().Elem().SetZero()
	}
}

// IsBound reports whether the variable has a value.
func (v *Variable) IsBound() bool { return !v.cell.Elem().IsNil() }

// Fail panics with the reason why the variable has no value.
func (v *Variable) Fail() { panic(*v.problem.Load()) }

// Value returns the variable's value, or nil if it has none.
func (v *Variable) Value() any {
	if v.cell.Elem().IsNil() {
		return nil
	}
	return v.Type.Box(v.cell.Elem().Elem())
}

// Renew gives each interface value that the variables lead to its latest dynamic
// form, so that compiled code sees the methods added since the value was stored.
func (u *Universe) Renew() {
	u.mu.Lock()
	variables := slices.Collect(maps.Values(u.variables))
	u.mu.Unlock()
	r := renewal{map[[3]any]bool{}}
	for _, v := range variables {
		r.walk(v.cell.Elem())
	}
}

type renewal struct {
	seen map[[3]any]bool
}

func (r renewal) first(v reflect.Value, length int) bool {
	key := [3]any{v.UnsafePointer(), v.Type(), length}
	seen := r.seen[key]
	r.seen[key] = true
	return !seen
}

func settable(v reflect.Value) reflect.Value {
	c := reflect.New(v.Type()).Elem()
	c.Set(v)
	return c
}

// walk renews what the settable v leads to, and reports whether v itself changed.
// It stays out of the private fields of compiled types.
func (r renewal) walk(v reflect.Value) (changed bool) {
	switch v.Kind() {
	case reflect.Pointer:
		if !v.IsNil() && r.first(v, 0) {
			r.walk(v.Elem())
		}
	case reflect.Array, reflect.Slice:
		if Basic(v.Type().Elem().Kind()) == nil && (v.Kind() == reflect.Array || r.first(v, v.Len())) {
			for i := range v.Len() {
				changed = r.walk(v.Index(i)) && v.Kind() == reflect.Array || changed
			}
		}
	case reflect.Struct:
		for i := range v.NumField() {
			changed = v.Field(i).CanSet() && r.walk(v.Field(i)) || changed
		}
	case reflect.Map:
		if r.first(v, 0) {
			r.walkMap(v)
		}
	case reflect.Interface:
		return !v.IsNil() && r.walkInterface(v)
	}
	return changed
}

func (r renewal) walkMap(m reflect.Value) {
	lock := lockMap(m)
	keys := m.MapKeys()
	lock.Unlock()
	for _, old := range keys {
		if found := mapIndex(m, old); found.IsValid() {
			key, value := settable(old), settable(found)
			if moved, changed := r.walk(key), r.walk(value); moved || changed {
				setMapIndex(m, old, reflect.Value{})
				setMapIndex(m, key, value)
			}
		}
	}
}

func (r renewal) walkInterface(v reflect.Value) bool {
	held, latest := v.Elem(), v.Elem().Type()
	if t := describe(latest); t != nil {
		held, latest = retype(held, t.Static()), t.Dynamic()
	}
	held = settable(held)
	if changed := r.walk(held); !changed && latest == v.Elem().Type() || !latest.Implements(v.Type()) {
		return false
	}
	v.Set(retype(held, latest))
	return true
}
