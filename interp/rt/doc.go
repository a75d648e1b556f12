// Package rt is the compiled half of a running cell, and what its two tiers share.
// Lowered code does its own arithmetic, loads, stores and jumps, and comes here for all
// else: calls, interfaces, maps, channels, defers and goroutines. It is not public API.
//
// Each Go type has two run-time forms with one memory layout. The static form is
// what yaegi sees: it has no methods, and as few names as possible. The dynamic
// form is what an interface holds, and so what compiled code sees: it has the
// type's real name, fields and methods. A value changes form only on its way into
// or out of an interface.
//
// Each call has a Frame, which holds its results and parameters at offsets that follow
// from the signature. So a caller does not know which tier runs its callee, and
// tracebacks, panics, deferred calls and the limit of depth are the same in both.
package rt

import "reflect"

// An Op is a function over values of static types.
type Op = func(args []reflect.Value) []reflect.Value

func results(vs ...reflect.Value) []reflect.Value { return vs }
