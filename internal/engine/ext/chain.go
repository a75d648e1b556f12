package ext

import (
	"reflect"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/tensor"
)

// Postponing returns a stand-in for the elementwise method of *tensor.Tensor with that name, or nil
// if there is none. The stand-in may leave its work to the operation that takes its result. So the
// result must go to one call of a method that [ContinuesChain], on the same goroutine, and nowhere else.
func Postponing(method string) any {
	type T = *tensor.Tensor
	if !isElementwise(method) {
		return nil
	}
	m, ok := reflect.TypeFor[T]().MethodByName(method)
	if !ok {
		return nil
	}
	switch f := m.Func.Interface().(type) {
	case func(T) T:
		return func(t T) T { defer engine.Postpone().End(); return f(t) }
	case func(T, any) T:
		return func(t T, v any) T { defer engine.Postpone().End(); return f(t, v) }
	case func(T, float64) T:
		return func(t T, x float64) T { defer engine.Postpone().End(); return f(t, x) }
	case func(T, any, any) T:
		return func(t T, u, v any) T { defer engine.Postpone().End(); return f(t, u, v) }
	}
	return nil
}

// ContinuesChain reports whether the method of *tensor.Tensor with that name can take over postponed work.
func ContinuesChain(method string) bool {
	for r := devices.Sum; r <= devices.ArgMin; r++ {
		if r.String() == method {
			return true
		}
	}
	return isElementwise(method)
}

// isElementwise relies on each such method having the name of its row in the table. Tensor.Copy is no such method.
func isElementwise(method string) bool {
	for i := range devices.Ops {
		if devices.Ops[i].Name == method {
			return !devices.Ops[i].Predicate && devices.Op(i) != devices.Copy
		}
	}
	return false
}
