package fast

import (
	"slices"

	"github.com/gradbook/gradbook/interp/core"
)

// A block is steps, and the choice of the next block. The function returns at nil.
type block struct {
	polls     bool // first of all
	pollLine  int
	steps     []step
	test      func(*frame) bool // nil for false
	yes, next *block
}

// blocks returns the functions that run from the entry, and from the start of each loop.
func (c *compiler) blocks() (entry step, loops []step) {
	busy := c.body.Busy()
	built := map[*core.Block]*block{}
	for _, b := range busy {
		built[b] = new(block)
	}
	for _, b := range busy {
		out := built[b]
		c.fill(out, b)
		if n := len(b.Successors); n > 0 {
			out.yes, out.next = built[b.Successors[0].SkipEmpty()], built[b.Successors[n-1].SkipEmpty()]
		}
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
	out.steps = c.release(b.Releases)
	for i, s := range statements {
		if s.Do == core.Poll {
			out.polls, out.pollLine = true, s.Line
		}
		out.steps = append(out.steps, c.statement(s, statements[i+1:])...)
	}
	if condition != nil {
		out.test = valueOf[bool](c, condition).closure()
	}
}

// runOn saves a jump to a short block by repeating that block. A loop's poll then comes
// a little sooner.
func (b *block) runOn() {
	const short = 3
	for range short {
		next := b.next
		if b.test != nil || next == nil || next == b || len(next.steps) > short {
			return
		}
		if next.polls {
			b.polls, b.pollLine = true, next.pollLine
		}
		b.steps, b.test, b.yes, b.next = slices.Concat(b.steps, next.steps), next.test, next.yes, next.next
	}
}

//go:noinline
func (b *block) runner() step {
	if b.test == nil && b.next == nil && !b.polls {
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
			if b.test != nil && b.test(f) {
				b = b.yes
			} else {
				b = b.next
			}
		}
	}
}

//go:noinline
func poll(f *frame, line int) {
	f.Site.Line = line
	f.Context().Poll()
}
