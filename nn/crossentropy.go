package nn

import (
	"errors"
	"slices"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/tensor"
)

// CrossEntropy returns the mean cross-entropy of logits [n, classes] against labels [n] of
// any integer dtype, or against probabilities of the logits' shape.
//
// With more axes, the classes lie last, as for sequences [batch, length, classes], or on
// axis 1, as for images [batch, classes, height, width]: whichever the labels' shape fits.
// Where both fit, ClassAxis must say which. The other options are ClassWeights, Smoothing,
// Ignore, Summed and Unreduced.
func CrossEntropy(logits, labels *tensor.Tensor, opts ...Option) *tensor.Tensor {
	const op = "CrossEntropy"
	o := accept(op, opts, "ClassAxis", "ClassWeights", "Smoothing", "Ignore", "Summed", "Unreduced")
	return classLoss{op: op, logits: true}.run(logits, labels, o)
}

// NLL is CrossEntropy for a model that ends in LogSoftmax: it takes log-probabilities. It
// has the same options.
func NLL(logProbabilities, labels *tensor.Tensor, opts ...Option) *tensor.Tensor {
	const op = "NLL"
	o := accept(op, opts, "ClassAxis", "ClassWeights", "Smoothing", "Ignore", "Summed", "Unreduced")
	return classLoss{op: op}.run(logProbabilities, labels, o)
}

// Accuracy returns the share of the labels whose class has the greatest logit. The shapes
// are as in CrossEntropy. A row of logits that has a NaN is wrong, and the label -100 does
// not count. For a binary classifier, with one logit for each label of 0 or 1, a positive
// logit predicts 1.
func Accuracy(logits, labels *tensor.Tensor) (share float64) {
	const op = "Accuracy"
	x, y := engine.Describe(op, logits), engine.Describe(op, labels)
	tensor.Scope(func() {
		logits, labels := logits.Detach(), labels.To(x.Dev.Name)
		if sameShape(&x, &y) || x.Rank == y.Rank+1 && x.Shape[y.Rank] == 1 && slices.Equal(x.Shape[:y.Rank], y.Dims()) {
			share = binaryAccuracy(logits, labels)
			return
		}
		integers(op, "labels", labels)
		axis := classAxis(op, logits, labels, nil)
		counted := labels.Ne(defaultIgnore)
		indices(op, "labels", labels.MaskedFill(counted.Not(), 0).To("cpu"), x.Shape[axis])
		right := logits.ArgMax(axis).Eq(labels).And(logits.IsNaN().Any(axis).Not())
		share = right.Sum().Item() / counted.Sum().Item()
	})
	return share
}

func binaryAccuracy(logits, labels *tensor.Tensor) float64 {
	shape := logits.Shape()
	if len(shape) > 1 && shape[len(shape)-1] > 1 || !labels.Eq(0).Or(labels.Eq(1)).All().Bool() {
		failShape("Accuracy", "the logits have shape %v and the labels have shape %v; give a logit for each class and integer labels "+
			"(ArgMax turns one-hot rows into those), or one logit for each label of 0 or 1", shape, labels.Shape())
	}
	right := tensor.Where(labels.Reshape(shape...).Eq(1), logits.Gt(0), logits.Le(0))
	return right.Sum().Item() / float64(logits.Len())
}

const defaultIgnore = -100

// classAxis finds the axis of the logits that the labels lack.
func classAxis(op string, logits, labels *tensor.Tensor, o options) int {
	x, y := engine.Describe(op, logits), engine.Describe(op, labels)
	fits := func(axis int) bool {
		if y.DType.IsFloat() {
			return sameShape(&x, &y) && axis >= 0 && axis < x.Rank
		}
		return x.Rank == y.Rank+1 && axis >= 0 && axis < x.Rank &&
			slices.Equal(x.Shape[:axis], y.Shape[:axis]) && slices.Equal(x.Shape[axis+1:x.Rank], y.Shape[axis:y.Rank])
	}
	last := x.Rank - 1
	if given, ok := o.find("ClassAxis"); ok {
		if given.whole < 0 {
			given.whole += x.Rank
		}
		if fits(given.whole) {
			return given.whole
		}
	} else if last > 1 && fits(1) && fits(last) {
		failShape(op, "with logits %v and labels %v, the classes could lie on axis 1 or on the last; "+
			"give the loss nn.ClassAxis(1) or nn.ClassAxis(-1), or reshape the logits to [n classes]", logits.Shape(), labels.Shape())
	} else if fits(last) {
		return last
	} else if fits(1) {
		return 1
	}
	if y.DType.IsFloat() && !sameShape(&x, &y) {
		integers(op, "labels", labels)
	}
	failShape(op, "the logits have shape %v and the labels have shape %v; logits [n classes] need labels [n]", logits.Shape(), labels.Shape())
	return 0
}

// A classLoss is a cross-entropy with its settings.
type classLoss struct {
	op        string
	logits    bool // whether the input still needs LogSoftmax
	weights   *tensor.Tensor
	smoothing float64
	ignore    int
	reduction reduction
}

func (c classLoss) run(x, labels *tensor.Tensor, o options) *tensor.Tensor {
	c.weights, c.smoothing = o.tensor("ClassWeights"), o.number("Smoothing", 0)
	c.ignore, c.reduction = o.whole("Ignore", defaultIgnore), o.reduction(c.op)
	xm, ym := floats(c.op, "the logits", x), engine.Describe(c.op, labels)
	axis := classAxis(c.op, x, labels, o)
	if xm.Shape[axis] == 0 {
		failShape(c.op, "the logits have shape %v, with no classes", x.Shape())
	}
	if c.weights != nil && !slices.Equal(c.weights.Shape(), []int{xm.Shape[axis]}) {
		failShape(c.op, "there are %d classes, but ClassWeights has shape %v", xm.Shape[axis], c.weights.Shape())
	}
	if ym.DType.IsFloat() {
		if o.has("Ignore") {
			fail(c.op, "Ignore applies to integer labels, and these are probabilities")
		}
		return tensor.Scoped(func() *tensor.Tensor { return c.soft(x.MoveAxis(axis, -1), labels.MoveAxis(axis, -1)) })
	}
	integers(c.op, "labels", labels)
	if ym.Dev != xm.Dev {
		labels = labels.To(xm.Dev.Name)
	}
	if xm.Rank == 2 && axis == 1 {
		return c.hard(x, labels)
	}
	return tensor.Scoped(func() *tensor.Tensor {
		loss := c.hard(rows(x.MoveAxis(axis, -1)), labels.Flatten())
		if c.reduction == unreduced {
			loss = loss.Reshape(labels.Shape()...)
		}
		return loss
	})
}

// hard takes [n, classes] and [n].
func (c classLoss) hard(x, labels *tensor.Tensor) *tensor.Tensor {
	if c.logits && c.weights == nil && c.smoothing == 0 {
		return engine.Run(c.op, crossEntropy{c}, x, labels)
	}
	return tensor.Scoped(func() *tensor.Tensor { return c.composed(x, labels) })
}

func (c classLoss) logProbabilities(x *tensor.Tensor) *tensor.Tensor {
	if c.logits {
		return widened(x).LogSoftmax(-1)
	}
	return widened(x)
}

func (c classLoss) composed(x, labels *tensor.Tensor) *tensor.Tensor {
	classes, counts := x.Dim(1), labels.Ne(c.ignore)
	logP := c.logProbabilities(tensor.Where(counts.Unsqueeze(1), x, 0))
	labels = indices(c.op, "labels", tensor.Where(counts, labels, 0), classes)
	share := counts.As(logP.DType())
	if c.weights != nil {
		weights := c.weights.As(logP.DType())
		logP, share = weighted(logP, weights), share.Mul(weights.Take(0, labels))
	}
	var terms *tensor.Tensor
	switch own := logP.Gather(1, labels.Unsqueeze(1)).Squeeze(1); c.smoothing {
	case 0:
		terms = own.Neg()
	case 1:
		terms = logP.Mul(-1 / float64(classes)).Sum(1)
	default:
		terms = own.Mul(c.smoothing - 1).Sub(logP.Mul(c.smoothing / float64(classes)).Sum(1))
	}
	terms = tensor.Where(counts, terms, 0)
	if c.reduction == mean {
		return restored(terms.Sum().Div(share.Sum()), x.DType())
	}
	return restored(c.reduction.of(terms), x.DType())
}

// soft takes probabilities, with the classes last.
func (c classLoss) soft(x, targets *tensor.Tensor) *tensor.Tensor {
	logP := c.logProbabilities(x)
	targets = targets.As(logP.DType())
	if c.smoothing > 0 {
		targets = targets.Mul(1 - c.smoothing).Add(c.smoothing / float64(x.Dim(-1)))
	}
	if c.weights != nil {
		targets = targets.Mul(c.weights.As(logP.DType()))
	}
	return restored(c.reduction.of(weighted(logP, targets).Sum(-1).Neg()), x.DType())
}

func (c classLoss) params() devices.CrossEntropyParams {
	return devices.CrossEntropyParams{Mean: c.reduction == mean, HasIgnore: true, Ignore: int64(c.ignore)}
}

// A crossEntropy takes logits [n, classes] and labels [n], with no weights and no smoothing.
// It also finds each row's log-sum-exp and the number of rows that count, for the gradient.
type crossEntropy struct{ classLoss }

func (*crossEntropy) Cast() engine.Casting { return engine.Widened }

func (e *crossEntropy) Shape(c *engine.Call) {
	x := c.In(0)
	if e.reduction == unreduced {
		c.Result(x.Dev, x.DType, x.Shape[0])
	} else {
		c.Result(x.Dev, x.DType)
	}
	c.Extra(x.Dev, x.DType.Arithmetic(), x.Shape[0]+1)
}

func (e *crossEntropy) Kernel(c *engine.Call, d devices.Device) error {
	k, ok := d.(devices.CrossEntropier)
	if !ok {
		return devices.ErrDeclined
	}
	err := k.CrossEntropy(c.Out(0).View, c.Out(1).View, c.In(0).View, c.In(1).View, e.params())
	if bad, ok := errors.AsType[*devices.IndexError](err); ok {
		failRange(e.op, "labels", int(bad.Index), bad.Size)
	}
	return err
}

func (e *crossEntropy) Composed(in []*tensor.Tensor) []*tensor.Tensor {
	return only(e.composed(in[0], in[1]))
}

func (*crossEntropy) Save(c *engine.Call) { c.Save(c.Out(1)) }

func (e *crossEntropy) GradientKernel(c engine.GradientCall, d devices.Device) error {
	return d.(devices.CrossEntropier).CrossEntropyGrad(c.Wanted(0).View, c.Grad(0).View, c.Out(1).View, c.In(0).View, c.In(1).View, e.params())
}
