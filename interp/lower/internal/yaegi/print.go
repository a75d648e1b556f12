package yaegi

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/gradbook/gradbook/interp/core"
	"github.com/gradbook/gradbook/interp/rt"
)

// A printer writes one function.
type printer struct {
	*Program
	function *rt.Function
	body     *core.Function
	carried  []core.Reg
	home     []core.Reg // the register whose variable each register uses

	out       *strings.Builder
	variables []string // the declarations
	declared  map[any]string
	labels    map[*core.Block]int
	loops     int // printed so far
	marked    int // the line in the mark, as far as this block knows
	scratches int // in use by this statement
}

func newPrinter(p *Program, f *rt.Function, body *core.Function) *printer {
	carried := body.Carried()
	return &printer{
		Program: p, function: f, body: body, carried: carried, home: allocate(body, carried),
		declared: map[any]string{}, labels: map[*core.Block]int{},
	}
}

var intType = reflect.TypeFor[int]()

func (p *printer) line(format string, args ...any) { fmt.Fprintf(p.out, "\t"+format+"\n", args...) }

// variable returns the variable of a key, which it declares at first.
func (p *printer) variable(key any, prefix string, t reflect.Type) string {
	if _, ok := p.declared[key]; !ok {
		p.declared[key] = fmt.Sprint(prefix, len(p.declared))
		p.variables = append(p.variables, fmt.Sprintf("\tvar %s %s\n", p.declared[key], p.typeName(t)))
	}
	return p.declared[key]
}

func (p *printer) register(r core.Reg) string {
	if r == core.Blank || int(r) < p.body.Params {
		return r.String()
	}
	return p.variable(p.home[r], "v", p.body.Registers[r].Type)
}

// zero returns a variable that is never assigned.
func (p *printer) zero(t reflect.Type) string { return p.variable(t, "z", t) }

// scratch assigns code to a variable that lasts for this statement.
func (p *printer) scratch(t reflect.Type, code string) string {
	p.scratches++
	name := p.variable([2]any{t, p.scratches}, "s", t)
	p.line("%s = %s", name, code)
	return name
}

func (p *printer) print(w *strings.Builder, name string) {
	blocks := p.body.Busy()
	texts := make([]strings.Builder, len(blocks)+1)
	for i, b := range blocks {
		p.out = &texts[i]
		p.block(b, blocks[i+1:])
	}
	var start string
	if p.out = &texts[len(blocks)]; p.loops > 0 {
		start = fmt.Sprintf("\t%s = %s()\n", p.heat(), p.bind("remaining", reflect.ValueOf(p.function.Remaining)))
		p.leave()
	}

	fmt.Fprintf(w, "func %s(at *int, stop *bool", name)
	for i, r := range p.body.Registers[:p.body.Params] {
		fmt.Fprintf(w, ", %s %s", core.Reg(i), p.typeName(r.Type))
	}
	fmt.Fprintf(w, ") (%s) {\n", list(p.body.Results, p.typeName))
	w.WriteString(strings.Join(p.variables, "") + start)
	for i, b := range blocks {
		if p.labels[b] != 0 {
			fmt.Fprintf(w, "L%d:\n", p.labels[b])
			if strings.TrimSpace(texts[i].String()) == "return" {
				w.WriteString("\t_ = at\n") // yaegi recurses without end when two jumps meet at a bare return
			}
		}
		w.WriteString(texts[i].String())
	}
	w.WriteString(p.out.String() + "}\n")
}

func list[T any](items []T, spell func(T) string) string {
	parts := make([]string, len(items))
	for i, item := range items {
		parts[i] = spell(item)
	}
	return strings.Join(parts, ", ")
}

func (p *printer) block(b *core.Block, following []*core.Block) {
	p.marked = -1
	if b.Loop {
		one := p.constant(&core.Expr{Value: reflect.ValueOf(1)})
		p.line("if %s < %s { %s(%d); goto Leave }", p.heat(), one, p.helper("leave", rt.Leave), p.loops)
		p.line("%s = %[1]s - %s", p.heat(), one)
		p.loops++
	}
	p.release(b.Releases)
	for i := range b.Statements {
		p.scratches = 0
		p.statement(&b.Statements[i])
		p.release(b.Statements[i].Releases)
	}
	if p.scratches = 0; b.Condition != nil {
		condition := p.inVariable(b.Condition)
		p.line("if %s { %s }", condition, p.jump(b.Successors[0]))
	}
	if n := len(b.Successors); n > 0 && !slices.Equal(following[:min(1, len(following))], []*core.Block{b.Successors[n-1].SkipEmpty()}) {
		p.line("%s", p.jump(b.Successors[n-1]))
	}
}

func (p *printer) jump(to *core.Block) string {
	if to = to.SkipEmpty(); p.labels[to] == 0 {
		p.labels[to] = len(p.labels) + 1
	}
	return fmt.Sprint("goto L", p.labels[to])
}

func (p *printer) release(registers []core.Reg) {
	for _, r := range registers {
		p.line("%s = %s", p.register(r), p.zero(p.body.Registers[r].Type))
	}
}

// heat returns the variable that counts down the rounds of loops.
func (p *printer) heat() string { return p.variable("heat", "heat", intType) }

// leave prints where a call goes on its way to the second tier.
func (p *printer) leave() {
	p.out.WriteString("Leave:\n\t_ = at\n")
	for _, r := range p.carried {
		p.line("%s(&%s)", p.helper("carry", rt.Carry), p.register(r))
	}
	p.line("return %s", list(p.body.Results, p.zero))
}
