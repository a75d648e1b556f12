package tests

import (
	"go/parser"
	"go/token"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gradbook/gradbook/internal/system/buildinfo"
)

// layers lists the module from the top down. A package belongs to the longest
// entry that it is at or under, and imports only from that entry and later ones.
var layers = []string{
	"tests", "cmd", ".", "internal/cli", "install", "notebooks",
	"interp/export", "interp", "interp/debug", "interp/lower", "interp/fast", "interp/core", "interp/check", "interp/internal",
	"interp/rt", "interp/rt/forge", "interp/rt/native", "interp/symbols",
	"display", "nn/pretrained", "nn/onnx", "nn/metrics", "nn/optim", "nn/dist", "nn",
	"data/vision", "data/tokenizer", "data",
	"internal/show/render", "internal/show/summary", "internal/format/tensorfile", "internal/format/statedict",
	"internal/ranks/collective", "tensor/linalg", "autodiff", "tensor",
	"internal/engine/lifetime", "internal/engine/enginetest", "internal/engine/elementwise", "internal/engine",
	"internal/format/arrayfile",
	"devices/cuda", "devices/metal", "devices/gpu", "devices/cpu", "devices",
	// From here on, nothing knows of tensors.
	"kernel/headless", "kernel/kerneltest", "kernel/child", "kernel", "kernel/wire",
	"internal/system/hub", "internal/show/live", "internal/show/picture", "internal/show/grid",
	"internal/ranks", "internal/task", "internal/show/output", "internal/system",
}

var public = []string{
	".", "tensor", "tensor/linalg", "autodiff", "display", "data", "data/tokenizer", "data/vision",
	"nn", "nn/dist", "nn/metrics", "nn/onnx", "nn/optim", "nn/pretrained",
}

// layer returns -1 for a package that has no place.
func layer(pkg string) int {
	for {
		if i := slices.Index(layers, pkg); i >= 0 || !strings.Contains(pkg, "/") {
			return i
		}
		pkg = path.Dir(pkg)
	}
}

type sourcePackage struct {
	name, comment string
	imports       []string // within the module
}

// sourcePackages reads every file but tests, whatever system it is built for.
func sourcePackages() map[string]*sourcePackage {
	packages := map[string]*sourcePackage{}
	must(0, filepath.WalkDir("..", func(file string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() && file != ".." && (d.Name() == "testdata" || strings.HasPrefix(d.Name(), ".")) {
			return filepath.SkipDir
		}
		if err != nil || !strings.HasSuffix(file, ".go") || strings.HasSuffix(file, "_test.go") {
			return err
		}
		f := must(parser.ParseFile(token.NewFileSet(), file, nil, parser.ImportsOnly|parser.ParseComments))
		dir := filepath.ToSlash(must(filepath.Rel("..", filepath.Dir(file))))
		if f.Name.Name == "main" && !strings.HasPrefix(dir, "cmd/") {
			return nil // a generator or a tool, which nothing imports
		}
		if packages[dir] == nil {
			packages[dir] = &sourcePackage{name: f.Name.Name}
		}
		p := packages[dir]
		p.comment += strings.Join(strings.Fields(f.Doc.Text()), " ")
		for _, spec := range f.Imports {
			if rest, ok := strings.CutPrefix(must(strconv.Unquote(spec.Path.Value))+"/", buildinfo.Module+"/"); ok {
				p.imports = append(p.imports, path.Clean(rest))
			}
		}
		return nil
	}))
	return packages
}

func TestImportsRunDownward(t *testing.T) {
	for dir, p := range sourcePackages() {
		if layer(dir) < 0 {
			t.Errorf("%s has no place in the list of layers", dir)
			continue
		}
		for _, imported := range slices.Compact(slices.Sorted(slices.Values(p.imports))) {
			if layer(imported) < layer(dir) {
				t.Errorf("%s imports %s, from a higher layer", dir, imported)
			} else if strings.HasPrefix(imported, "kernel") && layer(dir) >= layer("display") && !strings.HasPrefix(dir, "kernel") {
				t.Errorf("%s imports %s, but only the interpreter and the program know the protocol", dir, imported)
			}
		}
	}
}

func TestPackagesSayWhetherTheyArePublic(t *testing.T) {
	for dir, p := range sourcePackages() {
		private := p.name != "main" && !slices.Contains(public, dir)
		if p.comment == "" || private && !strings.Contains(p.comment, "public API") {
			t.Errorf(`%s needs a package comment, which says "not public API" unless it is`, dir)
		}
	}
}
