package tensor

import "github.com/gradbook/gradbook/internal/core"

// An Error is the value with which a misused or failed operation panics.
type Error struct {
	Op      string // the operation, such as "MatMul"
	Kind    error  // one of the Err variables, which errors.Is also finds
	Message string // what happened, to what, and what to do
}

// Error returns the operation and the message.
func (e *Error) Error() string { return e.Op + ": " + e.Message }

// Unwrap returns the Kind.
func (e *Error) Unwrap() error { return e.Kind }

// The kinds of [Error].
var (
	// ErrShape marks shapes that do not fit together, or an axis that is not there.
	ErrShape = core.ErrShape
	// ErrDType marks a dtype that the operation does not take.
	ErrDType = core.ErrDType
	// ErrDevice marks operands on different devices, or a device that failed.
	ErrDevice = core.ErrDevice
	// ErrIndex marks an index out of range.
	ErrIndex = core.ErrIndex
	// ErrArgument marks any other bad argument.
	ErrArgument = core.ErrArgument
	// ErrReleased marks the use of a released tensor or a closed tape.
	ErrReleased = core.ErrReleased
	// ErrOutOfMemory marks a tensor for which there is no room.
	ErrOutOfMemory = core.ErrOutOfMemory
	// ErrGradient marks a gradient that the tape cannot give.
	ErrGradient = core.ErrGradient
	// ErrNaN marks the NaN that autodiff.DetectNaN found.
	ErrNaN = core.ErrNaN
)

func init() {
	core.NewError = func(op string, kind error, message string) error { return &Error{op, kind, message} }
}
