package engine

import (
	"errors"
	"fmt"
	"slices"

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

// NewError builds the value of a panic. Package tensor replaces it, so that users
// recover a type that they can name.
var NewError = func(op string, kind error, message string) error {
	return fmt.Errorf("%s: %s: %w", op, message, kind)
}

// Fail panics with an error of the given kind that names the operation.
func Fail(op string, kind error, format string, args ...any) {
	panic(NewError(op, kind, fmt.Sprintf(format, args...)))
}

// Dims copies a shape for a message, so that the caller's slice can stay on its stack.
func Dims(shape []int) []int { return append([]int{}, shape...) }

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

// releasedError explains why t has no slot. The caller holds mu.
func (t *Tensor) releasedError(op string) error {
	if t == nil {
		return NewError(op, ErrArgument, "the tensor is nil")
	}
	if t.self == nil {
		return NewError(op, ErrArgument, "the tensor is a zero Tensor{}; make one with tensor.Of, tensor.Zeros or the like")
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
	return NewError(op, ErrReleased, "this tensor was released"+how+t.madeAt()+"; "+cure)
}

func (t *Tensor) madeAt() string {
	if t.made.line == 0 {
		return ""
	}
	return " (made" + t.made.at() + ")"
}

// Axis resolves an axis of shape that may count from the end. A scalar is taken to
// have one axis, as in PyTorch.
func Axis(op string, axis int, shape []int) int {
	rank := max(len(shape), 1)
	if axis < -rank || axis >= rank {
		Fail(op, ErrShape, "axis %d is out of range for shape %v", axis, Dims(shape))
	}
	return (axis + rank) % rank
}

// maxElements keeps every size in bytes, rounded up, inside an int.
const maxElements = 1 << 58

// Elements returns the product of a shape, and panics unless a tensor can have it.
func Elements(op string, shape []int) int {
	if len(shape) > devices.MaxRank {
		Fail(op, ErrShape, "shape %v has %d axes, and a tensor can have at most %d", Dims(shape), len(shape), devices.MaxRank)
	}
	n := 1
	for _, size := range shape {
		if size < 0 {
			Fail(op, ErrShape, "shape %v has a negative size", Dims(shape))
		}
		if size|n >= 1<<29 && size > maxElements/n {
			Fail(op, ErrOutOfMemory, "shape %v has more elements than any memory can hold", Dims(shape))
		}
		n *= max(size, 1)
	}
	if slices.Contains(shape, 0) {
		return 0
	}
	return n
}
