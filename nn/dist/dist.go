// Package dist lets one notebook run as several processes, called ranks, on one machine or many:
//
//	mpiexec -n 4 gradbook run train.ipynb
//
// For data-parallel training, give the optimizer optim.Distributed() and the batches
// data.Shard(dist.Rank(), dist.Size()). The functions here combine results, such as the number
// of right answers in each rank's part of a test set.
//
// With no launcher there is one rank, and all of this works. Otherwise every rank must make the
// same calls in the same order. If they do not, or their tensors differ in shape or dtype, the
// cell fails and says how. No gradient flows between ranks through these functions.
package dist

import (
	"fmt"

	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/internal/ranks/collective"
	"github.com/gradbook/gradbook/tensor"
)

// Rank returns the number of this process, from 0 to Size()-1.
func Rank() int {
	if w := collective.World("dist.Rank"); w != nil {
		return w.Rank
	}
	return 0
}

// Size returns the number of ranks.
func Size() int {
	if w := collective.World("dist.Size"); w != nil {
		return w.Size
	}
	return 1
}

// Barrier returns when every rank has called it. The end of a cell is a barrier too.
func Barrier() {
	const op = "dist.Barrier"
	if w := collective.World(op); w != nil {
		collective.Check(op, w.Start(op, nil).Wait())
	}
}

// checkConstant refuses a tensor whose gradient would be lost. It does so with one rank too, so
// that a notebook which works there works on many.
func checkConstant(op string, t *tensor.Tensor) {
	if engine.Describe(op, t); engine.Tracked(t) {
		engine.Fail(op, tensor.ErrGradient, "no gradient flows between ranks, and a tape follows this tensor; pass its Detach(), and leave the gradients to optim.Distributed")
	}
}

// Sum returns, on every rank, the sum of the ranks' tensors, element by element. Integers and
// Bool give Int64.
func Sum(t *tensor.Tensor) *tensor.Tensor {
	return tensor.Scoped(func() *tensor.Tensor {
		sum := wideSum("dist.Sum", t)
		if sum.DType() == tensor.Int64 {
			return sum
		}
		return sum.As(t.DType())
	})
}

// Mean returns, on every rank, the mean of the ranks' tensors, element by element. Each rank
// counts alike. Integers and Bool give Float32.
func Mean(t *tensor.Tensor) *tensor.Tensor {
	return tensor.Scoped(func() *tensor.Tensor {
		sum := wideSum("dist.Mean", t)
		if sum.DType() == tensor.Int64 {
			return sum.As(tensor.Float32).Div(Size())
		}
		return sum.Div(Size()).As(t.DType())
	})
}

func wideSum(op string, t *tensor.Tensor) *tensor.Tensor {
	checkConstant(op, t)
	dtype := tensor.Int64
	if d := engine.Describe(op, t).DType; d.IsFloat() {
		dtype = tensor.DType(d.Arithmetic())
	}
	if w := collective.World(op); w != nil {
		return collective.Sum(w, op, op+" of "+collective.Describe(t), t.As(dtype))
	}
	return t.As(dtype).Clone()
}

// Gather returns, on every rank, the ranks' tensors joined along the first axis in the order
// of the ranks. They may differ in the length of that axis. Scalars give a vector.
func Gather(t *tensor.Tensor) *tensor.Tensor {
	const op = "dist.Gather"
	checkConstant(op, t)
	return tensor.Scoped(func() *tensor.Tensor {
		rows := t
		if t.Rank() == 0 {
			rows = t.Reshape(1)
		}
		if w := collective.World(op); w != nil {
			return collective.Gather(w, op, rows)
		}
		return rows.Clone()
	})
}

// Broadcast returns, on every rank, the tensor of the rank from. The others pass one of the
// same shape and dtype.
func Broadcast(t *tensor.Tensor, from int) *tensor.Tensor {
	const op = "dist.Broadcast"
	if checkConstant(op, t); from < 0 || from >= Size() {
		engine.Fail(op, tensor.ErrArgument, "there is no rank %d: they are numbered from 0, and there are %d", from, Size())
	}
	if w := collective.World(op); w != nil {
		return collective.Broadcast(w, op, fmt.Sprintf("%s of %s from rank %d", op, collective.Describe(t), from), t, from)
	}
	return t.Clone()
}
