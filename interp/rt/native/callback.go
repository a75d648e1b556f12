package native

import "unsafe"

// maxPointers is how many pointers a Callback can take, or return.
const maxPointers = 24

// A Convention says how the values of a call of a Callback reach a record, and return.
type Convention struct{ in, out passing }

// NewConvention returns nil if the values hold too many pointers.
func NewConvention(params, results Values) *Convention {
	c := &Convention{in: pass(params, 0)}
	if c.out = pass(results, c.in.stack); len(c.in.pointers) > maxPointers || len(c.out.pointers) > maxPointers {
		return nil
	}
	return c
}

// A Callback is what a func value of any type can point to. It stands first in a larger
// struct, which its handler gets back by a cast.
type Callback struct {
	code       uintptr
	convention *Convention
	handle     Handler
}

// A Handler serves one call. It must not let the Call escape, which lies on the stack.
type Handler func(*Callback, *Call)

var trampolineCode = trampolineAddress()

// NewCallback returns a Callback that has handle serve its calls.
func NewCallback(c *Convention, handle Handler) Callback { return Callback{trampolineCode, c, handle} }

// AsCallback returns what a func value points to, or nil if that is no Callback.
func AsCallback(fn unsafe.Pointer) *Callback {
	if *(*uintptr)(fn) == trampolineCode {
		return (*Callback)(fn)
	}
	return nil
}

// A Call is a call of a Callback that is under way.
type Call struct {
	area     unsafe.Pointer
	pointers [maxPointers]unsafe.Pointer // those of the area, where the collector sees them
}

// First returns the first pointer among the parameters. It comes before Load.
func (c *Call) First() unsafe.Pointer { return c.pointers[0] }

// Load moves the parameters to a record. The convention is the Callback's, or one that
// differs only in its offsets and in leaving out some pointers at the start.
func (c *Call) Load(v *Convention, skipped int, record unsafe.Pointer) {
	for _, p := range v.in.scalars {
		copyBytes(unsafe.Add(record, p.record), unsafe.Add(c.area, p.area), p.size)
	}
	for i, p := range v.in.pointers {
		*(*unsafe.Pointer)(unsafe.Add(record, p.record)), c.pointers[skipped+i] = c.pointers[skipped+i], nil
	}
}

// Store takes the results from a record.
func (c *Call) Store(v *Convention, record unsafe.Pointer) {
	for _, p := range v.out.scalars {
		copyBytes(unsafe.Add(c.area, p.area), unsafe.Add(record, p.record), p.size)
	}
	for i, p := range v.out.pointers {
		c.pointers[i] = *(*unsafe.Pointer)(unsafe.Add(record, p.record))
	}
}

// Convention returns the Callback's own convention.
func (cb *Callback) Convention() *Convention { return cb.convention }

// land is called by the trampoline, whose area holds the registers. The collector does
// not scan the area, so pointers may lie there only while the goroutine cannot be
// stopped: in assembly, and in a nosplit function before and after its one call.
// Its frame must fit the linker's limit with no optimiser too, so it has no composite
// literal and no index that needs a check.
//
//go:nosplit
//go:norace
//go:nocheckptr
func land(cb *Callback, area unsafe.Pointer) {
	var call Call
	call.area = area
	out := cb.convention.out.pointers
	for i, p := range cb.convention.in.pointers {
		call.pointers[uint(i)%maxPointers] = *(*unsafe.Pointer)(unsafe.Add(area, p.area))
	}
	address := uintptr(unsafe.Pointer(&call)) // hidden from escape analysis
	cb.handle(cb, *(**Call)(unsafe.Pointer(&address)))
	for i, p := range out {
		*(*uintptr)(unsafe.Add(area, p.area)) = uintptr(call.pointers[uint(i)%maxPointers])
	}
}

// trampoline is the code of every Callback.
func trampoline() //nolint:unused // declared for go vet's check of the assembly

func trampolineAddress() uintptr

var _ = land // only assembly calls it
