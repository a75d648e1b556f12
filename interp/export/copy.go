package export

import (
	"bytes"
	"cmp"
	"fmt"
	"go/ast"
	"go/build/constraint"
	"go/format"
	"go/parser"
	"go/types"
	"go/version"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/tools/go/ast/astutil"

	"github.com/gradbook/gradbook/interp/check"
	"github.com/gradbook/gradbook/interp/symbols"
)

func parseFile(p *check.Package, i int, text string) (*ast.File, error) {
	return parser.ParseFile(symbols.FileSet, path.Join(p.Label, p.Contents().Files[i].Name), text, parser.ParseComments|parser.SkipObjectResolution)
}

func (x *exporter) checkFiles(p *check.Package, files []*ast.File, info *types.Info) error {
	config := types.Config{Importer: symbols.ImporterFunc(func(path string) (*types.Package, error) {
		return x.importTypes(cmp.Or(p.Imports()[path], path))
	})}
	_, err := config.Check(p.Path, symbols.FileSet, files, info)
	return err
}

// reread returns a polisher for each file of a package. The package's own syntax will not do,
// since it has been patched to run.
func (x *exporter) reread(p *check.Package) (list []*polisher, err error) {
	info := symbols.NewInfo()
	var files []*ast.File
	for i, f := range p.Contents().Files {
		text := strings.ReplaceAll(f.Text, "\r\n", "\n")
		file, err := parseFile(p, i, text)
		if err != nil {
			return nil, err
		}
		files, list = append(files, file), append(list, &polisher{own: p.Path, stores: x.stores, file: file, info: info, text: text})
	}
	if err := x.checkFiles(p, files, info); err != nil {
		return nil, err
	}
	return list, nil
}

// copyPackage adds the files of a package of the user's, edited to do what they do in a notebook.
func (x *exporter) copyPackage(p *check.Package, copies map[string][]byte) error {
	polishers, err := x.reread(p)
	if err != nil {
		return err
	}
	c := &copier{words: map[string]bool{}, declared: map[string]bool{}}
	c.noteNames(polishers[0].info)
	var files []*ast.File
	for i, f := range polishers {
		for _, decl := range f.file.Decls {
			f.mend(decl, true, x.tensors)
		}
		text, added := c.fill(f, f.apply(f.text, func(offset int) int { return offset }))
		file, err := parseFile(p, i, constrain(text, int(f.file.Package-f.file.FileStart), p.Contents().Language))
		if err != nil {
			return err
		}
		for _, spec := range added {
			astutil.AddNamedImport(symbols.FileSet, file, spec.name, spec.path)
		}
		files = append(files, file)
	}
	if err := x.checkFiles(p, files, nil); err != nil {
		return fmt.Errorf("package %s runs, but its copy does not compile: %w", p.Label, err)
	}
	for i, file := range files {
		for _, spec := range file.Imports {
			written, _ := strconv.Unquote(spec.Path.Value) // the parser has checked it
			meant := cmp.Or(p.Imports()[written], written)
			spec.EndPos, spec.Path.Value = spec.End(), strconv.Quote(cmp.Or(x.copied[meant], meant))
		}
		var text bytes.Buffer
		if err := format.Node(&text, symbols.FileSet, file); err != nil {
			return err
		}
		copies[path.Join(path.Base(x.copied[p.Path]), p.Contents().Files[i].Name)] = text.Bytes()
	}
	return nil
}

// constrain drops the build constraints above a package clause, which chose the file under other
// tags than a build has. It adds one if the file's loops are to share their variables.
func constrain(text string, clause int, language string) string {
	var b strings.Builder
	if version.Compare(language, "go1.22") < 0 {
		b.WriteString("//go:build go1.21\n\n")
	}
	for line := range strings.Lines(text[:clause]) {
		if !constraint.IsGoBuild(line) && !constraint.IsPlusBuild(line) {
			b.WriteString(line)
		}
	}
	return b.String() + text[clause:]
}

// A copier names what the edits add to a package.
type copier struct {
	words    map[string]bool // all its identifiers
	declared map[string]bool // those that could hide an import
	keep     string          // the name of the helper, once a file has it
}

func (c *copier) noteNames(info *types.Info) {
	for id, obj := range info.Defs {
		if _, isPackage := obj.(*types.PkgName); !isPackage && (obj == nil || obj.Parent() != nil) {
			c.declared[id.Name] = true
		}
		c.words[id.Name] = true
	}
	for id := range info.Uses {
		c.words[id.Name] = true
	}
}

type importSpec struct{ name, path string }

// fill replaces the marks in a file, and returns the imports that it then lacks.
func (c *copier) fill(f *polisher, text string) (filled string, added []importSpec) {
	if c.keep == "" && marked(text, markHelper) != nil {
		c.keep = fresh("keep", c.words)
		i := slices.IndexFunc(helpers, func(h struct{ name, text string }) bool { return h.name == "keep" })
		text += "\n\n" + fill(helpers[i].text, markSelf, func(string) string { return c.keep })
	}
	text = fill(text, markHelper, func(string) string { return c.keep })
	names, taken := map[string]string{}, maps.Clone(c.declared)
	for _, spec := range f.file.Imports {
		pkg := f.info.PkgNameOf(spec)
		if !taken[pkg.Name()] && pkg.Name() != "_" && pkg.Name() != "." {
			names[pkg.Imported().Path()] = pkg.Name()
		}
		taken[pkg.Name()] = true
	}
	filled = fill(text, markAdded, func(path string) string {
		if names[path] == "" {
			spec := importSpec{path: path}
			if names[path] = fresh(symbols.Name(path), taken); names[path] != symbols.Name(path) {
				spec.name = names[path]
			}
			added = append(added, spec)
		}
		return names[path]
	})
	return filled, added
}
