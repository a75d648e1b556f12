package fast

import (
	"reflect"
	"testing"

	"github.com/gradbook/gradbook/internal/task"
	"github.com/gradbook/gradbook/interp/core"
	"github.com/gradbook/gradbook/interp/rt"
)

// These tests cover the choices that only speed shows. Package interp compares what the
// closures compute with yaegi.

// A sketch is a function of one block, whose parameters are a slice r0 and an int r1.
type sketch struct{ *core.Function }

var intType, sliceType = reflect.TypeFor[int](), reflect.TypeFor[[]int]()

func newSketch() sketch {
	return sketch{&core.Function{Registers: []core.Register{{Type: sliceType}, {Type: intType}}, Params: 2, Blocks: []*core.Block{{}}}}
}

func (f sketch) emit(s core.Statement) { f.Blocks[0].Statements = append(f.Blocks[0].Statements, s) }

func expr(kind core.Kind, typ reflect.Type, args ...*core.Expr) *core.Expr {
	return &core.Expr{Kind: kind, Type: typ, Op: "+", Args: args}
}

func (f sketch) set(e *core.Expr) *core.Expr {
	r := f.Add(core.Register{Type: e.Type})
	f.emit(core.Statement{Do: core.Assign, Defines: []core.Reg{r}, Args: []*core.Expr{e}})
	return f.Use(r)
}

func (f sketch) apply(name core.Builtin, result reflect.Type, args ...*core.Expr) *core.Expr {
	r := f.Add(core.Register{Type: result})
	f.emit(core.Statement{Do: core.Apply, Operation: &core.Operation{Name: name}, Defines: []core.Reg{r}, Args: args})
	return f.Use(r)
}

func (f sketch) element(i *core.Expr) *core.Expr {
	f.emit(core.Statement{Do: core.Check, Guard: &core.Guard{Test: core.InRange}, Args: []*core.Expr{i, expr(core.Length, intType, f.Use(0))}})
	return expr(core.Index, intType, f.Use(0), i)
}

func (f sketch) finish(results ...*core.Expr) (*compiler, []statement) {
	f.emit(core.Statement{Do: core.Return, Args: results})
	c := &compiler{usage: survey(f.Function), body: f.Function}
	statements, _ := c.trees(f.Blocks[0])
	return c, statements
}

func TestAnExpressionBecomesOneTreeWithItsChecks(t *testing.T) {
	f := newSketch()
	left := f.set(f.element(f.Use(1)))
	right := f.set(f.element(f.set(expr(core.Binary, intType, f.Use(1), f.Use(1)))))
	_, statements := f.finish(f.set(expr(core.Binary, intType, left, right)))
	if sum := statements[0].args[0]; len(statements) != 1 || sum.args[0].check == nil || sum.args[1].check == nil || sum.args[1].args[1].Kind != core.Binary {
		t.Errorf("%d statements are left of\n%s", len(statements), f)
	}
}

func TestALoadDoesNotMovePastAStore(t *testing.T) {
	f := newSketch()
	old := f.set(f.element(f.Use(1)))
	f.emit(core.Statement{Do: core.Store, Args: []*core.Expr{expr(core.Index, intType, f.Use(0), f.Use(1)), f.Use(1)}})
	if _, statements := f.finish(old); len(statements) != 3 || statements[2].args[0].Kind != core.Read {
		t.Errorf("%d statements are left of\n%s", len(statements), f)
	}
}

func TestOnlyAVariableWhoseAddressStaysHomeLiesInTheFrame(t *testing.T) {
	f, array := newSketch(), reflect.TypeFor[[1]int]()
	fresh := func() (pointer, place *core.Expr) {
		pointer = f.set(expr(core.New, reflect.PointerTo(array)))
		return pointer, expr(core.Deref, array, pointer)
	}
	read, readPlace := fresh()
	appended, appendedPlace := fresh()
	sliced, slicedPlace := fresh()
	returned, _ := fresh()
	longer := f.apply(core.Append, sliceType, f.Use(0), f.set(expr(core.Whole, sliceType, appendedPlace)))
	c, _ := f.finish(f.set(readPlace), longer, f.set(expr(core.Whole, sliceType, slicedPlace)), returned)
	if !c.local[read.Reg] || !c.local[appended.Reg] || c.local[sliced.Reg] || c.local[returned.Reg] {
		t.Errorf("the locals are %v in\n%s", c.local, f)
	}
}

func TestOnlyAMapThatNoOtherCodeReachesGoesUnlocked(t *testing.T) {
	f, table := newSketch(), reflect.TypeFor[map[int]int]()
	own, shared := f.apply(core.MakeMap, table), f.apply(core.MakeMap, table)
	f.apply(core.Hold, reflect.TypeFor[any](), shared)
	c, _ := f.finish(f.apply(core.Lookup, intType, own, f.Use(1)), own)
	if !c.private[own.Reg] || c.private[shared.Reg] {
		t.Errorf("the private maps are %v in\n%s", c.private, f)
	}
}

func TestACompiledFunctionRunsWithoutYaegi(t *testing.T) {
	f := newSketch()
	f.Results = []reflect.Type{intType}
	f.emit(core.Statement{Do: core.Return, Args: []*core.Expr{f.set(expr(core.Binary, intType, f.set(f.element(f.Use(1))), f.Use(1)))}})
	function := rt.NewFunction(reflect.TypeFor[func([]int, int) int](), nil)
	function.Compile = func() *rt.Code { return Compile(function, f.Function) }
	var got int64
	fault := <-rt.Start(task.NewJob(1, nil), func() {
		got = function.Call([]reflect.Value{reflect.ValueOf([]int{5, 40}), reflect.ValueOf(1)})[0].Int()
		function.Call([]reflect.Value{reflect.ValueOf([]int{5, 40}), reflect.ValueOf(2)})
	}).Done
	if got != 41 || fault == nil || fault.Message != "runtime error: index out of range [2] with length 2" {
		t.Errorf("%d, then %v", got, fault)
	}
}
