package statedict

import (
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/internal/task"
	"github.com/gradbook/gradbook/tensor"
)

// Copy replaces what the pointer points to by a deep copy, with each tensor made by clone.
// Shared parts stay shared within the copy. Unlike Walk, it passes over no field. Functions,
// channels and a library's private objects are not copied, unless those marshal themselves,
// and locks start unlocked.
func Copy(pointer any, clone func(*tensor.Tensor) *tensor.Tensor) error {
	c := copier{clone: clone, ctx: task.Current(), copies: map[identity]reflect.Value{}}
	return c.deepen(reflect.ValueOf(pointer).Elem(), 0)
}

type copier struct {
	clone  func(*tensor.Tensor) *tensor.Tensor
	ctx    *task.Context
	copies map[identity]reflect.Value
}

// private reports whether t is a struct that a copy must not look into.
func private(t reflect.Type) bool {
	own, _ := strings.CutPrefix(t.PkgPath(), module)
	return t.Kind() == reflect.Struct && (foreign(t) || own != t.PkgPath() && (strings.HasPrefix(own, "internal/engine") || strings.HasPrefix(own, "devices")))
}

// deepen turns v, which is addressable and a shallow copy, into a deep one.
func (c *copier) deepen(v reflect.Value, depth int) (err error) {
	c.ctx.Poll()
	if depth > MaxDepth {
		return fmt.Errorf("the model nests more than %d levels deep", MaxDepth)
	}
	switch t := v.Type(); v.Kind() {
	case reflect.Struct:
		if t.PkgPath() == "sync" && strings.HasSuffix(t.Name(), "Mutex") {
			v.SetZero()
		}
		for i := 0; i < t.NumField() && !private(t) && err == nil; i++ {
			err = c.deepen(reflect.NewAt(t.Field(i).Type, v.Field(i).Addr().UnsafePointer()).Elem(), depth+1)
		}
	case reflect.Array:
		err = c.elements(v, depth)
	case reflect.Interface:
		if !v.IsNil() {
			inner := addressable(v.Elem())
			err = c.deepen(inner, depth+1)
			v.Set(inner)
		}
	case reflect.Pointer, reflect.Slice, reflect.Map:
		if !v.IsNil() {
			err = c.follow(v, depth)
		}
	}
	return err
}

func (c *copier) elements(v reflect.Value, depth int) (err error) {
	if k := v.Type().Elem().Kind(); k <= reflect.Complex128 || k == reflect.String {
		return nil
	}
	for i := 0; i < v.Len() && err == nil; i++ {
		err = c.deepen(v.Index(i), depth+1)
	}
	return err
}

// follow points v at the copy of what it refers to, which it makes at the first meeting.
func (c *copier) follow(v reflect.Value, depth int) error {
	t, old := v.Type(), addressable(v)
	id := identity{at: v.UnsafePointer(), typ: t}
	if v.Kind() == reflect.Slice {
		id.length = v.Len()
	}
	if made, ok := c.copies[id]; ok {
		v.Set(made)
		return nil
	}
	start := func(made reflect.Value) {
		c.copies[id] = made
		v.Set(made)
	}
	switch {
	case t == reflect.TypeFor[*tensor.Tensor]():
		original := v.Interface().(*tensor.Tensor)
		own := c.clone(original)
		start(reflect.ValueOf(own))
		if companion := engine.Companion(original); companion != nil && own != original {
			err := c.deepen(reflect.ValueOf(&companion).Elem(), depth+1)
			engine.SetCompanion(own, companion)
			return err
		}
	case v.Kind() == reflect.Slice:
		start(reflect.MakeSlice(t, old.Len(), old.Len()))
		reflect.Copy(v, old)
		return c.elements(v, depth)
	case v.Kind() == reflect.Map:
		start(reflect.MakeMapWithSize(t, old.Len()))
		for _, e := range Entries(old) {
			key, value := addressable(e.Key), addressable(e.Value)
			if err := errors.Join(c.deepen(key, depth+1), c.deepen(value, depth+1)); err != nil {
				return err
			}
			v.SetMapIndex(key, value)
		}
	case !private(t.Elem()):
		start(reflect.New(t.Elem()))
		v.Elem().Set(old.Elem())
		return c.deepen(v.Elem(), depth+1)
	case Marshals(t.Elem()):
		start(reflect.New(t.Elem()))
		state, err := old.Elem().Addr().Interface().(Marshaler).MarshalBinary()
		if err != nil {
			return err
		}
		return v.Elem().Addr().Interface().(Marshaler).UnmarshalBinary(state)
	}
	return nil
}
