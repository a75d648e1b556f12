package lower

import (
	"maps"
	"reflect"
	"slices"
	"strings"
)

type regSet map[reg]bool

// stepBack turns the registers that are live after a statement into those that are
// live before it.
func (live regSet) stepBack(s statement) {
	for _, r := range s.defines {
		delete(live, r)
	}
	for r := range registersIn(s.code) {
		live[r] = true
	}
}

// liveness holds, for each block, the registers whose values at its start are used.
type liveness map[*block]regSet

// atEnd returns the registers that are live after a block's last statement.
func (in liveness) atEnd(b *block) regSet {
	live := regSet{}
	for _, next := range b.successors {
		maps.Copy(live, in[next])
	}
	live.stepBack(statement{code: b.condition})
	return live
}

func (f *function) liveness() liveness {
	in := liveness{}
	for changed := true; changed; {
		changed = false
		for _, b := range slices.Backward(f.blocks) {
			live := in.atEnd(b)
			for _, s := range slices.Backward(b.statements) {
				live.stepBack(s)
			}
			changed = changed || len(live) != len(in[b])
			in[b] = live
		}
	}
	return in
}

// coalesce removes each copy r = t whose t is computed just for it, in the same
// block, while r is free.
func (f *function) coalesce() {
	in := f.liveness()
	for _, b := range f.blocks {
		live := in.atEnd(b)
		for i := len(b.statements) - 1; i >= 0; i-- {
			s := b.statements[i]
			from := slices.Collect(registersIn(s.code))
			isCopy := len(s.defines) == 1 && len(from) == 1 && s.code == from[0].String()
			if isCopy && !live[from[0]] && f.registers[from[0]].typ == f.registers[s.defines[0]].typ && retarget(b.statements[:i], from[0], s.defines[0]) {
				b.statements = slices.Delete(b.statements, i, i+1)
			} else {
				live.stepBack(s)
			}
		}
	}
}

// retarget makes the statements compute into to what they computed into from, if
// to is not in use from there on.
func retarget(statements []statement, from, to reg) bool {
	for i, s := range slices.Backward(statements) {
		if at := slices.Index(s.defines, from); at >= 0 && !slices.Contains(s.defines, to) {
			s.defines[at] = to
			for j := i + 1; j < len(statements); j++ {
				statements[j].code = strings.ReplaceAll(statements[j].code, from.String(), to.String())
			}
			return true
		}
		if slices.Contains(s.defines, to) || strings.Contains(s.code, to.String()) {
			return false
		}
	}
	return false
}

// release zeroes each heavy register where its value dies, so that a sweep finds
// only what the program can still use. Each edge out of a condition has a block of
// its own for that.
func (f *function) release() {
	in := f.liveness()
	zeroes := func(candidates, live regSet) (list []statement) {
		for _, r := range slices.Sorted(maps.Keys(candidates)) {
			if r != blank && f.registers[r].heavy && !live[r] {
				list = append(list, statement{defines: []reg{r}, code: f.zero(f.registers[r].typ).String()})
			}
		}
		return list
	}
	onEntry := map[*block][]statement{}
	for _, b := range f.blocks {
		live := in.atEnd(b)
		if b.condition != "" {
			for _, next := range b.successors {
				onEntry[next] = zeroes(live, in[next])
			}
		}
		var reversed []statement
		for i, s := range slices.Backward(b.statements) {
			touched := regSet{}
			touched.stepBack(s)
			for _, r := range s.defines {
				touched[r] = true
			}
			if len(b.successors) > 0 || i < len(b.statements)-2 { // a return releases everything
				reversed = append(reversed, zeroes(touched, live)...)
			}
			reversed = append(reversed, s)
			live.stepBack(s)
		}
		slices.Reverse(reversed)
		b.statements = reversed
	}
	for b, list := range onEntry {
		b.statements = append(list, b.statements...)
	}
}

// allocate returns the register whose variable each register uses. yaegi makes
// every variable anew at each call, so fewer is faster.
func (f *function) allocate() (home []reg) {
	shared := regSet{} // those that live across blocks
	for _, live := range f.liveness() {
		maps.Copy(shared, live)
	}
	owner := map[reg]*block{}
	last := map[reg]int{}
	for _, b := range f.blocks {
		for i, s := range b.withCondition() {
			for _, r := range s.registers() {
				shared[r] = shared[r] || owner[r] != nil && owner[r] != b
				owner[r], last[r] = b, i
			}
		}
	}
	home = make([]reg, len(f.registers))
	for r := range home {
		home[r] = reg(r)
	}
	free := map[reflect.Type][]reg{}
	placed := regSet{}
	for _, b := range f.blocks {
		for i, s := range b.withCondition() {
			for _, r := range s.registers() {
				if r == blank || shared[r] || int(r) < f.params || placed[r] {
					continue
				}
				pool := free[f.registers[r].typ]
				if placed[r] = true; len(pool) > 0 {
					home[r], free[f.registers[r].typ] = pool[len(pool)-1], pool[:len(pool)-1]
				}
			}
			for _, r := range s.registers() {
				if placed[r] && last[r] == i {
					free[f.registers[r].typ], last[r] = append(free[f.registers[r].typ], home[r]), -1
				}
			}
		}
	}
	return home
}
