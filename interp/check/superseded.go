package check

import (
	"maps"
	"slices"
)

// Superseded returns the variables that this run of a cell can give up if it finds no
// room: those that its earlier run declared, that may hold tensors, and whose value it
// cannot read before it declares them again. readsThrough tells whether code that the checker cannot see,
// such as a closure in another variable, could read one. Call it before Commit.
func (c *Cell) Superseded(mayHold func(*Decl) bool, readsThrough func(other, variable *Decl) bool) (list []*Decl) {
	nb, judged := c.view.nb, map[*Decl]bool{}
	for i, d := range c.Variables {
		old := nb.names[d.Names[0]]
		if old == nil || !old.IsVariable() || !c.source.Repeats(old.Source) || judged[old] || !mayHold(old) {
			continue
		}
		judged[old] = true
		if !nb.reads(c.used[:c.usedBefore[i]], old, c.decls, readsThrough) {
			list = append(list, old)
		}
	}
	return list
}

// Uses returns the notebook's names that the cell's statements refer to.
func (c *Cell) Uses() []string { return slices.Concat(c.used, slices.Collect(maps.Keys(c.locals))) }

// Reads reports whether code that uses the names could read a variable.
func (nb *Notebook) Reads(names []string, variable *Decl, readsThrough func(other, variable *Decl) bool) bool {
	return nb.reads(names, variable, nil, readsThrough)
}

// reads takes the coming declarations to be the notebook's already.
func (nb *Notebook) reads(names []string, variable *Decl, coming []*Decl, readsThrough func(other, variable *Decl) bool) bool {
	own, methods := map[string]*Decl{}, map[string][]string{}
	for _, d := range coming {
		for _, name := range d.Names {
			own[name] = d
		}
		methods[d.receiver] = append(methods[d.receiver], d.Names...)
	}
	seen := set{}
	for queue := slices.Clone(names); len(queue) > 0; queue = queue[1:] {
		name := queue[0]
		d := own[name]
		if d == nil {
			d = nb.names[name]
		}
		if d == nil || seen[name] {
			continue
		}
		if d == variable || d.IsVariable() && readsThrough(d, variable) {
			return true
		}
		seen[name] = true
		queue = slices.AppendSeq(slices.AppendSeq(append(queue, methods[name]...), maps.Keys(nb.methods[name])), maps.Keys(d.uses))
	}
	return false
}
