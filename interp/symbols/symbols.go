// Package symbols holds the packages that cells can import: their type data for
// the checker, their compiled values for the interpreter, and their doc comments.
// It is not public API, though the files that gen writes for a custom build call
// Register.
package symbols

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
)

//go:generate go run ./gen -name standard -docs=false std
//go:generate go run ./gen -name plot gonum.org/v1/plot gonum.org/v1/plot/plotter gonum.org/v1/plot/plotutil gonum.org/v1/plot/palette/... gonum.org/v1/plot/font gonum.org/v1/plot/text gonum.org/v1/plot/vg gonum.org/v1/plot/vg/draw gonum.org/v1/plot/vg/vgimg gonum.org/v1/plot/vg/vgsvg
//go:generate go run ./gen -name gonum gonum.org/v1/gonum/mat gonum.org/v1/gonum/stat
//go:generate go run ./gen -name project ../../tensor/... ../../autodiff ../../nn/... ../../data/... ../../display

// Module is the import path of this project.
const Module = "github.com/gradbook/gradbook"

// A Package is one importable package.
type Package struct {
	Path, Name string
	// Symbols maps a function's name to the function, a variable's to its
	// address, and a type's to a nil pointer. It also holds the constants whose
	// value depends on the platform.
	Symbols func() map[string]any

	archive *archive
}

var (
	packages = map[string]*Package{}
	// mu guards the caches of this package, and the type data that they share.
	mu sync.Mutex
)

// Register makes packages importable. The data is the archive that gen wrote
// beside the call. It is for init functions alone.
func Register(data string, list []Package) {
	a := newArchive(data)
	for _, p := range list {
		if packages[p.Path] == nil {
			p.Symbols, p.archive = sync.OnceValue(p.Symbols), a
			packages[p.Path] = &p
		}
	}
}

// Has reports whether a cell can import the package.
func Has(path string) bool { return packages[path] != nil || IsSource(path) }

// Paths lists the importable packages in order.
func Paths() []string {
	paths := slices.AppendSeq(slices.Clone(sourcePaths), maps.Keys(packages))
	slices.Sort(paths)
	return paths
}

// Name returns the name of an importable package.
func Name(path string) string {
	if p := packages[path]; p != nil {
		return p.Name
	}
	return path
}

// Named returns the packages that a bare name could mean. A cell may use the name
// without an import when there is just one. The project's packages come before
// the standard ones, and those before the rest.
func Named(name string) []string { return byName()[name] }

var byName = sync.OnceValue(func() map[string][]string {
	rank := func(path string) int {
		switch {
		case path == "math/rand/v2", strings.HasPrefix(path, Module+"/"):
			return 0
		case IsStandard(path):
			return 1
		}
		return 2
	}
	named := map[string][]string{}
	for _, path := range Paths() {
		switch rivals := named[Name(path)]; {
		case rivals == nil || rank(path) < rank(rivals[0]):
			named[Name(path)] = []string{path}
		case rank(path) == rank(rivals[0]):
			named[Name(path)] = append(rivals, path)
		}
	}
	return named
})

// IsStandard reports whether the path is that of a standard package.
func IsStandard(path string) bool {
	first, _, _ := strings.Cut(path, "/")
	return !strings.Contains(first, ".")
}

// Value returns a compiled function, or the address of a compiled variable.
func Value(path, name string) (reflect.Value, bool) {
	if p := packages[path]; p != nil {
		if v, ok := p.Symbols()[name]; ok {
			return reflect.ValueOf(v), true
		}
	}
	return reflect.Value{}, false
}
