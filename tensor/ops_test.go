package tensor_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/gradbook/gradbook/autodiff"
	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/internal/engine/enginetest"
	"github.com/gradbook/gradbook/tensor"
)

var dtypes = []tensor.DType{tensor.Bool, tensor.Uint8, tensor.Int32, tensor.Int64, tensor.Float16, tensor.BFloat16, tensor.Float32, tensor.Float64}

// widest is the widest float that the default device has.
func widest() tensor.DType {
	if engine.Default().NoFloat64 {
		return tensor.Float32
	}
	return tensor.Float64
}

// eachCase runs f for every row of the table, on every device.
func eachCase(t *testing.T, f func(t *testing.T, c opCase)) {
	enginetest.Each(t, func(t *testing.T) {
		for _, c := range table {
			t.Run(fmt.Sprint(c.name, c.inputs), func(t *testing.T) {
				if err := failure(func() { tensor.Scope(func() { f(t, c) }) }); err != nil {
					t.Error(err)
				}
			})
		}
	})
}

// failure returns the *tensor.Error with which f, or the work that it queues, panics.
func failure(f func()) (err *tensor.Error) {
	defer func() {
		if r := recover(); r != nil {
			if e, _ := r.(error); !errors.As(e, &err) {
				panic(r)
			}
		}
	}()
	f()
	tensor.Sync()
	return nil
}

// operands draws seeded operands, and returns them with their exact values.
func (c opCase) operands(d tensor.DType) (ts Ts, arrays []array) {
	r := rand.New(rand.NewPCG(1, 2))
	lo, hi := c.domain[0], c.domain[1]
	if d <= tensor.Uint8 {
		lo = max(lo, 0)
	}
	for _, shape := range c.inputs {
		a := build(shape, func([]int) float64 {
			if x := lo + (hi-lo)*r.Float64(); d.IsFloat() {
				return float64(float32(x))
			}
			return math.Ceil(lo) + float64(r.IntN(int(math.Floor(hi)-math.Ceil(lo))+1))
		})
		narrow := make([]float32, len(a.data))
		for i, x := range a.data {
			narrow[i] = float32(x)
		}
		t := tensor.Of(narrow).As(d).Reshape(shape...)
		ts, arrays = append(ts, t), append(arrays, array{shape, t.Float64s()})
	}
	return ts, arrays
}

var tolerances = map[tensor.DType]float64{tensor.Float16: 2e-3, tensor.BFloat16: 2e-2, tensor.Float32: 1e-5, tensor.Float64: 1e-12}

func checkValues(t *testing.T, got T, want array) {
	t.Helper()
	if !slices.Equal(got.Shape(), want.shape) {
		t.Fatalf("shape %v, want %v", got.Shape(), want.shape)
	}
	d := got.DType()
	for i, g := range got.Float64s() {
		w := want.data[i]
		switch d {
		case tensor.Bool:
			w = truth(w != 0)
		case tensor.Uint8:
			w = float64(uint8(int(w)))
		}
		if g != w && (!math.IsNaN(g) || !math.IsNaN(w)) && !(math.Abs(g-w) <= tolerances[d]*(1+math.Abs(w))) {
			t.Fatalf("%v: got %v, want %v", d, got.Float64s(), want.data)
		}
	}
}

func TestValuesInEveryDType(t *testing.T) {
	eachCase(t, func(t *testing.T, c opCase) {
		for _, d := range dtypes[:widest()+1] {
			xs, arrays := c.operands(d)
			if d == tensor.Bool && c.noBool {
				if err := failure(func() { c.call(xs) }); err == nil || !errors.Is(err, tensor.ErrDType) {
					t.Errorf("bool operands gave %v, want ErrDType", err)
				}
				continue
			}
			got := c.call(xs)
			if got.DType() != c.dtype.of(d) {
				t.Errorf("%v operands gave %v, want %v", d, got.DType(), c.dtype.of(d))
			}
			checkValues(t, got, c.want(arrays))
			for i, x := range xs {
				checkValues(t, x, arrays[i])
			}
		}
	})
}

// layouts each return a tensor equal to x, in memory that is arranged otherwise.
var layouts = map[string]func(x T) T{
	"transposed": func(x T) T { return x.Transpose(0, -1).Copy().Transpose(0, -1) },
	"reversed":   func(x T) T { return x.Flip().Copy().Flip() },
	"spaced":     func(x T) T { return tensor.Stack(-1, tensor.FullLike(x, math.NaN()), x).Select(-1, 1) },
	"offset":     func(x T) T { return tensor.Stack(0, tensor.FullLike(x, math.NaN()), x).At(1) },
}

func TestStridedOperands(t *testing.T) {
	eachCase(t, func(t *testing.T, c opCase) {
		xs, arrays := c.operands(tensor.Float32)
		for name, layout := range layouts {
			t.Log(name)
			var strided Ts
			for _, x := range xs {
				strided = append(strided, layout(x))
			}
			checkValues(t, c.call(strided), c.want(arrays))
		}
		for i, x := range xs {
			if x.Rank() > 0 && x.Len() > 0 {
				xs[i] = x.Slice(0, 0, 1).BroadcastTo(x.Shape()...)
				arrays[i].data = xs[i].Float64s()
			}
		}
		checkValues(t, c.call(xs), c.want(arrays))
	})
}

// gradientOf returns a function that mixes all the gradients of f into one number.
func gradientOf(f func(xs ...T) T) func(xs ...T) T {
	return func(xs ...T) T {
		y, pullback := autodiff.ValueWithPullback(func() T { return f(xs...) }, xs...)
		// The seed depends on y, so that the rule is also differentiated by its gradient.
		mixer := tensor.NewGenerator(3)
		grads, mixed := pullback(y.Sin().Add(mixer.RandLike(y))), y.Sum()
		for _, x := range xs {
			mixed = mixed.Add(grads.Of(x).Mul(mixer.RandLike(x)).Sum())
		}
		return mixed
	}
}

func TestGradientsAgainstFiniteDifferences(t *testing.T) {
	eachCase(t, func(t *testing.T, c opCase) {
		if c.dtype >= compares || widest() != tensor.Float64 {
			return
		}
		xs, _ := c.operands(tensor.Float64)
		f := func(xs ...T) T { return c.call(xs) }
		transposed := func(xs ...T) T {
			var strided Ts
			for _, x := range xs {
				strided = append(strided, layouts["transposed"](x))
			}
			return c.call(strided)
		}
		for name, f := range map[string]func(...T) T{"first order": f, "transposed": transposed, "second order": gradientOf(f)} {
			if err := autodiff.Check(f, xs...); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
	})
}

func TestGradientsInNarrowFloats(t *testing.T) {
	eachCase(t, func(t *testing.T, c opCase) {
		if c.dtype >= compares {
			return
		}
		gradients := func(xs Ts) (grads Ts) {
			tape := autodiff.Watch(xs...)
			y := c.call(xs)
			g := tape.Grad(y.Mul(tensor.Linspace(0.5, 1, y.Len()).As(tensor.BFloat16).Reshape(y.Shape()...)).Sum())
			for _, x := range xs {
				grads = append(grads, g.Of(x))
			}
			return grads
		}
		for _, d := range []tensor.DType{tensor.Float16, tensor.BFloat16, tensor.Float32} {
			xs, _ := c.operands(d)
			var wide Ts
			for _, x := range xs {
				wide = append(wide, x.As(widest()))
			}
			want := gradients(wide)
			for i, got := range gradients(xs) {
				if got.DType() != d || !got.AllClose(want[i], 10*tolerances[d], 10*tolerances[d]) {
					t.Errorf("operand %d: got %v, want %v", i, got, want[i])
				}
			}
		}
	})
}

func TestOperationsLeaveOnlyTheirResult(t *testing.T) {
	eachCase(t, func(t *testing.T, c opCase) {
		xs, _ := c.operands(tensor.Float32)
		before := tensor.Memory()
		c.call(xs).Release()
		if c.dtype < compares {
			tape := autodiff.Watch(xs...)
			y := c.call(xs)
			loss := y.Sum()
			grads := tape.Grad(loss)
			for _, x := range xs {
				grads.Of(x).Release()
			}
			first(nil, y, loss)
		}
		if after := tensor.Memory(); after.Live != before.Live || after.Buffers != before.Buffers {
			t.Errorf("memory went from %+v to %+v", before, after)
		}
	})
}

func TestUnusableOperands(t *testing.T) {
	eachCase(t, func(t *testing.T, c opCase) {
		for i := range c.inputs {
			xs, _ := c.operands(tensor.Float32)
			xs[i].Release()
			if err := failure(func() { c.call(xs) }); err == nil || !errors.Is(err, tensor.ErrReleased) {
				t.Errorf("released operand %d gave %v", i, err)
			}
			for _, xs[i] = range (Ts{nil, {}}) {
				if err := failure(func() { c.call(xs) }); err == nil || !errors.Is(err, tensor.ErrArgument) {
					t.Errorf("nil or zero operand %d gave %v", i, err)
				}
			}
		}
	})
}

func TestTableCoversEveryOperation(t *testing.T) {
	// These have no smooth float result to compare, and have tests of their own.
	covered := strings.Fields("As To Detach Keep OneHot BinCount NonZero Unique Bernoulli Multinomial")
	for _, c := range table {
		name, _, _ := strings.Cut(c.name, "/")
		covered = append(covered, name)
	}
	for method := range reflect.TypeFor[T]().Methods() {
		if method.Type.NumOut() > 0 && strings.Contains(method.Type.Out(0).String(), "Tensor") && !slices.Contains(covered, method.Name) {
			t.Errorf("%s has no row in the table", method.Name)
		}
	}
}
