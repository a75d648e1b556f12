package simd

import (
	"math"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/cpu/internal/native"
)

func eachPath(t *testing.T, f func(*testing.T, *Set)) {
	for _, p := range Paths() {
		if p.Name != "portable" {
			t.Run(p.Name, func(t *testing.T) { f(t, p.Kernels()) })
		}
	}
}

func TestKernelsMatchTheirTwins(t *testing.T) {
	eachPath(t, func(t *testing.T, s *Set) {
		if err := Check(s, true); err != nil {
			t.Fatal(err)
		}
	})
}

func TestCheckFindsFaults(t *testing.T) {
	for name, spoil := range map[string]func(*Table){
		"Tanh": func(t *Table) { t.Map[devices.Tanh] = t.Map[devices.Erf] },
		"Add": func(t *Table) { // writes one element too many
			add := t.Map[devices.Add]
			t.Map[devices.Add] = func(a *Args) { add(&Args{Rows: a.Rows, Cols: a.Cols + 1, M: a.M}) }
		},
		"Max":  func(t *Table) { t.Row[Max] = t.Row[Min] },
		"GEMM": func(t *Table) { t.Tile[4] = t.Tile[3] },
	} {
		s := Paths()[0].Kernels()
		spoil(&s.Float64)
		if err := Check(s, false); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("a broken %s gave %v", name, err)
		}
	}
}

func BenchmarkCheck(b *testing.B) {
	for b.Loop() {
		if err := Check(Paths()[0].Kernels(), false); err != nil {
			b.Fatal(err)
		}
	}
}

// bounds are the errors that the manual states, in units of the last place, for
// inputs up to a size.
var bounds = []struct {
	op         devices.Op
	ulps, size float64
}{
	{devices.Exp, 1.5, math.MaxFloat64}, {devices.Log, 1.5, math.MaxFloat64}, {devices.Log1p, 2, math.MaxFloat64},
	{devices.Tanh, 3, math.MaxFloat64}, {devices.Erf, 3, math.MaxFloat64}, {devices.Sigmoid, 3, 86}, {devices.Softplus, 3, 86},
	{devices.Sin, 1, 1e6}, {devices.Cos, 1, 1e6}, {devices.GELU, 16, 3},
	{devices.Expm1, 2.5, math.MaxFloat64}, {devices.Log2, 1.5, math.MaxFloat64}, {devices.Log10, 1.5, math.MaxFloat64},
	{devices.Tan, 3, 1e6}, {devices.Asin, 2.5, 1.01}, {devices.Acos, 1.5, 1.01}, {devices.Atan, 2, math.MaxFloat64},
	{devices.Sinh, 3, math.MaxFloat64}, {devices.Cosh, 2, math.MaxFloat64},
}

func TestErrorBounds(t *testing.T) {
	n := 1 << 17
	if testing.Short() {
		n = 1 << 10
	}
	addr, err := native.Alloc(2 * n * 8)
	if err != nil {
		t.Fatal(err)
	}
	defer native.Free(addr, 2*n*8)
	eachPath(t, func(t *testing.T, s *Set) {
		for _, table := range []*Table{&s.Float32, &s.Float64} {
			y, x := Matrix{Addr: addr, Col: table.Size}, Matrix{Addr: addr + uintptr(8*n), Col: table.Size}
			for _, b := range bounds {
				r := rand.New(rand.NewPCG(uint64(b.op), 0))
				for i := range n {
					v := r.NormFloat64() * [...]float64{1, 4, 60, math.Exp2(r.Float64()*280 - 150)}[i%4]
					table.Set(x.At(0, i).Addr, math.Mod(v, b.size))
				}
				table.Map[b.op](&Args{Rows: 1, Cols: n, M: [7]Matrix{y, x}})
				worst, at := 0.0, 0.0
				for i := range n {
					v := table.Get(x.At(0, i).Addr)
					if e := ulps(table.Get(y.At(0, i).Addr), reference(b.op, v), table.Size); e > worst {
						worst, at = e, v
					}
				}
				t.Logf("%v %v: %.2f ulps at %v", table.DType, b.op, worst, at)
				// Go's own float64 functions are off by up to one.
				if worst > b.ulps+float64(table.Size/8) {
					t.Errorf("%v %v(%v) is off by %.2f ulps, more than %v", table.DType, b.op, at, worst, b.ulps)
				}
			}
		}
	})
}

// reference is the table's function, except where package math loses digits.
func reference(op devices.Op, x float64) float64 {
	switch op {
	case devices.Log2:
		return math.Log(x) / math.Ln2
	case devices.Tan:
		if math.Abs(x) < 1e-6 {
			return x + x*x*x/3
		}
	case devices.Asin:
		return math.Atan2(x, math.Sqrt((1-x)*(1+x)))
	case devices.Acos:
		return math.Atan2(math.Sqrt((1-x)*(1+x)), x)
	}
	return devices.Ops[op].Float(x, 0, 0)
}

// mapped runs a kernel in place, on pairs of operands.
func mapped(t *testing.T, table *Table, op devices.Op, pairs [][2]float64) []float64 {
	addr, err := native.Alloc(16 * len(pairs))
	if err != nil {
		t.Fatal(err)
	}
	defer native.Free(addr, 16*len(pairs))
	x, y := Matrix{Addr: addr, Col: table.Size}, Matrix{Addr: addr + uintptr(8*len(pairs)), Col: table.Size}
	for i := range pairs {
		table.Set(x.At(0, i).Addr, pairs[i][0])
		table.Set(y.At(0, i).Addr, pairs[i][1])
		pairs[i] = [2]float64{table.Get(x.At(0, i).Addr), table.Get(y.At(0, i).Addr)}
	}
	table.Map[op](&Args{Rows: 1, Cols: len(pairs), M: [7]Matrix{x, x, y}})
	results := make([]float64, len(pairs))
	for i := range results {
		results[i] = table.Get(x.At(0, i).Addr)
	}
	return results
}

// power is a^(b/4) to the last place, for a whole b.
func power(a, b float64) float64 {
	root := new(big.Float).SetPrec(200).SetFloat64(a)
	root.Sqrt(root).Sqrt(root)
	result := new(big.Float).SetPrec(200).SetInt64(1)
	for range int(math.Abs(b)) {
		if b > 0 {
			result.Mul(result, root)
		} else {
			result.Quo(result, root)
		}
	}
	x, _ := result.Float64()
	return x
}

func TestErrorBoundsOfTwoOperands(t *testing.T) {
	eachPath(t, func(t *testing.T, s *Set) {
		r := rand.New(rand.NewPCG(1, 2))
		anySize := func() float64 { return r.NormFloat64() * math.Exp2(float64(r.IntN(2)*(r.IntN(120)-60))) }
		for _, table := range []*Table{&s.Float32, &s.Float64} {
			for op, bound := range map[devices.Op]float64{devices.Pow: 1.5, devices.Atan2: 2, devices.Mod: 0, devices.FloorDiv: 0, devices.Sin: 1, devices.Tan: 3} {
				pairs := make([][2]float64, 1500)
				for i := range pairs {
					if pairs[i] = [2]float64{anySize(), anySize()}; op == devices.Pow {
						pairs[i] = [2]float64{math.Exp(r.NormFloat64()), float64(r.IntN(161)-80) / 4}
					} else if devices.Ops[op].Arity == 1 && i%2 == 0 { // past the reach of the vector formula
						pairs[i][0] = 1e13 * (1 + r.Float64())
					} else if devices.Ops[op].Arity == 1 {
						pairs[i][0] = r.NormFloat64()
					}
				}
				for i, got := range mapped(t, table, op, pairs) {
					want := devices.Ops[op].Float(pairs[i][0], pairs[i][1], 0)
					if op == devices.Pow {
						want = power(pairs[i][0], 4*pairs[i][1])
					}
					if e := ulps(got, want, table.Size); e > bound {
						t.Fatalf("%v %v%v is %v, off by %.2f ulps", table.DType, op, pairs[i], got, e)
					}
				}
			}
		}
	})
}

// People compare and floor these results, so a last place that is off would show.
func TestWholeResultsAreExact(t *testing.T) {
	eachPath(t, func(t *testing.T, s *Set) {
		for _, table := range []*Table{&s.Float32, &s.Float64} {
			check := func(op devices.Op, a, b, want float64) {
				if got := mapped(t, table, op, [][2]float64{{a, b}})[0]; got != want {
					t.Errorf("%v %v(%v, %v) = %v, want %v", table.DType, op, a, b, got, want)
				}
			}
			for base := 2.0; base < 30; base++ {
				for n, x := 1.0, base; x < math.Ldexp(1, 6*table.Size); n, x = n+1, x*base {
					if check(devices.Pow, base, n, x); base == 2 {
						check(devices.Log2, x, 0, n)
					} else if base == 10 {
						check(devices.Log10, x, 0, n)
					}
				}
			}
			check(devices.Cos, 0, 0, 1)
			check(devices.Cosh, 0, 0, 1)
			check(devices.Acos, 1, 0, 0)
		}
	})
}

func ulps(got, want float64, size int) float64 {
	unit, nearest := math.Ldexp(1, max(math.Ilogb(want), -1022)-52), want
	if size == 4 {
		unit, nearest = math.Ldexp(1, max(math.Ilogb(want), -126)-23), float64(float32(want))
	}
	if got == nearest || (math.IsNaN(got) && math.IsNaN(want)) {
		return 0
	}
	if e := math.Abs(got-want) / unit; e > 0 {
		return e
	}
	return math.Inf(1)
}
