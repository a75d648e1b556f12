package differential

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// A Program is Go code with no package clause and no imports.
type Program struct {
	Declarations []string
	Statements   []string // the body of main
}

// Imports are the packages that a Program may use.
var Imports = []string{"fmt", "iter", "maps", "slices", "strconv", "sync"}

// Generate returns the program of a seed. Its top-level names are unlike those of
// any other seed's.
func Generate(seed uint64) Program {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 1)), id: fmt.Sprint("_", seed)}
	g.decls = []string{strings.ReplaceAll(library, "@", g.id)}
	g.declareTypes()
	for range 2 {
		v := variable{name: g.name("g"), typ: g.anyType()}
		g.declare("var %s = %s", v.name, g.expr(v.typ, 1))
		g.scope = append(g.scope, v)
	}
	for range 2 {
		g.declarePure()
	}
	for range 1 + g.IntN(3) {
		g.declareProcedure()
	}
	var p Program
	for range 4 {
		p.Statements = append(p.Statements, g.definition(g.anyType()))
	}
	for range 8 + g.IntN(8) {
		p.Statements = append(p.Statements, g.statement(2))
	}
	for _, v := range g.scope {
		p.Statements = append(p.Statements, g.print(path{code: v.name, typ: v.typ}))
	}
	p.Declarations = g.decls
	return p
}

func (g *generator) variables(prefix string, n int) (vars []variable, types []*typ, text string) {
	var parts []string
	for i := range n {
		v := variable{name: fmt.Sprint(prefix, i), typ: g.anyType()}
		vars, types, parts = append(vars, v), append(types, v.typ), append(parts, v.name+" "+v.typ.name)
	}
	return vars, types, strings.Join(parts, ", ")
}

func (g *generator) declarePure() {
	vars, params, text := g.variables("p", 1+g.IntN(2))
	f, outer := signature{g.name("pure"), params, []*typ{g.anyType()}}, g.scope
	g.scope = vars
	g.declare("func %s(%s) %s { return %s }", f.name, text, f.results[0].name, g.expr(f.results[0], 2))
	g.scope, g.pure = outer, append(g.pure, f)
}

func (g *generator) declareProcedure() {
	params, paramTypes, paramText := g.variables("p", g.IntN(3))
	results, resultTypes, resultText := g.variables("r", 1+g.IntN(2))
	defer g.enter(params...)()
	var body string
	for _, r := range results {
		body += r.name + " = " + g.expr(r.typ, 1) + "\n"
	}
	g.enter(results...)
	g.results, g.inFunction = resultTypes, true
	f := signature{g.name("do"), paramTypes, resultTypes}
	g.declare("func %s(%s) (%s) {\n%s%s\nreturn\n}", f.name, paramText, resultText, body, g.block(2))
	g.results, g.inFunction, g.procedures = nil, false, append(g.procedures, f)
}

// block returns a few statements in a scope of their own, which has the variables.
func (g *generator) block(depth int, vars ...variable) string {
	defer g.enter(vars...)()
	var lines []string
	for _, v := range vars {
		lines = append(lines, "_ = "+v.name)
	}
	for range 1 + g.IntN(3) {
		lines = append(lines, g.statement(depth))
	}
	return "{\n" + strings.Join(lines, "\n") + "\n}"
}

// literalBody returns the block of a function literal without results.
func (g *generator) literalBody(depth int, vars ...variable) string {
	loops, results, inFunction := g.loops, g.results, g.inFunction
	defer func() { g.loops, g.results, g.inFunction = loops, results, inFunction }()
	g.loops, g.results, g.inFunction = nil, nil, true
	return g.block(depth, vars...)
}

func (g *generator) definition(t *typ) string {
	v := variable{name: g.name("v"), typ: t}
	code := fmt.Sprintf(pick(g, []string{"%[1]s := %[3]s", "var %[1]s %[2]s = %[3]s"}), v.name, t.name, g.expr(t, 2))
	g.enter(v)
	return code + "\n_ = " + v.name
}

func (g *generator) print(p path) string {
	switch {
	case p.typ.printable():
		return fmt.Sprintf("fmt.Printf(%q, %s)", pick(g, []string{"%v %[1]T\n", "%+v\n", "%#v\n"}), p.code)
	case p.typ.kind == iface:
		return fmt.Sprintf("fmt.Printf(\"%%T %%d\\n\", %s, %[1]s.Size(2))", p.code)
	case p.typ.kind == structure:
		var lines []string
		for _, f := range p.typ.fields {
			lines = append(lines, g.print(path{code: p.code + "." + f.name, typ: f.typ}))
		}
		return strings.Join(lines, "\n")
	}
	form := map[kind]string{array: "%s[0]", slice: "%s[0]", pointer: "(*%s)", function: "%s(3)"}[p.typ.kind]
	return g.print(path{code: fmt.Sprintf(form, p.code), typ: p.typ.elem})
}

func (g *generator) statement(depth int) string {
	if depth > 0 && g.IntN(5) < 2 {
		return g.compound(depth - 1)
	}
	target, ok := g.find(2, func(p path) bool { return p.assignable })
	if !ok {
		return g.definition(g.anyType())
	}
	switch t := target.typ; g.IntN(13) {
	case 0, 1:
		return g.definition(g.anyType())
	case 2:
		if other, ok := g.find(2, func(p path) bool { return p.assignable && p.typ == t }); ok {
			return fmt.Sprintf("%s, %s = %s, %[1]s", target.code, other.code, g.expr(t, 1))
		}
		return fmt.Sprintf("{ s := []%s{%s}; p, q := &s[0], &s[1]; *p, *q = s[1], s[0]; %s = *q }", t.name, g.list(1, t, t), target.code)
	case 3, 4:
		if t.isNumber() {
			return target.code + pick(g, []string{"++", "--", " += " + g.expr(t, 1), " *= " + g.expr(t, 1)})
		} else if t.kind == mapping {
			key := g.expr(t.key, 1)
			return pick(g, []string{fmt.Sprintf("%s[%s] = %s", target.code, key, g.expr(t.elem, 1)), fmt.Sprintf("delete(%s, %s)", target.code, key)})
		} else if t.kind == slice {
			return fmt.Sprintf("copy(%s, %s)", target.code, g.expr(t, 1))
		}
	case 5:
		if t.sized {
			return fmt.Sprintf("%s.Set(%s)", target.code, g.expr(t, 1))
		}
		return fmt.Sprintf("%s = (&box%s[%s]{%s}).swap(%[1]s)", target.code, g.id, t.name, g.expr(t, 1))
	case 6:
		if len(g.procedures) > 0 {
			return g.call(pick(g, g.procedures))
		}
	case 7:
		if len(g.loops) > 0 {
			return fmt.Sprintf("if %s { %s %s }", g.expr(boolType, 1), pick(g, []string{"break", "continue"}), pick(g, g.loops))
		} else if g.inFunction {
			return fmt.Sprintf("if %s { return %s }", g.expr(boolType, 1), g.list(1, g.results...))
		}
	case 8:
		return fmt.Sprintf("{ c := make(chan %s, 1); c <- %s; select { case %s = <-c: default: panic(0) } }", t.name, g.expr(t, 1), target.code)
	case 9, 10:
		return g.print(g.path(g.IntN(3)))
	}
	return target.code + " = " + g.expr(target.typ, 2)
}

func (g *generator) call(f signature) string {
	var names []string
	call := f.name + "(" + g.list(1, f.params...) + ")"
	for _, t := range f.results {
		names = append(names, g.name("v"))
		g.enter(variable{name: names[len(names)-1], typ: t})
	}
	return fmt.Sprintf("%s := %s\n%s = %[1]s", strings.Join(names, ", "), call, strings.Repeat(", _", len(names))[2:])
}

func (g *generator) compound(depth int) string {
	t := g.anyType()
	x := variable{name: "x", typ: t}
	switch g.IntN(12) {
	case 0, 1:
		return fmt.Sprintf("if %s %s else %s", g.expr(boolType, 2), g.block(depth), g.block(depth))
	case 2:
		return fmt.Sprintf("switch index%s(%s, 5) {\ncase 0, 1:\n%s\nfallthrough\ndefault:\n%s\ncase 3:\n%s\n}",
			g.id, g.expr(intType, 1), g.block(depth), g.block(depth), g.block(depth))
	case 3:
		held := pick(g, []*typ{t, g.typeWhere(func(t *typ) bool { return t.kind != pointer && t.without(iface) })})
		if t.without(iface) {
			return fmt.Sprintf("switch x := any(%s).(type) {\ncase %s:\n%s\ncase nil, error:\npanic(x)\ncase %s:\nfmt.Println(x.Size(1))\n}",
				g.expr(held, 1), t.name, g.block(depth, x), g.sizer.name)
		}
	case 4:
		return fmt.Sprintf("%sfunc(x %s) %s(%s)", map[bool]string{true: "defer "}[g.inFunction], t.name, g.literalBody(depth, x), g.expr(t, 1))
	case 5:
		return fmt.Sprintf("{ var wg sync.WaitGroup; wg.Add(1); go func(x %s) { defer wg.Done(); func() %s() }(%s); wg.Wait() }", t.name, g.literalBody(depth, x), g.expr(t, 1))
	case 6:
		n := g.opaque(intType, 1)
		fault := pick(g, []string{"_ = []int{1}[" + n + "]", "_ = 1 / (" + n + " & 1)", "_ = \"abc\"[1:" + n + "%5]", "_ = 1 << (" + n + " % 3)",
			"_ = any(" + g.expr(t, 0) + ").(int)", "panic(" + g.expr(g.typeWhere((*typ).printable), 1) + ")", "var p *int; *p = 1", "var m map[int]int; m[1]++"})
		return fmt.Sprintf("try%s(func() {\n%s\n%s\n})", g.id, g.literalBody(depth), fault)
	case 7:
		return fmt.Sprintf("{ var fs []func(); for i := 0; i < 2; i++ { fs = append(fs, func() %s) }; for _, f := range slices.Backward(fs) { f() } }",
			g.literalBody(depth, variable{name: "i", typ: intType}))
	}
	return g.loop(depth)
}

func (g *generator) loop(depth int) string {
	i := variable{name: g.name("i"), typ: intType}
	e := variable{name: g.name("e")}
	header, vars := fmt.Sprintf("%s := range %d", i.name, g.IntN(4)), []variable{i}
	p, ok := g.find(1, func(p path) bool { return p.typ.kind == slice || p.typ.kind == array || p.typ.kind == mapping })
	switch choice := g.IntN(5); {
	case choice == 0:
		i.readOnly = true
		header, vars = fmt.Sprintf("%s, n := 0, 3; %[1]s < n; %[1]s++", i.name), []variable{i}
	case choice == 1:
		e.typ = stringType
		header, vars = fmt.Sprintf("%s, %s := range count%s(3)", i.name, e.name, g.id), []variable{i, e}
	case choice == 2:
		header = fmt.Sprintf("%s := range %s[:0] + \"é!\"", i.name, g.opaque(stringType, 1))
	case ok && p.typ.kind == mapping:
		e.typ = p.typ.key
		header, vars = fmt.Sprintf("_, %s := range slices.Sorted(maps.Keys(%s))", e.name, p.code), []variable{e}
	case ok:
		e.typ = p.typ.elem
		header, vars = fmt.Sprintf("%s, %s := range %s", i.name, e.name, p.code), []variable{i, e}
	}
	label := g.name("L")
	g.loops = append(g.loops, label)
	defer func() { g.loops = g.loops[:len(g.loops)-1] }()
	return fmt.Sprintf("%s: for %s {\n%s\ncontinue %[1]s\n}", label, header, g.block(depth, vars...))
}
