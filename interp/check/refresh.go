package check

import (
	"maps"
	"slices"
	"strings"
)

// A Refresh is the outcome of checking the dependants of a Change again.
type Refresh struct {
	*Unit           // the dependants that still compile
	Checked []*Decl // all of them
}

// Refresh checks again whatever depends on a change, and marks what no longer
// compiles as stale. It returns nil if nothing depends on it.
func (nb *Notebook) Refresh(change *Change) *Refresh {
	v := nb.newView()
	v.roots, v.bodies = nb.dependants(change), true
	if len(v.roots) == 0 {
		return nil
	}
	for _, d := range v.roots {
		v.retried[d] = true
	}
	r := &Refresh{Checked: v.roots}
	r.Unit, _ = v.check(nil)
	var working []*Decl
	for _, d := range v.roots {
		if v.broken[d] != "" && d.Stale == "" {
			nb.nowStale = append(nb.nowStale, d)
		}
		if d.Stale = v.broken[d]; d.Stale == "" {
			d.uses, working = r.used(d.node), append(working, d)
		}
	}
	nb.noteAll(r.Unit, working, newChange())
	r.Unit = v.probe(v.watchErrors(r.Unit))
	return r
}

// Fail marks all that was checked as stale, when it could not be compiled after all.
func (nb *Notebook) Fail(r *Refresh, err error) {
	for _, d := range r.Checked {
		if d.Stale == "" && !d.IsVariable() {
			d.Stale, nb.nowStale = err.Error(), append(nb.nowStale, d)
		}
	}
}

// Notices names what has become stale since the last call, and still is.
func (nb *Notebook) Notices() (lines []string) {
	for _, d := range nb.nowStale {
		if d.Stale != "" && d.Source.Cell != 0 && nb.names[d.Names[0]] == d {
			lines = append(lines, StaleMessage(strings.Join(d.Names, ", "), d, d.Stale))
		}
	}
	nb.nowStale = nil
	return slices.Compact(lines)
}

// dependants returns the declarations that use a changed name or package, the stale ones that
// mention a declared name, and in turn those that use any of these.
func (nb *Notebook) dependants(change *Change) (list []*Decl) {
	changed, found := maps.Clone(change.names), map[*Decl]bool{}
	affected := func(d *Decl) bool {
		for _, path := range d.imports {
			if change.packages[path] {
				return true
			}
		}
		if d.Stale != "" {
			return intersect(d.mentions, change.touched) || intersect(d.mentions, changed)
		}
		return intersect(d.uses, changed)
	}
	for more := len(change.touched)+len(changed)+len(change.packages) > 0; more; {
		more = false
		for name, d := range nb.names {
			if found[d] || change.touched[name] || d.Source == change.by || !affected(d) {
				continue
			}
			found[d], list, more = true, append(list, d), true
			for _, name := range d.Names {
				changed[name] = true
			}
			if d.receiver != "" { // it may leave or join the method set
				changed[d.receiver] = true
			}
		}
	}
	slices.SortFunc(list, func(a, b *Decl) int { return int(a.node.Pos() - b.node.Pos()) })
	return list
}

func intersect(a, b set) bool {
	if len(a) > len(b) {
		a, b = b, a
	}
	for name := range a {
		if b[name] {
			return true
		}
	}
	return false
}
