package tensor

import "github.com/gradbook/gradbook/internal/engine"

// An Error is the value with which a misused or failed operation panics. It has three fields:
// Op, the operation, such as "MatMul"; Kind, one of the Err variables, which errors.Is also
// finds; and Message, which says what happened, to what, and what to do.
type Error = engine.Error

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
