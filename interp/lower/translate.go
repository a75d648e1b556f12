package lower

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"

	"github.com/gradbook/gradbook/interp/check"
	"github.com/gradbook/gradbook/interp/rt"
)

// A translator turns one SSA function into core blocks. It adds what Go does by
// itself and yaegi does not: checks with the runtime's own panics, line marks, and
// a poll for interrupts in every loop and after every compiled call.
type translator struct {
	*lowerer
	out      *function
	fn       *ssa.Function
	spans    spans
	at       *token.Pos // the latest position, for the line mark and for errors
	operands map[ssa.Value]string
	tuples   map[ssa.Value][]reg
	places   map[ssa.Value]string    // what an address points to
	phis     map[*ssa.Phi]reg        // assigned on each edge
	checked  map[any]*ssa.BasicBlock // where a pointer, or a value and its index, was checked
	pointers map[*ssa.Global]reg
	starts   map[*ssa.BasicBlock]*block

	source *ssa.BasicBlock
	block  *block
	marked int // the line in the mark, as far as this block knows
}

func (l *lowerer) translate(fn *ssa.Function, at *token.Pos) *function {
	t := &translator{
		lowerer: l, fn: fn, at: at, out: &function{results: l.statics(fn.Signature.Results())},
		operands: map[ssa.Value]string{}, tuples: map[ssa.Value][]reg{}, places: map[ssa.Value]string{},
		phis: map[*ssa.Phi]reg{}, checked: map[any]*ssa.BasicBlock{}, starts: map[*ssa.BasicBlock]*block{},
	}
	*at, l.unit.Instance = fn.Pos(), l.fingerprints(fn.TypeArgs())
	for _, v := range fn.FreeVars {
		t.parameter(v)
	}
	for _, v := range fn.Params {
		t.parameter(v)
	}
	checkArity(t.out.params + len(t.out.results))

	blocks, loopHeads := reversePostorder(fn)
	for _, b := range blocks {
		t.starts[b] = &block{}
		for _, instr := range b.Instrs {
			if phi, ok := instr.(*ssa.Phi); ok {
				t.phis[phi] = t.define(phi)
			}
		}
	}
	if t.block = t.starts[blocks[0]]; t.isMain() && len(blocks) > 1 {
		t.holdPointers(blocks)
	}
	t.spans = spansOf(fn)
	for _, b := range blocks {
		t.source, t.block, t.marked = b, t.starts[b], -1
		t.out.blocks = append(t.out.blocks, t.block)
		instrs := order(b, t.spans)
		if loopHeads[b] {
			*at = loopPosition(b, *at)
			t.poll()
		}
		for _, instr := range instrs {
			if instr.Pos().IsValid() {
				*at = instr.Pos()
			}
			t.instruction(instr)
		}
	}
	return t.out
}

// loopPosition returns a position in the loop of a head: that of its first instruction
// to have one, or else of the first for statement after the latest position.
func loopPosition(head *ssa.BasicBlock, latest token.Pos) token.Pos {
	if i := slices.IndexFunc(head.Instrs, func(i ssa.Instruction) bool {
		_, isPhi := i.(*ssa.Phi)
		return !isPhi && i.Pos().IsValid()
	}); i >= 0 {
		return head.Instrs[i].Pos()
	}
	for n := range ast.Preorder(head.Parent().Syntax()) {
		switch n.(type) {
		case *ast.ForStmt, *ast.RangeStmt:
			if n.Pos() >= latest {
				return n.Pos()
			}
		}
	}
	return latest
}

func (t *translator) isMain() bool { return t.fn.Name() == check.Main }

func (t *translator) parameter(v ssa.Value) {
	t.operands[v] = t.out.newRegister(register{typ: t.static(v.Type())}).String()
	t.out.params++
}

// reversePostorder returns the reachable blocks, each after those that dominate it,
// and a set of blocks that every loop passes through.
func reversePostorder(fn *ssa.Function) (blocks []*ssa.BasicBlock, loopHeads map[*ssa.BasicBlock]bool) {
	loopHeads = map[*ssa.BasicBlock]bool{}
	open := map[*ssa.BasicBlock]bool{}
	var visit func(b *ssa.BasicBlock)
	visit = func(b *ssa.BasicBlock) {
		if isOpen, seen := open[b]; seen {
			loopHeads[b] = loopHeads[b] || isOpen
			return
		}
		open[b] = true
		for _, next := range b.Succs {
			visit(next)
		}
		open[b], blocks = false, append(blocks, b)
	}
	visit(fn.Blocks[0])
	slices.Reverse(blocks)
	return blocks, loopHeads
}

func (t *translator) emit(format string, args ...any) { t.assign(nil, format, args...) }

func (t *translator) assign(defines []reg, format string, args ...any) {
	t.block.statements = append(t.block.statements, statement{defines: defines, code: fmt.Sprintf(format, args...)})
}

// as gives the latest statement its role.
func (t *translator) as(r role) { t.block.statements[len(t.block.statements)-1].role = r }

// set gives a value a register, and assigns the code to it.
func (t *translator) set(v ssa.Value, format string, args ...any) {
	t.assign([]reg{t.define(v)}, format, args...)
}

func (t *translator) newRegister(typ types.Type) reg {
	return t.out.newRegister(register{typ: t.static(typ), heavy: t.isHeavy(typ)})
}

func (t *translator) isHeavy(typ types.Type) bool { return t.typeOf(typ).MayHoldTensors() }

func (t *translator) define(v ssa.Value) reg {
	r := t.newRegister(v.Type())
	t.operands[v] = r.String()
	return r
}

// temporary assigns the code to a new register.
func (t *translator) temporary(typ types.Type, code string) string {
	r := t.newRegister(typ)
	t.assign([]reg{r}, "%s", code)
	return r.String()
}

// markLine records the line before something that may panic or make a tensor.
func (t *translator) markLine() {
	if line := check.Line(*t.at); line != t.marked && t.functions[t.fn].Cell != 0 {
		t.marked = line
		t.emit("*at = %d", line)
		t.as(checks)
	}
}

// failIf emits a check. The line is marked only when it fails.
func (t *translator) failIf(condition, call string) {
	if t.functions[t.fn].Cell != 0 { // a call takes no room in yaegi's frame, as *at would
		call = fmt.Sprintf("%s(%d); %s", t.helper("markLine", rt.MarkLine), check.Line(*t.at), call)
	}
	t.emit("if %s { %s }", condition, call)
	t.as(checks)
}

func (t *translator) poll() { t.failIf("*stop", t.helper("poll", rt.Poll)+"()") }

func (t *translator) keepHelper() string { return t.helper("keep", rt.Keep) }

// edge returns the statements that set the phis of a successor, into the given
// block. They act at once, so a value that is both read and set is saved first.
func (t *translator) edge(successor int, into *block) *block {
	to, outer := t.source.Succs[successor], t.block
	t.block = into
	defer func() { t.block = outer }()
	index := slices.Index(to.Preds, t.source)
	if successor == 1 && t.source.Succs[0] == to {
		index += 1 + slices.Index(to.Preds[index+1:], t.source)
	}
	var copies []statement
	for _, instr := range to.Instrs {
		phi, ok := instr.(*ssa.Phi)
		if !ok {
			break
		}
		value := t.operand(phi.Edges[index])
		if value == t.phis[phi].String() {
			continue
		}
		if slices.ContainsFunc(copies, func(s statement) bool { return strings.Contains(value, s.defines[0].String()) }) {
			value = t.temporary(phi.Type(), value)
		}
		copies = append(copies, statement{defines: []reg{t.phis[phi]}, code: value})
	}
	into.statements, into.successors = append(into.statements, copies...), []*block{t.starts[to]}
	return into
}

func (t *translator) branch(instr *ssa.If) {
	if comparison, ok := instr.Cond.(*ssa.BinOp); ok && t.isInlined(comparison) {
		t.block.condition = t.binary(comparison)
	} else {
		t.block.condition = t.inRegister(instr.Cond)
	}
	t.block.successors = []*block{t.edge(0, &block{}), t.edge(1, &block{})}
	t.out.blocks = append(t.out.blocks, t.block.successors[1], t.block.successors[0])
}
