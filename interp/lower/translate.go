package lower

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/gradbook/gradbook/interp/check"
	"github.com/gradbook/gradbook/interp/core"
)

// A translator turns one SSA function into core blocks. It spells out what Go does by
// itself: checks with the runtime's own panics, line marks, and a poll for interrupts in
// every loop and after every compiled call.
type translator struct {
	*lowerer
	out      *core.Function
	fn       *ssa.Function
	spans    spans
	at       *token.Pos // the latest position, for the line mark and for errors
	operands map[ssa.Value]*core.Expr
	tuples   map[ssa.Value][]core.Reg
	places   map[ssa.Value]*core.Expr // what an address points to
	homes    map[ssa.Value]*core.Expr // the Scope in which a captured variable was declared
	phis     map[*ssa.Phi]core.Reg    // assigned on each edge
	checked  map[any]*ssa.BasicBlock  // where a pointer, or a value and its index, was checked
	starts   map[*ssa.BasicBlock]*core.Block

	file   int // in a package's initialiser, the number of the file that it has come to
	source *ssa.BasicBlock
	block  *core.Block
}

func (l *lowerer) translate(fn *ssa.Function, at *token.Pos) *core.Function {
	t := &translator{
		lowerer: l, fn: fn, at: at, out: &core.Function{Results: l.statics(fn.Signature.Results())},
		operands: map[ssa.Value]*core.Expr{}, tuples: map[ssa.Value][]core.Reg{},
		places: map[ssa.Value]*core.Expr{}, homes: map[ssa.Value]*core.Expr{},
		phis: map[*ssa.Phi]core.Reg{}, checked: map[any]*ssa.BasicBlock{}, starts: map[*ssa.BasicBlock]*core.Block{},
	}
	*at, l.unit.Instance = fn.Pos(), l.fingerprints(fn.TypeArgs())
	for _, v := range fn.Params {
		t.operands[v] = t.parameter(v.Type())
	}
	for _, v := range fn.FreeVars {
		t.operands[v] = t.parameter(v.Type())
	}
	for _, v := range fn.FreeVars {
		if t.needsHome(v) {
			t.homes[v] = t.parameter(scopeType)
		}
	}
	checkArity(t.out.Params + len(t.out.Results))

	blocks, loopHeads := reversePostorder(fn)
	for _, b := range blocks {
		t.starts[b] = &core.Block{Loop: loopHeads[b]}
		for _, instr := range b.Instrs {
			if phi, ok := instr.(*ssa.Phi); ok {
				t.phis[phi] = t.define(phi)
			}
		}
	}
	t.spans = spansOf(fn)
	for _, b := range blocks {
		t.source, t.block = b, t.starts[b]
		t.out.Blocks = append(t.out.Blocks, t.block)
		instrs := order(b, t.spans)
		if loopHeads[b] {
			*at = loopPosition(b, *at)
			t.emit(core.Statement{Do: core.Poll, Line: t.line()})
		}
		for _, instr := range instrs {
			if instr.Pos().IsValid() {
				*at = instr.Pos()
			}
			t.followFile()
			t.instruction(instr)
		}
	}
	return t.out
}

// loopPosition returns a position in the loop of a head: that of its first instruction
// to have one, or else of the first for statement after the latest position.
func loopPosition(head *ssa.BasicBlock, latest token.Pos) token.Pos {
	instrs := head.Instrs
	if head.Comment == "rangeindex.loop" || head.Comment == "rangeiter.loop" { // which have no position
		instrs = slices.Concat(instrs, head.Succs[0].Instrs)
	}
	if i := slices.IndexFunc(instrs, func(i ssa.Instruction) bool {
		_, isPhi := i.(*ssa.Phi)
		return !isPhi && i.Pos().IsValid()
	}); i >= 0 {
		return instrs[i].Pos()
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

// parameter returns the next parameter. Its caller holds the value until the call ends.
func (t *translator) parameter(typ types.Type) *core.Expr {
	t.out.Params++
	return t.out.Use(t.out.Add(core.Register{Type: t.static(typ)}))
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

func (t *translator) emit(s core.Statement) { t.block.Statements = append(t.block.Statements, s) }

func (t *translator) latest() *core.Statement { return &t.block.Statements[len(t.block.Statements)-1] }

func assignment(r core.Reg, e *core.Expr) core.Statement {
	return core.Statement{Do: core.Assign, Defines: []core.Reg{r}, Args: []*core.Expr{e}}
}

// set gives a value a register, and assigns to it.
func (t *translator) set(v ssa.Value, e *core.Expr) { t.emit(assignment(t.define(v), e)) }

func (t *translator) newRegister(typ types.Type) core.Reg {
	return t.out.Add(core.Register{Type: t.static(typ), Heavy: t.isHeavy(typ)})
}

func (t *translator) isHeavy(typ types.Type) bool { return t.typeOf(typ).MayHoldTensors() }

func (t *translator) define(v ssa.Value) core.Reg {
	r := t.newRegister(v.Type())
	t.operands[v] = t.out.Use(r)
	return r
}

// temporary assigns to a new register.
func (t *translator) temporary(typ types.Type, e *core.Expr) *core.Expr {
	r := t.newRegister(typ)
	t.emit(assignment(r, e))
	return t.out.Use(r)
}

// line returns the line for a statement that may panic or make a tensor.
func (t *translator) line() int {
	if t.functions[t.fn].Cell == 0 && t.file == 0 {
		return 0
	}
	return check.Line(*t.at)
}

func (t *translator) check(g *core.Guard, args ...*core.Expr) {
	t.emit(core.Statement{Do: core.Check, Guard: g, Args: args, Line: t.line()})
}

// edge puts the statements that set the phis of a successor into the given block. They
// act at once, so a value that is both read and set is saved first.
func (t *translator) edge(successor int, into *core.Block) *core.Block {
	to, outer := t.source.Succs[successor], t.block
	t.block = into
	defer func() { t.block = outer }()
	index := slices.Index(to.Preds, t.source)
	if successor == 1 && t.source.Succs[0] == to {
		index += 1 + slices.Index(to.Preds[index+1:], t.source)
	}
	var copies []core.Statement
	assigned := core.Set{}
	for _, instr := range to.Instrs {
		phi, ok := instr.(*ssa.Phi)
		if !ok {
			break
		}
		value := t.operand(phi.Edges[index])
		if value.Kind == core.Read && value.Reg == t.phis[phi] {
			continue
		}
		if value.Kind == core.Read && assigned[value.Reg] {
			value = t.temporary(phi.Type(), value)
		}
		copies, assigned[t.phis[phi]] = append(copies, assignment(t.phis[phi], value)), true
	}
	into.Statements, into.Successors = append(into.Statements, copies...), []*core.Block{t.starts[to]}
	return into
}

func (t *translator) branch(instr *ssa.If) {
	if comparison, ok := instr.Cond.(*ssa.BinOp); ok && t.isInlined(comparison) {
		t.block.Condition = t.binary(comparison)
	} else {
		t.block.Condition = t.operand(instr.Cond)
	}
	t.block.Successors = []*core.Block{t.edge(0, &core.Block{}), t.edge(1, &core.Block{})}
	t.out.Blocks = append(t.out.Blocks, t.block.Successors[1], t.block.Successors[0])
}
