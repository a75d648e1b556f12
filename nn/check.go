package nn

import (
	"reflect"
	"slices"
	"strings"

	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/tensor"
)

func fail(op, format string, args ...any) { engine.Fail(op, tensor.ErrArgument, format, args...) }

func failShape(op, format string, args ...any) { engine.Fail(op, tensor.ErrShape, format, args...) }

// checkMade refuses a nil layer, such as a field that a model's constructor left out.
func checkMade[Layer any](layer *Layer) {
	if layer != nil {
		return
	}
	name := reflect.TypeFor[Layer]().Name()
	maker := name
	if strings.HasPrefix(name, "Conv") {
		maker += "1D, 2D or 3D"
	}
	fail(name, "the layer is nil; make it with nn.New%s", maker)
}

func checkPositive(op, what string, n int) {
	if n < 1 {
		fail(op, "%s must be at least 1, and is %d", what, n)
	}
}

func checkFraction(op string, x float64) {
	if !(x >= 0 && x <= 1) {
		fail(op, "the value must be from 0 to 1, and is %v", x)
	}
}

// floats describes t, which must be of a float dtype.
func floats(op, what string, t *tensor.Tensor) engine.Meta {
	m := engine.Describe(op, t)
	if !m.DType.IsFloat() {
		engine.Fail(op, tensor.ErrDType, "%s must be floats, not %v; convert with As(tensor.Float32)", what, m.DType)
	}
	return m
}

// operands describes a layer's input and weight, which must be able to meet.
func operands(op string, x, weight *tensor.Tensor) (xm, wm engine.Meta) {
	if weight == nil {
		fail(op, "the layer has no weight; make it with its New function")
	}
	xm, wm = engine.Describe(op, x), floats(op, "the weights", weight)
	if !meet(xm.DType, wm.DType) {
		engine.Fail(op, tensor.ErrDType, "the input is %v and the weights are %v; convert the input with As, or the model with nn.As", xm.DType, wm.DType)
	}
	if xm.Dev != wm.Dev {
		engine.Fail(op, tensor.ErrDevice, "the input is on %s and the weights are on %s; move the input with To, or the model with nn.To", xm.Dev.Name, wm.Dev.Name)
	}
	return xm, wm
}

// checkVector verifies that t, unless it is nil, has n elements on one axis and can meet x.
func checkVector(op, what string, t, x *tensor.Tensor, n int) {
	if t == nil {
		return
	}
	if _, m := operands(op, x, t); m.Rank != 1 || m.Shape[0] != n {
		failShape(op, "the input has shape %v, so %s must have shape [%d], but has %v", x.Shape(), what, n, t.Shape())
	}
}

func sameShape(a, b *engine.Meta) bool { return slices.Equal(a.Dims(), b.Dims()) }

// indices returns integer labels or ids as indices for an axis of size n. A negative one
// must not count from the end. The check never waits for a queued device, where such an
// index is moved out of range for the kernel to find.
func indices(op, what string, t *tensor.Tensor, n int) *tensor.Tensor {
	m := integers(op, what, t)
	switch {
	case m.Len() == 0:
	case m.Dev.Queued || engine.Tracing():
		t = t.As(tensor.Int64)
		return tensor.Where(t.Lt(0), t.Sub(n), t)
	default:
		var some []int
		if m.Len() <= 256 { // reading them costs less than two more operations
			some = t.Ints()
		} else {
			some = []int{t.Min().Int(), t.Max().Int()}
		}
		for _, i := range [...]int{slices.Min(some), slices.Max(some)} {
			if i < 0 || i >= n {
				failRange(op, what, i, n)
			}
		}
	}
	return t
}

func failRange(op, what string, i, n int) {
	engine.Fail(op, tensor.ErrIndex, "the %s must be from 0 to %d, since there are %d to choose from, but one is %d", what, n-1, n, i)
}

func integers(op, what string, t *tensor.Tensor) engine.Meta {
	m := engine.Describe(op, t)
	if m.DType.IsFloat() || tensor.DType(m.DType) == tensor.Bool {
		engine.Fail(op, tensor.ErrDType, "the %s must be integers, not %v; convert them with As(tensor.Int64)", what, m.DType)
	}
	return m
}
