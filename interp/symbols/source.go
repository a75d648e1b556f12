package symbols

import (
	"embed"
	"go/ast"
	"go/parser"
	"go/types"
	"slices"
)

// A generic function has no compiled form, so the packages that consist of them
// are kept as source, and instantiated with each cell that uses them.
//
//go:embed generic/cmp/cmp.go generic/maps/maps.go generic/slices/slices.go generic/slices/sort.go
var sourceFiles embed.FS

var (
	sourcePaths = []string{"cmp", "maps", "slices"}
	sources     = map[string]*Source{}
)

// A Source is a package that is interpreted.
type Source struct {
	Types *types.Package
	Files []*ast.File
	Info  *types.Info
}

// IsSource reports whether the package is interpreted.
func IsSource(path string) bool { return slices.Contains(sourcePaths, path) }

// SourceOf returns the syntax of an interpreted package that has been imported,
// and nil for any other.
func SourceOf(path string) *Source {
	mu.Lock()
	defer mu.Unlock()
	return sources[path]
}

// NewInfo returns a record of all that lowering needs from the type checker.
func NewInfo() *types.Info {
	return &types.Info{
		Types:        map[ast.Expr]types.TypeAndValue{},
		Instances:    map[*ast.Ident]types.Instance{},
		Defs:         map[*ast.Ident]types.Object{},
		Uses:         map[*ast.Ident]types.Object{},
		Implicits:    map[ast.Node]types.Object{},
		Selections:   map[*ast.SelectorExpr]*types.Selection{},
		Scopes:       map[ast.Node]*types.Scope{},
		FileVersions: map[*ast.File]string{},
	}
}

// An ImporterFunc is a function as a types.Importer.
type ImporterFunc func(path string) (*types.Package, error)

// Import calls f.
func (f ImporterFunc) Import(path string) (*types.Package, error) { return f(path) }

func loadSource(path string) (*Source, error) {
	if s := sources[path]; s != nil {
		return s, nil
	}
	entries, err := sourceFiles.ReadDir("generic/" + path)
	if err != nil {
		return nil, err
	}
	s := &Source{Info: NewInfo()}
	for _, entry := range entries {
		name := "generic/" + path + "/" + entry.Name()
		text, err := sourceFiles.ReadFile(name)
		if err != nil {
			return nil, err
		}
		file, err := parser.ParseFile(FileSet, name, text, parser.ParseComments|parser.SkipObjectResolution)
		if err != nil {
			return nil, err
		}
		s.Files = append(s.Files, file)
	}
	config := types.Config{Importer: ImporterFunc(load)}
	if s.Types, err = config.Check(path, FileSet, s.Files, s.Info); err != nil {
		return nil, err
	}
	sources[path] = s
	return s, nil
}
