package fast

import (
	"slices"

	"github.com/gradbook/gradbook/interp/core"
)

// A node is an expression whose arguments may be whole trees. They are evaluated in order,
// and then comes the check.
type node struct {
	*core.Expr
	args  []*node
	check *core.Statement // the one that guards this access or division, if it is the node's to make
}

// flat returns an expression as it is.
func flat(e *core.Expr) *node {
	n := &node{Expr: e}
	for _, arg := range e.Args {
		n.args = append(n.args, flat(arg))
	}
	return n
}

func (n *node) reads(r core.Reg) bool {
	return isRead(n.Expr, r) || slices.ContainsFunc(n.args, func(arg *node) bool { return arg.reads(r) })
}

// A statement is one of the core with the trees that it has absorbed. A Store evaluates
// its value before its place.
type statement struct {
	*core.Statement
	args     []*node
	releases []core.Reg
}

// A grower turns a block into trees. A statement absorbs only the one just before it, so
// effects and failures keep their order.
type grower struct {
	*usage
	done       []statement
	releases   []core.Reg // of the statements just absorbed
	mayRelease bool
}

func (c *compiler) trees(b *core.Block) (statements []statement, condition *node) {
	g := grower{usage: c.usage, mayRelease: true}
	for i := range b.Statements {
		s := statement{Statement: &b.Statements[i]}
		for _, arg := range s.Args {
			s.args = append(s.args, flat(arg))
		}
		switch g.releases = nil; s.Do {
		case core.Assign, core.Return:
			g.growAll(s.args)
		case core.Store:
			s.args[0] = g.grow(s.args[0])
			s.args[1] = g.grow(s.args[1])
		}
		// An old value that died in an absorbed statement needs no release if s replaces it.
		s.releases = append(slices.DeleteFunc(g.releases, func(r core.Reg) bool { return slices.Contains(s.Defines, r) }), s.Releases...)
		g.done = append(g.done, s)
	}
	if g.mayRelease = false; b.Condition != nil {
		condition = g.grow(flat(b.Condition))
	}
	return g.done, condition
}

func (g *grower) growAll(args []*node) {
	for i, arg := range slices.Backward(args) {
		args[i] = g.grow(arg)
	}
}

// grow lets a node absorb what comes before it, last evaluated first.
func (g *grower) grow(n *node) *node {
	if len(g.done) == 0 {
		return n
	}
	switch last := g.done[len(g.done)-1]; {
	case len(last.releases) > 0 && !g.mayRelease:
	case n.Kind == core.Read:
		if _, lends := g.appended[n.Reg]; last.Do == core.Assign && last.Defines[0] == n.Reg && g.once(n.Reg) && !g.local[n.Reg] && !lends {
			g.absorbed[n.Reg] = true
			g.pop()
			return last.args[0]
		}
	case last.Do == core.Check && guards(last.Statement, n.Expr):
		n.check = last.Statement
		last.EachRead(func(r core.Reg) { g.reads[r]-- })
		g.pop()
	}
	g.growAll(n.args)
	return n
}

func (g *grower) pop() {
	last := len(g.done) - 1
	g.releases, g.done = append(g.releases, g.done[last].releases...), g.done[:last]
}

// guards reports whether a check is the one that an expression needs.
func guards(check *core.Statement, e *core.Expr) bool {
	switch check.Guard.Test {
	case core.NotNil:
		return e.Kind == core.Deref && same(e.Args[0], check.Args[0])
	case core.NotZero:
		return e.Kind == core.Binary && (e.Op == "/" || e.Op == "%") && same(e.Args[1], check.Args[0])
	case core.InRange:
		if e.Kind != core.Index || !same(e.Args[1], check.Args[0]) {
			return false
		}
		if length := check.Args[1]; length.Kind == core.Length {
			return same(length.Args[0], e.Args[0])
		}
		return e.Args[1].Kind != core.Constant && isArray(e.Args[0].Type) && int64(e.Args[0].Type.Len()) == check.Args[1].Value.Int()
	}
	return false
}

// same reports whether two operands, or places of notebook variables' pointers, are one.
func same(a, b *core.Expr) bool {
	switch {
	case a.Kind != b.Kind || a.Type != b.Type:
		return false
	case a.Kind == core.Read:
		return a.Reg == b.Reg
	case a.Kind == core.Constant:
		return a == b || a.Name == "" && b.Name == "" && a.Value.Equal(b.Value)
	}
	return a.Kind == core.Deref && same(a.Args[0], b.Args[0])
}
