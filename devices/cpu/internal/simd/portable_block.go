package simd

import "github.com/gradbook/gradbook/devices/cpu/internal/native"

// tile returns the GEMM kernel for a number of rows. It takes four columns at a
// time, and a lone column as four copies of itself.
func tile[T float](rows, panel int) func(*TileArgs) {
	size := 64 / panel
	return func(t *TileArgs) {
		for j, width := 0, 4; j < t.Cols; j += width {
			next := uintptr(size)
			if t.Cols-j < 4 {
				width, next = 1, 0
			}
			for i := range rows {
				var s0, s1, s2, s3 T
				a, b := t.A.At(i, 0).Addr, t.B.At(0, j/panel).Addr+uintptr(j%panel*size)
				for range t.Depth {
					x := *native.At[T](a)
					s0 += x * *native.At[T](b)
					s1 += x * *native.At[T](b + next)
					s2 += x * *native.At[T](b + 2*next)
					s3 += x * *native.At[T](b + 3*next)
					a, b = a+uintptr(t.A.Col), b+uintptr(t.B.Row)
				}
				sums := [4]T{s0, s1, s2, s3}
				for c, s := range sums[:width] {
					at := uintptr((j + c) * size)
					if t.Init.Addr != 0 {
						s += *native.At[T](t.Init.At(i, 0).Addr + at)
					}
					*native.At[T](t.C.At(i, 0).Addr + at) = s
				}
			}
		}
	}
}

func transpose[T float](a *Args) {
	for j := 0; j < a.Cols; j += TransposeBlock {
		for i := range a.Rows {
			dst := row[T](a, 0, i)[j : j+TransposeBlock]
			for c := range dst {
				dst[c] = native.Slice[T](a.M[1].At(j+c, 0).Addr, a.Rows)[i]
			}
		}
	}
}

func copyBox[T float](b *BoxArgs) {
	for p := range b.Planes {
		for i := range b.Rows {
			copy(native.Slice[T](b.Dst.At(p, i).Addr, b.Cols), native.Slice[T](b.Src.At(p, i).Addr, b.Cols))
		}
	}
}

func addBox[T float](b *BoxArgs) {
	for p := range b.Planes {
		for i := range b.Rows {
			dst := native.Slice[T](b.Dst.At(p, i).Addr, b.Cols)
			for j, x := range native.Slice[T](b.Src.At(p, i).Addr, b.Cols) {
				dst[j] += x
			}
		}
	}
}
