package rt

import (
	"maps"
	"reflect"
	"slices"
	"unsafe"

	"github.com/gradbook/gradbook/interp/rt/forge"
)

// Renew gives each interface value that the variables lead to its latest dynamic
// form, so that compiled code sees the methods added since the value was stored.
func (u *Universe) Renew() {
	u.mu.Lock()
	variables := slices.Collect(maps.Values(u.variables))
	u.mu.Unlock()
	r := renewal{seen: map[visit]bool{}, relevant: map[reflect.Type]bool{}}
	for _, v := range variables {
		if v.IsBound() {
			r.follow(v.cell.Elem().Elem(), v.cell.Elem().UnsafePointer(), 0)
		}
	}
	for len(r.pending) > 0 {
		v := r.pending[len(r.pending)-1]
		r.pending = r.pending[:len(r.pending)-1]
		r.contents(v)
	}
}

// A renewal recurses only within one value, as deep as its type nests. What the value
// points to waits in a list, since a chain of pointers can be of any length.
type renewal struct {
	pending  []reflect.Value
	seen     map[visit]bool
	relevant map[reflect.Type]bool
}

type visit struct {
	at     unsafe.Pointer
	typ    reflect.Type
	length int
}

func (r *renewal) follow(v reflect.Value, at unsafe.Pointer, length int) {
	key := visit{at, v.Type(), length}
	if r.matters(key.typ) && !r.seen[key] {
		r.seen[key], r.pending = true, append(r.pending, v)
	}
}

func (r *renewal) matters(t reflect.Type) bool {
	known, ok := r.relevant[t]
	if !ok {
		known = leadsToInterface(t, map[reflect.Type]bool{})
		r.relevant[t] = known
	}
	return known
}

func leadsToInterface(t reflect.Type, seen map[reflect.Type]bool) bool {
	if seen[t] {
		return false
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Array, reflect.Pointer, reflect.Slice:
		return leadsToInterface(t.Elem(), seen)
	case reflect.Map:
		return leadsToInterface(t.Key(), seen) || leadsToInterface(t.Elem(), seen)
	case reflect.Struct:
		for f := range t.Fields() {
			if f.IsExported() && leadsToInterface(f.Type, seen) {
				return true
			}
		}
	}
	return t.Kind() == reflect.Interface
}

func settable(v reflect.Value) reflect.Value {
	c := reflect.New(v.Type()).Elem()
	c.Set(v)
	return c
}

// contents renews the elements of a slice or a map, or any other value itself.
func (r *renewal) contents(v reflect.Value) {
	switch v.Kind() {
	case reflect.Slice:
		r.elements(v)
	case reflect.Map:
		r.entries(v)
	default:
		r.walk(v)
	}
}

func (r *renewal) elements(v reflect.Value) (changed bool) {
	for i := range v.Len() {
		changed = r.walk(v.Index(i)) || changed
	}
	return changed
}

// walk renews the settable v, and reports whether it changed. It stays out of the
// private fields of compiled types.
func (r *renewal) walk(v reflect.Value) (changed bool) {
	switch v.Kind() {
	case reflect.Pointer:
		if target := v.Elem(); target.IsValid() {
			r.follow(target, v.UnsafePointer(), 0)
		}
	case reflect.Slice:
		r.follow(v, v.UnsafePointer(), v.Len())
	case reflect.Map:
		r.follow(v, v.UnsafePointer(), 0)
	case reflect.Array:
		return r.matters(v.Type()) && r.elements(v)
	case reflect.Struct:
		for i := range v.NumField() {
			changed = v.Field(i).CanSet() && r.walk(v.Field(i)) || changed
		}
	case reflect.Interface:
		return !v.IsNil() && r.walkInterface(v)
	}
	return changed
}

func (r *renewal) entries(m reflect.Value) {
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

// walkInterface renews what the interface holds in place. Others may share that value,
// but it stays the same value, with the same hash.
func (r *renewal) walkInterface(v reflect.Value) bool {
	x := v.Interface()
	static, latest := reflect.TypeOf(x), reflect.TypeOf(x)
	if t := describe(latest); t != nil {
		static, latest = t.Static(), t.Dynamic()
	}
	if held := forge.Retype(x, static); forge.IsWord(static) {
		r.walk(settable(reflect.ValueOf(held)))
	} else if r.matters(static) {
		at := forge.Boxed(held)
		r.follow(reflect.NewAt(static, at).Elem(), at, 0)
	}
	if latest == reflect.TypeOf(x) || !latest.Implements(v.Type()) {
		return false
	}
	v.Set(reflect.ValueOf(forge.Retype(x, latest)))
	return true
}
