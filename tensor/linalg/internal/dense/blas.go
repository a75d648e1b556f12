package dense

import (
	"errors"
	"runtime"
	"sync"
	"unsafe"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/blas/gonum"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/cpu"
	"github.com/gradbook/gradbook/internal/task"
)

func init() {
	if own, unchanged := blas64.Implementation().(gonum.Implementation); unchanged {
		blas64.Use(vectorBLAS{own})
	}
}

// vectorBLAS is gonum's BLAS, with the large products done by the CPU device. Small and
// invalid calls go to gonum. The device takes addresses: the slices have come through an
// interface, so they lie on the heap, which does not move.
type vectorBLAS struct{ gonum.Implementation }

var device = sync.OnceValue(func() *cpu.Device {
	d, _ := cpu.New("") // the portable path is always there
	return d
})

// An operand is a strided matrix in a slice.
type operand struct {
	data                         []float64
	rows, cols, rowStep, colStep int
}

func operandOf(trans blas.Transpose, rows, cols int, data []float64, stride int) operand {
	if trans == blas.NoTrans {
		return operand{data, rows, cols, stride, 1}
	}
	return operand{data, rows, cols, 1, stride}
}

func (o operand) valid() bool {
	return min(o.rows, o.cols, o.rowStep, o.colStep) > 0 && (o.rows-1)*o.rowStep+(o.cols-1)*o.colStep < len(o.data) &&
		(o.rows == 1 || o.cols == 1 || o.rowStep >= o.cols*o.colStep || o.colStep >= o.rows*o.rowStep)
}

func (o operand) band(first, rows int) operand {
	o.data, o.rows = o.data[first*o.rowStep:], rows
	return o
}

func (o operand) view() devices.View {
	v := devices.Dense(devices.Memory(uintptr(unsafe.Pointer(&o.data[0]))), devices.Float64, o.rows, o.cols)
	v.Strides[0], v.Strides[1] = o.rowStep, o.colStep
	return v
}

var scratches = sync.Pool{New: func() any { return new([]float64) }}

// product sets c to alpha*a*b + beta*c, a band of rows at a time so that it stays in cache.
func product(alpha float64, a, b operand, beta float64, c operand) {
	task.Current().Poll()
	d, none := device(), devices.View{}
	if alpha == 1 && beta == 0 {
		check(d.MatMul(c.view(), a.view(), b.view()))
	} else {
		scratch, height := scratches.Get().(*[]float64), min(c.rows, max(192, 1<<17/c.cols))
		if len(*scratch) < height*c.cols {
			*scratch = make([]float64, height*c.cols)
		}
		for first := 0; first < c.rows; first += height {
			rows := min(height, c.rows-first)
			ab, dst := operand{*scratch, rows, c.cols, c.cols, 1}.view(), c.band(first, rows).view()
			check(d.MatMul(ab, a.band(first, rows).view(), b.view()))
			if beta == 0 {
				check(d.Map(devices.Mul, devices.Float64, dst, ab, devices.Scalar(alpha), none))
				continue
			}
			if beta != 1 {
				check(d.Map(devices.Mul, devices.Float64, dst, dst, devices.Scalar(beta), none))
			}
			check(d.Map(devices.MulAdd, devices.Float64, dst, ab, devices.Scalar(alpha), dst))
		}
		scratches.Put(scratch)
	}
	runtime.KeepAlive([...]operand{a, b, c})
}

func check(err error) {
	if errors.Is(err, devices.ErrStopped) {
		task.Current().Exit()
	} else if err != nil {
		panic(err)
	}
}

// worthwhile is the number of multiplications from which the device repays its call.
const worthwhile = 4096

func (v vectorBLAS) Dgemm(transA, transB blas.Transpose, m, n, k int, alpha float64, a []float64, lda int, b []float64, ldb int, beta float64, c []float64, ldc int) {
	x, y, z := operandOf(transA, m, k, a, lda), operandOf(transB, k, n, b, ldb), operand{c, m, n, ldc, 1}
	if m*n*k < worthwhile || alpha == 0 || !x.valid() || !y.valid() || !z.valid() {
		v.Implementation.Dgemm(transA, transB, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc)
		return
	}
	product(alpha, x, y, beta, z)
}

func (v vectorBLAS) Dgemv(trans blas.Transpose, m, n int, alpha float64, a []float64, lda int, x []float64, incX int, beta float64, y []float64, incY int) {
	in, out, flipped := n, m, blas.Trans
	if trans != blas.NoTrans {
		in, out, flipped = m, n, blas.NoTrans
	}
	// As a row times a matrix, the result lies along the vectors of the kernels.
	left, right, dst := operand{x, 1, in, in * incX, incX}, operandOf(flipped, in, out, a, lda), operand{y, 1, out, out * incY, incY}
	if m*n < 2*worthwhile || alpha == 0 || !left.valid() || !right.valid() || !dst.valid() {
		v.Implementation.Dgemv(trans, m, n, alpha, a, lda, x, incX, beta, y, incY)
		return
	}
	product(alpha, left, right, beta, dst)
}

// leaf is the size of the triangles that are left to gonum.
const leaf = 8

// Dtrsm halves a triangle on the left, so that nearly all of the work is products.
func (v vectorBLAS) Dtrsm(side blas.Side, uplo blas.Uplo, trans blas.Transpose, diag blas.Diag, m, n int, alpha float64, a []float64, lda int, b []float64, ldb int) {
	if side != blas.Left || m <= leaf || m*m*n < 4*worthwhile || alpha != 1 || !(operand{a, m, m, lda, 1}).valid() || !(operand{b, m, n, ldb, 1}).valid() {
		v.Implementation.Dtrsm(side, uplo, trans, diag, m, n, alpha, a, lda, b, ldb)
		return
	}
	half := m / 2
	corner, starts, sizes := a[half:], [2]int{0, half}, [2]int{half, m - half}
	if uplo == blas.Lower {
		corner = a[half*lda:]
	}
	if (uplo == blas.Lower) != (trans == blas.NoTrans) { // it is solved from the bottom up
		starts, sizes = [2]int{half, 0}, [2]int{m - half, half}
	}
	v.Dtrsm(side, uplo, trans, diag, sizes[0], n, 1, a[starts[0]*(lda+1):], lda, b[starts[0]*ldb:], ldb)
	v.Dgemm(trans, blas.NoTrans, sizes[1], n, sizes[0], -1, corner, lda, b[starts[0]*ldb:], ldb, 1, b[starts[1]*ldb:], ldb)
	v.Dtrsm(side, uplo, trans, diag, sizes[1], n, 1, a[starts[1]*(lda+1):], lda, b[starts[1]*ldb:], ldb)
}
