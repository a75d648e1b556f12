package lower

import (
	"fmt"
	"iter"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// A function is core code over virtual registers.
type function struct {
	registers []register
	params    int // the first so many registers
	results   []reflect.Type
	blocks    []*block // in the order of the text
}

type register struct {
	typ   reflect.Type
	heavy bool // it may keep a tensor alive
	zero  bool // it is never assigned
}

// A reg is the index of a register. In code it stands between two marks.
type reg int

const (
	mark      = "\x00"
	blank reg = -1
)

func (r reg) String() string { return mark + strconv.Itoa(int(r)) + mark }

// registersIn yields the registers that code mentions.
func registersIn(code string) iter.Seq[reg] {
	return func(yield func(reg) bool) {
		inside := false
		for part := range strings.SplitSeq(code, mark) {
			if inside {
				if n, _ := strconv.Atoi(part); !yield(reg(n)) {
					return
				}
			}
			inside = !inside
		}
	}
}

// A statement assigns the values of its code to its registers, or has none and is
// whole as it is.
type statement struct {
	defines []reg
	code    string
	role    role
}

// A role is what fuse needs to know of a statement. Those from computes on can take a
// place as an operand, and those after it may write memory.
type role int

const (
	other role = iota
	loads
	checks // or marks a line
	computes
	stores
	computesAndStores
	calls
)

func (s statement) registers() []reg {
	return slices.AppendSeq(slices.Clone(s.defines), registersIn(s.code))
}

// A block ends in one of three ways: it has no successor; it has one; or its
// condition chooses the first of two.
type block struct {
	statements []statement
	condition  string
	successors []*block
}

// withCondition returns the statements, and then the condition as one more.
func (b *block) withCondition() []statement {
	return append(slices.Clip(b.statements), statement{code: b.condition, role: computes})
}

func (f *function) newRegister(r register) reg {
	f.registers = append(f.registers, r)
	return reg(len(f.registers) - 1)
}

// zero returns a register that holds the zero of a type.
func (f *function) zero(t reflect.Type) reg {
	for i, r := range f.registers {
		if r.zero && r.typ == t {
			return reg(i)
		}
	}
	return f.newRegister(register{typ: t, zero: true})
}

// skipEmpty returns the first block with something to do on the way from b.
func skipEmpty(b *block) *block {
	for len(b.statements) == 0 && len(b.successors) == 1 { // a loop has its poll, so this ends
		b = b.successors[0]
	}
	return b
}

// print writes the function as Go. Each register stands in the variable of the one
// that home gives for it.
func (f *function) print(w *strings.Builder, name string, home []reg, b *bindings) {
	used := make([]bool, len(f.registers))
	spell := func(code string) string {
		parts := strings.Split(code, mark)
		for i := 1; i < len(parts); i += 2 {
			r, _ := strconv.Atoi(parts[i])
			if parts[i] = "_"; reg(r) != blank {
				used[home[r]], parts[i] = true, fmt.Sprintf("r%d", int(home[r]))
			}
		}
		return strings.Join(parts, "")
	}
	body := f.body(spell)

	fmt.Fprintf(w, "func %s(at *int, stop *bool", name)
	for i, r := range f.registers[:f.params] {
		fmt.Fprintf(w, ", r%d %s", i, b.typeName(r.typ))
	}
	var results []string
	for _, t := range f.results {
		results = append(results, b.typeName(t))
	}
	fmt.Fprintf(w, ") (%s) {\n", strings.Join(results, ", "))
	for i, r := range f.registers {
		if i >= f.params && used[i] {
			fmt.Fprintf(w, "\tvar r%d %s\n", i, b.typeName(r.typ))
		}
	}
	w.WriteString(body + "}\n")
}

func (f *function) body(spell func(string) string) string {
	var blocks []*block
	for i, b := range f.blocks {
		if i == 0 || skipEmpty(b) == b {
			blocks = append(blocks, b)
		}
	}
	labels := map[*block]int{}
	jump := func(to *block) string {
		if labels[to] == 0 {
			labels[to] = len(labels) + 1
		}
		return fmt.Sprint("goto L", labels[to])
	}
	texts := make([]strings.Builder, len(blocks))
	for i, b := range blocks {
		for _, s := range b.statements {
			if len(s.defines) > 0 {
				s.code = join(s.defines) + " = " + s.code
			}
			texts[i].WriteString("\t" + compound(spell(s.code)) + "\n")
		}
		if b.condition != "" {
			fmt.Fprintf(&texts[i], "\tif %s { %s }\n", spell(b.condition), jump(skipEmpty(b.successors[0])))
		}
		if n := len(b.successors); n > 0 {
			if next := skipEmpty(b.successors[n-1]); i+1 == len(blocks) || blocks[i+1] != next {
				texts[i].WriteString("\t" + jump(next) + "\n")
			}
		}
	}
	var body strings.Builder
	for i, b := range blocks {
		if labels[b] != 0 {
			fmt.Fprintf(&body, "L%d:\n", labels[b])
			if strings.TrimSpace(texts[i].String()) == "return" {
				body.WriteString("\t_ = at\n") // yaegi recurses without end when two jumps meet at a bare return
			}
		}
		body.WriteString(texts[i].String())
	}
	return body.String()
}

// compound turns a = a + b into a += b, which is one step for yaegi and not two.
func compound(code string) string {
	if w := strings.Fields(code); len(w) == 5 && w[1] == "=" && w[0] == w[2] && strings.Contains("+-*", w[3]) {
		return w[0] + " " + w[3] + "= " + w[4]
	}
	return code
}

func join[T any](list []T) string {
	parts := make([]string, len(list))
	for i, v := range list {
		parts[i] = fmt.Sprint(v)
	}
	return strings.Join(parts, ", ")
}
