package native

import "unsafe"

// A Stack is the runtime's record of one goroutine's stack, which moves as it grows.
// Its two fields are the ones that cgo relies on too.
type Stack struct{ low, high uintptr }

// CurrentStack returns the calling goroutine's Stack.
func CurrentStack() *Stack

// Size returns the bytes that the stack takes. Any goroutine may ask, and gets a recent
// answer, or 0 if the stack is just moving.
//
//go:norace
func (s *Stack) Size() uintptr {
	if size := s.high - s.low; size&(size-1) == 0 {
		return size
	}
	return 0
}

// Used returns the bytes that are in use. Only the stack's own goroutine may ask.
//
//go:norace
func (s *Stack) Used() uintptr { return s.high - uintptr(unsafe.Pointer(&s)) }
