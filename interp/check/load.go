package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"go/ast"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/gradbook/gradbook/interp/internal/locate"
	"github.com/gradbook/gradbook/interp/symbols"
)

// A Load is the packages that a notebook would have after some imports or edits. None of
// it takes effect until Adopt.
type Load struct {
	New []*Package // each after those that it imports

	nb       *Notebook
	ctx      context.Context
	packages map[string]*Package // the new ones, and those that were found to be as before
	open     []string            // the chain of imports that leads here
	pinned   set                 // the packages whose edits are left out
	edited   set
	failed   *Package // the old version of the package whose error ended the load
}

func (nb *Notebook) newLoad(ctx context.Context) *Load {
	return &Load{nb: nb, ctx: ctx, packages: map[string]*Package{}, edited: set{}}
}

// Release forgets the positions of a Load that is not adopted.
func (l *Load) Release() {
	for _, p := range l.New {
		p.Release()
	}
}

// Text returns all the source of the new packages.
func (l *Load) Text() string {
	var text strings.Builder
	for _, p := range l.New {
		for _, f := range p.contents.Files {
			text.WriteString(f.Text)
		}
	}
	return text.String()
}

// Package returns the version of a package that the notebook uses, or nil.
func (nb *Notebook) Package(path string) *Package { return nb.packages[path] }

// Edits looks for changes to the packages in use. It leaves out those that do not
// compile, and returns their errors by the packages' paths.
func (nb *Notebook) Edits(ctx context.Context) (l *Load, broken map[string]error) {
	nb.finder.Refresh()
	broken = map[string]error{}
	for pinned := (set{}); ; {
		l = nb.newLoad(ctx)
		l.pinned = pinned
		err := l.revisit()
		if err == nil {
			return l, broken
		}
		l.Release()
		// The fault is that of the package's own edit if it has one, or else of any other.
		blamed := slices.Collect(maps.Keys(l.edited))
		if l.edited[l.failed.Path] || len(blamed) == 0 {
			blamed = []string{l.failed.Path}
		}
		if pinned[blamed[0]] {
			return nb.newLoad(ctx), broken
		}
		for _, path := range blamed {
			pinned[path], broken[path] = true, err
		}
	}
}

func (l *Load) revisit() error {
	for _, path := range slices.Sorted(maps.Keys(l.nb.packages)) {
		if _, err := l.again(l.nb.packages[path]); err != nil {
			return err
		}
	}
	return nil
}

// again visits a package that is in use, wherever it is now.
func (l *Load) again(old *Package) (*Package, error) {
	place, err := old.Place, error(nil)
	if !l.pinned[old.Path] && l.packages[old.Path] == nil {
		if place, err = l.nb.finder.Again(l.ctx, old.Place); err != nil {
			l.failed, l.edited[old.Path] = old, true
			return nil, err
		}
	}
	return l.visit(place)
}

// Imports loads the packages that a cell imports from source and the notebook lacks. It
// returns the paths of all that the cell imports so. The error is of type Errors.
func (nb *Notebook) Imports(ctx context.Context, source *Source) (l *Load, paths []string, err error) {
	return nb.ImportsFrom(ctx, source, locate.Working)
}

// Meant returns the package that a path in the latest cell's imports means.
func (nb *Notebook) Meant(written string) string { return cmp.Or(nb.written[written], written) }

// ImportsFrom is Imports for a cell that would run in another folder.
func (nb *Notebook) ImportsFrom(ctx context.Context, source *Source, working func() (locate.Place, error)) (l *Load, paths []string, err error) {
	l = nb.newLoad(ctx)
	maps.Copy(l.packages, nb.packages)
	nb.written = map[string]string{}
	for written, offset := range source.importPaths() {
		if symbols.Has(written) {
			continue
		}
		here, err := working()
		if err == nil {
			nb.written[written], err = l.resolve(written, here)
		}
		if err != nil {
			l.Release()
			if _, placed := errors.AsType[Errors](err); !placed {
				err = source.errorAtOffset(offset, importProblem(written, err))
			}
			return nil, nil, err
		}
		paths = append(paths, nb.written[written])
	}
	return l, paths, nil
}

func importProblem(path string, err error) string {
	if errors.Is(err, locate.ErrStandard) {
		return fmt.Sprintf("package %s cannot be imported in a cell: %v", path, err)
	}
	return fmt.Sprintf("cannot import %s: %v", path, err)
}

// resolve returns the path of the package that an import means, and loads it unless it
// is compiled in.
func (l *Load) resolve(written string, from locate.Place) (path string, err error) {
	if symbols.Has(written) {
		return written, nil
	}
	place, err := l.nb.finder.Find(l.ctx, written, from)
	if old := l.nb.packages[written]; old != nil && (err != nil || old.Import != "") { // one version serves all
		place, err = old.Place, nil
	}
	switch old := l.nb.packages[place.Path]; {
	case err != nil:
		return "", err
	case symbols.Has(place.Path) && !symbols.IsStandard(place.Path):
	case old != nil:
		_, err = l.again(old)
	default:
		_, err = l.visit(place)
	}
	return place.Path, err
}

// visit returns the package at a place, which is the old one if nothing has changed.
func (l *Load) visit(place locate.Place) (p *Package, err error) {
	if p := l.packages[place.Path]; p != nil {
		return p, nil
	}
	if i := slices.Index(l.open, place.Path); i >= 0 {
		return nil, fmt.Errorf("import cycle: %s", strings.Join(append(slices.Clone(l.open[i:]), place.Path), " imports "))
	}
	l.open = append(l.open, place.Path)
	old := l.nb.packages[place.Path]
	defer func() {
		if l.open = l.open[:len(l.open)-1]; err != nil && l.failed == nil {
			l.failed = old
		}
	}()

	p = &Package{Place: place, imports: map[string]string{}, debugged: l.nb.debug && !place.Fixed}
	if old != nil && (l.pinned[place.Path] || place.Fixed && place.Dir == old.Dir) {
		p.contents = old.contents
	} else if p.contents, err = locate.Read(place); errors.Is(err, locate.ErrEmpty) && locate.UsesCgo(place) {
		return nil, errors.New(p.needs("cgo"))
	} else if err != nil {
		l.edited[place.Path] = old != nil
		return nil, err
	}
	if old != nil && !slices.Equal(p.contents.Files, old.contents.Files) {
		l.edited[place.Path] = true
	} else if old != nil {
		now, err := l.importsOf(old)
		if err != nil {
			return nil, err
		}
		if slices.Equal(now, old.deps) && p.debugged == old.debugged {
			l.packages[place.Path] = old
			return old, nil
		}
		p.Unedited = !slices.ContainsFunc(now, func(dep *Package) bool { return !dep.Unedited && slices.Contains(l.New, dep) })
	}
	if err := l.compile(p); err != nil {
		p.Release()
		return nil, err
	}
	l.packages[place.Path], l.New = p, append(l.New, p)
	return p, nil
}

// importsOf returns what has become of the packages that an old version imports.
func (l *Load) importsOf(old *Package) (now []*Package, err error) {
	for _, dep := range old.deps {
		p, err := l.again(dep)
		if err != nil {
			return nil, err
		}
		now = append(now, p)
	}
	return now, nil
}

func (l *Load) compile(p *Package) error {
	if err := p.parse(); err != nil {
		return err
	}
	for _, u := range p.uses() {
		path, err := l.resolve(u.path, p.Place)
		if _, placed := errors.AsType[Errors](err); placed {
			return err
		}
		switch {
		case u.path == "C":
			return Errors{u.source.ErrorAt(u.at, "%s", p.needs("cgo"))}
		case errors.Is(err, locate.ErrStandard) && isForCompiler(u.path):
			return Errors{u.source.ErrorAt(u.at, "%s", p.needs(u.path))}
		case err != nil:
			return Errors{u.source.ErrorAt(u.at, "%s", importProblem(u.path, err))}
		}
		if p.imports[u.path] = path; l.packages[path] != nil && !slices.Contains(p.deps, l.packages[path]) {
			p.deps = append(p.deps, l.packages[path])
		}
	}
	visible := map[string]*Package{}
	for _, dep := range p.deps {
		maps.Copy(visible, dep.packages)
		visible[dep.Path] = dep
	}
	if err := p.check(visible); err != nil || !p.debugged {
		return err
	}
	return p.probe()
}

// isForCompiler reports whether a path is that of a standard package which cells lack,
// and no slip of the pen.
func isForCompiler(path string) bool {
	first, _, _ := strings.Cut(path, "/")
	return slices.Contains(strings.Fields("unsafe syscall embed plugin unique weak structs expvar runtime log net time testing"), first)
}

// Adopt makes the notebook use a Load's packages. The Change is for Refresh.
func (nb *Notebook) Adopt(l *Load) *Change {
	change := newChange()
	nb.packages = maps.Clone(nb.packages) // units hold the old map
	for _, p := range l.New {
		nb.packages[p.Path], change.packages[p.Path] = p, true
	}
	return change
}

// importPaths yields the paths that a cell imports, with their offsets, even if the rest
// of it does not parse.
func (s *Source) importPaths() func(yield func(string, int) bool) {
	return func(yield func(string, int) bool) {
		if !strings.Contains(s.Text, "import") || len(s.Text) > MaxCellBytes {
			return
		}
		scratch, syn := NewSource(s.Cell, "", s.Text), &syntax{}
		defer scratch.Release()
		if decls, _, _ := scratch.halves(syn); decls != nil {
			_, _ = scratch.parseImportsAnywhere(decls, syn) // Check reports the error
		}
		for _, spec := range syn.imports {
			path, err := strconv.Unquote(spec.Path.Value)
			if err == nil && !yield(path, offsetOf(spec.Path)) {
				return
			}
		}
	}
}

func offsetOf(n ast.Node) int {
	return symbols.FileSet.PositionFor(n.Pos(), false).Offset - len(declPrefix)
}

// previewImports lets completion and help see the packages that a cell imports before it
// has run. It fetches no module.
func (nb *Notebook) previewImports(source *Source) (undo func()) {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	nb.finder.Refresh()
	l, _, err := nb.Imports(ctx, source)
	if err != nil {
		return func() {}
	}
	before := nb.packages
	nb.Adopt(l)
	return func() {
		nb.packages = before
		l.Release()
	}
}

// PackageName returns the name that an importable package declares.
func (nb *Notebook) PackageName(path string) string {
	if p := nb.packages[path]; p != nil {
		return p.Types.Name()
	}
	return symbols.Name(path)
}

func (nb *Notebook) doc(path, name string) string {
	if p := nb.packages[path]; p != nil {
		return p.Doc(name)
	}
	return symbols.Doc(path, name)
}
