package simd

import (
	"unsafe"

	"github.com/gradbook/gradbook/devices/cpu/internal/native"
)

// ColumnRun is how many rows a Column kernel adds up before it joins them to its totals.
const ColumnRun = 32

func foldColumns[T number](op RowOp) Kernel {
	return func(a *Args) {
		var run [128]T
		for first := 0; first < a.Cols; first += len(run) {
			totals := row[T](a, 0, 0)[first:min(first+len(run), a.Cols)]
			copy(totals, row[T](a, 1, 0)[first:])
			for i := 1; i < a.Rows; i += ColumnRun {
				parts := run[:len(totals)]
				copy(parts, row[T](a, 1, i)[first:])
				for k := i + 1; k < min(i+ColumnRun, a.Rows); k++ {
					join(op, parts, row[T](a, 1, k)[first:])
				}
				join(op, totals, parts)
			}
		}
	}
}

func join[T number](op RowOp, totals, xs []T) {
	switch xs = xs[:len(totals)]; op {
	case Max:
		for j, x := range xs {
			totals[j] = max(totals[j], x)
		}
	case Min:
		for j, x := range xs {
			totals[j] = min(totals[j], x)
		}
	default:
		for j, x := range xs {
			totals[j] += x
		}
	}
}

// Counts returns how many results, and how many scalars in each operand, one of the ColumnOps has.
func (op RowOp) Counts() (results, scalars int) {
	switch op {
	case ScoreGrad:
		return 0, 1
	case Moments:
		return 2, 1
	case Affine:
		return 0, AffineFloor + 1
	case AffineSums:
		return 2, AffineGate + 1
	case AffineGrad:
		return 0, AffineConstants
	}
	return 1, 1
}

// turned makes a Column kernel of a Row kernel whose results are sums. It copies a run of each
// column into rows.
func turned[T float](op RowOp, kernel Kernel) Kernel {
	kinds, size := op.Operands(), int(unsafe.Sizeof(T(0)))
	results, scalars := op.Counts()
	return func(a *Args) {
		rows, cols, given := a.Rows, a.Cols, a.M
		defer func(m [7]Matrix) { a.Rows, a.Cols, a.M = rows, cols, m }(a.M)
		for i, kind := range kinds {
			if given[i].Col = size; kind == 'r' || kind == 's' {
				given[i].Row = ColumnPart
			}
			a.M[i] = Matrix{Addr: native.Addr(&a.spare[i*ColumnRun]), Col: size}
		}
		for j := range cols {
			for first := 0; first < rows; first += ColumnRun {
				a.Rows, a.Cols = 1, min(ColumnRun, rows-first)
				for i, kind := range kinds {
					for k := 0; kind == 'v' && k < a.Cols; k++ {
						*Elem[T](a.M[i], 0, k) = *Elem[T](given[i], first+k, j)
					}
					for k := 0; kind == 's' && k < scalars; k++ {
						*Elem[T](a.M[i], 0, k) = *Elem[T](given[i], k, j)
					}
				}
				kernel(a)
				for i, kind := range kinds {
					for k := 0; kind == 'o' && k < a.Cols; k++ {
						*Elem[T](given[i], first+k, j) = *Elem[T](a.M[i], 0, k)
					}
					for k := 0; kind == 'r' && k < results; k++ {
						if first == 0 {
							*Elem[T](given[i], k, j) = 0
						}
						*Elem[T](given[i], k, j) += *Elem[T](a.M[i], 0, k)
					}
				}
			}
		}
	}
}
