package differential

import (
	"fmt"
	"slices"
	"strings"
)

// library is the generic code that every program may use. @ stands for its id.
const library = `
func choose@[T any](c bool, a, b T) T { if c { return a }; return b }
func index@(i, n int) int { return int(uint(i) % uint(n)) }
func short@[S ~string](s S) S { return s[:min(len(s), 12)] }
func whole@[F ~float32 | ~float64](f F) int { if f > -1e6 && f < 1e6 { return int(f) }; return 7 }
func fold@[S ~[]E, E, A any](s S, a A, f func(A, E) A) A { for _, e := range s { a = f(a, e) }; return a }
type box@[T any] struct{ v T }
func (b box@[T]) get() T { return b.v }
func (b *box@[T]) swap(v T) (old T) { old, b.v = b.v, v; return }
func count@(n int) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		defer fmt.Println("counted")
		for i := range n { if !yield(i, strconv.Itoa(i)) { return } }
	}
}
func try@(f func()) { defer func() { fmt.Println("recovered", recover()) }(); f() }
`

// A path is a variable or a part of one.
type path struct {
	code       string
	typ        *typ
	assignable bool
}

// path walks at random from a variable into its parts.
func (g *generator) path(steps int) path {
	v := pick(g, g.scope)
	p := path{v.name, v.typ, !v.readOnly}
	for ; steps > 0; steps-- {
		switch t := p.typ; t.kind {
		case structure:
			f := pick(g, t.fields)
			p.code, p.typ = p.code+"."+f.name, f.typ
		case array:
			p.code, p.typ = fmt.Sprintf("%s[%d]", p.code, g.IntN(t.length)), t.elem
		case slice:
			p = path{fmt.Sprintf("%s[index%s(%s, len(%[1]s))]", p.code, g.id, g.expr(intType, 0)), t.elem, true}
		case pointer:
			p = path{"(*" + p.code + ")", t.elem, true}
		case mapping:
			p = path{p.code + "[" + g.expr(t.key, 0) + "]", t.elem, false}
		case function:
			p = path{p.code + "(" + g.expr(intType, 0) + ")", t.elem, false}
		}
	}
	return p
}

// find returns a path that satisfies ok, if a few tries give one.
func (g *generator) find(steps int, ok func(path) bool) (path, bool) {
	for i := 0; i < 12 && len(g.scope) > 0; i++ {
		if p := g.path(g.IntN(steps + 1)); ok(p) {
			return p, true
		}
	}
	return path{}, false
}

func (g *generator) list(depth int, types ...*typ) string {
	var parts []string
	for _, t := range types {
		parts = append(parts, g.expr(t, depth))
	}
	return strings.Join(parts, ", ")
}

// opaque returns an expression that is no constant, so that the compiler neither
// folds it nor rejects its overflow.
func (g *generator) opaque(t *typ, depth int) string {
	if p, ok := g.find(min(depth, 1), func(p path) bool { return p.typ == t }); ok && g.IntN(4) > 0 {
		return p.code
	}
	if depth > 0 && t.isOrdered() {
		return g.operation(t, depth-1)
	}
	return fmt.Sprintf("(box%s[%s]{%s}).get()", g.id, t.name, g.literal(t, 0))
}

// expr returns an expression of exactly the type t.
func (g *generator) expr(t *typ, depth int) string {
	if depth > 0 {
		switch depth--; g.IntN(12) {
		case 0:
			return fmt.Sprintf("choose%s(%s)", g.id, g.list(depth, boolType, t, t))
		case 1:
			return fmt.Sprintf("func() %s { return %s }()", t.name, g.expr(t, depth))
		case 2:
			for _, f := range g.pure {
				if f.results[0] == t {
					return f.name + "(" + g.list(depth, f.params...) + ")"
				}
			}
		case 3:
			if t.kind != iface {
				return fmt.Sprintf("any(%s).(%s)", g.expr(t, depth), t.name)
			}
		case 4:
			if s, ok := g.find(1, func(p path) bool { return p.typ.kind == slice }); ok {
				start := g.expr(t, depth)
				defer g.enter(variable{name: "a", typ: t}, variable{name: "e", typ: s.typ.elem})()
				return fmt.Sprintf("fold%s(%s, %s, func(a %s, e %s) %[4]s { return %[6]s })", g.id, s.code, start, t.name, s.typ.elem.name, g.expr(t, depth))
			}
		case 5, 6, 7, 8, 9:
			return g.operation(t, depth)
		}
		depth++
	}
	if p, ok := g.find(min(depth, 2), func(p path) bool { return p.typ == t }); ok && g.IntN(5) > 0 {
		return p.code
	}
	return g.literal(t, max(depth-1, 0))
}

// enter adds variables to the scope until the result is called. They hide others of
// their names.
func (g *generator) enter(vars ...variable) (leave func()) {
	outer := g.scope
	g.scope = append(slices.DeleteFunc(slices.Clone(outer), func(old variable) bool {
		return slices.ContainsFunc(vars, func(v variable) bool { return v.name == old.name })
	}), vars...)
	return func() { g.scope = outer }
}

func (g *generator) literal(t *typ, depth int) string {
	switch t.kind {
	case integer:
		largest := uint64(1)<<(t.bits-1)<<1 - 1
		if t.signed {
			largest >>= 1
		}
		sign := map[bool]string{true: "-"}[t.signed && g.IntN(3) == 0]
		return fmt.Sprintf("%s(%s%d)", t.name, sign, pick(g, []uint64{0, 1, 2, 3, 7, 100, largest, g.Uint64N(largest)}))
	case float:
		return fmt.Sprintf("%s(%v)", t.name, pick(g, []float64{0, 1, -2, 0.1, 1e30, 1e-30, g.NormFloat64()}))
	case text:
		return fmt.Sprintf("%s(%q)", t.name, pick(g, []string{"", "a", "b", "héllo", "\xff!", "世界"}))
	case boolean:
		return fmt.Sprintf("%s(%v)", t.name, g.IntN(2) == 0)
	case structure:
		var parts []string
		for _, f := range t.fields {
			parts = append(parts, f.name+": "+g.expr(f.typ, depth))
		}
		return "(" + t.name + "{" + strings.Join(parts, ", ") + "})"
	case array:
		return "(" + t.name + "{" + g.list(depth, slices.Repeat([]*typ{t.elem}, t.length)...) + "})"
	case slice:
		return "(" + t.name + "{" + g.list(depth, slices.Repeat([]*typ{t.elem}, 1+g.IntN(3))...) + "})"
	case mapping:
		return fmt.Sprintf("(%s{%s: %s})", t.name, g.expr(t.key, depth), g.expr(t.elem, depth))
	case pointer:
		return "new(" + g.expr(t.elem, depth) + ")"
	case function: // it captures nothing, or a variable could come to call itself
		outer := g.scope
		defer func() { g.scope = outer }()
		g.scope = []variable{{name: "n", typ: intType}}
		return fmt.Sprintf("(%s)(func(n int) %s { return %s })", t.name, t.elem.name, g.expr(t.elem, depth))
	}
	// Its dynamic type holds no interface, so no value can come to hold itself.
	held := g.typeWhere(func(t *typ) bool { return t.sized && t.without(iface) })
	if g.IntN(3) == 0 {
		return t.name + "(new(" + g.expr(held, depth) + "))"
	}
	return t.name + "(" + g.expr(held, depth) + ")"
}

// operation returns an expression that applies an operator or a built-in.
func (g *generator) operation(t *typ, depth int) string {
	if t.isOrdered() && g.IntN(8) == 0 {
		return fmt.Sprintf("%s(%s, %s)", pick(g, []string{"min", "max"}), g.opaque(t, depth), g.expr(t, depth))
	}
	switch t.kind {
	case integer:
		return g.integerOperation(t, depth)
	case float:
		if g.IntN(4) == 0 {
			return t.name + "(" + g.opaque(g.typeWhere((*typ).isNumber), depth) + ")"
		}
		// The conversion forbids a fused multiply-add.
		return fmt.Sprintf("%s(%s%s %s %s)", t.name, pick(g, []string{"", "-"}), g.opaque(t, depth), pick(g, []string{"+", "-", "*", "/"}), g.opaque(t, depth))
	case text:
		if g.IntN(3) == 0 {
			return fmt.Sprintf("%s([]%s(%s))", t.name, pick(g, []string{"byte", "rune"}), g.opaque(t, depth))
		}
		return fmt.Sprintf("short%s(%s + %s)", g.id, g.opaque(t, depth), g.expr(t, depth))
	case boolean:
		switch operand := g.typeWhere((*typ).comparable); {
		case g.IntN(3) == 0:
			return fmt.Sprintf("(%s %s !%s)", g.opaque(t, depth), pick(g, []string{"&&", "||"}), g.expr(t, depth))
		case g.IntN(5) == 0:
			return fmt.Sprintf("%s(any(%s) == any(%s))", t.name, g.expr(operand, depth), g.expr(g.typeWhere((*typ).comparable), depth))
		case operand.isOrdered():
			return fmt.Sprintf("%s(%s %s %s)", t.name, g.opaque(operand, depth), pick(g, []string{"<", "<=", ">", ">=", "==", "!="}), g.expr(operand, depth))
		default:
			return fmt.Sprintf("%s(%s %s %s)", t.name, g.opaque(operand, depth), pick(g, []string{"==", "!="}), g.expr(operand, depth))
		}
	case slice: // capacities are not specified, so none is ever used
		if s, ok := g.find(1, func(p path) bool { return p.typ == t }); ok && g.IntN(2) == 0 {
			return fmt.Sprintf("append(%s[:1:1], %s)", s.code, g.list(depth, t.elem, t.elem))
		} else if ok {
			return fmt.Sprintf("%s[index%s(%s, len(%[1]s)):]", s.code, g.id, g.expr(intType, depth))
		}
	case pointer:
		if p, ok := g.find(2, func(p path) bool { return p.assignable && p.typ == t.elem }); ok {
			return "(&" + p.code + ")"
		}
	}
	return g.literal(t, depth)
}

func (g *generator) integerOperation(t *typ, depth int) string {
	x := g.opaque(t, depth)
	switch g.IntN(10) {
	case 0:
		return fmt.Sprintf("(%s %s (%s | 1))", x, pick(g, []string{"/", "%"}), g.opaque(t, depth))
	case 1:
		return fmt.Sprintf("(%s %s (uint8(%s) %% 70))", x, pick(g, []string{"<<", ">>"}), g.opaque(intType, depth))
	case 2:
		return fmt.Sprintf("(%s%s >> %d)", pick(g, []string{"-", "^"}), x, g.IntN(t.bits))
	case 3:
		if from := g.typeWhere((*typ).isNumber); from.kind == float {
			return fmt.Sprintf("%s(whole%s(%s))", t.name, g.id, g.opaque(from, depth))
		} else {
			return t.name + "(" + g.opaque(from, depth) + ")"
		}
	case 4:
		if p, ok := g.find(1, func(p path) bool { return p.typ.kind == slice || p.typ.kind == mapping || p.typ.kind == text }); ok {
			return t.name + "(len(" + p.code + "))"
		}
	case 5:
		if p, ok := g.find(1, func(p path) bool { return p.code != "r" && (p.typ.sized || p.typ.kind == iface) }); ok {
			form := pick(g, []string{"%[1]s.Size(%[2]s)", "%[3]s.Size(%[1]s, %[2]s)", "choose@(true, %[1]s.Size, nil)(%[2]s)"})
			return t.name + "(" + fmt.Sprintf(strings.ReplaceAll(form, "@", g.id), p.code, g.expr(intType, depth), p.typ.name) + ")"
		}
	}
	return fmt.Sprintf("(%s %s %s)", x, pick(g, []string{"+", "-", "*", "&", "|", "^", "&^"}), g.expr(t, depth))
}
