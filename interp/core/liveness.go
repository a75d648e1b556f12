package core

import (
	"maps"
	"slices"
)

// EachRead calls visit with each register that e reads. A nil e reads none.
func (e *Expr) EachRead(visit func(Reg)) {
	if e == nil {
		return
	}
	if e.Kind == Read {
		visit(e.Reg)
	}
	for _, arg := range e.Args {
		arg.EachRead(visit)
	}
}

// EachRead calls visit with each register that s reads.
func (s *Statement) EachRead(visit func(Reg)) {
	for _, arg := range s.Args {
		arg.EachRead(visit)
	}
}

// A Set is a set of registers.
type Set map[Reg]bool

func (live Set) add(r Reg) { live[r] = true }

// Sorted lists the registers in order.
func (live Set) Sorted() []Reg { return slices.Sorted(maps.Keys(live)) }

// stepBack turns the registers that are live after a statement into those that are
// live before it.
func (live Set) stepBack(s *Statement) {
	for _, r := range s.Defines {
		delete(live, r)
	}
	s.EachRead(live.add)
}

// Liveness holds, for each block, the registers whose values at its start are used.
type Liveness map[*Block]Set

// atEnd returns the registers that are live after a block's last statement.
func (in Liveness) atEnd(b *Block) Set {
	live := Set{}
	for _, next := range b.Successors {
		maps.Copy(live, in[next])
	}
	b.Condition.EachRead(live.add)
	return live
}

// Liveness finds the live registers.
func (f *Function) Liveness() Liveness {
	in := Liveness{}
	for changed := true; changed; {
		changed = false
		for _, b := range slices.Backward(f.Blocks) {
			live := in.atEnd(b)
			for i := range slices.Backward(b.Statements) {
				live.stepBack(&b.Statements[i])
			}
			changed = changed || len(live) != len(in[b])
			in[b] = live
		}
	}
	return in
}

// ResultCells returns the registers that point to the results of a function that defers,
// which a recovered call returns. It is empty for any other function.
func (f *Function) ResultCells() (cells []Reg) {
	for _, b := range f.Blocks {
		for i := range b.Statements {
			if s := &b.Statements[i]; s.Is(ResultsAt) {
				s.EachRead(func(r Reg) { cells = append(cells, r) })
			}
		}
	}
	return cells
}

// Carried returns the registers that a call takes along when it changes tiers, which it
// does at the start of a Loop block.
func (f *Function) Carried() []Reg {
	if !slices.ContainsFunc(f.Blocks, func(b *Block) bool { return b.Loop }) {
		return nil
	}
	carried := Set{}
	for b, live := range f.Liveness() {
		if b.Loop {
			maps.Copy(carried, live)
		}
	}
	for _, r := range f.ResultCells() {
		carried.add(r)
	}
	return carried.Sorted()
}
