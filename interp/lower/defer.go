package lower

import (
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"

	"github.com/gradbook/gradbook/interp/core"
	"github.com/gradbook/gradbook/interp/rt"
)

var (
	deferrals = core.Operation{Name: core.Deferrals, Op: rt.Deferrals}
	runDefers = core.Operation{Name: core.RunDefers, Op: rt.RunDefers}
)

func (t *translator) postpone(i *ssa.Defer) {
	callee := i.Call.StaticCallee()
	inSync := callee != nil && strings.HasPrefix(callee.String(), "(*sync.")
	frees := isBuiltin(&i.Call, "close") || inSync && slices.Contains([]string{"Unlock", "RUnlock", "Done"}, callee.Name())
	list := i.DeferStack // in the body of a range over a function, it is the outer call's
	if list == nil {
		list = ssa.NewConst(nil, opaque) // a key for the register
		t.apply(list, deferrals)
	}
	t.schedule(core.Operation{Name: core.Defer, Op: rt.Defer(frees), Frees: frees}, &i.Call, t.operands[list])
}

// resultCells returns the variables of the results, in a function that defers.
func (t *translator) resultCells() (cells []ssa.Value) {
	if t.fn.Recover == nil {
		return nil
	}
	for _, instr := range t.fn.Recover.Instrs {
		if load, ok := instr.(*ssa.UnOp); ok {
			cells = append(cells, load.X)
		}
	}
	return cells
}

// noteResults tells the runtime where the results are that a recovered call returns,
// once the last of their variables exists.
func (t *translator) noteResults(made *ssa.Alloc) {
	if cells := t.resultCells(); len(cells) > 0 && cells[len(cells)-1] == made {
		t.apply(nil, core.Operation{Name: core.ResultsAt, Op: rt.ResultsAt}, cells...)
	}
}

// leave emits a return. go/ssa leaves out the running of the deferred calls if all the
// defer statements stand in ranges over functions.
func (t *translator) leave(i *ssa.Return) {
	results := t.operandsOf(i.Results)
	if t.fn.Recover != nil && !slices.ContainsFunc(i.Block().Instrs, func(instr ssa.Instruction) bool {
		_, ok := instr.(*ssa.RunDefers)
		return ok
	}) {
		t.apply(nil, runDefers)
		for n, cell := range t.resultCells() {
			results[n] = t.temporary(i.Results[n].Type(), t.place(cell))
		}
	}
	t.emit(core.Statement{Do: core.Return, Args: results})
}
