package lower

import (
	"fmt"
	"go/token"
	"go/types"
	"reflect"
	"strings"

	"golang.org/x/tools/go/ssa"
	"golang.org/x/tools/go/types/typeutil"

	"github.com/gradbook/gradbook/internal/task"
	"github.com/gradbook/gradbook/interp/check"
	"github.com/gradbook/gradbook/interp/core"
	"github.com/gradbook/gradbook/interp/fast"
	"github.com/gradbook/gradbook/interp/lower/internal/yaegi"
	"github.com/gradbook/gradbook/interp/rt"
	"github.com/gradbook/gradbook/interp/symbols"
)

// A Program is a Unit made runnable. None of it takes effect until the session
// installs it.
type Program struct {
	Main        *rt.Function   // the cell's statements, or what initialises a package
	Globals     []*rt.Variable // a package's variables
	Definitions map[*rt.Slot]Definition
	Methods     map[*rt.Type]map[string]*rt.Method
	Instances   []Instance
	Shared      []*rt.Variable // those that code can reach after the cell has ended

	lowerer *lowerer
}

// A Definition is the function for a slot, and the declaration that it came from.
type Definition struct {
	Function *rt.Function
	Decl     *check.Decl
}

// An Instance is a type whose values can enter interfaces, or an instantiated
// generic function.
type Instance struct {
	Object   types.Object
	TypeArgs []types.Type
}

// Variable returns the notebook variable of a name and type.
func (p *Program) Variable(name string, t types.Type) *rt.Variable {
	return p.lowerer.universe.Variable(name, p.lowerer.typeOf(t))
}

// lowerer holds what the functions of one unit share.
type lowerer struct {
	*Program
	unit     *check.Unit
	universe *rt.Universe
	hooks    map[string]any
	prog     *ssa.Program

	types     typeutil.Map // to *rt.Type
	tabled    typeutil.Map // the types that tableMethods has seen
	functions map[*ssa.Function]*rt.Function
	queue     []*ssa.Function
	constants map[any]*core.Expr
	homed     map[*ssa.FreeVar]bool
	patience  func() int

	cores []*core.Function // of the queue
	first yaegi.Program
}

// A refusal is the panic by which lowering gives up on a construct.
type refusal struct{ error }

func refuse(format string, args ...any) { panic(refusal{fmt.Errorf(format, args...)}) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(refusal{err})
	}
	return v
}

// Lower compiles a unit. The hooks are the functions of check's Hook names. The
// error is of type check.Errors. If the calling goroutine's job is stopped, the goroutine
// ends.
func Lower(unit *check.Unit, universe *rt.Universe, hooks map[string]any) (program *Program, err error) {
	program = &Program{Definitions: map[*rt.Slot]Definition{}, Methods: map[*rt.Type]map[string]*rt.Method{}}
	l := &lowerer{Program: program, unit: unit, universe: universe, hooks: hooks, functions: map[*ssa.Function]*rt.Function{}}
	l.constants, l.homed = map[any]*core.Expr{}, map[*ssa.FreeVar]bool{}
	program.lowerer = l
	var at token.Pos
	defer func() {
		if r := recover(); r != nil {
			program, err = nil, l.failure(at, r)
		}
	}()
	l.patience = must(patience(unit.Probes != nil))
	l.buildSSA()
	for _, root := range unit.Roots() {
		if fn := l.prog.FuncValue(root); root.Name() == check.Main {
			program.Main = l.compile(fn)
		} else {
			l.function(fn)
		}
	}
	if p := unit.PackageOf(unit.Types); p != nil {
		l.packageRoots(p)
	}
	for i := 0; i < len(l.queue); i++ {
		task.Current().Poll()
		body, f := l.translateLeniently(l.queue[i], &at), l.functions[l.queue[i]]
		if body == nil {
			continue
		}
		body.Coalesce()
		body.Release()
		f.Compile, l.cores = func() *rt.Code { return fast.Compile(f, body) }, append(l.cores, body)
		if l.isPublished(l.queue[i]) && f.Patience != neverHot {
			f.Patience = 0
		} else {
			l.first.Add(f, body)
		}
	}
	at = token.NoPos
	task.Current().Poll()
	l.first.Load()
	return program, nil
}

// failure turns a panic of the passes, of go/ssa or of yaegi into a compile error.
func (l *lowerer) failure(at token.Pos, r any) error {
	message := fmt.Sprint(r)
	if _, ok := r.(refusal); !ok {
		message = "gradbook cannot compile this code, through a fault of its own: " + message
	}
	if d := l.unit.DeclAt(at); d != nil {
		return check.Errors{d.Source.ErrorAt(at, "%s", message)}
	}
	return check.Errors{{Message: message}}
}

func (l *lowerer) buildSSA() {
	l.prog = ssa.NewProgram(symbols.FileSet, ssa.InstantiateGenerics|ssa.BareInits|ssa.BuildSerially)
	var create func(imports []*types.Package)
	create = func(imports []*types.Package) {
		for _, pkg := range imports {
			if l.prog.Package(pkg) != nil {
				continue
			}
			if p := l.unit.PackageOf(pkg); p != nil {
				l.prog.CreatePackage(pkg, p.Files, p.Info, true)
				create(pkg.Imports())
			} else if source := symbols.SourceOf(pkg.Path()); source != nil {
				l.prog.CreatePackage(pkg, source.Files, source.Info, true)
				create(pkg.Imports())
			} else {
				l.prog.CreatePackage(pkg, nil, nil, true)
			}
		}
	}
	create(l.unit.Types.Imports())
	l.prog.CreatePackage(l.unit.Types, l.unit.Files, l.unit.Info, false).Build()
}

// compile queues a function that has a body.
func (l *lowerer) compile(fn *ssa.Function) *rt.Function {
	if f := l.functions[fn]; f != nil {
		return f
	}
	var captured, homes []reflect.Type
	for _, v := range fn.FreeVars {
		if captured = append(captured, l.static(v.Type())); l.needsHome(v) {
			homes = append(homes, l.static(scopeType))
		}
	}
	f := rt.NewFunction(l.staticSignature(fn.Signature), append(captured, homes...))
	f.Name, f.Wrapper, f.Defers, f.Patience = displayName(fn), fn.Syntax() == nil, fn.Recover != nil, l.patience()
	if !f.Wrapper {
		if d := l.unit.DeclAt(fn.Syntax().Pos()); d != nil {
			f.Cell, f.Line, f.Source = d.Source.Cell, check.Line(fn.Syntax().Pos()), d.Source.Lines
		}
	}
	l.functions[fn], l.queue = f, append(l.queue, fn)
	return f
}

// displayName returns what a traceback calls a function.
func displayName(fn *ssa.Function) string {
	switch {
	case fn.Synthetic == "range-over-func yield":
		return displayName(fn.Parent())
	case fn.Parent() != nil:
		if outer := displayName(fn.Parent()); outer != "" {
			return "a func literal in " + strings.TrimPrefix(outer, "a func literal in ")
		}
		return "a func literal"
	case fn.Name() == check.Main, isInitialiser(fn):
		return ""
	case fn.Object() == nil:
		return fn.Name()
	case fn.Signature.Recv() != nil:
		return strings.TrimPrefix(check.Text(fn.Signature.Recv().Type()), "*") + "." + fn.Object().Name()
	}
	if pkg := fn.Object().Pkg(); pkg != nil && pkg.Path() != "main" {
		return pkg.Name() + "." + fn.Object().Name()
	}
	return check.Plain(fn.Object().Name())
}

// staticSignature returns the type of a function, with its receiver first.
func (l *lowerer) staticSignature(s *types.Signature) reflect.Type {
	params := l.statics(s.Params())
	if s.Recv() != nil {
		params = append([]reflect.Type{l.static(s.Recv().Type())}, params...)
	}
	return funcOf(params, l.statics(s.Results()))
}

func funcOf(in, out []reflect.Type) reflect.Type {
	checkArity(len(in) + len(out))
	return reflect.FuncOf(in, out, false)
}

func checkArity(n int) {
	const most = 126 // what reflect allows, less at and stop
	if n > most {
		refuse("a function may have at most %d parameters, results and captured variables", most)
	}
}
