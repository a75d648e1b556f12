// Package simd holds the inner loops of the CPU device. It is not public API.
//
// Every kernel has a portable twin in Go, which defines it. A [Set] starts as the
// twins, and an instruction set replaces those that it has assembly for. All
// addresses name native memory, and all strides count bytes.
package simd

//go:generate go run ./gen

import (
	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/cpu/internal/native"
)

// A Matrix is an address and two strides.
type Matrix struct {
	Addr     uintptr
	Row, Col int
}

// At returns the part of m that starts at row i and column j.
func (m Matrix) At(i, j int) Matrix {
	m.Addr += uintptr(i*m.Row + j*m.Col)
	return m
}

// T returns the transpose.
func (m Matrix) T() Matrix { return Matrix{m.Addr, m.Col, m.Row} }

// Elem returns one element of m.
func Elem[T any](m Matrix, i, j int) *T { return native.At[T](m.Addr + uintptr(i*m.Row+j*m.Col)) }

// Args are the arguments of a Kernel. Rows and Cols are at least 1.
type Args struct {
	Rows, Cols int
	M          [7]Matrix
	// Stream lets a Map kernel write past the caches. The rows of its destination
	// must then be aligned to 64, and other threads see them only after this one's
	// next atomic exchange or lock.
	Stream bool
}

// A Kernel runs over its operands row by row, and leaves its Args as they were.
// The elements of a row are adjacent, whatever Col says, with one exception: an
// input of a Map kernel whose Col is 0 repeats its row's first element.
type Kernel func(*Args)

// A RowOp is a kernel other than a map.
type RowOp int

// The row operations, with their operands in order. Those in brackets hold a few
// numbers for each row, and the rest one number for each column.
const (
	Sum       RowOp = iota // [Σx], x
	Max                    // [max x], x
	Min                    // [min x], x
	Dot                    // [Σxy], x, y
	Deviation              // [Σ(x-mean)²], x, [mean]
	ExpSum                 // y, [Σy], x, [scale], [shift]: y = exp(x*scale - shift), an exponent that is at most about 0
	ScoreGrad              // y, p, g, [delta], [scale]: y = p * (g-delta) * scale
	Normalize              // y, x, w, b, [mean, rstd]: y = n*w + b, where n = (x-mean) * rstd
	NormSums               // [Σgw, Σgwn], dw, db, g, x, w, [mean, rstd]: also dw += gn and db += g
	NormGrad               // dx, g, x, w, [mean, rstd], [s, t]: dx = (gw - s - nt) * rstd
	Adam                   // dst, m, v, param, grad, [the AdamConstants]
	PoolPairs              // y, where, top, bottom, first, [1, width]: see below
	Philox                 // first, second, offsets, [block, 20 round keys]: see below

	NumRowOps = iota
)

// PoolPairs is max pooling over 2×2 squares, for Float32 alone. Top and bottom have
// two elements for each column. Where, first and the scalars are Int32: where gets
// the winner's position, given that of the square's first element.
//
// Philox is in the Float64 table alone, and all its numbers are uint64. For each
// block+offset, first gets w0<<32|w1 of devices.Philox, and second gets w2<<32|w3.

var rowOps = [NumRowOps]struct{ name, operands string }{
	Sum: {"Sum", "rv"}, Max: {"Max", "rv"}, Min: {"Min", "rv"}, Dot: {"Dot", "rvv"},
	Deviation: {"Deviation", "rvs"}, ExpSum: {"ExpSum", "orvss"}, ScoreGrad: {"ScoreGrad", "ovvss"},
	Normalize: {"Normalize", "ovvvs"}, NormSums: {"NormSums", "ruuvvvs"}, NormGrad: {"NormGrad", "ovvvss"},
	Adam: {"Adam", "ouuvvs"}, PoolPairs: {"PoolPairs", "oowwvs"}, Philox: {"Philox", "oovs"},
}

func (op RowOp) String() string { return rowOps[op].name }

// Operands has a letter for each operand: o for a vector that is written, u for one
// that is updated, v for one that is read, w for one of twice the length, r for
// results and s for scalars.
func (op RowOp) Operands() string { return rowOps[op].operands }

// The AdamConstants are the scalars of the Adam kernel, in order.
const (
	AdamGradScale = iota
	AdamL2        // the share of the parameter that joins its gradient
	AdamKeep      // the share of the parameter that survives decoupled decay
	AdamRate1     // 1 - beta1
	AdamBeta2
	AdamRate2      // 1 - beta2
	AdamCorrection // 1 / sqrt(1 - beta2^step)
	AdamEpsilon
	AdamStepSize // rate / (1 - beta1^step)

	AdamConstants
)

// TileRows is the most rows that one call of a GEMM kernel computes.
const TileRows = 6

// TileArgs describe C = A×B + Init for one strip of rows. A has any strides. The
// rows of the others are adjacent elements, but B's are cut into panels of
// Table.Panel columns, which start B.Col bytes apart. Init may be C, and is absent
// if its address is 0. Each element's products are summed in order, whichever tile
// it falls in.
type TileArgs struct {
	Cols, Depth   int // at least 1
	C, A, B, Init Matrix
	// Ahead is memory that the next calls will need. A kernel may prefetch the first
	// AheadBytes of one of its rows for every AheadSteps of depth.
	Ahead Matrix
}

// The pace of a GEMM kernel's prefetching.
const (
	AheadBytes = 128
	AheadSteps = 4
)

// DotRows is the most rows that one call of a Dots kernel computes.
const DotRows = 3

// BoxArgs describe planes of rows of adjacent elements. In Dst and Src, Row is the
// stride of a plane and Col that of a row. The counts are at least 1.
type BoxArgs struct {
	Planes, Rows, Cols int
	Dst, Src           Matrix
}

// A Table holds the kernels for one type of element. The one for Int64 has only
// Map, Sum, Max and Min.
type Table struct {
	DType devices.DType
	Size  int // bytes in an element
	Panel int // columns in a GEMM tile
	Block int // bytes of packed panels that suit the L2 cache

	Map  [devices.NumOps]Kernel // dst, a, b, c
	Cost [devices.NumOps]int    // rough nanoseconds for eight elements
	Row  [NumRowOps]Kernel
	Tile [TileRows]func(*TileArgs) // by rows, less one

	// Dots is Tile for operands that are adjacent along the depth, and needs no
	// packing: A.Col and B.Row are Size, and the other strides are free. It is the
	// faster for products that have at most Narrow rows or columns.
	Dots   [DotRows]func(*TileArgs)
	Narrow int

	// Spin does 12 independent vector multiply-adds, Rows times. It may be nil.
	Spin  Kernel
	Lanes int // in those vectors

	// Transpose sets M[0] [Rows, Cols] to the transpose of M[1]. Both counts are
	// multiples of TransposeBlock.
	Transpose       Kernel
	CopyBox, AddBox func(*BoxArgs)
}

// TransposeBlock is the side of the squares that Transpose works in.
const TransposeBlock = 8

// Get reads a float of the table's type.
func (t *Table) Get(addr uintptr) float64 {
	if t.Size == 4 {
		return float64(*native.At[float32](addr))
	}
	return *native.At[float64](addr)
}

// Set writes a float of the table's type.
func (t *Table) Set(addr uintptr, x float64) {
	if t.Size == 4 {
		*native.At[float32](addr) = float32(x)
	} else {
		*native.At[float64](addr) = x
	}
}

// CastBlock is the elements that a cast takes at a time.
const CastBlock = 8

// A Set is the kernels of one instruction set.
type Set struct {
	Name                    string
	Float32, Float64, Int64 Table

	// Casts, by destination and source, convert M[1] into M[0], where Cols is a
	// multiple of CastBlock. Most are nil.
	Casts [devices.NumDTypes][devices.NumDTypes]Kernel
}

// For returns the table in which a dtype computes.
func (s *Set) For(d devices.DType) *Table {
	switch {
	case d == devices.Float64:
		return &s.Float64
	case d.IsFloat():
		return &s.Float32
	}
	return &s.Int64
}
