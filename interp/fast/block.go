package fast

import (
	"cmp"
	"reflect"
	"slices"
	"unicode/utf8"

	"github.com/gradbook/gradbook/interp/core"
	"github.com/gradbook/gradbook/interp/rt/native"
)

// A block is steps, and the choice of the next block. The function returns at nil.
type block struct {
	polls    bool // first of all
	pollLine int
	steps    []step
	last     move // after the steps
	branch
}

// A move copies a word that is no pointer, with no call. The zero move is none.
type move struct{ to, from uintptr }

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
	ascii      // the string x has a byte under 128 at y, which goes to by; or else the tree holds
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
		if last := len(statements) - 1; last >= 0 && (c.counts(&out.branch, statements[last]) || c.decodes(&out.branch, statements[last])) {
			statements = statements[:last]
		}
	}
	if last := len(statements) - 1; last >= 0 {
		if m, ok := c.move(statements[last]); ok {
			out.last, statements = m, statements[:last]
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

// decodes makes a branch do the statement before it, if that is the step of a range over a string.
//
//go:noinline
func (c *compiler) decodes(b *branch, s statement) bool {
	if b.test != flag || !s.Is(core.NextRune) || len(s.releases) > 0 || c.reads[s.Defines[0]] != 1 || c.register(s.Defines[0]) != b.x ||
		s.Defines[1] == core.Blank || !isRead(s.Args[1], s.Defines[2]) {
		return false
	}
	okAt, next := b.x, c.nextRune(s.Statement)
	b.test, b.x, b.y, b.by = ascii, c.slotOf(s.Args[0]), c.slotOf(s.Args[1]), c.register(s.Defines[1])
	b.tree = func(f *frame) bool {
		next(f)
		return *slot[bool](f, okAt)
	}
	return true
}

// move returns a statement as a move, if it is one.
func (c *compiler) move(s statement) (m move, ok bool) {
	if s.Do != core.Assign && s.Do != core.Return || len(s.args) != 1 || len(s.releases) > 0 {
		return m, false
	}
	// A whole slot may be copied for a constant that is shorter, since nothing has just written it.
	value := s.args[0]
	if size := value.Type.Size(); !value.IsOperand() || native.HasPointers(value.Type) || size > native.Word || size < native.Word && (value.Kind == core.Read || size == 0) {
		return m, false
	}
	if m.from = c.slotOf(value.Expr); s.Do == core.Return {
		m.to = c.results[0]
	} else {
		m.to = c.register(s.Defines[0])
	}
	return m, m.to != m.from
}

// runOn saves a jump to a short block by repeating that block. A loop's poll then comes
// a little sooner.
func (b *block) runOn() {
	const short = 3
	for range short {
		next := b.next
		if b.test != never || next == nil || next == b || len(next.steps) > short || b.last != (move{}) && (len(next.steps) > 0 || next.last != move{}) {
			return
		}
		if next.polls {
			b.polls, b.pollLine = true, next.pollLine
		}
		b.steps, b.last, b.branch = slices.Concat(b.steps, next.steps), cmp.Or(b.last, next.last), next.branch
	}
}

//go:noinline
func (b *block) runner() step {
	if b.test == never && b.next == nil && !b.polls {
		if m := b.last; m.to != 0 {
			return inOrder(append(slices.Clip(b.steps), func(f *frame) { *slot[uint](f, m.to) = *slot[uint](f, m.from) }))
		}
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
			if b.last.to != 0 {
				*slot[uint](f, b.last.to) = *slot[uint](f, b.last.from)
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
			case ascii:
				if text, at := *slot[string](f, b.x), slot[int](f, b.y); uint(*at) < uint(len(text)) && text[*at] < utf8.RuneSelf {
					*slot[rune](f, b.by), *at, holds = rune(text[*at]), *at+1, true
					break
				}
				fallthrough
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
