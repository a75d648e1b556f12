// Package objc is the narrow way from the Metal driver to the Objective-C runtime. It
// is not public API.
package objc

import (
	"structs"
	"unsafe"
)

// An ID is an object or a class. Zero is nil.
type ID uintptr

// A Size is Metal's MTLSize.
type Size struct {
	_                    structs.HostLayout
	Width, Height, Depth uint64
}

// A Runtime sends messages. Each kind of Send serves one shape of method, so that Go
// pointers never travel as integers. Its methods are called one at a time.
type Runtime interface {
	// Pool runs f on one thread, inside an autorelease pool. The other methods are
	// called only from such an f.
	Pool(f func())
	// Class returns the class of that name, or nil.
	Class(name string) ID
	// Call calls a C function of a framework with objects, and returns 0 if there is no such function.
	Call(function string, args ...uintptr) uintptr

	// Send passes objects and integers, and returns one if the method does.
	Send(to ID, selector string, args ...uintptr) uintptr
	// SendBytes passes data, which the method must copy, as its first argument.
	SendBytes(to ID, selector string, data []byte, args ...uintptr) uintptr
	// SendSizes passes two structs by value.
	SendSizes(to ID, selector string, a, b Size)
	// SendScaled passes six objects or integers, and then two doubles.
	SendScaled(to ID, selector string, args [6]uintptr, alpha, beta float64) ID
	// SendForError passes the address of an NSError pointer as the last argument.
	SendForError(to ID, selector string, args ...uintptr) (result, failure ID)
	// SendForPointer calls a method that takes nothing and returns an address.
	SendForPointer(to ID, selector string) unsafe.Pointer
}
