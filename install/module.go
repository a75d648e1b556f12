package install

import (
	"context"
	"errors"
	"fmt"
	"io"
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

// Module returns the go.mod and go.sum of a module with one Go file. It requires this version
// of gradbook, or else the checkout that built it, and the file's other imports in the versions
// that this program has. The note says what is left to do if the go command cannot complete them.
func Module(ctx context.Context, name string, source []byte, imports []string) (files map[string][]byte, note string, err error) {
	if name = regexp.MustCompile(`[^\w.-]+`).ReplaceAllString(name, "-"); module.CheckImportPath(name) != nil || slices.Contains(reservedModules, name) {
		name = "notebook"
	}
	mod := &modfile.File{Syntax: &modfile.FileSyntax{}}
	b := &build{log: io.Discard, mod: mod, env: []string{"GOWORK=off"}}
	if err := errors.Join(mod.AddModuleStmt(name), mod.AddGoStmt(goVersion), b.requireGradbook(), b.pin(imports)); err != nil {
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
	for name, text := range map[string][]byte{"go.mod": files["go.mod"], "go.sum": b.sums, "source.go": source} {
		if err := os.WriteFile(filepath.Join(b.dir, name), text, 0o644); err != nil {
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
	return files, "", nil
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
