// Package rt is the compiled half of a running cell. Lowered code does its own
// arithmetic, loads, stores and jumps, and calls an Op of this package for all
// else: calls, interfaces, maps, channels, defers and goroutines. It is not public
// API.
//
// Each Go type has two run-time forms with one memory layout. The static form is
// what yaegi sees: it has no methods, and as few names as possible. The dynamic
// form is what an interface holds, and so what compiled code sees: it has the
// type's real name, fields and methods. A value changes form only on its way into
// or out of an interface.
package rt

import "reflect"

// An Op is a function over values of static types.
type Op = func(args []reflect.Value) []reflect.Value

func results(vs ...reflect.Value) []reflect.Value { return vs }
