package rt

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// To compiled code, an interface type that a cell declares has no methods. The
// functions here stand in for the parts of the standard library that ask.

// declaredInterface returns the type behind a dynamic form, if it is such an interface.
func declaredInterface(dynamic reflect.Type) *Type {
	if t := describe(dynamic); t != nil && len(t.Needs) > 0 {
		return t
	}
	return nil
}

// implements is reflect.Type's Implements for a declared interface.
func implements(dynamic reflect.Type, iface *Type) bool {
	if t := describe(dynamic); t != nil && t.Kind == reflect.Interface {
		return !slices.ContainsFunc(iface.Needs, func(need Signature) bool { return !slices.Contains(t.Needs, need) })
	}
	return missing(dynamic, iface) == ""
}

// reflectMethod returns a method of reflect.Type, corrected for declared interfaces.
func reflectMethod(name string, method Op) Op {
	return func(args []reflect.Value) []reflect.Value {
		receiver := args[0].Interface().(reflect.Type)
		switch own := declaredInterface(receiver); name {
		case "Implements", "AssignableTo", "ConvertibleTo":
			other, _ := args[1].Interface().(reflect.Type)
			if iface := declaredInterface(other); iface != nil {
				return results(reflect.ValueOf(implements(receiver, iface)))
			}
			if own != nil && other != nil && other.Kind() == reflect.Interface {
				return results(reflect.ValueOf(!slices.ContainsFunc(slices.Collect(other.Methods()), func(m reflect.Method) bool {
					return !slices.ContainsFunc(own.Needs, func(s Signature) bool { return s.Name == m.Name && s.Type.Dynamic() == m.Type })
				})))
			}
		case "NumMethod":
			if own != nil {
				return results(reflect.ValueOf(len(own.Needs)))
			}
		case "Method", "MethodByName", "Methods":
			if own != nil {
				panic(fmt.Errorf("reflect.Type.%s cannot be used on %s, an interface that a cell declares", name, own.Text))
			}
		}
		return method(args)
	}
}

// as is errors.As.
func as(err error, target any) bool {
	p := reflect.ValueOf(target)
	if p.Kind() != reflect.Pointer || p.IsNil() || declaredInterface(p.Type().Elem()) == nil {
		return errors.As(err, target)
	}
	for pending := []error{err}; len(pending) > 0; {
		err, pending = pending[len(pending)-1], pending[:len(pending)-1]
		if err != nil && implements(reflect.TypeOf(err), declaredInterface(p.Type().Elem())) {
			p.Elem().Set(reflect.ValueOf(err))
			return true
		}
		if custom, ok := err.(interface{ As(any) bool }); ok && custom.As(target) {
			return true
		}
		switch wrapper := err.(type) { //nolint:errorlint // this is the walk that errors.As makes
		case interface{ Unwrap() error }:
			pending = append(pending, wrapper.Unwrap())
		case interface{ Unwrap() []error }:
			for _, inner := range slices.Backward(wrapper.Unwrap()) {
				pending = append(pending, inner)
			}
		}
	}
	return false
}

// decoded finishes a decoding of JSON into target. It takes out what the decoder has
// put into declared interfaces, which it should have refused, and gives its error.
func decoded(target any, err error) error {
	p := reflect.ValueOf(target)
	if p.Kind() != reflect.Pointer || p.IsNil() {
		return err
	}
	t := describe(p.Type().Elem())
	if t == nil || !t.Reaches(func(part *Type) bool { return part.Compiled == nil && len(part.Needs) > 0 }) {
		return err
	}
	d := decoding{seen: map[any]bool{}, err: err}
	d.walk(p, json.UnmarshalTypeError{})
	return d.err
}

type decoding struct {
	seen  map[any]bool
	err   error
	path  []string // the names of the fields that lead here
	depth int
}

// decodedDepth is more levels of Go values than the decoder's 10,000 of JSON lead to.
// What lies deeper was there before.
const decodedDepth = 50_000

// walk reports whether it has changed the settable v.
func (d *decoding) walk(v reflect.Value, at json.UnmarshalTypeError) (changed bool) {
	if d.depth == decodedDepth {
		return false
	}
	d.depth++
	defer func() { d.depth-- }()
	switch v.Kind() {
	case reflect.Pointer:
		if key := [2]any{v.UnsafePointer(), v.Type()}; !v.IsNil() && !d.seen[key] {
			d.seen[key] = true
			d.walk(v.Elem(), at)
		}
	case reflect.Slice, reflect.Array:
		for _, element := range v.Seq2() {
			changed = d.walk(element, at) || changed
		}
	case reflect.Map:
		for key, element := range v.Seq2() {
			if element = settable(element); d.walk(element, at) {
				v.SetMapIndex(key, element)
			}
		}
	case reflect.Struct:
		for f, field := range v.Fields() {
			if at := at; f.IsExported() {
				name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
				at.Struct, d.path = v.Type().Name(), append(d.path, cmp.Or(name, f.Name))
				changed = d.walk(field, at) || changed
				d.path = d.path[:len(d.path)-1]
			}
		}
	case reflect.Interface:
		if iface := declaredInterface(v.Type()); iface != nil && !v.IsNil() && !implements(v.Elem().Type(), iface) {
			kinds := map[reflect.Kind]string{reflect.Map: "object", reflect.Slice: "array", reflect.Float64: "number"}
			if at.Value, at.Type = cmp.Or(kinds[v.Elem().Kind()], v.Elem().Kind().String()), v.Type(); d.err == nil {
				at.Field, d.err = strings.Join(d.path, "."), &at
			}
			v.SetZero()
			return true
		}
	}
	return changed
}
