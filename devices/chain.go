package devices

// A Chain is elementwise operations on one shape. Its result is that of the last step.
type Chain struct {
	DType  DType // in which every step computes: Float32 or Float64
	Shape  []int
	Inputs []View // as Map takes its operands
	Steps  []Step
}

// A Step is one operation of a Chain. Any number of later steps may read its result.
type Step struct {
	Op    Op
	DType DType  // of the result: Bool for a predicate, or a float that computes in the chain's dtype
	Args  [3]int // i stands for input i, and ^i for the result of step i
}

// Chainer runs a Chain without storing the intermediate results. It gives the very bits
// that Map and Reduce would give step by step, since a result may be computed more than once.
// It may return ErrDeclined.
type Chainer interface {
	// MapChain sets dst, which is dense and of the last step's dtype, to the result.
	MapChain(dst View, c Chain) error
	// ReduceChain is Reduce of the result, which is a float. Unless it finds a position, dst
	// computes in the chain's dtype.
	ReduceChain(op Reduction, dst View, c Chain) error
	// Cost returns the time of a step, on a scale where storing a Float32 result and loading
	// it again takes 10.
	Cost(op Op, compute DType) int
}

// ChainAxes are the fewest axes that cover a Chain's shape, in row-major order, such that every
// input steps evenly along each. A negative axis counts from the end, and may lie before the first.
type ChainAxes struct {
	Rank        int
	sizes, last [MaxRank]int // last is the innermost of the chain's own axes that each joins
	fullRank    int
}

// Axes joins the axes of the chain's shape wherever all the inputs allow.
func (c *Chain) Axes() ChainAxes {
	a := ChainAxes{fullRank: len(c.Shape)}
	for axis, size := range c.Shape {
		if size == 1 {
			continue
		}
		joins := a.Rank > 0
		for i := 0; joins && i < len(c.Inputs); i++ {
			joins = a.Stride(&c.Inputs[i], -1) == size*c.Inputs[i].StrideAlong(axis, a.fullRank)
		}
		if !joins {
			a.sizes[a.Rank] = 1
			a.Rank++
		}
		a.sizes[a.Rank-1] *= size
		a.last[a.Rank-1] = axis
	}
	return a
}

// Size returns the size of an axis.
func (a *ChainAxes) Size(axis int) int {
	if axis < 0 {
		if axis += a.Rank; axis < 0 {
			return 1
		}
	}
	return a.sizes[axis]
}

// Stride returns an input's stride along an axis.
func (a *ChainAxes) Stride(v *View, axis int) int {
	if axis < 0 {
		if axis += a.Rank; axis < 0 {
			return 0
		}
	}
	return v.StrideAlong(a.last[axis], a.fullRank)
}
