package check

import (
	"fmt"
	"go/types"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/gradbook/gradbook/interp/internal/locate"
)

// A Notebook is the declarations that cells have made so far.
type Notebook struct {
	names   map[string]*Decl
	methods map[string]set    // a type's name to the names of its methods' Decls
	imports map[string]string // package name to path; a dot import's name is "." and the path
	absent  map[string]string // why a name that was declared has no value
	// meanings holds, for each name, all that code which uses it depends on.
	meanings map[string]string
	nowStale []*Decl
	mends    []func() // undo what the latest Unit has patched
	debug    bool     // units get probes

	finder   locate.Finder
	packages map[string]*Package // those that are run from source
	written  map[string]string   // what the paths that the latest cell imports mean
}

// NewNotebook returns an empty Notebook.
func NewNotebook() *Notebook {
	return &Notebook{names: map[string]*Decl{}, methods: map[string]set{}, imports: map[string]string{}, absent: map[string]string{}, meanings: map[string]string{}, packages: map[string]*Package{}}
}

// The hooks are functions that lowered code calls, and the session supplies.
const (
	HookDeclare = "_declare" // (index in Cell.Variables, pointer to the new storage)
	HookShow    = "_show"    // (the values of the last expression)
	HookFail    = "_fail"    // (an error, or nil)
	HookTime    = "_timeit"  // (the code to time)
	HookDropped = "_dropped" // (cell, line, the function's name, the error that its call dropped)
	HookWatch   = "_watch"   // (cell, line, the function's name, pointer to the function, to make it warn)
)

// Main is the function that holds a cell's statements.
const Main = "·cell"

// patchPrelude is what patched syntax calls, in a cell or in a package.
const patchPrelude = `
func _nonNil[T any](p *T) *T { _ = *p; return p }
func _dropped(int, int, string, error) {}
func _watch(int, int, string, any) {}
func _watched[F any](cell, line int, name string, f F) F { _watch(cell, line, name, &f); return f }`

var prelude = sync.OnceValue(func() map[string]*Decl {
	source, nodes := generated(`
// must returns v, or fails the cell with err.
func must[T any](v T, err error) T { _fail(err); return v }
func _declare(int, any) {}
func _show(...any) {}
func _fail(error) {}
func _timeit(func()) {}` + patchPrelude)
	decls := map[string]*Decl{}
	for _, node := range nodes {
		d := split(source, node)[0]
		decls[d.Names[0]] = d
	}
	return decls
})

// Lookup returns the declaration of a name, or nil.
func (nb *Notebook) Lookup(name string) *Decl { return nb.names[name] }

// Variables returns the notebook's variables in order of their names.
func (nb *Notebook) Variables() (list []*Decl) {
	for _, d := range nb.names {
		if d.IsVariable() {
			list = append(list, d)
		}
	}
	slices.SortFunc(list, func(a, b *Decl) int { return strings.Compare(a.Names[0], b.Names[0]) })
	return list
}

// Absence tells code that was compiled against an earlier declaration of a name why
// that one is gone. Package rt puts in the number of the cell that made the code.
func (nb *Notebook) Absence(name string) string {
	if reason := nb.absent[name]; reason != "" {
		return reason
	}
	return "this code is stale: " + name + " has changed its type or is gone; run the cell that made the code again"
}

// A Change is what declaring or removing names did to a notebook.
type Change struct {
	Removed  []*Decl // no longer in it
	names    set     // the names that mean something else now
	touched  set     // all that were declared, which may revive stale code
	packages set     // the paths of those that have a new version
	by       *Source // the cell that made it, whose own code is up to date
}

func newChange() *Change { return &Change{names: set{}, touched: set{}, packages: set{}} }

func (nb *Notebook) put(d *Decl, change *Change) {
	for _, name := range d.Names {
		nb.remove(name, change)
		nb.names[name], change.touched[name] = d, true
		delete(nb.absent, name)
		if d.receiver != "" {
			if nb.methods[d.receiver] == nil {
				nb.methods[d.receiver] = set{}
			}
			nb.methods[d.receiver][name] = true
		}
	}
}

func (nb *Notebook) remove(name string, change *Change) {
	if old := nb.names[name]; old != nil {
		delete(nb.names, name)
		delete(nb.methods[old.receiver], name)
		change.Removed = append(change.Removed, old)
	}
}

// note records what a name means, and whether that is new.
func (nb *Notebook) note(name, meaning string, change *Change) {
	if nb.meanings[name] != meaning {
		nb.meanings[name], change.names[name] = meaning, true
	}
}

// Drop removes a name. Using it then reports the reason. Code that uses a dropped
// variable stays compiled, and works again once the variable is back.
func (nb *Notebook) Drop(name, reason string) *Change {
	change := newChange()
	if d := nb.names[name]; d != nil && !d.IsVariable() {
		nb.note(name, "", change)
		if d.receiver != "" {
			nb.note(d.receiver, "", change)
		}
		for method := range nb.methods[name] {
			nb.remove(method, change)
		}
	}
	nb.remove(name, change)
	nb.absent[name] = reason
	return change
}

// Declare makes a variable of a cell the notebook's.
func (nb *Notebook) Declare(variable *Decl) *Change {
	change := newChange()
	change.by = variable.Source
	nb.put(variable, change)
	nb.note(variable.Names[0], "var "+variable.fingerprint, change)
	return change
}

// Unfinished records that a cell ended before it declared a variable. Using the name
// then reports the reason, unless it has an earlier declaration.
func (nb *Notebook) Unfinished(variable *Decl, reason string) {
	name := variable.Names[0]
	if nb.names[name] == nil {
		nb.absent[name] = reason
	}
	if nb.meanings[name] != "var "+variable.fingerprint {
		delete(nb.meanings, name) // the cell's functions were compiled for the other type
	}
	variable.Release()
}

// NeverFinished says that a variable has no value yet.
func NeverFinished(name string, cell int) string {
	return fmt.Sprintf("%s has no value: its declaration in cell %d has not finished", name, cell)
}

// Release forgets the positions of a variable that has left the notebook.
func (d *Decl) Release() {
	if d.typeSource != nil {
		d.typeSource.Release()
	}
}

// Commit adds a cell's imports, constants, types and functions.
func (nb *Notebook) Commit(c *Cell) *Change {
	change := newChange()
	for name, path := range c.imports {
		nb.imports[name] = path
		if nb.names[name] != nil {
			nb.remove(name, change)
			nb.note(name, "", change)
		}
	}
	for name := range c.view.hidden {
		if d := nb.names[name]; d != nil && d.receiver != "" {
			nb.remove(name, change)
		}
	}
	for _, d := range c.decls {
		nb.put(d, change)
	}
	nb.noteAll(c.Unit, c.decls, change)
	return change
}

// noteAll records the meanings of declarations that a unit has checked.
func (nb *Notebook) noteAll(u *Unit, decls []*Decl, change *Change) {
	for _, d := range decls {
		names := d.Names
		if d.receiver != "" {
			names, change.touched[d.receiver] = []string{d.receiver}, true
		}
		for _, name := range names {
			if obj := u.Types.Scope().Lookup(name); obj != nil && !d.IsVariable() {
				nb.note(name, nb.meaning(u, obj), change)
			}
		}
	}
}

func (nb *Notebook) meaning(u *Unit, obj types.Object) string {
	text := func(name string) string { // generic code is copied into its users
		if d := nb.names[name]; d != nil && d.generic {
			return d.Source.Text
		}
		return ""
	}
	meaning := fmt.Sprintf("%T %s %s", obj, u.Fingerprint(obj.Type()), text(obj.Name()))
	switch obj := obj.(type) {
	case *types.Const:
		meaning += obj.Val().ExactString()
	case *types.TypeName:
		methods := set{}
		if named, ok := types.Unalias(obj.Type()).(*types.Named); ok {
			for m := range named.Methods() {
				s := m.Signature()
				methods[m.Name()+Text(s.Recv().Type())+u.Fingerprint(s)+text(obj.Name()+"."+m.Name())] = true
			}
		}
		meaning += strings.Join(slices.Sorted(maps.Keys(methods)), "\n")
	}
	return meaning
}

// Remember notes that values or code made from a type or a generic function are
// alive, so that Refresh compiles them again when it changes. The object is the
// type's name or the function.
func (nb *Notebook) Remember(obj types.Object, typeArgs []types.Type) {
	imports := map[string]string{}
	var args []string
	for _, t := range typeArgs {
		text, ok := spell(t, imports)
		if !ok {
			return
		}
		args = append(args, text)
	}
	expr, declared := obj.Name(), nb.names[obj.Name()] != nil
	if path := obj.Pkg().Path(); path != "main" {
		expr, declared = aliasOf(path, imports)+"."+expr, args != nil // a package compiles all else itself
	}
	if args != nil {
		expr += "[" + strings.Join(args, ", ") + "]"
	}
	if _, isType := obj.(*types.TypeName); isType {
		expr = "new(" + expr + ")"
	}
	name := "·" + expr
	if old := nb.names[name]; old != nil && old.Stale == "" || !declared || obj.Parent() != obj.Pkg().Scope() {
		return
	}
	source, nodes := generated("func _() { " + HookShow + "(" + expr + ") }")
	nameOf(nodes[0]).Name = name
	d := newDecl(source, nodes[0], name)
	d.imports, d.uses = imports, d.mentions
	nb.names[name] = d
}
