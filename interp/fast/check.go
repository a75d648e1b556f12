package fast

import (
	"reflect"
	"unsafe"

	"github.com/gradbook/gradbook/interp/core"
	"github.com/gradbook/gradbook/interp/rt"
)

// A failure is what a check does when it fails. Its methods panic. They have a result so
// that a closure can say panic(...), and the compiler knows that nothing follows.
type failure struct {
	line  int
	guard *core.Guard
}

// unguarded is the failure of an access whose check has passed, and so of a data race.
var unguarded = &failure{guard: &core.Guard{Fail: rt.NilPointer}}

func failureOf(check *core.Statement) *failure {
	if check == nil {
		return unguarded
	}
	return &failure{check.Line, check.Guard}
}

func (x *failure) mark(f *frame) {
	if x.line != 0 {
		f.Site.Line = x.line
	}
}

// now fails a check that needs no values for its message.
//
//go:noinline
func (x *failure) now(f *frame) any {
	x.mark(f)
	x.guard.Fail()
	return nil
}

//go:noinline
func (x *failure) outOfRange(f *frame, index, length int) any {
	x.mark(f)
	rt.OutOfRange(index, length, x.guard.Unsigned)
	return nil
}

// check returns the step of a check that nothing has absorbed.
//
//go:noinline
func (c *compiler) check(s statement) step {
	fail := failureOf(s.Statement)
	if s.Guard.Test == core.NotNil {
		p := c.firstWord(s.args[0])
		return func(f *frame) {
			if get(f, p.at, p.tree) == nil {
				fail.now(f)
			}
		}
	}
	x := c.integer(s.args[0])
	if s.Guard.Test != core.InRange {
		negative := s.Guard.Test == core.NotNegative
		return func(f *frame) {
			if n := get(f, x.at, x.tree); negative && n < 0 || !negative && n == 0 {
				fail.now(f)
			}
		}
	}
	length := valueOf[int](c, s.args[1])
	return func(f *frame) {
		if i, n := get(f, x.at, x.tree), get(f, length.at, length.tree); uint(i) >= uint(n) {
			fail.outOfRange(f, i, n)
		}
	}
}

// firstWord returns the word of a value that is nil if the value is.
//
//go:noinline
func (c *compiler) firstWord(n *node) operand[unsafe.Pointer] {
	if n.Kind == core.Whole {
		slice := whole(c.place(n.args[0]), 0)
		return operand[unsafe.Pointer]{tree: func(f *frame) unsafe.Pointer { return slice(f).Data }}
	}
	return valueOf[unsafe.Pointer](c, n)
}

// integer returns a value of any integer type as an int.
func (c *compiler) integer(n *node) operand[int] {
	if k := n.Type.Kind(); k != reflect.Int && k != reflect.Int64 {
		n = &node{Expr: &core.Expr{Kind: core.Convert, Type: reflect.TypeFor[int]()}, args: []*node{n}}
	}
	return valueOf[int](c, n)
}
