package check

import (
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/gradbook/gradbook/internal/task"
	"github.com/gradbook/gradbook/interp/symbols"
)

// A view is the part of a notebook that one check sees.
type view struct {
	nb      *Notebook
	own     map[string]*Decl // the names that the cell declares, which come first
	hidden  set              // the notebook's names that the cell does not see
	roots   []*Decl          // what is checked whole
	isRoot  map[*Decl]bool   // the same, as gather found it
	bodies  bool             // whether that includes the bodies of functions
	retried map[*Decl]bool   // stale declarations that get another chance
	broken  map[*Decl]string // earlier declarations that fail here, with the reason

	watching bool // the syntax is patched to warn of dropped errors
}

func (nb *Notebook) newView() *view {
	nb.mend()
	return &view{nb: nb, own: map[string]*Decl{}, hidden: set{}, retried: map[*Decl]bool{}, broken: map[*Decl]string{}}
}

// find returns what a name refers to, in working order or not.
func (v *view) find(name string) *Decl {
	if d := v.own[name]; d != nil {
		return d
	}
	if d := v.nb.names[name]; d != nil && !v.hidden[name] {
		return d
	}
	return prelude()[name]
}

// problem returns why a declaration cannot be used, or "".
func (v *view) problem(d *Decl) string {
	if v.broken[d] != "" || v.retried[d] {
		return v.broken[d]
	}
	return d.Stale
}

func (v *view) whole(d *Decl) bool {
	return v.bodies && (d.generic || v.isRoot[d]) || nameOf(d.node).Name == Main
}

func nameOf(node ast.Decl) *ast.Ident {
	if fn, ok := node.(*ast.FuncDecl); ok {
		return fn.Name
	}
	return &ast.Ident{}
}

// gather returns the roots and all that they mention, with the names of each.
func (v *view) gather() (order []*Decl, names map[*Decl][]string) {
	names, v.isRoot = map[*Decl][]string{}, map[*Decl]bool{}
	for _, d := range v.roots {
		v.isRoot[d] = true
	}
	seen := set{}
	var visit func(name string)
	add := func(d *Decl) {
		if _, ok := names[d]; ok {
			return
		}
		task.Current().Poll()
		names[d], order = nil, append(order, d)
		mentions := d.header
		if v.whole(d) {
			mentions = d.mentions
		}
		for _, name := range slices.Concat(d.Names, slices.Sorted(maps.Keys(mentions))) {
			if !d.IsVariable() || name != d.Names[0] || mentions[name] {
				visit(name)
			}
		}
	}
	visit = func(name string) {
		d := v.find(name)
		if seen[name] || d == nil || v.problem(d) != "" {
			return
		}
		seen[name] = true
		add(d)
		names[d] = append(names[d], name)
		for _, method := range slices.Sorted(maps.Keys(v.nb.methods[name])) {
			visit(method)
		}
	}
	for _, d := range v.roots {
		if v.problem(d) == "" {
			for _, name := range d.Names {
				visit(name)
			}
			add(d)
		}
	}
	if v.watching {
		visit(HookDropped)
		visit("_watched")
	}
	return order, names
}

// file returns a declaration as a file of its own, with its own imports.
func (d *Decl) file(node ast.Decl) *ast.File {
	at := d.node.Pos()
	imports := &ast.GenDecl{TokPos: at, Tok: token.IMPORT}
	for name, path := range d.imports {
		if strings.HasPrefix(name, ".") {
			name = "."
		}
		imports.Specs = append(imports.Specs, &ast.ImportSpec{
			Name: &ast.Ident{NamePos: at, Name: name},
			Path: &ast.BasicLit{ValuePos: at, Kind: token.STRING, Value: strconv.Quote(path)},
		})
	}
	return &ast.File{Package: at, Name: &ast.Ident{NamePos: at, Name: "main"}, Decls: []ast.Decl{imports, node}, FileStart: at, FileEnd: d.node.End()}
}

// A problem is a type error, with the declaration that it is in.
type problem struct {
	types.Error
	in *Decl
}

// once type-checks the view.
func (v *view) once() (*Unit, []problem) {
	u := &Unit{Info: symbols.NewInfo(), compiled: map[*Decl]bool{}, instances: map[*types.TypeName]string{}, packages: v.nb.packages}
	order, names := v.gather()
	slices.SortFunc(order, func(a, b *Decl) int { return int(a.node.Pos() - b.node.Pos()) }) // the order of initialisation
	for _, d := range order {
		u.Files = append(u.Files, d.file(d.shaped(names[d], v.whole(d))))
		u.decls, u.compiled[d] = append(u.decls, d), v.whole(d)
	}
	var problems []problem
	config := types.Config{
		Importer:                 symbols.ImporterFunc(func(path string) (*types.Package, error) { return importFrom(u.packages, path) }),
		DisableUnusedImportCheck: true,
		Sizes:                    pollingSizes{types.SizesFor("gc", "amd64")},
		Error: func(err error) {
			e := err.(types.Error) //nolint:errorlint // the checker gives no other kind
			if in := u.DeclAt(e.Pos); !excused(e, in) {
				problems = append(problems, problem{e, in})
			}
		},
	}
	u.Types, _ = config.Check("main", symbols.FileSet, u.Files, u.Info) // the errors are in problems
	for _, d := range order {
		if !d.IsVariable() {
			continue
		}
		obj := u.Types.Scope().Lookup(names[d][0])
		if _, ok := obj.(*types.Var); ok && u.Fingerprint(obj.Type()) != d.fingerprint {
			problems = append(problems, problem{types.Error{Msg: "its type, " + d.typeText + ", has changed"}, d})
		}
	}
	if len(problems) == 0 {
		problems = u.endlessInstances()
	}
	return u, problems
}

// pollingSizes lets an interrupt end go/types, which asks for a size at each integer
// constant and calls nothing else as often.
type pollingSizes struct{ types.Sizes }

func (s pollingSizes) Sizeof(t types.Type) int64 {
	task.Current().Poll()
	return s.Sizes.Sizeof(t)
}

// excused reports whether a notebook allows what Go does not.
func excused(e types.Error, in *Decl) bool {
	return strings.HasPrefix(e.Msg, "\t") || // the second part of an error
		e.Soft && strings.Contains(e.Msg, "declared and not used") ||
		strings.Contains(e.Msg, "already declared through") || // a variable with a package's name
		in != nil && (in.IsVariable() || in.Source.Cell == 0) && strings.Contains(e.Msg, "not exported") // a type that the user never named
}

// check type-checks the view. An earlier declaration that fails is left out, as
// often as it takes, so the problems that remain are the cell's own.
func (v *view) check(cell *Source) (*Unit, []problem) {
	for {
		u, problems := v.once()
		again := false
		for _, p := range problems {
			if p.in != nil && p.in.Source != cell && v.broken[p.in] == "" {
				v.broken[p.in], again = v.explain(p.Msg), true
			}
		}
		if !again {
			return u, problems
		}
	}
}

// explain returns an error message, with the cause of an unknown name if the
// notebook has one.
func (v *view) explain(message string) string {
	name, ok := strings.CutPrefix(message, "undefined: ")
	if _, rest, found := strings.Cut(message, " undefined (type "); found {
		words := strings.FieldsFunc(rest, func(r rune) bool { return strings.ContainsRune(" *[),", r) })
		if i := slices.Index(words, "method"); i >= 0 && i+1 < len(words) {
			name, ok = words[0]+"."+words[i+1], true
		}
	}
	if !ok {
		return message
	}
	name = Plain(name)
	if d := v.nb.names[name]; d != nil && v.problem(d) != "" {
		return StaleMessage(name, d, v.problem(d))
	}
	if reason := v.nb.absent[name]; reason != "" {
		return reason
	}
	if paths := symbols.Named(name); len(paths) > 1 {
		return message + ": import one of " + strings.Join(paths, ", ")
	}
	return message
}

// StaleMessage says that a declaration cannot be used, and what to do.
func StaleMessage(name string, d *Decl, reason string) string {
	reason, _, _ = strings.Cut(reason, "\n")
	if cause, _, nested := strings.Cut(reason, " is stale ("); nested {
		reason = "it uses " + cause
	}
	return name + " is stale (" + reason + "): correct cell " + strconv.Itoa(d.Source.Cell) + " and run it again"
}
