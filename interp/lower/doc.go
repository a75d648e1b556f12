// Package lower rewrites checked Go into a small core that yaegi runs correctly,
// and hands it to yaegi. It is not public API.
//
// The first step is go/ssa, which instantiates generics, folds constants, lifts
// closures, and spells out every conversion, range loop, switch and method
// selection. Then each function goes through these passes:
//
//	order      reads of variables follow the calls of their statement, as in gc
//	translate  each instruction becomes core statements over virtual registers
//	fuse       a value that only passes from one place to an operation gets no register
//	coalesce   a value is computed in the register that it was to be copied to
//	release    a register that may hold a tensor is zeroed after its last use
//	allocate   registers that do not outlive a block share variables
//	print      the function becomes Go text
//
// A core function has no closure, method, defer, loop or nested expression. Its
// types are static forms (see package rt), and its statements are these, where a
// place is *p, p.F or s[i], and an operand is a register, a bound constant or a
// place:
//
//	r = a + b        place = a + b      r1, r2 = F(a, b)
//	r = -a           place = a          if a < b { F(a) }
//	r = T(a)         r = &place         if a < b { goto L }
//	r = len(a)       r = new(T)         goto L
//	r = a            place += a         return a, b
//	r = (*p)[:]      r = append(a, b...)
//
// Each function also takes at, which points to its line mark, and stop, which
// points to its job's interrupt flag.
package lower
