package export

import (
	"fmt"
	"go/token"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// slice returns the statements that a library needs: those that declare or assign to a
// variable that its declarations use, and so on from those. What a statement changes through a
// call is unknown, and may be hours of training or the saving of a checkpoint. So such
// statements are left out, with a warning.
func (x *exporter) slice() (wanted map[int]bool, warnings []string) {
	needed, wanted := map[*entity]bool{}, map[int]bool{}
	assigners := map[*entity][]*line{}
	for _, l := range x.lines {
		for _, e := range l.assigns {
			assigners[e] = append(assigners[e], l)
		}
	}
	var need func(e *entity)
	want := func(l *line) {
		if !wanted[l.statement] {
			wanted[l.statement] = true
			for _, e := range append(x.entitiesIn(l.text), l.assigns...) {
				need(e)
			}
		}
	}
	need = func(e *entity) {
		if e == nil || needed[e] {
			return
		}
		needed[e] = true
		for _, l := range assigners[e] {
			want(l)
		}
		for _, b := range e.bodies {
			for _, used := range b.bound {
				need(used)
			}
		}
	}
	exported := false
	for name, e := range x.current {
		if e.kind != variable && len(e.bodies) > 0 {
			exported = exported || e.kind != method && token.IsExported(name)
			for _, used := range e.last().bound {
				if used != nil && (used.kind == variable || used != x.current[used.name]) {
					need(used)
				}
			}
		}
	}
	for _, l := range x.lines {
		if l.always {
			want(l)
		}
	}

	unseen := map[string]bool{}
	for _, l := range x.lines {
		for _, e := range x.entitiesIn(l.text) {
			if !wanted[l.statement] && needed[e] && e.kind == variable && !isBasic(e.t, ^0) {
				unseen[e.name] = true
			}
		}
	}
	if len(unseen) > 0 {
		warnings = append(warnings, fmt.Sprintf("the package sets up %s as the notebook does, but leaves out the calls that may change them, "+
			"such as training; load the weights with nn.Load", strings.Join(slices.Sorted(maps.Keys(unseen)), ", ")))
	}
	if !exported {
		warnings = append(warnings, "no type, function or constant has a name that starts with a capital, so other packages can use none")
	}
	return wanted, warnings
}

func (x *exporter) entitiesIn(text string) (list []*entity) {
	for _, index := range marked(text, markEntity) {
		i, _ := strconv.Atoi(index)
		list = append(list, x.entities[i])
	}
	return list
}
