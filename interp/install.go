package interp

import (
	"maps"
	"slices"

	"github.com/gradbook/gradbook/interp/check"
	"github.com/gradbook/gradbook/interp/lower"
	"github.com/gradbook/gradbook/interp/rt"
)

// apply makes a change to the declarations take effect: it installs their code, if
// any, and compiles again what depends on them.
func (s *Session) apply(change *check.Change, program *lower.Program) {
	installed := map[*rt.Slot]bool{}
	renew := program != nil && s.install(program, installed)
	retired := change.Removed
	if refresh := s.notebook.Refresh(change); refresh != nil {
		if program, err := s.lower(refresh.Unit, (&hooks{}).table()); err != nil {
			s.notebook.Fail(refresh, err)
		} else {
			renew = s.install(program, installed) || renew
		}
		retired = append(slices.Clone(retired), refresh.Checked...)
	}
	s.discard(change, func(slot *rt.Slot, d *check.Decl) bool { return !installed[slot] && slices.Contains(retired, d) })
	if renew {
		s.universe.Renew()
	}
}

// install reports whether values in interfaces are now out of date.
func (s *Session) install(program *lower.Program, installed map[*rt.Slot]bool) (renew bool) {
	for slot, definition := range program.Definitions {
		slot.Set(definition.Function)
		s.slots[slot], installed[slot] = definition.Decl, true
	}
	for t, methods := range program.Methods {
		renew = t.SetMethods(methods) || renew
	}
	for _, instance := range program.Instances {
		s.notebook.Remember(instance.Object, instance.TypeArgs)
	}
	for _, v := range program.Shared {
		s.shared[v] = true
	}
	return renew
}

// discard lets go of the values that a change has removed, and empties the slots
// that are obsolete.
func (s *Session) discard(change *check.Change, obsolete func(*rt.Slot, *check.Decl) bool) {
	for _, d := range change.Removed {
		name := d.Names[0]
		if v := s.variables[d]; v != nil && v != s.variables[s.notebook.Lookup(name)] {
			v.Unbind(s.notebook.Absence(name))
		}
		delete(s.variables, d)
		d.Release()
	}
	if obsolete == nil {
		return
	}
	maps.DeleteFunc(s.slots, func(slot *rt.Slot, d *check.Decl) bool {
		if !obsolete(slot, d) {
			return false
		}
		if name := d.Names[0]; d.Stale != "" {
			slot.Retire(check.StaleMessage(name, d, d.Stale))
		} else {
			slot.Retire(s.notebook.Absence(name))
		}
		return true
	})
}
