package fast

import (
	"slices"

	"github.com/gradbook/gradbook/interp/core"
)

// largestLocal is the size up to which a variable may lie in the frame.
const largestLocal = 1024

// usage is how a function uses its registers.
type usage struct {
	reads, writes map[core.Reg]int
	calls         bool // or applies an operation, which may
	carried       []core.Reg
	cells         []core.Reg
	// local holds each register that is set by New, and whose address goes nowhere. What it
	// points to lies in the frame.
	local core.Set
	// appended maps each slice of a local array that serves only as the elements of an append
	// to that array, which is then lent. No such slice is made.
	appended map[core.Reg]core.Reg
	lent     core.Set
	// private holds each map that no other code can reach before the function returns.
	private  core.Set
	absorbed core.Set // those that have become trees
}

func survey(f *core.Function) *usage {
	u := &usage{
		reads: map[core.Reg]int{}, writes: map[core.Reg]int{}, carried: f.Carried(), cells: f.ResultCells(),
		local: core.Set{}, appended: map[core.Reg]core.Reg{}, lent: core.Set{}, private: core.Set{}, absorbed: core.Set{},
	}
	elements := core.Set{}
	for _, b := range f.Blocks {
		b.Condition.EachRead(func(r core.Reg) { u.reads[r]++ })
		for i := range b.Statements {
			s := &b.Statements[i]
			s.EachRead(func(r core.Reg) { u.reads[r]++ })
			u.calls = u.calls || s.Do == core.Call || s.Do == core.Apply
			for _, r := range s.Defines {
				u.writes[r]++
			}
			if s.Do == core.Assign && s.Args[0].Kind == core.New && s.Args[0].Type.Elem().Size() <= largestLocal {
				u.local[s.Defines[0]] = true
			}
			if s.Is(core.MakeMap) {
				u.private[s.Defines[0]] = true
			}
			if s.Is(core.Append) && s.Args[1].Kind == core.Read {
				elements[s.Args[1].Reg] = true
			}
		}
	}
	for r, n := range u.writes {
		if n > 1 {
			delete(u.local, r)
			delete(u.private, r)
		}
	}
	for _, b := range f.Blocks {
		u.noteEscapes(b.Condition, false)
		for i := range b.Statements {
			u.surveyStatement(&b.Statements[i], elements)
		}
	}
	for slice, array := range u.appended {
		if u.lent[array] = u.local[array]; !u.local[array] {
			delete(u.appended, slice)
		}
	}
	return u
}

func (u *usage) surveyStatement(s *core.Statement, elements core.Set) {
	others := s.Args
	if s.Is(core.Lookup) || s.Is(core.Update) || s.Is(core.Delete) || s.Is(core.Range) || s.Do == core.Assign && s.Args[0].Kind == core.Length {
		others = s.Args[1:]
	}
	for _, arg := range others {
		if s.Do != core.Return {
			arg.EachRead(func(r core.Reg) { delete(u.private, r) })
		}
	}
	if s.Do == core.Assign && s.Args[0].Kind == core.Whole && s.Args[0].Args[0].Kind == core.Deref {
		slice, array := s.Defines[0], s.Args[0].Args[0].Args[0]
		if _, carried := slices.BinarySearch(u.carried, slice); elements[slice] && u.once(slice) && !carried && array.Kind == core.Read {
			u.appended[slice] = array.Reg
			return
		}
	}
	for _, arg := range s.Args {
		if !s.Is(core.ResultsAt) {
			u.noteEscapes(arg, false)
		}
	}
}

// noteEscapes strikes from the locals those whose address e gives away.
func (u *usage) noteEscapes(e *core.Expr, addressed bool) {
	switch {
	case e == nil:
	case e.Kind == core.Read:
		delete(u.local, e.Reg)
	case e.Kind == core.Deref && e.Args[0].Kind == core.Read && !addressed:
	default:
		for _, arg := range e.Args {
			u.noteEscapes(arg, addressed || e.Kind == core.Address || e.Kind == core.Whole)
		}
	}
}

// returned chooses a register to live in the slot of a function's only result. It passes
// over those that the return will absorb.
func (u *usage) returned(f *core.Function) (r core.Reg, ok bool) {
	if len(f.Results) != 1 || len(u.cells) > 0 {
		return 0, false
	}
	for _, b := range f.Blocks {
		last := len(b.Statements) - 1
		if last < 0 || b.Statements[last].Do != core.Return || b.Statements[last].Args[0].Kind != core.Read {
			continue
		}
		r = b.Statements[last].Args[0].Reg
		if int(r) >= f.Params && f.Registers[r].Type == f.Results[0] && (!u.once(r) || last == 0 || b.Statements[last-1].Do != core.Assign) {
			return r, true
		}
	}
	return 0, false
}

// once reports whether a register is set once and read once.
func (u *usage) once(r core.Reg) bool { return u.reads[r] == 1 && u.writes[r] == 1 }
