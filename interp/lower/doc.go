// Package lower rewrites checked Go into the typed core of package core, and makes each
// function runnable in both tiers. It is not public API.
//
// The first step is go/ssa, which instantiates generics, folds constants, lifts
// closures, and spells out every conversion, range loop, switch and method
// selection. Then each function goes through these passes:
//
//	order      reads of variables follow the calls of their statement, as in gc
//	translate  each instruction becomes core statements, with its checks, marks, polls and keeps
//	coalesce   a value is computed in the register that it was to be copied to
//	release    a register that may hold a tensor is released after its last use
//
// Package yaegi prints the result for yaegi at once, and package fast builds closures
// from it if the function proves hot.
package lower
