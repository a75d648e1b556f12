package rt

import (
	"reflect"

	"github.com/gradbook/gradbook/internal/engine/lifetime"
	"github.com/gradbook/gradbook/internal/task"
	"github.com/gradbook/gradbook/interp/symbols"
)

// Keep hands the tensors in v from the open Scopes to the cell. Lowered code calls
// it on each value that leaves a function's own variables.
func Keep(v any) { lifetime.Keep(task.Current(), v) }

// KeepIn is Keep for a value that need outlive only the Scopes inside the given one.
func KeepIn(v any, scope uint64) { lifetime.KeepIn(task.Current(), scope, v) }

// Innermost returns the innermost open Scope, as KeepIn takes it.
func Innermost() uint64 { return lifetime.Innermost(task.Current()) }

// InScope reports whether the call has anything to keep tensors from.
func (fr *Frame) InScope() bool { return lifetime.InScope(fr.stack.context) }

// MayHoldTensors reports whether a value of the type could lead to a tensor or a
// tape.
func (t *Type) MayHoldTensors() bool {
	if known := t.heavy.Load(); known != nil {
		return *known
	}
	heavy := t.Reaches(func(p *Type) bool {
		if p.Kind == reflect.Struct && p.Compiled != nil {
			return mayHold(p.Compiled, map[reflect.Type]bool{})
		}
		return open(p.Kind)
	})
	t.heavy.Store(&heavy)
	return heavy
}

// open reports whether a value of the kind can lead to values of any type.
func open(k reflect.Kind) bool {
	return k == reflect.Interface || k == reflect.Func || k == reflect.UnsafePointer
}

func mayHold(t reflect.Type, seen map[reflect.Type]bool) bool {
	if seen[t] {
		return false
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Struct:
		if !symbols.IsStandard(t.PkgPath()) {
			return true // it may be a tensor itself
		}
		for f := range t.Fields() {
			if mayHold(f.Type, seen) {
				return true
			}
		}
	case reflect.Map:
		return mayHold(t.Key(), seen) || mayHold(t.Elem(), seen)
	case reflect.Array, reflect.Chan, reflect.Pointer, reflect.Slice:
		return mayHold(t.Elem(), seen)
	}
	return open(t.Kind())
}
