package rt

import (
	"cmp"
	"reflect"
	"sort"
	"unsafe"

	"github.com/gradbook/gradbook/interp/rt/native"
)

// Builtin returns the compiled form of an instance of a function that a package has as
// source, or the zero Value.
func Builtin(name string, static reflect.Type) reflect.Value {
	switch name {
	case "slices.SortFunc":
		return reflect.MakeFunc(static, sortWith(sort.Sort))
	case "slices.SortStableFunc":
		return reflect.MakeFunc(static, sortWith(sort.Stable))
	case "cmp.Compare":
		for _, fn := range []any{cmp.Compare[int], cmp.Compare[float64], cmp.Compare[string]} {
			if reflect.TypeOf(fn) == static {
				return reflect.ValueOf(fn)
			}
		}
	}
	return reflect.Value{}
}

func sortWith(algorithm func(sort.Interface)) Op {
	return func(args []reflect.Value) []reflect.Value {
		list, compare := args[0], args[1]
		s := sorter{list: list, data: list.UnsafePointer(), swap: reflect.Swapper(list.Interface()), compare: compare}
		if s.stack = notebookStack(); s.stack != nil {
			s.closure = ClosureOf(compare)
		}
		s.element, s.stride = native.TypeOf(list.Type().Elem()), list.Type().Elem().Size()
		s.word = s.stride == native.Word && !native.HasPointers(list.Type().Elem())
		algorithm(&s)
		return nil
	}
}

// A sorter sorts a slice of any type by the algorithms that package slices uses too, so
// that equal elements end in the same order. It calls a closure of notebook code directly.
type sorter struct {
	list, compare reflect.Value
	data          unsafe.Pointer
	element       native.Type
	stride        uintptr
	word          bool // an element is one word, and no pointer
	swap          func(i, j int)
	closure       *Closure
	stack         *stack
}

func (s *sorter) Len() int      { return s.list.Len() }
func (s *sorter) Swap(i, j int) { s.swap(i, j) }

func (s *sorter) Less(i, j int) bool {
	if s.closure == nil {
		return deferred{fn: s.compare, args: results(s.list.Index(i), s.list.Index(j))}.call(nil)[0].Int() < 0
	}
	fr, p := s.stack.push(s.closure), s.closure.prototype
	for n, index := range [2]int{i, j} {
		if to, from := unsafe.Add(unsafe.Pointer(fr), p.Params.Offsets[n]), unsafe.Add(s.data, uintptr(index)*s.stride); s.word {
			*(*[native.Word]byte)(to) = *(*[native.Word]byte)(from)
		} else {
			s.element.Move(to, from)
		}
	}
	fr.guard(fr.code.Body)
	order := *(*int)(unsafe.Add(unsafe.Pointer(fr), p.Results.Offsets[0]))
	fr.pop()
	return order < 0
}
