package gpu

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/gradbook/gradbook/devices"
)

// A chain gets a kernel that is written for its steps, its dtypes and its number of axes.
// Sizes, strides and numbers are arguments, so a loop compiles each chain once.
var (
	chainMapKernels    = newFamily[chainMapArgs]("chain_map", devices.Float32, devices.Float64).generated("chain_map")
	chainReduceKernels = newFamily[chainReduceArgs]("chain_reduce", devices.Float32, devices.Float64).generated("reduce").with(anyReduction)
)

const (
	chainAxes, chainTensors, chainNumbers = 6, 12, 64
	// mostChains bounds the compiled code of a program whose formulas never repeat. Past it,
	// new chains run step by step.
	mostChains = 2048
)

// A chain is the arguments of the generated function.
type chain struct {
	count   int
	one     number // which no compiler can know to be 1; see recipe
	sizes   [chainAxes]divisor
	starts  [chainTensors]int
	strides [chainTensors][chainAxes]int
	numbers [chainNumbers]number
}

type chainMapArgs struct {
	chain chain
	start int
}

type chainReduceArgs struct {
	reduceArgs
	chain chain
}

// A source is a chain that is ready to launch.
type source struct {
	kernel  Kernel
	chain   chain
	buffers [chainTensors]devices.Memory
}

// Cost implements devices.Chainer. Beside memory traffic, arithmetic is nearly free.
func (*Device) Cost(devices.Op, devices.DType) int { return 0 }

// MapChain implements devices.Chainer.
func (d *Device) MapChain(dst devices.View, c devices.Chain) (err error) {
	defer d.begin(&dst).end(&err)
	var s source
	if dst.Len() > 0 && d.prepare(&s, chainMapKernels, &c) {
		buffers := [1 + chainTensors]devices.Memory{dst.Mem}
		copy(buffers[1:], s.buffers[:])
		launch(d, s.kernel, groupsFor(dst.Len()), &chainMapArgs{s.chain, dst.Offset}, buffers[:]...)
	}
	return nil
}

// ReduceChain implements devices.Chainer.
func (d *Device) ReduceChain(op devices.Reduction, dst devices.View, c devices.Chain) (err error) {
	defer d.begin(&dst).end(&err)
	var s source
	if src := devices.Dense(0, c.Steps[len(c.Steps)-1].DType, c.Shape...); d.prepare(&s, chainReduceKernels, &c) {
		d.reduceFrom(&s, op, &dst, &src)
	}
	return nil
}

// prepare fills s, and compiles its kernel if that is new. If it cannot, the operation is declined.
func (d *Device) prepare(s *source, f *family, c *devices.Chain) bool {
	axes := c.Axes()
	if d.needs(c.DType); d.err == nil && !s.bind(c, &axes) {
		d.err = devices.ErrDeclined
	}
	if d.err != nil {
		return false
	}
	d.key = append(append(d.key[:0], f.name...), byte(c.DType), byte(axes.Rank), byte(len(c.Inputs)))
	for i := range c.Inputs {
		d.key = append(d.key, byte(c.Inputs[i].DType)<<1|byte(flag(c.Inputs[i].Const)))
	}
	for _, step := range c.Steps {
		d.key = append(d.key, byte(step.Op), byte(step.DType), byte(step.Args[0]), byte(step.Args[1]), byte(step.Args[2]))
	}
	k, known := d.chains[string(d.key)]
	if !known && len(d.chains) < mostChains {
		k = Kernel{family: f, dtype: c.DType, recipe: recipe(c, axes.Rank)}
		// The steps have kernels of their own, so a compiler that refuses costs only speed.
		if program, err := d.driver.Compile(k.Name(), Prelude(d.dialect)+k.Source(d.dialect)); err == nil {
			d.programs[k] = program
		} else {
			k = Kernel{}
		}
		d.chains[string(d.key)] = k
	}
	if s.kernel = k; k.family == nil {
		d.err = devices.ErrDeclined
	}
	return d.err == nil
}

// bind sets the arguments and the buffers, and reports whether a kernel has room for them.
func (s *source) bind(c *devices.Chain, axes *devices.ChainAxes) bool {
	if axes.Rank > chainAxes {
		return false
	}
	s.chain.count, s.chain.one = 1, floatNumber(1, c.DType)
	for axis := range axes.Rank {
		s.chain.sizes[axis] = by(axes.Size(axis))
		s.chain.count *= axes.Size(axis)
	}
	tensors, numbers := 0, 0
	for i := range c.Inputs {
		switch v := &c.Inputs[i]; {
		case v.Const && numbers < chainNumbers:
			s.chain.numbers[numbers] = operandOf(v, c.DType).bits
			numbers++
		case !v.Const && tensors < chainTensors:
			s.buffers[tensors], s.chain.starts[tensors] = v.Mem, v.Offset
			for axis := range axes.Rank {
				s.chain.strides[tensors][axis] = axes.Stride(v, axis)
			}
			tensors++
		default:
			return false
		}
	}
	return true
}

// recipe writes the function that gives element i of a chain's result.
//
// Each result is multiplied by one. Otherwise a compiler could contract a product and the next
// step's sum into one rounding, and an element would depend on which chain computed it.
func recipe(c *devices.Chain, rank int) string {
	var b, body strings.Builder
	for axis := rank - 1; axis > 0; axis-- {
		fmt.Fprintf(&body, "  const i64 rest%d = quotient(i, c.sizes[%[1]d]), at%[1]d = i - rest%[1]d * c.sizes[%[1]d].size;\n  i = rest%[1]d;\n", axis)
	}
	body.WriteString("  const i64 at0 = i;\n  const T one = A::from(c.one);\n")
	tensors, numbers := 0, 0
	for i, v := range c.Inputs {
		if v.Const {
			fmt.Fprintf(&body, "  const T v%d = A::from(c.numbers[%d]);\n", i, numbers)
			numbers++
			continue
		}
		fmt.Fprintf(&body, "  const T v%d = A::store(get<D_%v>(x%d, c.starts[%[3]d]", i, v.DType, tensors)
		for axis := range rank {
			fmt.Fprintf(&body, " + at%d * c.strides[%d][%[1]d]", axis, tensors)
		}
		body.WriteString("));\n")
		tensors++
	}
	var defined []devices.Op
	for i, s := range c.Steps {
		if !slices.Contains(defined, s.Op) {
			fmt.Fprintf(&b, "FN T step%v(T a, T b, T c) { return T(%s); }\n", s.Op, devices.Ops[s.Op].C)
			defined = append(defined, s.Op)
		}
		args := []string{"one", "one", "one"}
		for k, arg := range s.Args[:devices.Ops[s.Op].Arity] {
			if args[k] = fmt.Sprint("v", arg); arg < 0 {
				args[k] = fmt.Sprint("s", ^arg)
			}
		}
		fmt.Fprintf(&body, "  const T s%d = T(D_%v::load(D_%[2]v::store(step%v(%s)))) * one;\n", i, s.DType, s.Op, strings.Join(args, ", "))
	}
	last := len(c.Steps) - 1
	fmt.Fprintf(&b, "typedef D_%v Out;\nFN T chained(PARAM Chain &c, i64 i%s) {\n%s  return s%d;\n}\n", c.Steps[last].DType, inputs("const DEVICE u8 *"), &body, last)
	return b.String()
}

// inputs lists the buffers of a chain, each after a comma and a prefix.
func inputs(prefix string) string {
	var b strings.Builder
	for i := range chainTensors {
		fmt.Fprintf(&b, ", %sx%d", prefix, i)
	}
	return b.String()
}

// recipeName tells a generated kernel from the others of its family.
func recipeName(recipe string) string { return fmt.Sprintf("_%x", sha256.Sum256([]byte(recipe)))[:17] }

// sampleRecipe stands for the generated kernels where all kernels are listed. It has every
// operation, and every kind of input.
func sampleRecipe(compute devices.DType) string {
	c := devices.Chain{DType: compute, Inputs: []devices.View{devices.Scalar(1)}}
	for _, dtype := range allTypes {
		if dtype != devices.Float64 || compute == devices.Float64 {
			c.Inputs = append(c.Inputs, devices.View{DType: dtype})
		}
	}
	for op := range devices.Op(devices.NumOps) {
		step := devices.Step{Op: op, DType: compute, Args: [3]int{-int(op), int(op) % len(c.Inputs)}}
		if devices.Ops[op].Predicate {
			step.DType = devices.Bool
		} else if compute == devices.Float32 {
			step.DType = narrowFloats[int(op)%len(narrowFloats)]
		}
		c.Steps = append(c.Steps, step)
	}
	return recipe(&c, 3)
}
