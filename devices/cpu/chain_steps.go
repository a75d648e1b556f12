package cpu

import (
	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/cpu/internal/simd"
)

// This file finds the work in a chain that can be left out with no change to a bit of its result.

func resultType(c *devices.Chain) devices.DType { return c.Steps[len(c.Steps)-1].DType }

// trim drops copies from the end of a chain.
func trim(c *devices.Chain) {
	for last := len(c.Steps) - 1; last > 0; last-- {
		if s := c.Steps[last]; s.Op != devices.Copy || s.Args[0] != ^(last-1) || s.DType != c.Steps[last-1].DType {
			return
		}
		c.Steps = c.Steps[:last]
	}
}

// exact reports whether a step's result needs no rounding to its dtype.
func exact(c *devices.Chain, step int) bool {
	s := &c.Steps[step]
	if s.DType == c.DType || s.DType == devices.Bool {
		return true
	}
	for _, arg := range s.Args[:devices.Ops[s.Op].Arity] {
		if d := argType(c, arg); d != s.DType && d != devices.Bool && !isZero(c, arg) {
			return false
		}
	}
	return s.Op.Selects()
}

func argType(c *devices.Chain, arg int) devices.DType {
	if arg < 0 {
		return c.Steps[^arg].DType
	}
	return c.Inputs[arg].DType
}

func isZero(c *devices.Chain, arg int) bool {
	return arg >= 0 && c.Inputs[arg].Const && c.Inputs[arg].Bits == 0
}

// whole reports whether an operand is an input that a reduction can read in place of a result.
func whole(c *devices.Chain, arg int) bool {
	if arg < 0 {
		return false
	}
	in, result := &c.Inputs[arg], devices.Dense(0, 0, c.Shape...)
	return !in.Const && in.DType.Arithmetic() == c.DType && in.IsDense() && in.Len() == result.Len()
}

// summand returns a row operation that sums the chain's result, and what it takes. That is the
// operand of the last step, if the row operation does that step's work too.
func summand(c *devices.Chain) (op simd.RowOp, arg int) {
	last := len(c.Steps) - 1
	s := &c.Steps[last]
	if arg = s.Args[0]; exact(c, last) && (whole(c, arg) || arg < 0 && argType(c, arg).IsFloat()) {
		switch {
		case s.Op == devices.Square:
			return simd.Squares, arg
		case s.Op == devices.FillNaN && isZero(c, s.Args[1]):
			return simd.Present, arg
		}
	}
	return simd.Sum, ^last
}
