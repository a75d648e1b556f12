package fast

import (
	"reflect"
	"slices"

	"github.com/gradbook/gradbook/interp/core"
	"github.com/gradbook/gradbook/interp/rt/native"
)

// A block is steps, and the choice of the next block. The function returns at nil.
type block struct {
	polls    bool // first of all
	pollLine int
	steps    []step
	branch
}

// A branch goes to yes if its test holds. The commonest tests are on slots, and take no call.
type branch struct {
	test      test
	x, y, by  uintptr
	tree      func(*frame) bool
	yes, next *block
}

type test uint8

const (
	never test = iota
	less       // x < y, for ints
	count      // less, after adding by to x
	equal      // x == y, for words
	flag       // x
	tree
)

// blocks returns the functions that run from the entry, and from the start of each loop.
func (c *compiler) blocks() (entry step, loops []step) {
	busy := c.body.Busy()
	built := map[*core.Block]*block{}
	for _, b := range busy {
		built[b] = new(block)
	}
	for _, b := range busy {
		out := built[b]
		if n := len(b.Successors); n > 0 {
			out.yes, out.next = built[b.Successors[0].SkipEmpty()], built[b.Successors[n-1].SkipEmpty()]
		}
		c.fill(out, b)
	}
	for _, b := range busy {
		built[b].runOn()
	}
	for _, b := range busy {
		if b.Loop {
			loops = append(loops, built[b].runner())
		}
	}
	return built[busy[0]].runner(), loops
}

func (c *compiler) fill(out *block, b *core.Block) {
	statements, condition := c.trees(b)
	if condition != nil {
		c.choose(&out.branch, condition)
		if last := len(statements) - 1; last >= 0 && c.counts(&out.branch, statements[last]) {
			statements = statements[:last]
		}
	}
	out.steps = c.release(b.Releases)
	for i := 0; i < len(statements); i++ {
		if s := statements[i]; s.Do == core.Poll {
			out.polls, out.pollLine = true, s.Line
		} else if tally := c.tally(statements[i:]); tally != nil {
			out.steps, i = append(out.steps, tally...), i+2
		} else {
			out.steps = append(out.steps, c.statement(s, statements[i+1:])...)
		}
	}
}

// choose sets the test of a branch.
func (c *compiler) choose(b *branch, condition *node) {
	if condition.Kind == core.Binary && c.isSlot(condition.args[0]) && c.isSlot(condition.args[1]) {
		op, kind := condition.Op, condition.args[0].Type.Kind()
		isInt := kind == reflect.Int || kind == reflect.Int64
		switch {
		case (op == "==" || op == "!=") && (isInt || kind == reflect.Pointer || kind > reflect.Array && condition.args[1].Kind == core.Zero):
			b.test = equal
		case isInt:
			b.test = less
		}
		if b.test != never {
			if b.x, b.y = c.place(condition.args[0]).offset, c.place(condition.args[1]).offset; op == ">" || op == "<=" {
				b.x, b.y = b.y, b.x
			}
			if op == "!=" || op == "<=" || op == ">=" {
				b.yes, b.next = b.next, b.yes
			}
			return
		}
	}
	if v := valueOf[bool](c, condition); v.tree == nil {
		b.test, b.x = flag, v.at
	} else {
		b.test, b.tree = tree, v.tree
	}
}

// counts makes a branch do the statement before it, if that steps the counter that it tests.
func (c *compiler) counts(b *branch, s statement) bool {
	if b.test != less || s.Do != core.Assign || len(s.releases) > 0 {
		return false
	}
	sum := s.args[0]
	if sum.Kind != core.Binary || sum.Op != "+" || !isRead(sum.args[0].Expr, s.Defines[0]) || !c.isSlot(sum.args[1]) ||
		sum.Type.Size() != native.Word || c.register(s.Defines[0]) != b.x {
		return false
	}
	b.test, b.by = count, c.place(sum.args[1]).offset
	return true
}

// runOn saves a jump to a short block by repeating that block. A loop's poll then comes
// a little sooner.
func (b *block) runOn() {
	const short = 3
	for range short {
		next := b.next
		if b.test != never || next == nil || next == b || len(next.steps) > short {
			return
		}
		if next.polls {
			b.polls, b.pollLine = true, next.pollLine
		}
		b.steps, b.branch = slices.Concat(b.steps, next.steps), next.branch
	}
}

//go:noinline
func (b *block) runner() step {
	if b.test == never && b.next == nil && !b.polls {
		return inOrder(b.steps)
	}
	first := b
	return func(f *frame) {
		for b := first; b != nil; {
			if b.polls && f.Stopping() {
				poll(f, b.pollLine)
			}
			for _, s := range b.steps {
				s(f)
			}
			holds := false
			switch b.test {
			case count:
				x := slot[int](f, b.x)
				*x += *slot[int](f, b.by)
				holds = *x < *slot[int](f, b.y)
			case less:
				holds = *slot[int](f, b.x) < *slot[int](f, b.y)
			case equal:
				holds = *slot[uintptr](f, b.x) == *slot[uintptr](f, b.y)
			case flag:
				holds = *slot[bool](f, b.x)
			case tree:
				holds = b.tree(f)
			}
			if holds {
				if b = b.yes; b != nil { // the test keeps this a jump, which is predicted, and no conditional move
					continue
				}
				return
			}
			b = b.next
		}
	}
}

//go:noinline
func poll(f *frame, line int) {
	f.Site.Line = line
	f.Context().Poll()
}
