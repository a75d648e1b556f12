package rt

import (
	"reflect"
	"unsafe"

	"github.com/gradbook/gradbook/interp/rt/native"
)

// A view shows package reflect one value of a record.
type view struct {
	typ    reflect.Type
	viewer native.Viewer
	offset uintptr
}

func (v view) in(record unsafe.Pointer) reflect.Value {
	return v.viewer.At(unsafe.Add(record, v.offset))
}

// Views shows package reflect some values of a record.
type Views []view

// ViewsOf returns the Views of some values.
func ViewsOf(values native.Values) (list Views) {
	for i, t := range values.Types {
		list = append(list, view{t, native.ViewerOf(t), values.Offsets[i]})
	}
	return list
}

// Set sets those values that the record holds.
func (list Views) Set(record unsafe.Pointer, values []reflect.Value) {
	for i, v := range list {
		if v.offset != native.Elsewhere {
			v.in(record).Set(values[i])
		}
	}
}

// Copies returns values that outlast the record's.
func (list Views) Copies(record unsafe.Pointer) []reflect.Value {
	values := make([]reflect.Value, len(list))
	for i, v := range list {
		values[i] = settable(v.in(record))
	}
	return values
}
