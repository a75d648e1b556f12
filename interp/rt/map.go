package rt

import (
	"reflect"
	"sync"
	"unicode/utf8"
	"unsafe"

	"github.com/gradbook/gradbook/internal/task"
)

var mapLocks = &task.MapLocks

// LockMap takes the lock of a map, and returns it.
func LockMap(m unsafe.Pointer) *sync.Mutex {
	lock := task.MapLock(m)
	lock.Lock()
	return lock
}

func lockMap(m reflect.Value) *sync.Mutex { return LockMap(m.UnsafePointer()) }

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

// Entries is the state of a range over a map.
type Entries struct {
	over reflect.Value
	iter reflect.MapIter
}

// Range is the Op that begins a range over a map. It gives the address of an Entries.
func Range(args []reflect.Value) []reflect.Value {
	it := &Entries{over: args[0]}
	it.iter.Reset(it.over)
	return results(reflect.ValueOf(unsafe.Pointer(it)))
}

// Next sets the key and the value of the next entry, if there is one. Either may be the
// zero Value, and is then left out.
func (it *Entries) Next(key, value reflect.Value) bool {
	defer lockMap(it.over).Unlock()
	if !it.iter.Next() {
		return false
	}
	if key.IsValid() {
		key.SetIterKey(&it.iter)
	}
	if value.IsValid() {
		value.SetIterValue(&it.iter)
	}
	return true
}

// NextEntry is the Op of one step over a map. It gives ok, the key and the value.
func NextEntry(args []reflect.Value) []reflect.Value {
	it := (*Entries)(args[0].UnsafePointer())
	key, value := reflect.New(it.over.Type().Key()).Elem(), reflect.New(it.over.Type().Elem()).Elem()
	return results(reflect.ValueOf(it.Next(key, value)), key, value)
}

// NextRune is the Op of one step over a string, from an offset. It gives ok, the rune and
// the next offset.
func NextRune(args []reflect.Value) []reflect.Value {
	offset := int(args[1].Int())
	r, size := utf8.DecodeRuneInString(args[0].String()[offset:])
	return results(reflect.ValueOf(size > 0), reflect.ValueOf(r), reflect.ValueOf(offset+size))
}
