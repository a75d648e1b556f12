package interp

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/gradbook/gradbook/interp/check"
	"github.com/gradbook/gradbook/interp/rt"
)

// When a cell runs again, the variables of its last run keep their values until their
// statements replace them. They are given up sooner only to make room for a tensor.

func (s *Session) mayHoldTensors(variable *check.Decl) bool {
	return s.variables[variable].Type.MayHoldTensors()
}

// readsThrough reports whether using one variable could run code that reads another
// by name.
func (s *Session) readsThrough(other, variable *check.Decl) bool {
	runsCode := func(t *rt.Type) bool { return t.Kind == reflect.Func || t.Kind == reflect.Interface }
	return s.shared[s.variables[variable]] && s.variables[other].Type.Reaches(runsCode)
}

// relieve gives up one superseded variable, because an allocation is so many bytes
// short of room. It reports false if none would help.
func (s *Session) relieve(short int64) (gaveUp bool) {
	rt.Thawed(func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if r := s.running; r != nil {
			if d := r.leastMissed(short); d != nil {
				r.giveUp(d)
				gaveUp = true
			}
		}
	})
	return gaveUp
}

// leastMissed returns the superseded variable that holds the most, so that the fewest
// have to go. What a closure or a channel holds cannot be seen, and those come last.
func (r *run) leastMissed(short int64) *check.Decl {
	var candidates []*check.Decl
	sizes, total, hidden := map[*check.Decl]int64{}, int64(0), false
	for _, d := range r.superseded {
		if r.notebook.Lookup(d.Names[0]) != d || r.goroutineReads(d) {
			continue
		}
		_, sizes[d] = r.holdings(d)
		hides := r.Session.variables[d].MayHideTensors()
		if sizes[d] > 0 || hides {
			candidates, total, hidden = append(candidates, d), total+sizes[d], hidden || hides
		}
	}
	if len(candidates) == 0 || total < short && !hidden {
		return nil
	}
	return slices.MaxFunc(candidates, func(a, b *check.Decl) int { return cmp.Compare(sizes[a], sizes[b]) })
}

// goroutineReads reports whether a goroutine of an earlier cell could read a variable.
func (r *run) goroutineReads(d *check.Decl) bool {
	if !r.shared[r.Session.variables[d]] {
		return false
	}
	for job := range rt.Busy() {
		if job != r.job && r.notebook.Reads(job.Uses, d, r.readsThrough) {
			return true
		}
	}
	return false
}

func (r *run) giveUp(d *check.Decl) {
	name, v := d.Names[0], r.Session.variables[d]
	if !r.shared[v] {
		v.Clear()
	}
	r.givenUp = append(r.givenUp, name)
	r.discard(r.notebook.Drop(name, r.whyGivenUp(name)), nil)
}

func (e *execution) whyGivenUp(name string) string {
	return fmt.Sprintf("%s has no value: the old one was given up to make room, and its declaration in cell %d has not finished", name, e.cell.Number)
}

// lost tells what a failed cell has given up and not declared again, or returns "".
func (e *execution) lost() string {
	e.mu.Lock()
	defer e.mu.Unlock()
	names := slices.DeleteFunc(slices.Clone(e.givenUp), func(name string) bool { return e.notebook.Lookup(name) != nil })
	if len(names) == 0 {
		return ""
	}
	slices.Sort(names)
	return "To make room, this run gave up what the cell's last run had put in: " + strings.Join(names, ", ")
}
