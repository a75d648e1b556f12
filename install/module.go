package install

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"

	"github.com/gradbook/gradbook/internal/system/buildinfo"
)

// ModuleName returns a path for a module that is as near to a name as the go command allows.
func ModuleName(name string) string {
	if name = regexp.MustCompile(`[^\w.-]+`).ReplaceAllString(name, "-"); module.CheckImportPath(name) != nil || slices.Contains(reservedModules, name) {
		return "notebook"
	}
	return name
}

// Contents is the code of a module, and what that needs.
type Contents struct {
	Files    map[string][]byte // by their paths with slashes
	Imports  []string
	Requires []modfile.Replace // modules in chosen versions; New is Old unless it is replaced
	Sums     []byte            // their go.sum
}

// Module returns the go.mod and go.sum of a module. It requires this version of gradbook, or
// else the checkout that built it, the chosen modules, and the other imports in the versions that
// this program has. The note says what is left to do if the go command cannot complete them, or
// which of the chosen versions it has raised.
func Module(ctx context.Context, name string, c Contents) (files map[string][]byte, note string, err error) {
	mod := &modfile.File{Syntax: &modfile.FileSyntax{}}
	b := &build{log: io.Discard, mod: mod, env: []string{"GOWORK=off"}}
	if err := errors.Join(mod.AddModuleStmt(name), mod.AddGoStmt(goVersion), b.requireGradbook(), b.pin(c.Imports), b.choose(c)); err != nil {
		return nil, "", err
	}
	files = map[string][]byte{"go.sum": b.sums}
	if files["go.mod"], err = mod.Format(); err != nil {
		return nil, "", err
	}
	if _, err := exec.LookPath("go"); err != nil {
		return files, "there is no go command here, so run go mod tidy before the first build", nil //nolint:nilerr // the note tells
	}
	if b.dir, err = os.MkdirTemp("", "gradbook-export-"); err != nil {
		return nil, "", err
	}
	defer os.RemoveAll(b.dir)
	all := maps.Clone(files)
	maps.Copy(all, c.Files)
	for name, text := range all {
		path := filepath.Join(b.dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, text, 0o644)); err != nil {
			return nil, "", err
		}
	}
	// Unlike go mod tidy, this needs nothing that the tests of other modules import.
	if err := b.goCommand(ctx, "listing the requirements", []string{"list", "-mod=mod", "-buildvcs=false", "-deps"}); err != nil {
		return files, fmt.Sprintf("run go mod tidy before the first build, since %v", err), ctx.Err()
	}
	for name := range files {
		if files[name], err = os.ReadFile(filepath.Join(b.dir, name)); err != nil {
			return nil, "", err
		}
	}
	note, err = raised(files["go.mod"], c.Requires)
	return files, note, err
}

// choose requires modules in the versions that a notebook has.
func (b *build) choose(c Contents) error {
	var errs []error
	for _, r := range c.Requires {
		errs = append(errs, b.mod.AddRequire(r.Old.Path, r.Old.Version))
		if r.New != r.Old {
			errs = append(errs, b.mod.AddReplace(r.Old.Path, "", r.New.Path, r.New.Version))
		}
	}
	lines := strings.FieldsFunc(string(b.sums)+"\n"+string(c.Sums), func(r rune) bool { return r == '\n' || r == '\r' })
	b.sums = nil
	for _, line := range slices.Compact(slices.Sorted(slices.Values(lines))) {
		b.sums = append(b.sums, line+"\n"...)
	}
	return errors.Join(errs...)
}

// raised tells of the chosen modules that a go.mod has in other versions.
func raised(text []byte, chosen []modfile.Replace) (string, error) {
	mod, err := modfile.Parse("go.mod", text, nil)
	if err != nil {
		return "", err
	}
	var notes []string
	for _, r := range mod.Require {
		for _, c := range chosen {
			if c.Old.Path == r.Mod.Path && c.Old != r.Mod && c.New == c.Old {
				notes = append(notes, fmt.Sprintf("the notebook has %s, but another module needs %s, which the program gets", c.Old, r.Mod.Version))
			}
		}
	}
	return strings.Join(notes, "; "), nil
}

// reservedModules mean something else to the go command.
var reservedModules = []string{"all", "cmd", "go", "main", "std", "tool", "toolchain", "work"}

// goVersion is the language of cells.
const goVersion = "1.26.0"

// pin requires the modules of some packages, as this program was built with them.
func (b *build) pin(imports []string) error {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return nil
	}
	var errs []error
	for _, m := range info.Deps {
		if m.Path == buildinfo.Module || !slices.ContainsFunc(imports, func(path string) bool { return strings.HasPrefix(path+"/", m.Path+"/") }) {
			continue
		}
		errs = append(errs, b.mod.AddRequire(m.Path, m.Version))
		if r := m.Replace; r != nil {
			errs = append(errs, b.mod.AddReplace(m.Path, "", r.Path, strings.TrimPrefix(r.Version, "(devel)")))
		}
	}
	return errors.Join(errs...)
}
