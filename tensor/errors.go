package tensor

import "github.com/gradbook/gradbook/internal/engine"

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
	ErrShape = engine.ErrShape
	// ErrDType marks a dtype that the operation does not take.
	ErrDType = engine.ErrDType
	// ErrDevice marks operands on different devices, or a device that failed.
	ErrDevice = engine.ErrDevice
	// ErrIndex marks an index out of range.
	ErrIndex = engine.ErrIndex
	// ErrArgument marks any other bad argument.
	ErrArgument = engine.ErrArgument
	// ErrReleased marks the use of a released tensor or a closed tape.
	ErrReleased = engine.ErrReleased
	// ErrOutOfMemory marks a tensor for which there is no room.
	ErrOutOfMemory = engine.ErrOutOfMemory
	// ErrGradient marks a gradient that the tape cannot give.
	ErrGradient = engine.ErrGradient
	// ErrNaN marks the NaN that autodiff.DetectNaN found.
	ErrNaN = engine.ErrNaN
)

func init() {
	engine.NewError = func(op string, kind error, message string) error { return &Error{op, kind, message} }
}
