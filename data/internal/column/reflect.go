package column

import (
	"fmt"
	"math"
	"reflect"
	"strconv"
	"time"

	"github.com/gradbook/gradbook/tensor"
)

var (
	timeType   = reflect.TypeFor[time.Time]()
	tensorType = reflect.TypeFor[*tensor.Tensor]()
)

// Add adds a Go value, which may be behind pointers. Nil and the zero time are missing.
func (b *Builder) Add(v reflect.Value) error {
	for hops := 0; (v.Kind() == reflect.Pointer && v.Type() != tensorType || v.Kind() == reflect.Interface) && hops < 8; hops++ {
		v = v.Elem()
	}
	switch {
	case !v.IsValid() || v.Type() == tensorType && v.IsNil():
		b.Missing()
	case v.CanInt():
		b.Int(v.Int())
	case v.CanUint() && v.Uint() > math.MaxInt64:
		b.Text(strconv.FormatUint(v.Uint(), 10))
	case v.CanUint():
		b.Int(int64(v.Uint()))
	case v.CanFloat():
		b.Float(v.Float(), v.Kind() == reflect.Float32)
	case v.Kind() == reflect.Bool:
		b.Bool(v.Bool())
	case v.Kind() == reflect.String:
		b.Text(v.String())
	case v.Type() == timeType:
		if t := v.Interface().(time.Time); t.IsZero() {
			b.Missing()
		} else {
			b.Time(t, true)
		}
	case v.Type() == tensorType && v.Interface().(*tensor.Tensor).Len() == 1:
		return b.Add(Elements(v.Interface().(*tensor.Tensor)).Index(0))
	default:
		return fmt.Errorf("a cell holds one number, truth value, text or time, and cannot hold a %v", v.Type())
	}
	return nil
}

// Elements returns a tensor's elements as a slice of the Go type that fits its dtype.
func Elements(t *tensor.Tensor) reflect.Value {
	switch dtype := t.DType(); {
	case dtype == tensor.Bool:
		return reflect.ValueOf(t.Bools())
	case dtype == tensor.Float64:
		return reflect.ValueOf(t.Float64s())
	case dtype.IsFloat():
		return reflect.ValueOf(t.Float32s())
	}
	return reflect.ValueOf(t.Ints())
}

// A Field is where a struct holds a cell.
type Field struct {
	Name  string
	Index []int
}

// Fields lists the fields of a struct type, exported or not. Those of a struct within it
// are named as in "size.width", and those of an embedded one by their own names.
func Fields(t reflect.Type) []Field {
	var fields []Field
	for f := range t.Fields() {
		if f.Name == "_" {
			continue
		}
		if f.Type.Kind() != reflect.Struct || f.Type == timeType {
			fields = append(fields, Field{f.Name, f.Index})
			continue
		}
		for _, inner := range Fields(f.Type) {
			if !f.Anonymous {
				inner.Name = f.Name + "." + inner.Name
			}
			fields = append(fields, Field{inner.Name, append([]int{f.Index[0]}, inner.Index...)})
		}
	}
	return fields
}

// In returns the field of an addressable struct, as if it were exported.
func (f Field) In(v reflect.Value) reflect.Value {
	if v = v.FieldByIndex(f.Index); v.CanInterface() {
		return v
	}
	return reflect.NewAt(v.Type(), v.Addr().UnsafePointer()).Elem()
}
