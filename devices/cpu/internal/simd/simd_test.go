package simd

import (
	"math"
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
					if e := ulps(table.Get(y.At(0, i).Addr), devices.Ops[b.op].Float(v, 0, 0), table.Size); e > worst {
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
