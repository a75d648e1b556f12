package devices

// The interfaces in this file are optional. A device may lack any of them, and
// any method may return ErrDeclined for a dtype, a layout or a size, so callers
// keep a composed fallback for the forward and for the backward pass. The float
// views of one call have one dtype, except that saved statistics have its
// Arithmetic type. A gradient that is not wanted is the zero View.

// BiasMatMuler adds a bias to a matrix product as it is stored.
type BiasMatMuler interface {
	// MatMulBias is MatMul, with bias [n] added to each row of dst.
	MatMulBias(dst, a, b, bias View) error
}

// Softmaxer computes softmax, or its logarithm, along the last axis. Elements of +Inf
// share their row equally, and the softmax of a row of -Inf is zeros.
type Softmaxer interface {
	Softmax(y, x View, log bool) error
	// SoftmaxGrad takes the forward result y and its gradient dy.
	SoftmaxGrad(dx, dy, y View, log bool) error
}

// CrossEntropyParams are the settings of a cross-entropy.
type CrossEntropyParams struct {
	Mean      bool  // divide a summed loss by the number of rows that count
	HasIgnore bool  // whether Ignore applies
	Ignore    int64 // rows with this label have no loss and do not count
}

// CrossEntropier computes the cross-entropy of logits [n, classes] against integer
// labels [n]. A label outside [0, classes) that is not ignored is an *IndexError.
type CrossEntropier interface {
	// CrossEntropy sets loss to each row's loss if it has shape [n], and to their sum
	// or mean if it has rank 0. Saved [n+1] is dense, and gets each row's
	// log-sum-exp and then the number of rows that count.
	CrossEntropy(loss, saved, logits, labels View, p CrossEntropyParams) error
	// CrossEntropyGrad takes dloss, which has the shape that loss had.
	CrossEntropyGrad(dlogits, dloss, saved, logits, labels View, p CrossEntropyParams) error
}

// NormParams are the settings of a layer norm.
type NormParams struct {
	Epsilon float64
	RMS     bool // take the mean as 0, which gives RMS norm
}

// LayerNormer normalises x [..., width] along its last axis. Weight and bias are
// [width], or absent.
type LayerNormer interface {
	// LayerNorm also fills saved [rows, 2], which is dense, with each row's mean and
	// reciprocal standard deviation.
	LayerNorm(y, saved, x, weight, bias View, p NormParams) error
	LayerNormGrad(dx, dweight, dbias, dy, saved, x, weight View, p NormParams) error
}

// AttentionParams are the settings of scaled dot-product attention.
type AttentionParams struct {
	Scale    float64 // multiplies the scores
	Causal   bool    // query i sees the keys up to Position+i
	Position int     // of the first query among the keys: from 0 to their number
}

// Attender computes softmax(scale * q kᵀ) v for q [..., n, d], k [..., m, d] and
// v [..., m, e], whose batch axes are equal. Mask is absent, or Bool and broadcasts
// to [..., n, m], true where a query may look. A query that sees no key gives zeros.
type Attender interface {
	// Attention fills out [..., n, e], and saved [..., n], which is dense, with each
	// query's log-sum-exp.
	Attention(out, saved, q, k, v, mask View, p AttentionParams) error
	// AttentionGrad fills all of dq, dk and dv. They may be views of one buffer.
	AttentionGrad(dq, dk, dv, dout, out, saved, q, k, v, mask View, p AttentionParams) error
}

// A Window says how a kernel slides over one to three spatial axes. Entry i belongs
// to spatial axis i, and the entries past the last are ignored. Padding comes before
// the first element, and the output's size says how far the window slides.
type Window struct {
	Stride, Padding, Dilation [3]int
}

// Convolver computes PyTorch's convolution of x [batch, in, space...] with weight
// [out, in/groups, kernel...], plus bias [out] unless that is absent.
type Convolver interface {
	Conv(y, x, weight, bias View, w Window, groups int) error
	// ConvGrad reads x only for dweight, and weight only for dx, so either may be
	// absent with that gradient. Its dx alone is a transposed convolution of dy.
	ConvGrad(dx, dweight, dbias, dy, x, weight View, w Window, groups int) error
}

// MaxPooler takes the maximum of each window of x [batch, channels, space...].
// Padding never wins, NaN always does, and of equals the first does.
type MaxPooler interface {
	// MaxPool also fills where (Int32, dense, of y's shape) with each winner's
	// row-major position in its channel.
	MaxPool(y, where, x View, size [3]int, w Window) error
	MaxPoolGrad(dx, dy, where View, size [3]int, w Window) error
}

// An AdamTensor is one parameter of an Adam step. Its views have one shape.
type AdamTensor struct {
	Dst         View // gets the new value; may be Param itself
	Param, Grad View
	M, V        View // the moments, updated in place
	Step        int  // 1 on the first step
}

// AdamParams are the settings of an Adam step, with PyTorch's meanings.
type AdamParams struct {
	Rate, Beta1, Beta2, Epsilon float64
	WeightDecay                 float64
	Decoupled                   bool // AdamW: decay the weights, not through the gradient
}

// AdamLimit returns the magnitude at which Adam holds a finite gradient, after scaling
// and decay. A greater one's square would overflow, and stop its parameter for good. An
// infinite gradient becomes NaN.
func AdamLimit(d DType) float64 {
	if d == Float64 {
		return 0x1p511
	}
	return 0x1p63
}

// AdamStepper updates many parameters at once.
type AdamStepper interface {
	// Adam updates all of ts, or declines all. It is never interrupted, and does not
	// retain ts. Scale is absent, or one element on the device that multiplies every
	// gradient first, so that clipping needs no wait.
	Adam(ts []AdamTensor, scale View, p AdamParams) error
}
