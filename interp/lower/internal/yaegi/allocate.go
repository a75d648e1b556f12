package yaegi

import (
	"maps"
	"reflect"

	"github.com/gradbook/gradbook/interp/core"
)

// allocate returns the register whose variable each register uses. Those that do not
// outlive a block share: yaegi makes every variable anew at each call, so fewer is faster.
func allocate(f *core.Function, carried []core.Reg) (home []core.Reg) {
	apart := core.Set{}
	for _, live := range f.Liveness() {
		maps.Copy(apart, live)
	}
	for _, r := range carried {
		apart[r] = true
	}
	owner, last := map[core.Reg]*core.Block{}, map[core.Reg]int{}
	for _, b := range f.Blocks {
		for i, registers := range mentions(b) {
			for _, r := range registers {
				apart[r] = apart[r] || owner[r] != nil && owner[r] != b
				owner[r], last[r] = b, i
			}
		}
	}
	home = make([]core.Reg, len(f.Registers))
	for r := range home {
		home[r] = core.Reg(r)
	}
	free, placed := map[reflect.Type][]core.Reg{}, core.Set{}
	for _, b := range f.Blocks {
		for i, registers := range mentions(b) {
			for _, r := range registers {
				if r == core.Blank || apart[r] || int(r) < f.Params || placed[r] {
					continue
				}
				pool := free[f.Registers[r].Type]
				if placed[r] = true; len(pool) > 0 {
					home[r], free[f.Registers[r].Type] = pool[len(pool)-1], pool[:len(pool)-1]
				}
			}
			for _, r := range registers {
				if placed[r] && last[r] == i {
					free[f.Registers[r].Type], last[r] = append(free[f.Registers[r].Type], home[r]), -1
				}
			}
		}
	}
	return home
}

// mentions returns the registers of each step of a block: its entry, its statements and
// its condition.
func mentions(b *core.Block) [][]core.Reg {
	steps := [][]core.Reg{b.Releases}
	note := func(r core.Reg) { steps[len(steps)-1] = append(steps[len(steps)-1], r) }
	for i := range b.Statements {
		steps = append(steps, append([]core.Reg{}, b.Statements[i].Defines...))
		b.Statements[i].EachRead(note)
	}
	steps = append(steps, nil)
	b.Condition.EachRead(note)
	return steps
}
