package check

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/scanner"
	"go/token"
	"go/types"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/gradbook/gradbook/internal/task"
	"github.com/gradbook/gradbook/interp/internal/locate"
	"github.com/gradbook/gradbook/interp/symbols"
	"github.com/gradbook/gradbook/interp/symbols/comments"
)

// A Package is one version of a package that is run from its source. Its Unit compiles
// its functions once. Each unit that uses a generic one compiles the instance.
type Package struct {
	*Unit
	locate.Place
	// Hooks are what its code calls in any unit, since its probes have numbers of their own.
	// The session sets them.
	Hooks map[string]any
	// Unedited says that it differs from the version in use only by the debugger's probes, so
	// it takes over that one's variables.
	Unedited bool

	debugged bool
	contents locate.Contents
	imports  map[string]string // each path as it is written, to the package that it means
	deps     []*Package        // those of them that are run from source
	docs     map[string]string
}

// Holds reports whether a declaration is one of the package's files.
func (p *Package) Holds(d *Decl) bool { return slices.Contains(p.decls, d) }

// Contents returns the files as they were read.
func (p *Package) Contents() locate.Contents { return p.contents }

// Imports returns the package that each import path of the files means.
func (p *Package) Imports() map[string]string { return p.imports }

// Release forgets the positions of a version that is not in use.
func (p *Package) Release() {
	for _, d := range p.decls {
		d.Source.Release()
	}
}

// Doc returns a doc comment, as symbols.Doc does.
func (p *Package) Doc(name string) string {
	if p.docs == nil {
		p.docs = comments.Of(p.Files)
	}
	return p.docs[name]
}

// parse gives the package its files. Each is one Decl.
func (p *Package) parse() error {
	p.Unit = &Unit{compiled: map[*Decl]bool{}, instances: map[*types.TypeName]string{}, own: p}
	for _, f := range p.contents.Files {
		source := NewSource(task.FileNumber(path.Join(p.Label, f.Name)), "", f.Text)
		file, err := p.add(source)
		if err != nil {
			return err
		}
		if first := p.Files[0].Name.Name; file.Name.Name != first {
			return Errors{source.ErrorAt(file.Name.Pos(), "this is package %s, but %s is package %s", file.Name.Name, p.contents.Files[0].Name, first)}
		}
		if file.Name.Name == "main" {
			return Errors{source.ErrorAt(file.Name.Pos(), "package main is a program, and cannot be imported: give it another name, or use %%run")}
		}
	}
	return nil
}

func (p *Package) add(source *Source) (*ast.File, error) {
	task.Current().Poll()
	file, err := parser.ParseFile(symbols.FileSet, "", "\n"+source.Text, parser.ParseComments|parser.SkipObjectResolution)
	source.files = append(source.files, symbols.FileSet.File(file.FileStart))
	d := &Decl{Source: source, node: &ast.GenDecl{TokPos: file.FileStart, Lparen: file.FileStart, Rparen: file.FileEnd - 1}}
	p.Files, p.decls, p.compiled[d] = append(p.Files, file), append(p.decls, d), true
	if list, ok := err.(scanner.ErrorList); ok { //nolint:errorlint // the parser gives no other kind
		return nil, Errors{source.ErrorAt(file.FileStart+token.Pos(list[0].Pos.Offset), "syntax error: %s", list[0].Msg)}
	}
	if node := deepest(file); node != nil {
		return nil, Errors{source.ErrorAt(node.Pos(), "expressions and statements nest more than %d deep", MaxDepth)}
	}
	return file, nil
}

func (p *Package) addPrelude(text string) (*ast.File, error) {
	file, err := p.add(NewSource(0, "", "package "+p.Types.Name()+text))
	if err == nil {
		file.GoVersion = "go1.21" // it is generic, whatever language the package is in
	}
	return file, err
}

// A use is an import declaration of one of the files.
type use struct {
	path   string
	source *Source
	at     token.Pos
}

func (p *Package) uses() (list []use) {
	for i, file := range p.Files {
		for _, spec := range file.Imports {
			path, _ := strconv.Unquote(spec.Path.Value) // the parser has checked it
			list = append(list, use{path, p.decls[i].Source, spec.Path.Pos()})
		}
	}
	return list
}

// needs returns the error of a package that only the compiler can run.
func (p *Package) needs(what string) string {
	return fmt.Sprintf("package %s needs %s, so it cannot be run from source; build a kernel that has it: %s", p.name(), what, p.Install())
}

// name returns what the user calls the package.
func (p *Package) name() string {
	if p.Import != "" {
		return p.Import
	}
	return p.Label
}

// check type-checks the files, given all the packages that are run from source.
func (p *Package) check(packages map[string]*Package) error {
	p.packages = packages
	if problems := p.once(); len(problems) > 0 {
		return p.report(problems)
	}
	// As in a cell, &*p panics for a nil p. The user's own code also warns of dropped errors.
	var patches Notebook
	for i, file := range p.Files {
		if !p.Fixed {
			ast.Inspect(file, watcher{&patches, p.Info, p.decls[i].Source.Cell}.visit)
		}
		ast.Inspect(file, func(n ast.Node) bool {
			if star := addressOfStar(n); star != nil {
				patch(&patches, &star.X, nonNil(star))
			}
			return true
		})
	}
	if patches.mends == nil {
		return nil
	}
	if _, err := p.addPrelude(patchPrelude); err != nil {
		return err
	}
	if len(p.once()) > 0 { // the code hides nil, or the like
		patches.mend()
		p.Files = p.Files[:len(p.Files)-1]
		return p.report(p.once())
	}
	return nil
}

func (p *Package) once() (problems []types.Error) {
	p.Info = symbols.NewInfo()
	config := types.Config{
		GoVersion: p.contents.Language,
		Sizes:     pollingSizes{types.SizesFor("gc", "amd64")},
		Importer:  symbols.ImporterFunc(func(path string) (*types.Package, error) { return importFrom(p.packages, p.imports[path]) }),
		Error: func(err error) {
			if e := err.(types.Error); !strings.HasPrefix(e.Msg, "\t") { //nolint:errorlint // the checker gives no other kind
				problems = append(problems, e)
			}
		},
	}
	p.Types, _ = config.Check(p.Path, symbols.FileSet, p.Files, p.Info) // the errors are in problems
	for _, file := range p.Files {
		for _, decl := range file.Decls {
			if fn, ok := decl.(*ast.FuncDecl); ok && fn.Body == nil && p.contents.Native != "" {
				return []types.Error{{Pos: fn.Pos(), Msg: p.needs(p.contents.Native)}}
			} else if ok && fn.Body == nil {
				problems = append(problems, types.Error{Pos: fn.Pos(), Msg: "missing function body"})
			}
		}
	}
	if len(problems) > 0 && locate.UsesCgo(p.Place) {
		return []types.Error{{Pos: problems[0].Pos, Msg: p.needs("cgo")}}
	}
	return problems
}

func (p *Package) report(problems []types.Error) error {
	if len(problems) == 0 {
		return nil
	}
	var errs Errors
	for _, e := range problems[:min(len(problems), mostErrors)] {
		source := p.decls[0].Source
		if d := p.DeclAt(e.Pos); d != nil {
			source = d.Source
		}
		errs = append(errs, source.ErrorAt(e.Pos, "%s", e.Msg))
	}
	return errs
}

func importFrom(packages map[string]*Package, path string) (*types.Package, error) {
	if p := packages[path]; p != nil {
		return p.Types, nil
	}
	return symbols.Mentioned(path)
}

// roots returns the functions and methods that are not generic.
func (p *Package) roots() (roots []*types.Func) {
	for _, file := range p.Files {
		for _, decl := range file.Decls {
			fn, ok := p.Info.Defs[nameOf(decl)].(*types.Func)
			if ok && fn.Name() != "_" && (fn.Name() != "init" || fn.Signature().Recv() != nil) && fn.Signature().TypeParams().Len()+fn.Signature().RecvTypeParams().Len() == 0 {
				roots = append(roots, fn)
			}
		}
	}
	return roots
}

// PackageOf returns a package that is run from source, or nil for any other.
func (u *Unit) PackageOf(pkg *types.Package) *Package {
	if pkg == nil {
		return nil
	}
	if u.own != nil && pkg == u.Types {
		return u.own
	}
	if p := u.packages[pkg.Path()]; p != nil && p.Types == pkg {
		return p
	}
	return nil
}

// Interprets reports whether a package is the unit's own, or is run from source.
func (u *Unit) Interprets(pkg *types.Package) bool { return pkg == u.Types || u.PackageOf(pkg) != nil }

// fileAt returns the file of another package that holds a position, or nil.
func (u *Unit) fileAt(pos token.Pos) *Decl {
	for _, p := range u.packages {
		for _, d := range p.decls {
			if d.holds(pos) {
				return d
			}
		}
	}
	return nil
}
