package rt

import (
	"reflect"
	"slices"
	"sync"
	"unsafe"

	"github.com/gradbook/gradbook/internal/task"
)

// A goroutine that calls mu.Lock and later mu.Unlock means one lock, even if the cell
// that declares mu has run again in between. So goroutines remember the locks that
// they hold, and variables that contain a lock remember where they have been.

// remembered bounds both memories. Another goroutine may be the one that unlocks.
const remembered = 8

func remember[T any](list []T, v T) []T {
	if len(list) == remembered {
		list = slices.Delete(list, 0, 1)
	}
	return append(list, v)
}

func noteHeld(at unsafe.Pointer) {
	if c := task.Current(); c != nil {
		c.Locks = remember(c.Locks, at)
	}
}

// noteReleased returns the lock that the calling goroutine means by an address.
func noteReleased(at unsafe.Pointer) unsafe.Pointer {
	c := task.Current()
	if c == nil {
		return at
	}
	i := slices.Index(c.Locks, at)
	if i < 0 {
		i = slices.IndexFunc(c.Locks, func(held unsafe.Pointer) bool { return replaces(uintptr(at), uintptr(held)) })
	}
	if i >= 0 {
		at = c.Locks[i]
		c.Locks = slices.Delete(c.Locks, i, i+1)
	}
	return at
}

// places holds, for each variable that is or points to a value with a lock in it, the
// addresses that the value has had.
var places = struct {
	sync.Mutex
	of map[*Variable][]uintptr
}{of: map[*Variable][]uintptr{}}

// guarded returns the type that the variable is or points to, if a lock is part of it.
func (v *Variable) guarded() *Type {
	t := v.Type
	if t.Kind == reflect.Pointer {
		t = t.Elem
	}
	inline := func(p *Type) []*Type {
		if p.Kind == reflect.Struct || p.Kind == reflect.Array {
			return p.parts()
		}
		return nil
	}
	isLock := func(p *Type) bool {
		return p.Compiled == reflect.TypeFor[sync.Mutex]() || p.Compiled == reflect.TypeFor[sync.RWMutex]()
	}
	if reaches(t, inline, isLock, map[*Type]bool{}) {
		return t
	}
	return nil
}

// notePlace follows the binding of a variable.
func (v *Variable) notePlace() {
	if v.guarded() == nil {
		return
	}
	pointer := v.cell.Elem()
	if v.Type.Kind == reflect.Pointer {
		pointer = pointer.Elem()
	}
	places.Lock()
	defer places.Unlock()
	places.of[v] = remember(places.of[v], pointer.Pointer())
}

// replaces reports whether two addresses are the same part of a variable, in a later
// and an earlier declaration of it.
func replaces(later, earlier uintptr) bool {
	places.Lock()
	defer places.Unlock()
	for v, list := range places.of {
		size := v.guarded().Static().Size()
		for i, base := range list {
			if offset := later - base; offset < size && slices.Contains(list[:i], earlier-offset) {
				return true
			}
		}
	}
	return false
}
