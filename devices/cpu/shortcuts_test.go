package cpu_test

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/cpu"
)

// The tests in this file compare a quick way to a result with the plain one, bit for bit.

var shortFloats = []devices.DType{devices.Float16, devices.BFloat16}

func eachPath(t *testing.T, f func(d bench)) {
	for _, path := range cpu.Paths() {
		t.Run(path, func(t *testing.T) {
			device := open(t, path)
			f(bench{t, device, device})
		})
	}
}

// blank returns a tensor with no content.
func (b bench) blank(d devices.DType, shape ...int) devices.View {
	v := devices.Dense(0, d, shape...)
	size := v.Len() * d.Size()
	mem, err := b.Alloc(size)
	b.must(err)
	b.Cleanup(func() { b.Free(mem, size) })
	v.Mem = mem
	return v
}

func (b bench) as(d devices.DType, v devices.View) devices.View {
	if v.Const || v.Absent() {
		return v
	}
	dst := b.blank(d, v.Dims()...)
	b.must(b.Map(devices.Copy, v.DType, dst, v, none, none))
	return dst
}

// filled returns a tensor whose elements' bits come from next.
func (b bench) filled(d devices.DType, next func() uint64, shape ...int) devices.View {
	v, raw := b.blank(d, shape...), []byte(nil)
	for range v.Len() {
		raw = binary.LittleEndian.AppendUint64(raw, next())[:len(raw)+d.Size()]
	}
	b.must(b.Write(v.Mem, 0, raw))
	return v
}

// same fails unless two tensors differ at most in the bits of their NaNs.
func (b bench) same(what string, got, want devices.View) {
	b.Helper()
	var raw [2][]byte
	for i, v := range []devices.View{got, want} {
		raw[i] = make([]byte, 8*v.Len())
		b.must(b.Read(raw[i], b.as(devices.Float64, v).Mem, 0))
	}
	for at := 0; at < len(raw[0]); at += 8 {
		x, y := math.Float64frombits(binary.LittleEndian.Uint64(raw[0][at:])), math.Float64frombits(binary.LittleEndian.Uint64(raw[1][at:]))
		if math.Float64bits(x) != math.Float64bits(y) && !(math.IsNaN(x) && math.IsNaN(y)) {
			b.Fatalf("%s: element %d is %v, want %v", what, at/8, x, y)
		}
	}
}

func TestShortFloatsMapAsFloat32Does(t *testing.T) {
	eachPath(t, func(d bench) {
		r := rand.New(rand.NewPCG(1, 2))
		const rows, cols = 20, 101
		for _, dtype := range shortFloats {
			x, y, z := d.filled(dtype, r.Uint64, rows, cols), d.filled(dtype, r.Uint64, rows, cols), d.tensor(dtype, rows, cols)
			column, wide := d.filled(dtype, r.Uint64, rows, 1), d.filled(devices.Float32, func() uint64 { return r.Uint64() | 0x7f00ffff }, rows, 1)
			got, want := d.blank(dtype, rows, cols), d.blank(devices.Float32, rows, cols)
			for op := range devices.Op(devices.NumOps) {
				forms := [][3]devices.View{{x, y, z}, {z, column, column}, {column, z, z}, {z, wide, wide}, {x, devices.Scalar(-0.1), devices.Scalar(0.7)}}
				if devices.Ops[op].Arity == 1 {
					forms = [][3]devices.View{{x}, {z}}
				}
				for form, in := range forms {
					clear(in[devices.Ops[op].Arity:])
					d.must(d.Map(op, dtype, got, in[0], in[1], in[2]))
					d.must(d.Map(op, dtype, want, d.as(devices.Float32, in[0]), d.as(devices.Float32, in[1]), d.as(devices.Float32, in[2])))
					d.same(fmt.Sprint(op, " of ", dtype, " in form ", form), got, d.as(dtype, want))
				}
			}
		}
	})
}

func TestFloatsTruncateAsTheTableSays(t *testing.T) {
	eachPath(t, func(d bench) {
		r := rand.New(rand.NewPCG(1, 2))
		x := d.filled(devices.Float64, func() uint64 {
			edge := math.Ldexp([]float64{1, -1, r.NormFloat64()}[r.IntN(3)], []int{0, 8, 31, 32, 51, 52, 63, 64, r.IntN(70), 2000}[r.IntN(10)])
			return math.Float64bits(edge+float64(r.IntN(5)-2)/2) + uint64(r.IntN(3)-1)
		}, 3001)
		for _, from := range []devices.View{x, d.as(devices.Float32, x)} {
			for _, to := range []devices.DType{devices.Uint8, devices.Int32, devices.Int64} {
				var floats, ints [8 * 3001]byte
				d.must(d.Read(floats[:], d.as(devices.Float64, from).Mem, 0))
				d.must(d.Read(ints[:], d.as(devices.Int64, d.as(to, from)).Mem, 0))
				for at := 0; at < len(ints); at += 8 {
					f, got := math.Float64frombits(binary.LittleEndian.Uint64(floats[at:])), int64(binary.LittleEndian.Uint64(ints[at:]))
					if want := devices.Truncate(f, to); got != want {
						d.Fatalf("the %v %v becomes the %v %d, want %d", from.DType, f, to, got, want)
					}
				}
			}
		}
	})
}

var foldings = [][2][]int{{{70, 96}, {1, 96}}, {{70, 96}, {70, 1}}, {{70, 96}, {1, 1}}, {{1100, 37}, {1, 37}}, {{1100, 37}, {1, 1}}}

func TestShortFloatsFoldAsFloat32Does(t *testing.T) {
	eachPath(t, func(d bench) {
		for _, dtype := range shortFloats {
			for _, shapes := range foldings {
				x, got, want := d.tensor(dtype, shapes[0]...), d.floats(shapes[1]...), d.floats(shapes[1]...)
				for how := devices.Sum; how <= devices.ReduceMin; how++ {
					d.must(d.Reduce(how, got, x))
					d.must(d.Reduce(how, want, d.as(devices.Float32, x)))
					d.same(fmt.Sprint(how, " of ", dtype, shapes), got, want)
				}
			}
		}
	})
}

// These chains are full of copies, of steps that need no rounding, and of endings that a sum takes over.
func TestShortenedChainsKeepEveryBit(t *testing.T) {
	ops := []devices.Op{devices.Copy, devices.Copy, devices.Square, devices.Square, devices.FillNaN, devices.FillNaN, devices.Neg, devices.Mul, devices.Add, devices.Maximum}
	dtypes := []devices.DType{devices.Float32, devices.Float32, devices.Float16, devices.BFloat16}
	eachPath(t, func(d bench) {
		r := rand.New(rand.NewPCG(1, 2))
		for _, shapes := range foldings {
			inputs := []devices.View{devices.Scalar(0), devices.Scalar(0.3), d.floats(shapes[0][1]), d.floats(shapes[0]...)}
			for _, dtype := range dtypes[1:] {
				x := d.tensor(dtype, shapes[0]...)
				spoiled := x
				spoiled.Shape[0], spoiled.Shape[1] = 2, 3
				d.must(d.Map(devices.Copy, dtype, spoiled, devices.Scalar(math.NaN()), none, none))
				inputs = append(inputs, x)
			}
			for round := range 40 {
				c, values := devices.Chain{DType: devices.Float32, Shape: shapes[0], Inputs: inputs}, map[int]devices.View{}
				for i, v := range inputs {
					values[i] = v
				}
				arg := 2 + r.IntN(len(inputs)-2)
				for range 1 + round%4 {
					step := devices.Step{Op: ops[r.IntN(len(ops))], DType: dtypes[r.IntN(len(dtypes))], Args: [3]int{arg}}
					second := none
					if devices.Ops[step.Op].Arity == 2 {
						step.Args[1] = r.IntN(2) * (r.IntN(len(values)) - len(c.Steps))
						second = values[step.Args[1]]
					}
					arg, c.Steps = ^len(c.Steps), append(c.Steps, step)
					values[arg] = d.blank(step.DType, c.Shape...)
					d.must(d.Map(step.Op, c.DType, values[arg], values[step.Args[0]], second, none))
				}
				result := values[arg]
				got, sum, want := d.blank(result.DType, c.Shape...), d.floats(shapes[1]...), d.floats(shapes[1]...)
				d.must(d.MapChain(got, c))
				d.same(fmt.Sprint(c.Steps), got, result)
				d.must(d.ReduceChain(devices.Sum, sum, c))
				d.must(d.Reduce(devices.Sum, want, result))
				d.same(fmt.Sprint("the sum of ", c.Steps, shapes), sum, want)
			}
		}
	})
}
