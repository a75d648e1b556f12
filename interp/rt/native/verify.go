package native

import (
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"sync"
	"unsafe"
)

// Verify makes a call in each direction, to learn whether this Go version passes values
// as the package expects.
var Verify = sync.OnceValue(func() error {
	type echo = func(int8, string, float32, [2]int) (int8, string, float32, [2]int)
	var layout Layout
	types := slices.Collect(reflect.TypeFor[echo]().Ins())
	values := Values{types, layout.AddAll(types)}
	record := layout.Type().New()
	callback := NewCallback(NewConvention(values, values), func(cb *Callback, call *Call) {
		call.Load(cb.convention, 0, record)
		call.Store(cb.convention, record)
	})
	fn := unsafe.Pointer(&callback)
	a, b, c, d := (*(*echo)(unsafe.Pointer(&fn)))(-1, "b", 2.5, [2]int{3, 4})

	called, short := false, Values{types[:3], values.Offsets}
	probe := func(a int8, b string, c float32) { called = a == -1 && b == "b" && c == 2.5 }
	NewCaller(short, Values{}).Call(*(*unsafe.Pointer)(unsafe.Pointer(&probe)), record)
	if stack := CurrentStack(); !called || a != -1 || b != "b" || c != 2.5 || d != [2]int{3, 4} || stack.Used() >= stack.high-stack.low {
		return fmt.Errorf("gradbook cannot run cells when built with %s, which passes arguments in another way: build it with Go 1.26", runtime.Version())
	}
	return nil
})
