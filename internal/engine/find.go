package engine

import (
	"cmp"
	"reflect"
	"runtime/debug"
	"slices"
	"sync"
	"unsafe"

	"github.com/gradbook/gradbook/internal/task"
)

// A finder finds the handles in a Go value.
type finder struct {
	budget     int
	thorough   bool // look into all maps and guarded structs, and go on past what is opaque
	alone      bool // no other goroutine runs notebook code, so none writes its maps
	incomplete bool
	found      []*Tensor
	seen       map[visit]bool
}

type visit struct {
	at  unsafe.Pointer
	typ reflect.Type
}

// maxDepth bounds the finder's recursion on a long linked list.
const maxDepth = 10000

var (
	tensorType = reflect.TypeFor[Tensor]()
	mutexTypes = []reflect.Type{reflect.TypeFor[sync.Mutex](), reflect.TypeFor[sync.RWMutex](), reflect.TypeFor[*sync.Mutex](), reflect.TypeFor[*sync.RWMutex]()}
)

func isHandle(t reflect.Type) bool {
	return t.Size() == tensorType.Size() && t.ConvertibleTo(tensorType)
}

// search survives a value that another goroutine changes under it.
func (f *finder) search(v any) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if recover() != nil {
			f.incomplete = true
		}
	}()
	f.in(reflect.ValueOf(v), 0)
}

func (f *finder) stopped() bool { return f.budget < 0 || f.incomplete && !f.thorough }

func (f *finder) in(v reflect.Value, depth int) {
	if !v.IsValid() || f.stopped() || !canHold(v.Type()) {
		return
	}
	if f.budget--; f.budget < 0 || depth > maxDepth {
		f.incomplete = true
		return
	}
	switch v.Kind() {
	case reflect.Interface:
		f.in(v.Elem(), depth+1)
	case reflect.Pointer:
		// A short search is cheaper than the map that would cut its cycles.
		if !v.IsNil() && (depth < 4 && !f.thorough || f.firstVisit(v)) {
			f.in(v.Elem(), depth+1)
		}
	case reflect.Struct:
		f.inStruct(v, depth)
	case reflect.Slice:
		// What lies past the length can be reached by slicing again.
		if !f.thorough {
			v = v.Slice(0, v.Cap())
		}
		fallthrough
	case reflect.Array:
		for i := 0; i < v.Len() && !f.stopped(); i++ {
			f.in(v.Index(i), depth+1)
		}
	case reflect.Map:
		// Go ends the process if it catches a reader in a map that is being written.
		if !f.thorough && !f.alone {
			f.incomplete = f.incomplete || !v.IsNil()
		} else if f.firstVisit(v) {
			f.inMap(v, depth)
		}
	default: // a func, a channel or an unsafe pointer
		f.incomplete = f.incomplete || !v.IsNil()
	}
}

func (f *finder) inStruct(v reflect.Value, depth int) {
	if isHandle(v.Type()) {
		if t := (*Tensor)(v.Field(0).UnsafePointer()); t != nil {
			f.found = append(f.found, t)
		}
		return
	}
	for i := range v.NumField() {
		if !f.thorough && slices.Contains(mutexTypes, v.Field(i).Type()) {
			f.incomplete = true // other goroutines write this struct
			return
		}
	}
	alone := f.alone
	for i := range v.NumField() {
		// A compiled package may write its private maps from goroutines of its own.
		f.alone = alone && v.Field(i).CanInterface()
		f.in(v.Field(i), depth+1)
	}
	f.alone = alone
}

func (f *finder) inMap(v reflect.Value, depth int) {
	start := len(f.found)
	for _, part := range f.entries(v) {
		f.in(part, depth+1)
	}
	slices.SortFunc(f.found[start:], func(a, b *Tensor) int { return cmp.Compare(a.id, b.id) })
}

// entries returns a map's keys and values, as far as the budget goes. The caller of a thorough
// search holds the locks of all maps.
func (f *finder) entries(m reflect.Value) (parts []reflect.Value) {
	if !f.thorough {
		lock := task.MapLock(m.UnsafePointer()) // for a callback that starts meanwhile
		if !lock.TryLock() {
			f.incomplete = true
			return nil
		}
		defer lock.Unlock()
	}
	for entry := m.MapRange(); entry.Next(); {
		if len(parts) > 2*f.budget {
			f.incomplete = true
			break
		}
		parts = append(parts, entry.Key(), entry.Value())
	}
	return parts
}

func (f *finder) firstVisit(v reflect.Value) bool {
	key := visit{v.UnsafePointer(), v.Type()}
	if f.seen[key] {
		return false
	}
	if f.seen == nil {
		f.seen = map[visit]bool{}
	}
	f.seen[key] = true
	return true
}

// canHold reports whether a value of type t may lead to a handle.
func canHold(t reflect.Type) bool {
	if t.Kind() < reflect.Array || t.Kind() == reflect.String {
		return false
	}
	known, ok := rt.holding.Load(t)
	if !ok {
		known = leadsToHandle(t, map[reflect.Type]bool{})
		rt.holding.Store(t, known)
	}
	return known.(bool)
}

func leadsToHandle(t reflect.Type, seen map[reflect.Type]bool) bool {
	if seen[t] {
		return false
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Interface, reflect.Func, reflect.UnsafePointer:
		return true
	case reflect.Map:
		return leadsToHandle(t.Key(), seen) || leadsToHandle(t.Elem(), seen)
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Chan:
		return leadsToHandle(t.Elem(), seen)
	case reflect.Struct:
		for i := range t.NumField() {
			if isHandle(t) || leadsToHandle(t.Field(i).Type, seen) {
				return true
			}
		}
	}
	return false
}
