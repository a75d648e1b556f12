// Package core defines the small typed language that cells are lowered to, and the
// passes over it. Both tiers run the same core: package lower prints it for yaegi, and
// package fast builds closures from it. It is not public API.
//
// A function is blocks of statements over registers. It has no closure, method, defer or
// loop, and its types are static forms (see package rt). All that a user can observe is
// explicit, so no tier decides it: checks, line marks, polls for interrupts, keeps of
// tensors, and the points where registers are released.
//
// Function.String gives the notation that tests and the manual use.
package core
