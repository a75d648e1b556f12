package simd

import (
	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/cpu/internal/native"
)

type (
	float  interface{ float32 | float64 }
	number interface{ float | int64 }
)

// Portable returns the kernels that are written in Go.
func Portable() *Set {
	s := &Set{Name: "portable"}
	floatTable[float32](&s.Float32, devices.Float32)
	s.Float32.Row[PoolPairs], s.Float64.Row[Philox] = poolPairs, philox
	floatTable[float64](&s.Float64, devices.Float64)
	for op := range devices.Ops {
		if info := &devices.Ops[op]; info.Int != nil {
			s.Int64.Map[op] = fromTable[int64](info.Int, info.Arity)
		}
	}
	numberTable[int64](&s.Int64, devices.Int64)
	s.Float32.Row[Contest], s.Float64.Row[Contest], s.PairBox = contest[float32, int32], contest[float64, int64], zipBox[uint16]
	for c := range Coding(NumCodings) {
		for rows := 1; rows <= TileRows; rows++ {
			s.Coded[c].Dots = append(s.Coded[c].Dots, c.dots(rows))
		}
		s.Coded[c].Decode = c.decodeRows
	}
	return s
}

func floatTable[T float](t *Table, d devices.DType) {
	for op := range devices.Ops {
		t.Map[op] = fromTable[T](devices.Ops[op].Float, devices.Ops[op].Arity)
	}
	numberTable[T](t, d)
	t.Map[devices.Div] = inlined[T](devices.Div)
	t.AfterMul[devices.Mul] = fromTable[T](func(a, b, c T) T { return T(a*b) * c }, 3) //nolint:unconvert // it rounds the product, as a step of its own would
	t.AfterMul[devices.Add] = fromTable[T](func(a, b, c T) T { return T(a*b) + c }, 3) //nolint:unconvert // it rounds the product, as a step of its own would
	t.Row[Dot], t.Row[Deviation], t.Row[ExpSum], t.Row[ScoreGrad] = dot[T], deviation[T], expSum[T], scoreGrad[T]
	t.Row[Normalize], t.Row[NormSums], t.Row[NormGrad], t.Row[Adam] = normalize[T], normSums[T], normGrad[T], adam[T]
	t.Row[Moments], t.Row[Affine], t.Row[AffineSums], t.Row[AffineGrad] = moments[T], affine[T], affineSums[T], affineGrad[T]
	t.Row[LSTM], t.Row[GRU], t.Row[LSTMGrad], t.Row[GRUGrad] = lstm[T], gru[T], lstmGrad[T], gruGrad[T]
	t.Row[Squares], t.Row[Present] = squares[T], present[T]
	for _, op := range ColumnOps {
		if t.Column[op] == nil {
			t.Column[op] = turned[T](op, t.Row[op])
		}
	}
	t.Panel, t.Block = 64/t.Size, 256<<10
	for i := range t.Tile {
		t.Tile[i], t.Taps[i], t.Dots = tile[T](i+1, t.Panel), taps[T](i+1, t.Panel), append(t.Dots, dots[T](i+1))
	}
	t.Narrow, t.Lanewise = 1, lanewise[T](t.Panel)
	t.Transpose, t.CopyBox, t.HalveBox, t.QuarterBox, t.ZipBox = transpose[T], copyBox[T], thinBox[T](2), thinBox[T](4), zipBox[T]
}

func numberTable[T number](t *Table, d devices.DType) {
	t.DType, t.Size = d, d.Size()
	for op := range t.Cost {
		t.Cost[op] = 48
	}
	for _, op := range []devices.Op{devices.Add, devices.Sub, devices.Mul, devices.ReLUGrad, devices.Eq, devices.Ne, devices.Lt, devices.Le, devices.Gt, devices.Ge} {
		t.Map[op], t.Cost[op] = inlined[T](op), 6
	}
	t.Map[devices.Copy], t.Map[devices.ReLU] = copyRows[T], relu[T]
	t.Cost[devices.Copy], t.Cost[devices.ReLU] = 1, 6
	t.Row[Sum], t.Row[Max], t.Row[Min], t.Row[Prod] = sum[T], greatest[T], least[T], product[T]
	t.Column[Sum], t.Column[Max], t.Column[Min] = foldColumns[T](Sum), foldColumns[T](Max), foldColumns[T](Min)
}

// row returns row i of an operand.
func row[T any](a *Args, operand, i int) []T {
	return native.Slice[T](a.M[operand].At(i, 0).Addr, a.Cols)
}

// input returns row i of an input of a map, and a mask for its indices that is 0
// if it repeats one element.
func input[T any](a *Args, operand, i int) ([]T, int) {
	if a.M[operand].Col == 0 {
		return native.Slice[T](a.M[operand].At(i, 0).Addr, 1), 0
	}
	return row[T](a, operand, i), -1
}

// fromTable makes a kernel of the Go function in a row of the table of operations.
func fromTable[T, W number](f func(a, b, c W) W, arity int) Kernel {
	return func(a *Args) {
		for i := range a.Rows {
			x, xm := input[T](a, 1, i)
			y, ym := input[T](a, min(2, arity), i)
			z, zm := input[T](a, arity, i)
			dst := row[T](a, 0, i)
			for j := range dst {
				dst[j] = T(f(W(x[j&xm]), W(y[j&ym]), W(z[j&zm])))
			}
		}
	}
}

// inlined spares the commonest binary operations a call for each element.
func inlined[T number](op devices.Op) Kernel {
	return func(a *Args) {
		for i := range a.Rows {
			x, xm := input[T](a, 1, i)
			y, ym := input[T](a, 2, i)
			switch dst := row[T](a, 0, i); op {
			case devices.Add:
				for j := range dst {
					dst[j] = x[j&xm] + y[j&ym]
				}
			case devices.Sub:
				for j := range dst {
					dst[j] = x[j&xm] - y[j&ym]
				}
			case devices.Mul:
				for j := range dst {
					dst[j] = x[j&xm] * y[j&ym]
				}
			case devices.Div:
				for j := range dst {
					dst[j] = x[j&xm] / y[j&ym]
				}
			case devices.ReLUGrad:
				for j := range dst {
					dst[j] = [2]T{x[j&xm], 0}[Bit(y[j&ym] <= 0)]
				}
			case devices.Eq:
				for j := range dst {
					dst[j] = T(Bit(x[j&xm] == y[j&ym]))
				}
			case devices.Ne:
				for j := range dst {
					dst[j] = T(Bit(x[j&xm] != y[j&ym]))
				}
			case devices.Le:
				for j := range dst {
					dst[j] = T(Bit(x[j&xm] <= y[j&ym]))
				}
			case devices.Ge:
				for j := range dst {
					dst[j] = T(Bit(x[j&xm] >= y[j&ym]))
				}
			case devices.Lt:
				for j := range dst {
					dst[j] = T(Bit(x[j&xm] < y[j&ym]))
				}
			case devices.Gt:
				for j := range dst {
					dst[j] = T(Bit(x[j&xm] > y[j&ym]))
				}
			}
		}
	}
}

// Bit returns 1 for true. It compiles without a branch, which data would mispredict.
func Bit(b bool) (n uint8) {
	if b {
		n = 1
	}
	return n
}

func relu[T number](a *Args) {
	for i := range a.Rows {
		x, xm := input[T](a, 1, i)
		dst := row[T](a, 0, i)
		for j := range dst {
			dst[j] = max(x[j&xm], 0)
		}
	}
}

func copyRows[T number](a *Args) {
	for i := range a.Rows {
		x, xm := input[T](a, 1, i)
		dst := row[T](a, 0, i)
		if xm != 0 {
			copy(dst, x)
			continue
		}
		for j := range dst {
			dst[j] = x[0]
		}
	}
}
