package engine

import (
	"errors"
	"fmt"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/task"
)

// The kinds of misuse. Package tensor documents them.
var (
	ErrShape       = errors.New("wrong shape")
	ErrDType       = errors.New("wrong dtype")
	ErrDevice      = errors.New("wrong or failing device")
	ErrIndex       = errors.New("index out of range")
	ErrArgument    = errors.New("bad argument")
	ErrReleased    = errors.New("released tensor")
	ErrOutOfMemory = devices.ErrOutOfMemory
	ErrGradient    = errors.New("no such gradient")
	ErrNaN         = errors.New("NaN detected")
)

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

// Fail panics with an error of the given kind that names the operation.
func Fail(op string, kind error, format string, args ...any) {
	panic(&Error{op, kind, fmt.Sprintf(format, args...)})
}

// catch, when deferred, turns such a panic into an error.
func catch(err *error) {
	switch r := recover().(type) {
	case nil:
	case *Error:
		*err = r
	default:
		panic(r)
	}
}

// Size formats a number of bytes for people.
func Size(bytes int64) string {
	if bytes < 1024 {
		return fmt.Sprintf("%d B", bytes)
	}
	x, unit := float64(bytes)/1024, 0
	for ; x >= 1024; unit++ {
		x /= 1024
	}
	return fmt.Sprintf("%.1f %ciB", x, "KMGTPE"[unit])
}

// A site is a task.Site in half the room.
type site struct{ cell, line int32 }

func siteOf(c *task.Context) site {
	s := c.Site()
	return site{int32(s.Cell), int32(s.Line)}
}

// at returns " at cell 1, line 2", or nothing for an unknown site.
func (s site) at() string {
	if s.line == 0 {
		return ""
	}
	return " at " + task.Site{Cell: int(s.cell), Line: int(s.line)}.String()
}

// A cause is why a tensor was released or a tape was closed.
type cause uint8

const (
	byNothing cause = iota
	byCall
	byScope
	byBackward
	byAbandon
	byReset
	byGrad
)

// releasedError explains why t has no slot. The caller holds the lock.
func (t *Tensor) releasedError(op string) error {
	if t == nil {
		return &Error{op, ErrArgument, "the tensor is nil"}
	}
	if t.self == nil {
		return &Error{op, ErrArgument, "the tensor is a zero Tensor{}; make one with tensor.Of, tensor.Zeros or the like"}
	}
	t = t.self
	how, cure := "", "use pointers to tensors, and never copy what they point to"
	switch t.cause {
	case byCall:
		how, cure = " by Release"+t.ended.at(), "remove that call, or Clone the tensor before it"
	case byScope:
		how, cure = " when the Scope"+t.ended.at()+" ended", "call Keep on it there"
	case byBackward:
		how, cure = " by the backward pass"+t.ended.at(), "call Keep on it in the gradient function"
	case byAbandon:
		how, cure = " when an interrupt closed the Scope"+t.ended.at(), "make it again"
	case byReset:
		how, cure = " when the session was reset", "make it again"
	}
	return &Error{op, ErrReleased, "this tensor was released" + how + t.madeAt() + "; " + cure}
}

func (t *Tensor) madeAt() string {
	if t.made.line == 0 {
		return ""
	}
	return " (made" + t.made.at() + ")"
}
