package nn

import (
	"math"

	"github.com/gradbook/gradbook/internal/task"
	"github.com/gradbook/gradbook/tensor"
)

// uniform returns a new parameter whose elements lie within ±bound.
func uniform(bound float64, shape ...int) *tensor.Tensor {
	return tensor.Scoped(func() *tensor.Tensor { return tensor.Rand(shape...).Mul(2 * bound).Sub(bound) }).Keep()
}

// fanInUniform is PyTorch's default for the weights and biases of most layers.
func fanInUniform(fanIn int, shape ...int) *tensor.Tensor {
	return uniform(1/math.Sqrt(float64(fanIn)), shape...)
}

func newBias(o options, fanIn, n int) *tensor.Tensor {
	if o.has("NoBias") {
		return nil
	}
	return fanInUniform(fanIn, n)
}

// initialise assigns to t what draw makes of a tensor of t's shape and device.
func initialise(op string, t *tensor.Tensor, draw func(like *tensor.Tensor) *tensor.Tensor) {
	floats(op, "the tensor", t)
	tensor.Scope(func() { t.Assign(draw(widened(t.Detach()))) })
}

func checkSpread(op, what string, x float64) {
	if !(x >= 0) || math.IsInf(x, 0) {
		fail(op, "%s must be finite and not negative, and is %v", what, x)
	}
}

func initUniform(op string, t *tensor.Tensor, lo, hi float64) {
	checkSpread(op, "the width of the range", hi-lo)
	initialise(op, t, func(like *tensor.Tensor) *tensor.Tensor { return tensor.RandLike(like).Mul(hi - lo).Add(lo) })
}

func initNormal(op string, t *tensor.Tensor, mean, std float64) {
	checkSpread(op, "the standard deviation", std)
	initialise(op, t, func(like *tensor.Tensor) *tensor.Tensor { return tensor.RandnLike(like).Mul(std).Add(mean) })
}

// InitUniform fills t with numbers that are uniform from lo to hi. For a constant, use
// t.Assign.
func InitUniform(t *tensor.Tensor, lo, hi float64) { initUniform("InitUniform", t, lo, hi) }

// InitNormal fills t from a normal distribution.
func InitNormal(t *tensor.Tensor, mean, std float64) { initNormal("InitNormal", t, mean, std) }

// InitTruncatedNormal is InitNormal, except that it draws again whatever lies more than
// two standard deviations from the mean.
func InitTruncatedNormal(t *tensor.Tensor, mean, std float64) {
	const op = "InitTruncatedNormal"
	checkSpread(op, "the standard deviation", std)
	initialise(op, t, func(like *tensor.Tensor) *tensor.Tensor {
		x := tensor.RandnLike(like)
		for again := true; again; {
			tensor.Scope(func() {
				far := x.Abs().Gt(2)
				if again = far.Any().Bool(); again {
					x.Assign(tensor.Where(far, tensor.RandnLike(x), x))
				}
			})
		}
		return x.Mul(std).Add(mean)
	})
}

// fans returns how many inputs feed each output of a weight [out, in, kernel...], and
// how many outputs each input feeds.
func fans(op string, t *tensor.Tensor) (in, out float64) {
	m := floats(op, "the tensor", t)
	if m.Rank < 2 {
		failShape(op, "a weight has at least two axes, and this tensor has shape %v", t.Shape())
	}
	field := product(m.Shape[2:m.Rank])
	return float64(max(m.Shape[1]*field, 1)), float64(max(m.Shape[0]*field, 1))
}

// InitXavierUniform fills a weight uniformly within ±gain·√(6/(fan in + fan out)). The
// usual gain is 1.
func InitXavierUniform(t *tensor.Tensor, gain float64) {
	const op = "InitXavierUniform"
	in, out := fans(op, t)
	bound := gain * math.Sqrt(6/(in+out))
	initUniform(op, t, -bound, bound)
}

// InitXavierNormal fills a weight with a standard deviation of gain·√(2/(fan in + fan out)).
func InitXavierNormal(t *tensor.Tensor, gain float64) {
	const op = "InitXavierNormal"
	in, out := fans(op, t)
	initNormal(op, t, 0, gain*math.Sqrt(2/(in+out)))
}

// InitKaimingUniform fills a weight uniformly within ±√(6/fan in), which suits ReLU.
func InitKaimingUniform(t *tensor.Tensor) {
	const op = "InitKaimingUniform"
	in, _ := fans(op, t)
	initUniform(op, t, -math.Sqrt(6/in), math.Sqrt(6/in))
}

// InitKaimingNormal fills a weight with a standard deviation of √(2/fan in), which suits ReLU.
func InitKaimingNormal(t *tensor.Tensor) {
	const op = "InitKaimingNormal"
	in, _ := fans(op, t)
	initNormal(op, t, 0, math.Sqrt(2/in))
}

// InitOrthogonal fills a weight, taken as a matrix of its first axis by the rest, with a
// random orthogonal matrix times gain.
func InitOrthogonal(t *tensor.Tensor, gain float64) {
	const op = "InitOrthogonal"
	fans(op, t)
	initialise(op, t, func(like *tensor.Tensor) *tensor.Tensor {
		matrix := tensor.RandnLike(like.Flatten(1))
		tall := matrix.Dim(0) > matrix.Dim(1)
		if tall {
			matrix = matrix.T()
		}
		values := matrix.Float64s()
		orthonormalise(values, matrix.Dim(1))
		if t.DType() == tensor.Float64 {
			matrix = tensor.Of(values).Reshape(matrix.Shape()...)
		} else {
			matrix = tensor.Of(narrow(values)).Reshape(matrix.Shape()...)
		}
		if tall {
			matrix = matrix.T()
		}
		return matrix.Mul(gain).Reshape(t.Shape()...)
	})
}

// narrow converts on the host, since the default device may have no float64.
func narrow(values []float64) []float32 {
	out := make([]float32, len(values))
	for i, x := range values {
		out[i] = float32(x)
	}
	return out
}

// orthonormalise applies modified Gram-Schmidt to rows of the given width.
func orthonormalise(values []float64, width int) {
	dot := func(a, b []float64) (sum float64) {
		for i, x := range a {
			sum += x * b[i]
		}
		return sum
	}
	ctx := task.Current()
	for at := 0; at < len(values); at += width {
		ctx.Poll()
		row := values[at : at+width]
		for before := 0; before < at; before += width {
			earlier := values[before : before+width]
			along := dot(row, earlier)
			for i, x := range earlier {
				row[i] -= along * x
			}
		}
		length := math.Sqrt(dot(row, row))
		for i := range row {
			row[i] /= length
		}
	}
}
