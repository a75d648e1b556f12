package interp

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/internal/engine/ext"
	"github.com/gradbook/gradbook/tensor"
)

// chainNotebook has operands that are large enough to be chained, and a function that
// ends a chain by taking its result.
func chainNotebook(t *testing.T) *notebook {
	n := open(t)
	engine.SetPoison(true)
	t.Cleanup(func() { engine.SetPoison(false) })
	n.do(`tensor.Seed(1)
a, b, row, column := tensor.Randn(40, 1500), tensor.Rand(40, 1500), tensor.Randn(1500), tensor.Randn(40, 1)
wide, half, flipped := a.As(tensor.Float64), b.As(tensor.Float16), tensor.Randn(1500, 40).T()
whole, deep := tensor.RandInt(9, 40, 1500), tensor.Randn(2, 1, 1)
func id(t *tensor.Tensor) *tensor.Tensor { return t }
func same(x, y *tensor.Tensor) bool {
	return x.DType() == y.DType() && x.IsNaN().Equal(y.IsNaN()) && x.FillNaN(0).Equal(y.FillNaN(0))
}
func peak(f func()) int64 { tensor.ResetPeak(); before := tensor.Memory().Live; tensor.Scope(f); return tensor.Memory().Peak - before }`)
	return n
}

// chainMethods returns the methods that can be postponed, with a %s for each argument that may be a tensor.
func chainMethods() (list []string) {
	for m := range reflect.TypeFor[*tensor.Tensor]().Methods() {
		if ext.Postponing(m.Name) == nil {
			continue
		}
		var args []string
		for i := 1; i < m.Type.NumIn(); i++ {
			args = append(args, map[reflect.Kind]string{reflect.Interface: "%s", reflect.Float64: "0.1"}[m.Type.In(i).Kind()])
		}
		list = append(list, m.Name+"("+strings.Join(args, ", ")+")")
	}
	return list
}

func TestEveryElementwiseMethodJoinsAChain(t *testing.T) {
	n := chainNotebook(t)
	methods := chainMethods()
	if len(methods) < 40 {
		t.Fatalf("only these can be postponed: %v", methods)
	}
	var cell strings.Builder
	for _, m := range methods {
		m = strings.ReplaceAll(m, "%s", "b")
		fmt.Fprintf(&cell, "if peak(func() { _ = a.Abs().%[1]s.Sum() }) > 4 || !same(a.Abs().%[1]s.Neg(), id(id(a.Abs()).%[1]s).Neg()) { fmt.Println(%[1]q) }\n", m)
	}
	n.do(cell.String())
}

func TestChainsGiveTheBitsOfTheirSteps(t *testing.T) {
	n := chainNotebook(t)
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	methods := append(chainMethods(), "Pow(1)", "Pow(2)", "Pow(0.5)", "Gt(%s).Mul(1.5)")
	var expression func(depth int) string // with ‹ › around each result
	expression = func(depth int) string {
		if depth == 0 {
			return pick("a", "a", "a", "b", "b", "row", "column", "wide", "half", "flipped", "whole.Mul(0.5)", "deep")
		}
		call := pick(pick(methods...), pick("Add(%s)", "Sub(%s)", "Mul(%s)"))
		for strings.Contains(call, "%s") {
			call = strings.Replace(call, "%s", pick("2", "-0.25", "whole", expression(random.IntN(depth))), 1)
		}
		return "‹" + expression(depth-1) + "." + call + "›"
	}
	joined, apart := strings.NewReplacer("‹", "", "›", ""), strings.NewReplacer("‹", "id(", "›", ")")
	for range 6 {
		var cell strings.Builder
		for range 25 {
			e := expression(1+random.IntN(4)) + pick("", "", ".Sum()", ".Mean(-1)", ".Max(0)", ".Min(-1, tensor.KeepDims)", ".ArgMax(-1)")
			fmt.Fprintf(&cell, "if !same(%s, %s) { fmt.Println(%[1]q) }\n", joined.Replace(e), apart.Replace(e))
		}
		n.do(cell.String())
	}
	n.gives("same(a"+strings.Repeat(".Add(1)", 100)+", func() *tensor.Tensor { x := a; for range 100 { x = x.Add(1) }; return x }())", "true")
}

func TestAChainIsStillEager(t *testing.T) {
	n := chainNotebook(t)
	n.do("ones := func() *tensor.Tensor { return tensor.Ones(1 << 16) }")
	// An operand that changes or goes after its step has no effect.
	n.gives("x := ones(); x.Mul(2).Add(func() int { x.Assign(5); return 1 }()).Mean().Item()", "3")
	n.gives("x := ones(); x.Mul(2).Add(func() int { x.Release(); return 1 }()).Mean().Item()", "3")
	n.gives("ones().Mul(2).Add(func() int { for range 600 { _ = ones() }; return 1 }()).Mean().Item()", "3")
	// A result with two uses, or one in a loop, exists.
	n.gives("func() float64 { d := ones().Add(1); return d.Mul(d).Mean().Item() }()", "4")
	n.gives("func() (s float64) { d := ones().Add(1); for range 2 { s += d.Mean().Item() }; return s }()", "4")
	// A step fails in its own name, before what follows it is evaluated.
	n.fails("ran := false\n_ = a.Exp().\nAdd(tensor.Ones(7)).\nMul(func() int { ran = true; return 1 }()).Sum()", "Add: cannot broadcast [40 1500] with [7]", "line 3")
	n.gives("ran", "false")
	n.fails("_ = a.Exp().Sum(2)", "Sum", "axis 2")
	n.fails("_ = tensor.Ones(1<<22, 1).Add(tensor.Ones(1<<22)).Sum()", "Add: out of memory")
	// Tapes, profiles and the search for NaN see every step.
	n.gives("w := ones(); tape := autodiff.Watch(w); tape.Grad(ones().Add(2).Neg().Mul(w).Square().Sum()).Of(w).Mean().Item()", "18")
	n.mentions("%%profile\n_ = a.Exp().Tanh().Sum()", "Exp", "Tanh", "Sum")
	n.fails("autodiff.DetectNaN(true); defer autodiff.DetectNaN(false); _ = a.Log().Neg().Sum()", "Log: ")
}

func TestAChainKeepsNothing(t *testing.T) {
	n := chainNotebook(t)
	n.do("live := tensor.Memory().Live")
	n.fails("_ = tensor.Ones(1<<16).Exp().Add(func() int { panic(\"midway\") }()).Sum()", "midway")
	n.gives("tensor.Memory().Live - live", "0")
	// So an update finds its tensor unshared, and needs no copy.
	n.gives("peak(func() { a.Assign(a.Sub(b.Mul(0.1).Tanh())) }) <= 4*40*1500", "true")
}
