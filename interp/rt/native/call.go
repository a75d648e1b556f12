package native

import (
	"slices"
	"unsafe"
)

// wide is a type through which any function can be called whose parameters and results
// all travel in these registers. The callee ignores those that it does not take.
type wide = func(i0, i1, i2, i3, i4, i5, i6, i7, i8 uintptr, f0, f1, f2, f3, f4, f5 float64) (
	r0, r1, r2, r3, r4, r5, r6, r7, r8 uintptr, g0, g1, g2, g3, g4, g5 float64)

const wideIntegers, wideFloats = 9, 6

// A Caller calls compiled functions of one type, on values in a record.
type Caller struct{ in, out passing }

// NewCaller returns nil if the values do not all travel in registers.
func NewCaller(params, results Values) *Caller {
	c := &Caller{pass(params, 0), pass(results, 0)}
	for _, p := range []passing{c.in, c.out} {
		if p.stack > 0 || p.integers > wideIntegers || p.floats > wideFloats {
			return nil
		}
	}
	c.in.scalars = slices.Concat(c.in.scalars, c.in.pointers) // the record keeps what they point to alive
	return c
}

// Call calls the func value fn.
//
// Pointers come back as integers, which the collector does not see. No call may stand
// between their return and their store, since the goroutine could be stopped there. A
// signal may stop it anywhere, but the collector then takes each word for a pointer.
//
//go:nocheckptr
func (c *Caller) Call(fn, record unsafe.Pointer) {
	var area struct {
		i [integerRegisters]uintptr
		f [wideFloats]float64
	}
	base := unsafe.Pointer(&area)
	for _, p := range c.in.scalars {
		// The bits above a short value mean nothing, and a record ends in a spare word.
		*(*[Word]byte)(unsafe.Add(base, p.area)) = *(*[Word]byte)(unsafe.Add(record, p.record))
	}
	i, f := &area.i, &area.f
	i[0], i[1], i[2], i[3], i[4], i[5], i[6], i[7], i[8], f[0], f[1], f[2], f[3], f[4], f[5] =
		(*(*wide)(unsafe.Pointer(&fn)))(i[0], i[1], i[2], i[3], i[4], i[5], i[6], i[7], i[8], f[0], f[1], f[2], f[3], f[4], f[5])
	for _, p := range c.out.pointers {
		*(*unsafe.Pointer)(unsafe.Add(record, p.record)) = *(*unsafe.Pointer)(unsafe.Add(base, p.area))
	}
	for _, p := range c.out.scalars {
		copyBytes(unsafe.Add(record, p.record), unsafe.Add(base, p.area), p.size)
	}
}
