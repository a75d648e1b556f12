// Package simd holds the inner loops of the CPU device. It is not public API.
//
// Every kernel has a portable twin in Go, which defines it. A [Set] starts as the
// twins, and an instruction set replaces those that it has assembly for. All
// addresses name native memory, and all strides count bytes.
package simd

//go:generate go run ./gen

import (
	"sync/atomic"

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
	_      [7]byte // so that Stream can be read as a word

	Total float64      // where a kernel that may give up on an element leaves the sum of its results
	spare [256]float64 // for a kernel's own use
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
	Prod                   // [Πx], x
	Squares                // [Σx²], x
	Present                // [Σx], x: over what is not NaN
	Dot                    // [Σxy], x, y
	Deviation              // [Σ(x-mean)²], x, [mean]
	ExpSum                 // y, [Σy], x, [scale], [shift]: y = exp(x*scale - shift), an exponent that is at most about 0
	ScoreGrad              // y, p, g, [delta], [scale]: y = p * (g-delta) * scale
	Normalize              // y, x, w, b, [mean, rstd]: y = n*w + b, where n = (x-mean) * rstd
	NormSums               // [Σgw, Σgwn], dw, db, g, x, w, [mean, rstd]: also dw += gn and db += g
	NormGrad               // dx, g, x, w, [mean, rstd], [s, t]: dx = (gw - s - nt) * rstd
	Adam                   // dst, m, v, param, grad, [the AdamConstants]
	PoolPairs              // y, where, top, bottom, first, [1, width]: see below
	Contest                // best, where, x, first, [step]: see below
	Philox                 // first, second, offsets, [block, 20 round keys]: see below

	Moments    // [Σd, Σd²], [centre], x: d = x - centre
	Affine     // y, x, [the AffineConstants]: y = max(d*scale + shift, floor)
	AffineSums // [Σg, Σgd], [the AffineConstants], x, dy: g is dy, but 0 where d*scale + shift <= gate
	AffineGrad // dx, dy, x, [the AffineConstants]: dx = g*scale + d*slope + level

	LSTM // y, next, saved, fromInput, fromState: see below
	GRU
	LSTMGrad // dinputs, dproducts, carried, dy, saved
	GRUGrad

	NumRowOps = iota
)

// PoolPairs is max pooling over 2×2 squares, for Float32 alone. Top and bottom have
// two elements for each column. Where, first and the scalars are Int32: where gets
// the winner's position, given that of the square's first element.
//
// Contest is one tap of max pooling. Where x beats best, or is the first NaN, it replaces
// it, and where becomes first+step. Those three are integers as wide as the floats.
//
// The operands of a recurrent cell, other than y and dy, have parts that lie Col bytes apart.
// Saved starts with the state that the step is given, and gets four more: an LSTM's gates, or
// a GRU's and the third part of fromState. Next gets the new state. Carried holds the gradient of
// that, and gets the gradient of the old one, less what comes through dproducts.
//
// Philox is in the Float64 table alone, and all its numbers are uint64. For each
// block+offset, first gets w0<<32|w1 of devices.Philox, and second gets w2<<32|w3.

var rowOps = [NumRowOps]struct{ name, operands string }{
	Sum: {"Sum", "rv"}, Max: {"Max", "rv"}, Min: {"Min", "rv"}, Prod: {"Prod", "rv"}, Dot: {"Dot", "rvv"},
	Squares: {"Squares", "rv"}, Present: {"Present", "rv"}, Deviation: {"Deviation", "rvs"}, ExpSum: {"ExpSum", "orvss"}, ScoreGrad: {"ScoreGrad", "ovvss"},
	Normalize: {"Normalize", "ovvvs"}, NormSums: {"NormSums", "ruuvvvs"}, NormGrad: {"NormGrad", "ovvvss"},
	Adam: {"Adam", "ouuvvs"}, PoolPairs: {"PoolPairs", "oowwvs"}, Contest: {"Contest", "uuvvs"},
	Moments: {"Moments", "rsv"}, Affine: {"Affine", "ovs"}, AffineSums: {"AffineSums", "rsvv"}, AffineGrad: {"AffineGrad", "ovvs"},
	LSTM: {"LSTM", "opppp"}, GRU: {"GRU", "opppp"}, LSTMGrad: {"LSTMGrad", "pppvp"}, GRUGrad: {"GRUGrad", "pppvp"},
	Philox: {"Philox", "oovs"},
}

func (op RowOp) String() string { return rowOps[op].name }

// Operands has a letter for each operand: o for a vector that is written, u for one
// that is updated, v for one that is read, w for one of twice the length, p for one
// that has parts, r for results and s for scalars.
func (op RowOp) Operands() string { return rowOps[op].operands }

const mostParts = 6

// ColumnOps are the row operations that can also run down the columns.
var ColumnOps = []RowOp{Sum, Max, Min, Squares, Present, Dot, ExpSum, ScoreGrad, Moments, Affine, AffineSums, AffineGrad}

// ColumnPart is the bytes between the numbers that a Column kernel has for one column, in an operand
// of results or scalars. Where there are several, that bounds the length of a row.
const ColumnPart = 33 * 64

// Lines are the kernels of the row operations.
type Lines struct {
	Row [NumRowOps]Kernel
	// Column is Row for the ColumnOps, with results and scalars for each column in place of each
	// row. Those of neighbouring columns are adjacent.
	Column [NumRowOps]Kernel
}

// Along returns an operation's kernel for columns, or else for rows.
func (l *Lines) Along(op RowOp, columns bool) Kernel {
	if columns {
		return l.Column[op]
	}
	return l.Row[op]
}

// The AffineConstants are the scalars of the Affine kernels, in order.
const (
	AffineCentre = iota
	AffineScale
	AffineShift
	AffineFloor
	AffineGate // NaN lets every gradient through
	AffineSlope
	AffineLevel

	AffineConstants
)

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

// BoxArgs describe planes of rows of adjacent elements. In Dst and Src, Row is the
// stride of a plane and Col that of a row. The counts are at least 1.
type BoxArgs struct {
	Planes, Rows, Cols int
	Dst, Src           Matrix
	Second             int // bytes from Src to another source, for the kernels that have two
}

// LeastBox is the fewest columns that a box kernel other than CopyBox takes.
const LeastBox = 4

// A Table holds the kernels for one type of element. The one for Int64 has only
// Map, Sum, Max, Min and, along rows, Prod.
type Table struct {
	DType devices.DType
	Size  int // bytes in an element
	Panel int // columns in a GEMM tile
	Block int // bytes of packed panels that suit the L2 cache

	Map  [devices.NumOps]Kernel // dst, a, b, c
	Cost [devices.NumOps]int    // rough nanoseconds for eight elements
	Lines
	// AfterMul has, for Mul and Add, the Map kernel of that operation on a*b and c. It rounds
	// twice, as the two operations would.
	AfterMul [devices.NumOps]Kernel

	Products
	Lanewise func(*LaneArgs)
	Narrow   int // Dots beats Tile on products that have at most this many rows or columns

	// Spin does 12 independent vector multiply-adds, Rows times. It may be nil.
	Spin  Kernel
	Lanes int // in those vectors

	// Transpose sets M[0] [Rows, Cols] to the transpose of M[1]. Both counts are
	// multiples of TransposeBlock.
	Transpose Kernel
	// TransposeLines is nil, or a faster Transpose for counts that are multiples of 64 bytes.
	TransposeLines Kernel

	CopyBox    func(*BoxArgs)
	HalveBox   func(*BoxArgs) // reads every other element of Src
	QuarterBox func(*BoxArgs) // and every fourth
	ZipBox     func(*BoxArgs) // writes two elements for each column: one from each source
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

// ShortBlock is the elements that a kernel of a Short takes at a time.
const ShortBlock = 32

// A Short is the kernels that take one type of 16-bit float as it is stored, and give the bits that
// those for Float32 would. Any may be nil. But for Round, Cols is a multiple of ShortBlock.
type Short struct {
	// Map is for cheap operations. The operands after the first are all 16-bit floats too, or are
	// all Float32 with a Col of 0.
	Map [devices.NumOps]Kernel
	// Lines have the folds of one operand. Their results are Float32.
	Lines
	// Round is a Map kernel for Float32, which rounds to the type's precision.
	Round Kernel
	// Results hold what a function of one operand gives for each input, once that has been wanted.
	Results [devices.NumOps]atomic.Pointer[[1 << 16]uint16]
}

// A Set is the kernels of one instruction set.
type Set struct {
	Name                    string
	Float32, Float64, Int64 Table

	// Casts are by destination and source. Many are nil.
	Casts [devices.NumDTypes][devices.NumDTypes]func(*BoxArgs)
	Coded [NumCodings]Coded
	Short [2]Short // by the coding Halves or BFloats
	// WideProd is nil, or the row operation Prod for Float32, with a Float64 result.
	WideProd Kernel

	// Paired is nil, or Float32 with products whose A and B hold two bfloat16s in each element,
	// which are next to each other along the depth. It takes subnormal numbers as zeros.
	Paired *Table
	// PairBox makes such elements of a 16-bit one from each source.
	PairBox func(*BoxArgs)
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
