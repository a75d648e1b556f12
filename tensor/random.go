package tensor

import (
	"encoding/binary"
	"errors"
	"math/bits"
	"strings"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/engine"
)

// A Generator is a stream of random numbers. A seed gives the same numbers on every
// device, whatever the number of threads, though not the numbers that PyTorch gives.
// The zero Generator has seed 0. Any goroutine may use one.
type Generator engine.Stream

func (g *Generator) stream() *engine.Stream { return (*engine.Stream)(g) }

// NewGenerator returns a generator that is independent of the default one.
func NewGenerator(seed uint64) *Generator {
	g := new(Generator)
	g.Seed(seed)
	return g
}

// DefaultGenerator returns the generator behind [Rand], [Randn] and the other functions,
// and so behind initial weights, dropout and shuffling. Save it to resume a run exactly.
// Inside [Generator.Use], it is the generator in use.
func DefaultGenerator() *Generator { return (*Generator)(engine.CurrentStream()) }

// Use runs f with g as the default generator of the calling goroutine: for initial weights,
// dropout, batches and Seed. So runs on several goroutines repeat, each from its own seed.
// A goroutine that f starts has the shared default, until it calls Use itself.
func (g *Generator) Use(f func()) {
	if g == nil {
		engine.Fail("Use", ErrArgument, "the generator is nil; make one with tensor.NewGenerator")
	}
	g.stream().Use(f)
}

// Seed restarts the default generator. A session starts from seed 0, so a notebook
// repeats its results.
func Seed(seed uint64) { DefaultGenerator().Seed(seed) }

// Rand returns Float32 numbers that are uniform from 0 up to, but not including, 1.
func Rand(shape ...int) *Tensor { return DefaultGenerator().Rand(shape...) }

// Randn returns Float32 numbers from the standard normal distribution.
func Randn(shape ...int) *Tensor { return DefaultGenerator().Randn(shape...) }

// RandLike is Rand with the shape, float dtype and device of t.
func RandLike(t *Tensor) *Tensor { return DefaultGenerator().RandLike(t) }

// RandnLike is Randn with the shape, float dtype and device of t.
func RandnLike(t *Tensor) *Tensor { return DefaultGenerator().RandnLike(t) }

// RandInt returns Int64 numbers that are uniform from 0 to n-1.
func RandInt(n int, shape ...int) *Tensor { return DefaultGenerator().RandInt(n, shape...) }

// Perm returns the Int64 numbers 0 to n-1 in random order.
func Perm(n int) *Tensor { return DefaultGenerator().Perm(n) }

// Bernoulli returns 1 with the probability that t gives at each place, and 0 otherwise.
func (t *Tensor) Bernoulli() *Tensor { return DefaultGenerator().Bernoulli(t) }

// Multinomial draws n Int64 indices along the last axis, whose elements are weights that
// need not add up to 1. Without replacement, no index comes twice in a row of the result.
func (t *Tensor) Multinomial(n int, replacement bool) *Tensor {
	return DefaultGenerator().Multinomial(t, n, replacement)
}

// Seed restarts the generator.
func (g *Generator) Seed(seed uint64) { g.stream().Seed(seed) }

const generatorTag = "philox4x32\x00"

// MarshalBinary returns the generator's state.
func (g *Generator) MarshalBinary() ([]byte, error) {
	seed, block := g.stream().Advance(0)
	return binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64([]byte(generatorTag), seed), block), nil
}

// UnmarshalBinary restores a state that MarshalBinary gave.
func (g *Generator) UnmarshalBinary(state []byte) error {
	if len(state) != len(generatorTag)+16 || !strings.HasPrefix(string(state), generatorTag) {
		return errors.New("tensor: these bytes are not the state of a Generator")
	}
	state = state[len(generatorTag):]
	g.stream().Seek(binary.LittleEndian.Uint64(state), binary.LittleEndian.Uint64(state[8:]))
	return nil
}

func (g *Generator) draw(name string, dist devices.Distribution, d *engine.Device, dtype devices.DType, shape []int) *Tensor {
	return engine.Run[Tensor](name, drawing{g.stream(), dist, d, dtype, engine.PerAxisOf(name, shape)})
}

type drawing struct {
	stream       *engine.Stream
	Distribution devices.Distribution
	Dev          *engine.Device
	DType        devices.DType
	Dims         engine.PerAxis
}

func (op *drawing) Shape(c *engine.Call) { c.Result(op.Dev, op.DType, op.Dims.List()...) }

func (op *drawing) Kernel(c *engine.Call, d devices.Device) error {
	out := c.Out(0)
	seed, block := op.stream.Advance(op.Distribution.Blocks(op.DType, out.Len()))
	return d.Random(op.Distribution, out.View, seed, block)
}

func (g *Generator) drawLike(name string, dist devices.Distribution, t *Tensor) *Tensor {
	m := t.meta(name)
	if !m.DType.IsFloat() {
		engine.Fail(name, ErrDType, "the tensor must be of floats, not %v", m.DType)
	}
	return g.draw(name, dist, m.Dev, m.DType, m.Dims())
}

// Rand is [Rand] from this generator.
func (g *Generator) Rand(shape ...int) *Tensor {
	return g.draw("Rand", devices.Uniform, engine.Default(), devices.Float32, shape)
}

// Randn is [Randn] from this generator.
func (g *Generator) Randn(shape ...int) *Tensor {
	return g.draw("Randn", devices.Normal, engine.Default(), devices.Float32, shape)
}

// RandLike is [RandLike] from this generator.
func (g *Generator) RandLike(t *Tensor) *Tensor { return g.drawLike("RandLike", devices.Uniform, t) }

// RandnLike is [RandnLike] from this generator.
func (g *Generator) RandnLike(t *Tensor) *Tensor { return g.drawLike("RandnLike", devices.Normal, t) }

// RandInt is [RandInt] from this generator.
func (g *Generator) RandInt(n int, shape ...int) *Tensor {
	if n < 1 {
		engine.Fail("RandInt", ErrArgument, "there are no numbers from 0 to below %d", n)
	}
	words := g.draw("RandInt", devices.RandomBits, engine.Default(), devices.Int64, shape)
	defer words.Release()
	return words.Mod(n)
}

// Perm is [Perm] from this generator.
func (g *Generator) Perm(n int) *Tensor {
	keys := g.draw("Perm", devices.RandomBits, engine.Default(), devices.Int64, []int{n})
	defer keys.Release()
	return keys.ArgSort(0)
}

// Bernoulli is [Tensor.Bernoulli] from this generator.
func (g *Generator) Bernoulli(p *Tensor) *Tensor {
	const name = "Bernoulli"
	m := p.meta(name)
	if !m.DType.IsFloat() {
		engine.Fail(name, ErrDType, "the probabilities must be floats, not %v", m.DType)
	}
	return Scoped(func() *Tensor {
		if !p.Ge(0).And(p.Le(1)).All().Bool() {
			engine.Fail(name, ErrArgument, "the probabilities must lie between 0 and 1")
		}
		return g.draw(name, devices.Uniform, m.Dev, m.DType.Arithmetic(), m.Dims()).Lt(p).As(DType(m.DType))
	})
}

// Multinomial is [Tensor.Multinomial] from this generator.
func (g *Generator) Multinomial(weights *Tensor, n int, replacement bool) *Tensor {
	const name = "Multinomial"
	m := weights.meta(name)
	axis := realAxis(name, -1, m.Dims())
	if n < 0 {
		engine.Fail(name, ErrArgument, "cannot draw %d indices", n)
	}
	if m.DType = devices.Float64; m.Dev.NoFloat64 {
		m.DType = devices.Float32
	}
	return Scoped(func() *Tensor {
		w := weights.Detach().As(DType(m.DType))
		if !w.Ge(0).And(w.IsFinite()).All().Bool() {
			engine.Fail(name, ErrArgument, "the weights must be finite and not negative; Softmax makes such weights from logits")
		}
		needed := 1
		if !replacement {
			needed = max(n, 1)
		}
		if !w.Gt(0).Sum(-1).Ge(needed).All().Bool() {
			engine.Fail(name, ErrArgument, "a row of shape %v has fewer than %d weights above zero", engine.Dims(m.Dims()), needed)
		}
		if !replacement {
			// Each index runs a race of exponential length, and the first n to finish win.
			times := g.draw(name, devices.Uniform, m.Dev, m.DType, m.Dims()).Neg().Log1p().Neg()
			_, winners := Where(w.Gt(0), w.Div(w.Max(-1, KeepDims)).Div(times), -1).TopK(axis, n)
			return winners
		}
		totals := w.Div(w.Max(-1, KeepDims)).CumSum(axis)
		m.Shape[axis] = n
		return totals.firstAbove(g.draw(name, devices.Uniform, m.Dev, m.DType, m.Dims()).Mul(totals.Slice(axis, -1, End)))
	})
}

// firstAbove finds, by bisection of the sorted last axis, the first element above each
// target. There must be one.
func (t *Tensor) firstAbove(targets *Tensor) *Tensor {
	last := t.Dim(-1) - 1
	index := ZerosLike(targets).As(Int64)
	for step := 1 << bits.Len(uint(last)) >> 1; step > 0; step >>= 1 {
		next := index.Add(step).Minimum(last)
		index = Where(t.Gather(-1, next.Sub(1)).Le(targets), next, index)
	}
	return index
}
