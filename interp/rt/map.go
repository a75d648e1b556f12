package rt

import (
	"reflect"
	"sync"
	"unicode/utf8"
	"unsafe"
)

// mapLocks make each of a cell's map operations atomic. Go ends the process when
// it catches two goroutines in one map.
var mapLocks [61]sync.Mutex

func lockMap(m reflect.Value) *sync.Mutex {
	lock := &mapLocks[uintptr(m.UnsafePointer())%uintptr(len(mapLocks))]
	lock.Lock()
	return lock
}

// WithMapsLocked runs f, which may read any map, while no cell's code writes one.
func WithMapsLocked(f func()) {
	for i := range mapLocks {
		mapLocks[i].Lock()
		defer mapLocks[i].Unlock()
	}
	f()
}

func mapIndex(m, key reflect.Value) reflect.Value {
	defer lockMap(m).Unlock()
	return m.MapIndex(key)
}

func setMapIndex(m, key, value reflect.Value) {
	defer lockMap(m).Unlock()
	m.SetMapIndex(key, value)
}

// MakeMap returns the Op of make, with or without a size.
func MakeMap(t *Type) Op {
	const largestHint = 1 << 20
	return func(args []reflect.Value) []reflect.Value {
		hint := 0
		if len(args) > 0 {
			hint = min(max(integer(args[0]), 0), largestHint)
		}
		return results(reflect.MakeMapWithSize(t.Static(), hint))
	}
}

// Lookup returns the Op of m[key].
func Lookup(commaOk bool) Op {
	return func(args []reflect.Value) []reflect.Value {
		v := mapIndex(args[0], args[1])
		found := v.IsValid()
		if !found {
			v = reflect.Zero(args[0].Type().Elem())
		}
		if commaOk {
			return results(v, reflect.ValueOf(found))
		}
		return results(v)
	}
}

// Update is the Op of m[key] = value.
func Update(args []reflect.Value) []reflect.Value {
	setMapIndex(args[0], args[1], args[2])
	return nil
}

// Delete is the built-in delete.
func Delete(args []reflect.Value) []reflect.Value {
	setMapIndex(args[0], args[1], reflect.Value{})
	return nil
}

// Clear is the built-in clear.
func Clear(args []reflect.Value) []reflect.Value {
	if args[0].Kind() == reflect.Map {
		defer lockMap(args[0]).Unlock()
	}
	args[0].Clear()
	return nil
}

// An iterator is the state of a range over a map or a string.
type iterator struct {
	over    reflect.Value
	entries *reflect.MapIter
	offset  int
}

// Range is the Op that begins a range over a map or a string.
func Range(args []reflect.Value) []reflect.Value {
	it := &iterator{over: args[0]}
	if it.over.Kind() == reflect.Map {
		it.entries = it.over.MapRange()
	}
	return results(reflect.ValueOf(unsafe.Pointer(it)))
}

// NextEntry is the Op of one step over a map. It gives ok, the key and the value.
func NextEntry(args []reflect.Value) []reflect.Value {
	it := (*iterator)(args[0].UnsafePointer())
	defer lockMap(it.over).Unlock()
	if t := it.over.Type(); !it.entries.Next() {
		return results(reflect.ValueOf(false), reflect.Zero(t.Key()), reflect.Zero(t.Elem()))
	}
	return results(reflect.ValueOf(true), it.entries.Key(), it.entries.Value())
}

// NextRune is one step over a string.
func NextRune(state unsafe.Pointer) (ok bool, offset int, r rune) {
	it := (*iterator)(state)
	offset = it.offset
	r, size := utf8.DecodeRuneInString(it.over.String()[offset:])
	it.offset += size
	return size > 0, offset, r
}
