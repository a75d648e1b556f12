package rt

import (
	"reflect"
	"sort"
	"unsafe"

	"github.com/gradbook/gradbook/interp/rt/native"
)

// Builtin returns the compiled form of a function that a package has as source, or nil.
func Builtin(name string) Op {
	algorithm := map[string]func(sort.Interface){"slices.SortFunc": sort.Sort, "slices.SortStableFunc": sort.Stable}[name]
	if algorithm == nil {
		return nil
	}
	return func(args []reflect.Value) []reflect.Value {
		list, compare := args[0], args[1]
		s := sorter{list: list, data: list.UnsafePointer(), swap: reflect.Swapper(list.Interface()), compare: compare}
		if s.stack = notebookStack(); s.stack != nil {
			s.closure = ClosureOf(compare)
		}
		s.element, s.stride = native.TypeOf(list.Type().Elem()), list.Type().Elem().Size()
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
	s.element.Move(unsafe.Add(unsafe.Pointer(fr), p.Params.Offsets[0]), unsafe.Add(s.data, uintptr(i)*s.stride))
	s.element.Move(unsafe.Add(unsafe.Pointer(fr), p.Params.Offsets[1]), unsafe.Add(s.data, uintptr(j)*s.stride))
	fr.guard(fr.code.Body)
	order := *(*int)(unsafe.Add(unsafe.Pointer(fr), p.Results.Offsets[0]))
	fr.pop()
	return order < 0
}
