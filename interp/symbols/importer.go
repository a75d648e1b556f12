package symbols

import (
	"bytes"
	"fmt"
	"go/constant"
	"go/token"
	"go/types"
	"reflect"

	"golang.org/x/tools/go/gcexportdata"
)

// FileSet holds the positions of every cell and imported package.
var FileSet = token.NewFileSet()

var (
	// known holds each package that type data has mentioned. One that was not
	// imported itself has only the declarations that others refer to.
	known    = map[string]*types.Package{}
	imported = map[string]bool{}
)

// Import returns the type data of a package. Importing can add to packages that
// were returned before, so callers take turns with each other's type checking.
func Import(path string) (*types.Package, error) {
	mu.Lock()
	defer mu.Unlock()
	return load(path)
}

// Mentioned returns a package that imported type data refers to, whether or not a
// cell can import it. It lets generated declarations name any type.
func Mentioned(path string) (*types.Package, error) {
	mu.Lock()
	defer mu.Unlock()
	if p := known[path]; p != nil && !Has(path) {
		p.MarkComplete()
		return p, nil
	}
	return load(path)
}

func load(path string) (*types.Package, error) {
	if IsSource(path) {
		s, err := loadSource(path)
		if err != nil {
			return nil, err
		}
		return s.Types, nil
	}
	p := packages[path]
	if p == nil {
		return nil, fmt.Errorf("package %s is not built in", path)
	}
	if imported[path] {
		return known[path], nil
	}
	data, err := p.archive.read(path + ".types")
	if err != nil {
		return nil, err
	}
	pkg, err := gcexportdata.Read(bytes.NewReader(data), token.NewFileSet(), known, path)
	if err != nil {
		return nil, err
	}
	imported[path] = true
	for name, v := range p.Symbols() {
		if c, ok := pkg.Scope().Lookup(name).(*types.Const); ok {
			*c = *types.NewConst(token.NoPos, pkg, name, c.Type(), constantOf(reflect.ValueOf(v)))
		}
	}
	return pkg, nil
}

// constantOf returns the value that a constant has on the running platform.
func constantOf(v reflect.Value) constant.Value {
	switch {
	case v.CanInt():
		return constant.MakeInt64(v.Int())
	case v.CanUint():
		return constant.MakeUint64(v.Uint())
	}
	return constant.MakeString(v.String())
}
