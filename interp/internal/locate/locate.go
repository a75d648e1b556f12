// Package locate finds and reads the Go packages that a notebook imports from source. It
// needs the go command only to download a module. It is not public API.
package locate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"go/build"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"
)

// A Place is where a package's files are.
type Place struct {
	Path      string // tells the package from all others
	Dir       string
	Label     string // what messages call the folder
	Root      string // the folder whose go.mod says where its imports are
	Import    string // the path to look for again when that go.mod changes; empty for a folder of the user's
	Fixed     bool   // it is a published version, which never changes
	GoVersion string // of its module, such as "1.21", or empty
	// Module is what go.mod requires, if Import is set. Source is the same or its replacement,
	// which for a folder is a whole path with no version.
	Module, Source module.Version
}

// Install returns the command that compiles the package into a kernel.
func (p Place) Install() string {
	if p.Import == "" && !filepath.IsAbs(p.Label) && !strings.HasPrefix(p.Label, "..") {
		return "gradbook install --with ./" + p.Label
	}
	return "gradbook install --with " + cmp.Or(p.Import, p.Label)
}

// A Finder resolves import paths. Its zero value is ready for use.
type Finder struct {
	paths map[string]string // a folder keeps its Path, even when it gets a go.mod later
	dirs  map[string]string // the reverse
	mods  map[string]*goMod // by the folder that was asked about
}

type goMod struct {
	*modfile.File
	dir string
}

// Refresh makes the Finder read each go.mod again.
func (f *Finder) Refresh() { f.mods = nil }

// moduleOf returns the go.mod at or above a folder, or nil.
func (f *Finder) moduleOf(dir string) (m *goMod, err error) {
	if m, ok := f.mods[dir]; ok {
		return m, nil
	}
	name := filepath.Join(dir, "go.mod")
	switch text, err := os.ReadFile(name); {
	case err == nil:
		m = &goMod{dir: dir}
		if m.File, err = modfile.Parse(name, text, nil); err != nil {
			return nil, err
		}
	case filepath.Dir(dir) != dir:
		if m, err = f.moduleOf(filepath.Dir(dir)); err != nil {
			return nil, err
		}
	}
	if f.mods == nil {
		f.mods = map[string]*goMod{}
	}
	f.mods[dir] = m
	return m, nil
}

func (m *goMod) goVersion() string {
	if m == nil || m.Go == nil {
		return ""
	}
	return m.Go.Version
}

// Working returns the place from which cells import.
func Working() (Place, error) {
	dir, err := os.Getwd()
	return Place{Dir: dir, Root: dir}, err
}

// Find returns the package that an import path means in the files of another.
func (f *Finder) Find(ctx context.Context, importPath string, from Place) (Place, error) {
	if build.IsLocalImport(importPath) {
		return f.folder(filepath.Join(from.Dir, importPath), from)
	}
	if err := module.CheckImportPath(importPath); err != nil {
		return Place{}, err
	}
	m, err := f.moduleOf(from.Root)
	if err != nil {
		return Place{}, err
	}
	for _, v := range m.providers(importPath) {
		rest := strings.TrimPrefix(importPath, v.Path)
		if v.Version == "" {
			if dir := filepath.Join(m.dir, rest); isDir(dir) {
				return f.folder(dir, from)
			}
			continue
		}
		p, err := m.required(ctx, v, rest)
		if err != nil || isDir(p.Dir) {
			return p, err
		}
	}
	if first, _, _ := strings.Cut(importPath, "/"); strings.Contains(first, ".") {
		return Place{}, fmt.Errorf("no module of the notebook has package %s: fetch it with %%get %[1]s, or compile it in with gradbook install --with", importPath)
	}
	if isDir(filepath.Join(from.Dir, importPath)) {
		return Place{}, fmt.Errorf("%w; for the folder of that name, write import \"./%s\"", ErrStandard, importPath)
	}
	return Place{}, ErrStandard
}

// ErrStandard is the error for a path that only the standard library could have.
var ErrStandard = errors.New("it is no standard package that a cell can import")

// Again returns where a package is now.
func (f *Finder) Again(ctx context.Context, p Place) (Place, error) {
	if p.Import == "" {
		return p, nil
	}
	return f.Find(ctx, p.Import, p)
}

func isDir(dir string) bool {
	info, err := os.Stat(dir)
	return err == nil && info.IsDir()
}

var oddInPath = regexp.MustCompile(`[^\w.-]`)

// folder returns the place of a folder of the user's.
func (f *Finder) folder(dir string, from Place) (Place, error) {
	p := Place{Dir: dir, Label: label(dir), Root: dir}
	if !isDir(dir) {
		return p, fmt.Errorf("%s: %w", p.Label, fs.ErrNotExist)
	}
	m, err := f.moduleOf(dir)
	if err != nil {
		return p, err
	}
	if p.GoVersion = m.goVersion(); m == nil {
		p.Root = from.Root
	}
	if p.Path = f.paths[dir]; p.Path != "" {
		return p, nil
	}
	p.Path = "_/" + oddInPath.ReplaceAllString(filepath.Base(dir), "_")
	if m != nil && m.Module != nil {
		rest := strings.TrimPrefix(filepath.ToSlash(strings.TrimPrefix(dir, m.dir)), "/")
		if inModule := path.Join(m.Module.Mod.Path, rest); module.CheckImportPath(inModule) == nil {
			p.Path = inModule
		}
	}
	for f.dirs[p.Path] != "" {
		p.Path += "_"
	}
	if f.paths == nil {
		f.paths, f.dirs = map[string]string{}, map[string]string{}
	}
	f.paths[dir], f.dirs[p.Path] = p.Path, dir
	return p, nil
}

// label returns a folder as it is reached from the working one.
func label(dir string) string {
	if here, err := os.Getwd(); err == nil {
		if near, err := filepath.Rel(here, dir); err == nil && len(near) < len(dir) {
			dir = near
		}
	}
	return filepath.ToSlash(dir)
}
