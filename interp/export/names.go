package export

import (
	"go/types"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// A notebook may declare a name again, and a program may not. So each name stands for a series
// of entities, which get names of their own:
//
//   - A variable of the same type stays one entity, and its declaration becomes an assignment.
//   - A function or method of the same signature stays one entity too, and gets another body.
//     The program calls it through a variable, which it sets where the notebook declared it.
//   - Anything else is a new entity, and so is, or has a new body, all that depended on it.
//
// A declaration is bound to the entities of its names only when a statement reaches it. So one
// that was replaced before it was used leaves no trace.

type kind int

const (
	variable kind = iota
	function
	method
	typeOrConstant
)

// An entity is something that the program declares.
type entity struct {
	index   int
	name    string // in the notebook; a method's is "Type.Method"
	final   string // in the program
	kind    kind
	meaning string // what must stay the same for a declaration to continue it; "" if unknown

	def      *def
	bodies   []*body
	outdated bool // def, or something that it uses, is newer than the last body

	t                   types.Type // of a variable
	typeText            string
	cells               map[*cell]bool // whose statements use it
	global              bool           // a declaration uses it
	captured, addressed bool
	declarations        int
}

// A def is a declaration as it was written, other than of a variable.
type def struct {
	order     int
	names     []string
	kind      kind
	text      string
	header    []string // the names that its signature uses, or all if it can have no other body
	signature *signature
	addressed []string           // the variables whose address it takes
	variables map[string]*entity // of its own cell, while that is being read
	where     string
}

type signature struct {
	receiver, results string
	parameters        []string
}

// A body is a def whose names are bound.
type body struct {
	def    *def
	owners []*entity
	bound  map[string]*entity
}

type names struct {
	current   map[string]*entity
	methods   map[string][]string // the names of each type's methods
	entities  []*entity
	bodies    []*body
	defs      int
	unsettled bool

	words, declared, builtins map[string]bool   // the identifiers: all, those that it declares, and Go's own
	packages                  map[string]string // the name under which each path was first used
}

func newNames() names {
	return names{
		current: map[string]*entity{}, methods: map[string][]string{}, packages: map[string]string{},
		words: map[string]bool{}, declared: map[string]bool{}, builtins: map[string]bool{},
	}
}

func (n *names) suggest(path, name string) {
	if n.packages[path] == "" {
		n.packages[path] = name
	}
}

func (n *names) newEntity(name string, kind kind, meaning string, d *def) *entity {
	e := &entity{index: len(n.entities), name: name, kind: kind, meaning: meaning, def: d, cells: map[*cell]bool{}}
	n.entities = append(n.entities, e)
	return e
}

func (e *entity) mark() string { return mark(markEntity, strconv.Itoa(e.index)) }

func (e *entity) last() *body { return e.bodies[len(e.bodies)-1] }

// declare enters a def, given the meaning of each of its names.
func (n *names) declare(d *def, meanings []string) {
	same := true
	for i, name := range d.names {
		old := n.current[name]
		same = same && old != nil && old.kind == d.kind && (old.meaning == meanings[i] || old.meaning == "" && old.def.text == d.text)
	}
	for i, name := range d.names {
		switch old := n.current[name]; {
		case !same:
			n.replace(name, n.newEntity(name, d.kind, meanings[i], d))
		case d.kind != typeOrConstant && old.def.text != d.text:
			old.def, old.outdated = d, true
		}
		if owner, _, isMethod := strings.Cut(name, "."); isMethod && !slices.Contains(n.methods[owner], name) {
			n.methods[owner] = append(n.methods[owner], name)
		}
	}
	n.unsettled = true
}

// replace gives a name a new meaning, or none.
func (n *names) replace(name string, with *entity) {
	old := n.current[name]
	if n.current[name] = with; with == nil {
		delete(n.current, name)
	}
	n.unsettled = true
	if old == nil || old.kind != variable && len(old.bodies) == 0 || old.kind == variable && !old.global {
		return
	}
	for _, other := range slices.Sorted(maps.Keys(n.current)) {
		e := n.current[other]
		switch {
		case len(e.bodies) == 0 || e.last().bound[name] != old || slices.Contains(e.last().owners, old):
		case slices.Contains(e.def.header, name):
			n.replace(other, n.newEntity(other, e.kind, "", e.def))
		default:
			e.outdated = true
		}
	}
}

// works reports whether a name's declaration compiles, as the notebook stands.
func (x *exporter) works(name string) bool {
	d := x.checker.Lookup(name)
	return d != nil && d.Stale == "" && x.current[name] != nil
}

// use makes an entity a part of the program, with all that it uses.
func (x *exporter) use(e *entity) {
	if e.kind == variable || len(e.bodies) > 0 && !e.outdated {
		return
	}
	b := &body{def: e.def, bound: map[string]*entity{}}
	for _, name := range e.def.names {
		owner := x.current[name]
		if name == e.name {
			owner = e
		} else if owner == nil || owner.def != e.def || len(owner.bodies) > 0 { // the rest of its group has moved on
			owner = x.newEntity(name, e.kind, "", e.def)
		}
		owner.bodies, owner.outdated = append(owner.bodies, b), false
		b.owners, b.bound[name] = append(b.owners, owner), owner
	}
	x.bodies = append(x.bodies, b)
	if e.kind != typeOrConstant {
		x.lines = append(x.lines, &line{cell: x.cell, installs: b, statement: -1})
	}
	for _, name := range marked(e.def.text, markName) {
		if b.bound[name] != nil {
			continue
		}
		used := e.def.variables[name]
		if used == nil {
			used = x.current[name]
		}
		if b.bound[name] = used; used != nil {
			used.global, used.addressed = true, used.addressed || slices.Contains(e.def.addressed, name)
			x.use(used)
		}
	}
	for _, owner := range b.owners {
		x.useMethods(owner)
	}
}

// useMethods brings in the methods of a type, which code may call through any interface.
func (x *exporter) useMethods(e *entity) {
	if e.kind == typeOrConstant && x.current[e.name] == e && len(e.bodies) > 0 {
		for _, name := range x.methods[e.name] {
			if x.works(name) {
				x.use(x.current[name])
			}
		}
	}
}

// settle renews what is in use, since the next statement may reach it through any value.
func (x *exporter) settle() {
	if !x.unsettled {
		return
	}
	x.unsettled = false
	for _, name := range slices.Sorted(maps.Keys(x.current)) {
		if e := x.current[name]; len(e.bodies) > 0 && x.works(name) {
			x.use(e)
			x.useMethods(e)
		}
	}
}

// bindTheRest keeps the last declarations that no statement has used.
func (x *exporter) bindTheRest() {
	for _, name := range slices.Sorted(maps.Keys(x.current)) {
		if e := x.current[name]; x.works(name) && (len(e.bodies) == 0 || x.Package != "") {
			x.use(e)
		}
	}
}

// bind fills the names in a text with the given entities. One that has none is must, or else
// is left for the compiler to report.
func bind(text string, entityOf func(name string) *entity) string {
	return fill(text, markName, func(name string) string {
		if e := entityOf(name); e != nil {
			return e.mark()
		} else if name == "must" {
			return mark(markHelper, name)
		}
		return name
	})
}

// bindNow binds a statement's text, and uses what it names.
func (x *exporter) bindNow(text string) string {
	return bind(text, func(name string) *entity {
		e := x.current[name]
		if e != nil {
			e.cells[x.cell] = true
			x.use(e)
		}
		return e
	})
}
