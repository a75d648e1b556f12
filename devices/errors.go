package devices

import (
	"errors"
	"fmt"
)

var (
	// ErrStopped reports that an interrupt cut the work short.
	ErrStopped = errors.New("the operation was interrupted")
	// ErrDeclined reports that a fused kernel does not cover a case and has written
	// nothing. The caller composes the operation from primitives instead.
	ErrDeclined = errors.New("the device has no fused kernel for this case")
	// ErrOutOfMemory is wrapped by the error of an allocation that found no room.
	ErrOutOfMemory = errors.New("out of memory")
	// ErrDivideByZero reports an integer division or remainder by zero.
	ErrDivideByZero = errors.New("integer division by zero")
)

// An IndexError reports an index or a class label that is out of range.
type IndexError struct {
	Index int64
	Size  int // of the axis
}

func (e *IndexError) Error() string {
	return fmt.Sprintf("index %d is out of range for an axis of size %d", e.Index, e.Size)
}
