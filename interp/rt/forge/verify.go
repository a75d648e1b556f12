package forge

import (
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"sync"
)

// Verify forges a type and uses it, to learn whether this Go version lays types
// out as the package expects.
var Verify = sync.OnceValue(func() (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("gradbook cannot run cells when built with %s (%v): build it with Go 1.26", runtime.Version(), r)
		}
	}()
	underlying := reflect.TypeFor[map[string]int]()
	d := Declare(Name{"main.probe", "main"}, underlying, 1)
	d.Define(underlying)
	onValue, err1 := NewEntry(reflect.ValueOf(func(m map[string]int) string { return fmt.Sprint(m["k"]) }))
	onPointer, err2 := NewEntry(reflect.ValueOf(func(m *map[string]int) string { return fmt.Sprint(-(*m)["k"]) }))
	if err := errors.Join(err1, err2); err != nil {
		return err
	}
	d.SetMethods([]Method{{"String", reflect.TypeFor[func() string](), onPointer, onValue}})
	p := reflect.New(d.Type())
	p.Elem().Set(reflect.ValueOf(map[string]int{"k": 7}))
	if got := fmt.Sprintf("%T %[1]v %T %[2]v", p.Elem().Interface(), p.Interface()); got != "main.probe 7 *main.probe -7" {
		panic("a forged type printed as " + got)
	}
	return nil
})
