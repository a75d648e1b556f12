package data

import (
	"iter"
	"math"

	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/tensor"
)

// A Set is examples and their labels, which are equally long on their first axis.
type Set struct{ X, Y *tensor.Tensor }

// A Dataset comes divided into a part to train on and a part to test on.
type Dataset struct{ Train, Test Set }

// Batches yields the rows of x and y together, size at a time, so that each range over it
// is one epoch in a new random order. The last batch may be smaller. If y is nil, so are
// its batches. It takes [InOrder], [DropLast], [Generator] and [Shard].
func Batches(x, y *tensor.Tensor, size int, opts ...Option) iter.Seq2[*tensor.Tensor, *tensor.Tensor] {
	n := rowsOf("Batches", x, y)
	s := settleBatches("Batches", n, size, opts)
	return func(yield func(x, y *tensor.Tensor) bool) {
		if s.inOrder {
			for lo, hi := range s.spans(n, size) {
				if !yield(rowsBetween(x, lo, hi), rowsBetween(y, lo, hi)) {
					return
				}
			}
			return
		}
		order := s.shuffle(n, x)
		defer order.Release()
		for lo, hi := range s.spans(n, size) {
			rows := order.Slice(0, lo, hi)
			xb, yb := rowsAt(x, rows), rowsAt(y, rows)
			rows.Release()
			if !yield(xb, yb) {
				return
			}
		}
	}
}

// Indices yields the numbers from 0 to n-1 in batches, as Int64 tensors for Take. It is
// [Batches] for any number of tensors, and takes the same options.
//
//	for rows := range data.Indices(x.Dim(0), 50) {
//		xb, yb, wb := x.Take(0, rows), y.Take(0, rows), w.Take(0, rows)
//	}
func Indices(n, size int, opts ...Option) iter.Seq[*tensor.Tensor] {
	s := settleBatches("Indices", n, size, opts)
	return func(yield func(*tensor.Tensor) bool) {
		order := s.order(n)
		defer order.Release()
		for lo, hi := range s.spans(n, size) {
			if !yield(order.Slice(0, lo, hi)) {
				return
			}
		}
	}
}

// Split divides the rows of x and y at random, and gives the test set the share of them,
// rounded up. A nil y stays nil. It takes [InOrder] and [Generator].
func Split(x, y *tensor.Tensor, testShare float64, opts ...Option) (train, test Set) {
	s, n := settle("Split", opts, "InOrder", "Generator"), rowsOf("Split", x, y)
	cut := trainRows(n, testShare)
	if s.inOrder {
		return Set{rowsBetween(x, 0, cut), rowsBetween(y, 0, cut)}, Set{rowsBetween(x, cut, n), rowsBetween(y, cut, n)}
	}
	order := s.shuffle(n, x)
	defer order.Release()
	part := func(lo, hi int) Set {
		rows := order.Slice(0, lo, hi)
		defer rows.Release()
		return Set{rowsAt(x, rows), rowsAt(y, rows)}
	}
	return part(0, cut), part(cut, n)
}

func trainRows(n int, testShare float64) int {
	if !(testShare > 0 && testShare < 1) {
		misuse("Split", "the test share must lie between 0 and 1, such as 0.2, and %v does not", testShare)
	}
	cut := n - int(math.Ceil(float64(n)*testShare*(1-1e-12))) // 0.07 of 100 is 7, not 7.000000000000001
	if cut <= 0 {
		misuse("Split", "a test share of %v leaves none of the %d rows to train on", testShare, n)
	}
	return cut
}

func rowsOf(op string, x, y *tensor.Tensor) int {
	a := engine.Describe(op, x)
	if a.Rank == 0 {
		fail(op, tensor.ErrShape, "x is a scalar, and has no rows")
	}
	if y != nil {
		if b := engine.Describe(op, y); b.Rank == 0 || b.Shape[0] != a.Shape[0] {
			fail(op, tensor.ErrShape, "x %v and y %v must have equally many rows", x.Shape(), y.Shape())
		}
	}
	return a.Shape[0]
}

func settleBatches(op string, n, size int, opts []Option, more ...string) settings {
	s := settle(op, opts, append([]string{"InOrder", "DropLast", "Generator", "Shard"}, more...)...)
	switch {
	case n < 0:
		misuse(op, "there cannot be %d rows", n)
	case size < 1:
		misuse(op, "a batch needs a size of at least 1, not %d", size)
	case s.dropLast && size > n:
		misuse(op, "with DropLast, %d rows give no batch of %d", n, size)
	}
	return s
}

// wholeSpans yields where each batch starts and ends.
func (s settings) wholeSpans(n, size int) iter.Seq2[int, int] {
	return func(yield func(lo, hi int) bool) {
		for lo := 0; lo < n && (!s.dropLast || size <= n-lo); lo += size {
			if !yield(lo, lo+min(size, n-lo)) {
				return
			}
		}
	}
}

func (s settings) order(n int) *tensor.Tensor {
	if s.inOrder {
		return tensor.Arange(n)
	}
	return s.perm(n)
}

// shuffle returns a random order on x's device, so that no batch waits for a transfer.
func (s settings) shuffle(n int, x *tensor.Tensor) *tensor.Tensor {
	return tensor.Scoped(func() *tensor.Tensor { return s.order(n).To(x.Device()) })
}

func rowsBetween(t *tensor.Tensor, lo, hi int) *tensor.Tensor {
	if t == nil {
		return nil
	}
	return t.Slice(0, lo, hi)
}

func rowsAt(t, rows *tensor.Tensor) *tensor.Tensor {
	if t == nil {
		return nil
	}
	if t.Device() != rows.Device() {
		rows = rows.To(t.Device())
		defer rows.Release()
	}
	return t.Take(0, rows)
}
