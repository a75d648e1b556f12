// Package fast is the second tier: it builds closures from the core of a function that
// has proved hot. It is not public API.
//
// Each register, and each constant, is a slot of the call's frame, in Go's own layout.
// A value with one use, by the very next statement, needs no slot: it becomes a subtree
// of that statement, and its closure returns it in a machine register. So an operand is a
// slot or a tree, and each operator has a closure for every mix of the two.
//
// yaegi is the reference. An operation has a form here only for speed: where it is about
// to fail or to wait, or meets a rare case, it runs the same Op that yaegi would.
//
// The functions that return closures must not be inlined, or the calls inside those
// closures would not be.
package fast

//go:generate go run ./gen
