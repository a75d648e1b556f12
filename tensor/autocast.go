package tensor

import "github.com/gradbook/gradbook/internal/engine"

// Autocast runs f in mixed precision. On the calling goroutine, matrix products, Linear layers,
// convolutions and attention convert their float operands to d, which is BFloat16 or Float16.
// Losses, norms, softmax, sums and means convert 16-bit operands to Float32. All else works in
// the dtypes that it is given, and Float64 is never converted. Each gradient has the dtype of
// its tensor, so Float32 weights get Float32 gradients.
//
// Calls nest, and Float32 turns it off for a part of a model.
func Autocast(d DType, f func()) {
	if d != BFloat16 && d != Float16 && d != Float32 {
		engine.Fail("Autocast", ErrDType, "the dtype must be bfloat16 or float16, or float32 to turn it off, not %v", d)
	}
	engine.Autocast(d.check("Autocast"), f)
}
