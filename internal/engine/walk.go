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

// keepBudget is how many values Keep looks at before it gives up and keeps all.
const keepBudget = 1000

// Keep hands the tensors and tapes that can be reached from v to the cell. Where it
// cannot tell what those are, the scopes open on c hand over all that they own when
// they end, and a sweep decides.
func Keep(c *task.Context, v any) {
	if !InScope(c) || v == nil || !canHold(reflect.TypeOf(v)) {
		return
	}
	var few [4]*Tensor
	w := walker{budget: keepBudget, found: few[:0]}
	w.walkSafely(v)
	mu.Lock()
	defer mu.Unlock()
	for _, t := range w.found {
		if s := t.find(); s != nil {
			root.take(s)
		}
	}
	for s := localOf(c).scope; w.incomplete && s != nil; s = s.parent {
		s.keepAll = true
	}
}

// A walker finds the handles in a Go value.
type walker struct {
	budget     int
	thorough   bool // look into maps and guarded structs, and go on past what is opaque
	incomplete bool
	found      []*Tensor
	seen       map[visit]bool
}

type visit struct {
	at  unsafe.Pointer
	typ reflect.Type
}

// maxDepth bounds the walker's recursion on a long linked list.
const maxDepth = 10000

var (
	tensorType = reflect.TypeFor[Tensor]()
	mutexTypes = []reflect.Type{reflect.TypeFor[sync.Mutex](), reflect.TypeFor[sync.RWMutex](), reflect.TypeFor[*sync.Mutex](), reflect.TypeFor[*sync.RWMutex]()}
)

// walkSafely survives a value that another goroutine changes under it.
func (w *walker) walkSafely(v any) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if recover() != nil {
			w.incomplete = true
		}
	}()
	w.walk(reflect.ValueOf(v), 0)
}

func (w *walker) stopped() bool { return w.budget < 0 || w.incomplete && !w.thorough }

func (w *walker) walk(v reflect.Value, depth int) {
	if !v.IsValid() || w.stopped() || !canHold(v.Type()) {
		return
	}
	if w.budget--; w.budget < 0 || depth > maxDepth {
		w.incomplete = true
		return
	}
	switch v.Kind() {
	case reflect.Interface:
		w.walk(v.Elem(), depth+1)
	case reflect.Pointer:
		// A short walk is cheaper than the map that would cut its cycles.
		if !v.IsNil() && (depth < 4 && !w.thorough || w.firstVisit(v)) {
			w.walk(v.Elem(), depth+1)
		}
	case reflect.Struct:
		w.walkStruct(v, depth)
	case reflect.Slice:
		// What lies past the length can be reached by slicing again.
		if !w.thorough {
			v = v.Slice(0, v.Cap())
		}
		fallthrough
	case reflect.Array:
		for i := 0; i < v.Len() && !w.stopped(); i++ {
			w.walk(v.Index(i), depth+1)
		}
	case reflect.Map:
		if w.thorough && w.firstVisit(v) {
			w.walkMap(v, depth)
		}
		w.incomplete = w.incomplete || !v.IsNil()
	default: // a func, a channel or an unsafe pointer
		w.incomplete = w.incomplete || !v.IsNil()
	}
}

func (w *walker) walkStruct(v reflect.Value, depth int) {
	if v.Type() == tensorType {
		if t := (*Tensor)(v.Field(0).UnsafePointer()); t != nil {
			w.found = append(w.found, t)
		}
		return
	}
	for i := range v.NumField() {
		if !w.thorough && slices.Contains(mutexTypes, v.Field(i).Type()) {
			w.incomplete = true // other goroutines write this struct
			return
		}
	}
	for i := range v.NumField() {
		w.walk(v.Field(i), depth+1)
	}
}

func (w *walker) walkMap(v reflect.Value, depth int) {
	start := len(w.found)
	for entry := v.MapRange(); entry.Next() && !w.stopped(); {
		w.walk(entry.Key(), depth+1)
		w.walk(entry.Value(), depth+1)
	}
	slices.SortFunc(w.found[start:], func(a, b *Tensor) int { return cmp.Compare(a.id, b.id) })
}

func (w *walker) firstVisit(v reflect.Value) bool {
	key := visit{v.UnsafePointer(), v.Type()}
	if w.seen[key] {
		return false
	}
	if w.seen == nil {
		w.seen = map[visit]bool{}
	}
	w.seen[key] = true
	return true
}

var holdingTypes sync.Map // reflect.Type to bool

// canHold reports whether a value of type t may lead to a handle.
func canHold(t reflect.Type) bool {
	if t.Kind() < reflect.Array || t.Kind() == reflect.String {
		return false
	}
	known, ok := holdingTypes.Load(t)
	if !ok {
		known = leadsToHandle(t, map[reflect.Type]bool{})
		holdingTypes.Store(t, known)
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
			if t == tensorType || leadsToHandle(t.Field(i).Type, seen) {
				return true
			}
		}
	}
	return false
}
