package rt

import (
	"reflect"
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

// NewStorage returns a *T for Bind.
func (v *Variable) NewStorage() any { return reflect.New(v.Type.Static()).Interface() }

// Bind makes the *T in storage the variable.
func (v *Variable) Bind(storage any) {
	v.cell.Elem().Set(reflect.ValueOf(forge.Retype(storage, v.cell.Type().Elem())))
	v.notePlace()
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

// MayHideTensors reports whether the variable may lead to tensors through a closure or
// a channel, where no walk finds them.
func (v *Variable) MayHideTensors() bool {
	t := v.Type
	if t.Kind == reflect.Interface {
		held := reflect.TypeOf(v.Value())
		if t = describe(held); t == nil {
			return held != nil && held.Kind() == reflect.Func
		}
	}
	return t.Reaches(func(p *Type) bool { return p.Kind == reflect.Func || p.Kind == reflect.Chan && p.MayHoldTensors() })
}
