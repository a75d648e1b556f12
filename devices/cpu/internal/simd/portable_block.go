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

func dots[T float](rows int) func(*TileArgs) {
	return func(t *TileArgs) {
		for j := range t.Cols {
			for i := range rows {
				var s0, s1, s2, s3 T
				a, b := native.Slice[T](t.A.At(i, 0).Addr, t.Depth), native.Slice[T](t.B.At(0, j).Addr, t.Depth)
				for ; len(a) >= 4 && len(b) >= 4; a, b = a[4:], b[4:] {
					s0, s1, s2, s3 = s0+a[0]*b[0], s1+a[1]*b[1], s2+a[2]*b[2], s3+a[3]*b[3]
				}
				for k, x := range a {
					s0 += x * b[k]
				}
				if t.Init.Addr != 0 {
					s1 += *Elem[T](t.Init, i, j)
				}
				*Elem[T](t.C, i, j) = (s0 + s1) + (s2 + s3)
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
