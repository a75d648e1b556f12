package lower

import (
	"fmt"
	"go/token"
	"go/types"
	"reflect"

	"golang.org/x/tools/go/ssa"

	"github.com/gradbook/gradbook/interp/check"
	"github.com/gradbook/gradbook/interp/core"
	"github.com/gradbook/gradbook/interp/rt"
)

// packageRoots adds what a package has beside its functions: its variables, the code that
// initialises them, and the methods of its types, which an edit may change under values.
func (l *lowerer) packageRoots(p *check.Package) {
	for _, member := range l.prog.Package(p.Types).Members {
		switch member := member.(type) {
		case *ssa.Global:
			if member.Object() != nil {
				l.Globals = append(l.Globals, l.variable(member))
			}
		case *ssa.Type:
			if named, ok := member.Type().(*types.Named); ok && named.TypeParams().Len() == 0 && !p.Fixed {
				l.tableMethods(named)
			}
		}
	}
	l.Main = l.compile(l.prog.Package(p.Types).Func("init"))
}

// isPublished reports whether a function comes from a published module. Most of such code
// never runs, so it skips yaegi, which would have to compile it all first.
func (l *lowerer) isPublished(fn *ssa.Function) bool {
	for fn.Parent() != nil {
		fn = fn.Parent()
	}
	p := l.unit.PackageOf(l.unit.Types)
	if obj := fn.Object(); obj != nil && p == nil {
		p = l.unit.PackageOf(obj.Pkg())
	}
	return p != nil && p.Fixed
}

// translateLeniently is translate. If a published module's function is refused, the body
// is nil, and the function fails only when it is called.
func (l *lowerer) translateLeniently(fn *ssa.Function, at *token.Pos) *core.Function {
	if !l.isPublished(fn) {
		return l.translate(fn, at)
	}
	defer func() {
		switch r := recover().(type) {
		case nil:
		case refusal:
			err := fmt.Errorf("%w; compile its module in: gradbook install --with MODULE", l.failure(*at, r))
			f := l.functions[fn]
			f.Patience, f.Body = neverHot, func([]reflect.Value) []reflect.Value { panic(rt.Failed{Err: err}) }
		default:
			panic(r)
		}
	}()
	return l.translate(fn, at)
}

func isInitialiser(fn *ssa.Function) bool { return fn.Synthetic == "package initializer" }

// followFile keeps a package's initialiser, whose code comes from all of its files, on the
// right one.
func (t *translator) followFile() {
	if !isInitialiser(t.fn) {
		return
	}
	if d := t.unit.DeclAt(*t.at); d != nil && d.Source.Cell != t.file {
		t.file = d.Source.Cell
		t.apply(nil, core.Operation{Name: "file", Op: rt.InFile(t.file)})
	}
}
