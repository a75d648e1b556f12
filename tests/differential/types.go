// Package differential writes seeded random Go programs, and tests that cells print
// what the Go compiler's programs print. It is not public API.
//
// Every program is well typed, ends, and has one right output. So an expression has
// no effect and cannot panic: pointers, maps, functions and interfaces are never
// nil, slices are never empty, and effects and panics are statements of their own.
package differential

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

type kind int

const (
	integer kind = iota
	float
	text
	boolean
	structure
	array
	slice
	mapping
	pointer
	function // func(int) elem
	iface    // it has the method Size
)

type typ struct {
	name   string
	kind   kind
	bits   int
	signed bool
	elem   *typ
	key    *typ
	length int
	fields []variable
	sized  bool // it has the method Size, on the value
}

type variable struct {
	name     string
	typ      *typ
	readOnly bool // a loop's counter
}

// without reports whether a type and all its parts are of kinds other than these.
func (t *typ) without(kinds ...kind) bool {
	return !slices.Contains(kinds, t.kind) && (t.elem == nil || t.elem.without(kinds...)) &&
		!slices.ContainsFunc(t.fields, func(f variable) bool { return !f.typ.without(kinds...) })
}

func (t *typ) printable() bool  { return t.without(pointer, function, iface) }
func (t *typ) comparable() bool { return t.without(slice, mapping, function, iface, pointer) }
func (t *typ) isNumber() bool   { return t.kind == integer || t.kind == float }
func (t *typ) isOrdered() bool  { return t.isNumber() || t.kind == text }

var (
	intType    = &typ{name: "int", kind: integer, bits: 64, signed: true}
	stringType = &typ{name: "string", kind: text}
	boolType   = &typ{name: "bool", kind: boolean}
	basicTypes = []*typ{
		intType, stringType, boolType,
		{name: "float64", kind: float}, {name: "float32", kind: float},
		{name: "int8", bits: 8, signed: true}, {name: "int16", bits: 16, signed: true},
		{name: "int32", bits: 32, signed: true}, {name: "int64", bits: 64, signed: true},
		{name: "uint8", bits: 8}, {name: "uint16", bits: 16}, {name: "uint32", bits: 32}, {name: "uint64", bits: 64},
	}
)

// A generator writes one program.
type generator struct {
	*rand.Rand
	id         string // ends each top-level name, so that many programs fit one package
	names      int
	types      []*typ
	sizer      *typ
	decls      []string
	scope      []variable
	pure       []signature
	procedures []signature
	loops      []string // the labels around the statement being written
	results    []*typ   // of the function being written
	inFunction bool
}

type signature struct {
	name            string
	params, results []*typ
}

func pick[T any](g *generator, list []T) T { return list[g.IntN(len(list))] }

func (g *generator) name(prefix string) string {
	g.names++
	return fmt.Sprint(prefix, g.names, g.id)
}

func (g *generator) declare(format string, args ...any) {
	g.decls = append(g.decls, fmt.Sprintf(format, args...))
}

func (g *generator) typeWhere(ok func(*typ) bool) *typ {
	return pick(g, slices.DeleteFunc(slices.Clone(g.types), func(t *typ) bool { return !ok(t) }))
}

func (g *generator) anyType() *typ { return pick(g, g.types) }

func (g *generator) declareTypes() {
	g.types = append(g.types, basicTypes[:3]...)
	for range 3 {
		g.types = append(g.types, pick(g, basicTypes[3:]))
	}
	g.sizer = &typ{name: g.name("sizer"), kind: iface}
	g.declare("type %s interface{ Size(int) int }", g.sizer.name)
	named := *pick(g, basicTypes)
	g.declareNamed(&named)
	g.types = append(g.types, g.sizer)
	for range 4 + g.IntN(5) {
		t := g.composite()
		if t.kind == structure || t.kind != pointer && g.IntN(3) == 0 {
			g.declareNamed(t)
		} else {
			g.types = append(g.types, t)
		}
	}
}

func (g *generator) composite() *typ {
	elem := g.anyType()
	switch g.IntN(8) {
	case 0:
		n := 1 + g.IntN(3)
		return &typ{name: fmt.Sprintf("[%d]%s", n, elem.name), kind: array, elem: elem, length: n}
	case 1, 2:
		return &typ{name: "[]" + elem.name, kind: slice, elem: elem}
	case 3:
		key, elem := pick(g, basicTypes[:2]), g.typeWhere((*typ).comparable) // a missing key gives a usable zero
		return &typ{name: "map[" + key.name + "]" + elem.name, kind: mapping, key: key, elem: elem}
	case 4:
		return &typ{name: "*" + elem.name, kind: pointer, elem: elem}
	case 5:
		return &typ{name: "func(int) " + elem.name, kind: function, elem: elem}
	}
	t := &typ{kind: structure}
	var lines []string
	for i := range 1 + g.IntN(3) {
		f := variable{name: fmt.Sprint(pick(g, []string{"f", "F"}), i), typ: g.anyType()}
		line := f.name + " " + f.typ.name
		if i == 0 && f.typ.sized && g.IntN(2) == 0 {
			f.name, line, t.sized = f.typ.name, f.typ.name, true
		}
		t.fields, lines = append(t.fields, f), append(lines, line)
	}
	t.name = "struct{ " + strings.Join(lines, "; ") + " }"
	return t
}

// declareNamed gives a type a name and methods: Size, Set, and sometimes String.
func (g *generator) declareNamed(t *typ) {
	name := g.name(pick(g, []string{"t", "T"}))
	g.declare("type %s %s", name, t.name)
	promoted := t.sized && g.IntN(2) == 0
	t.name, t.sized = name, true
	outer := g.scope
	g.scope = []variable{{name: "r", typ: t}, {name: "n", typ: intType}}
	if !promoted {
		g.declare("func (r %s) Size(n int) int { return %s }", name, g.expr(intType, 2))
	}
	g.declare("func (r *%s) Set(v %[1]s) { *r = v }", name)
	if g.scope = g.scope[:1]; g.IntN(3) == 0 {
		g.declare("func (r %s) String() string { return fmt.Sprint(\"<\", r.Size(1), \">\") }", name)
	}
	g.scope, g.types = outer, append(g.types, t)
}
