// Package tensor provides n-dimensional arrays and the operations on them.
//
// # Values
//
// An operation returns a new tensor and leaves its operands alone. [Tensor.Reshape],
// [Tensor.Slice], [Tensor.Transpose] and their kin copy nothing: the result shares
// its operand's memory. Only [Tensor.Assign], [Tensor.Set] and [Tensor.SetSlice] change
// a tensor, and they copy first if anything shares its memory, so a change never shows in
// another tensor.
//
//	x := tensor.Of([][]float32{{1, 2}, {3, 4}})
//	y := x.MatMul(x.T()).Add(1).Sum(-1)
//
// Broadcasting, type promotion and defaults follow PyTorch. An operand of type any is
// a tensor or a Go number, and a number does not widen a float tensor. Negative axes
// and indices count from the end. Operands must be on one device, except for scalars
// and indices, which may be on the CPU.
//
// Misuse panics with an [*Error] that names the operation and the shapes.
//
// Elementwise operations on large tensors are fused with each other and with a reduction
// that ends them, so their work may wait until something reads it. Only speed shows that.
//
// # Memory
//
// The elements live outside Go's heap. A tensor is released when its [Scope] ends, on
// [Tensor.Release], or by a sweep that finds it unreachable. A sweep runs when a
// notebook's cell ends, and whenever memory has grown by 128 MiB or has doubled (later if
// Go's heap is large), so a loop stays bounded with no help. Using a released tensor
// panics, and never reads stale memory. Any goroutine may use any tensor.
package tensor
