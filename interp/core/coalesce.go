package core

import (
	"maps"
	"slices"
)

// copied returns the two registers of a statement that only copies one to the other.
// Parameters stay where the caller puts them.
func (f *Function) copied(s *Statement) (to, from Reg, ok bool) {
	if s.Do != Assign || s.Args[0].Kind != Read {
		return 0, 0, false
	}
	to, from = s.Defines[0], s.Args[0].Reg
	return to, from, int(from) >= f.Params && f.Registers[to] == f.Registers[from]
}

// Coalesce removes each copy between two registers that never hold different live values,
// by making them one. So a loop's counter is computed in place.
func (f *Function) Coalesce() {
	var copies [][2]Reg
	clashes := map[Reg]Set{} // for each register of a copy
	for _, b := range f.Blocks {
		for i := range b.Statements {
			if to, from, ok := f.copied(&b.Statements[i]); ok {
				copies, clashes[to], clashes[from] = append(copies, [2]Reg{to, from}), Set{}, Set{}
			}
		}
	}
	if len(copies) == 0 {
		return
	}
	f.findClashes(clashes)

	merged := map[Reg]Reg{}
	find := func(r Reg) Reg {
		for next, ok := merged[r]; ok; next, ok = merged[r] {
			r = next
		}
		return r
	}
	// Later copies tend to be those of inner loops' back edges, which matter most.
	for _, c := range slices.Backward(copies) {
		if to, from := find(c[0]), find(c[1]); to != from && !clashes[to][from] {
			merged[from] = to
			maps.Copy(clashes[to], clashes[from])
			for r := range clashes[from] {
				clashes[find(r)].add(to)
			}
		}
	}
	f.rename(find)
}

// findClashes notes, among the registers that have a set, each that is assigned while
// another is live.
func (f *Function) findClashes(clashes map[Reg]Set) {
	in := f.Liveness()
	for _, b := range f.Blocks {
		live := in.atEnd(b)
		for i := range slices.Backward(b.Statements) {
			s := &b.Statements[i]
			_, from, isCopy := f.copied(s)
			for _, r := range s.Defines {
				live.add(r)
			}
			for _, r := range s.Defines {
				if clashes[r] == nil {
					continue
				}
				for other := range live {
					if other != r && clashes[other] != nil && (!isCopy || other != from) {
						clashes[r].add(other)
						clashes[other].add(r)
					}
				}
			}
			live.stepBack(s)
		}
	}
}

// rename replaces registers, and drops the copies that have become idle.
func (f *Function) rename(name func(Reg) Reg) {
	var renamed func(e *Expr) *Expr
	all := func(list []*Expr) []*Expr {
		list = slices.Clone(list)
		for i, e := range list {
			list[i] = renamed(e)
		}
		return list
	}
	renamed = func(e *Expr) *Expr {
		if e == nil || e.Kind != Read && e.Args == nil {
			return e
		}
		c := *e
		if c.Args = all(e.Args); e.Kind == Read {
			c.Reg = name(e.Reg)
		}
		return &c
	}
	for _, b := range f.Blocks {
		for i := range b.Statements {
			s := &b.Statements[i]
			s.Args = all(s.Args)
			for j, r := range s.Defines {
				s.Defines[j] = name(r)
			}
		}
		b.Condition = renamed(b.Condition)
		b.Statements = slices.DeleteFunc(b.Statements, func(s Statement) bool {
			to, from, ok := f.copied(&s)
			return ok && to == from
		})
	}
}
