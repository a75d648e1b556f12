package simd

import (
	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/cpu/internal/native"
)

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

func taps[T float](rows, panel int) func(*TileArgs) {
	return func(t *TileArgs) {
		for j := 0; j < t.Cols; j += panel {
			for i := range rows {
				var all [16]T
				sums, a, b := all[:min(panel, t.Cols-j)], t.A.At(i, 0).Addr, t.B.At(0, j/panel).Addr
				for c := range sums {
					sums[c] = *Elem[T](t.Init, i, 0)
				}
				for _, step := range native.Slice[Step](t.Steps, t.Depth) {
					x := *native.At[T](a + uintptr(step.A))
					for c, y := range native.Slice[T](b+uintptr(step.B), len(sums)) {
						sums[c] += x * y
					}
				}
				copy(native.Slice[T](t.C.At(i, 0).Addr, t.Cols)[j:], sums)
			}
		}
	}
}

func lanewise[T float](lanes int) func(*LaneArgs) {
	return func(a *LaneArgs) {
		for i, place := range native.Slice[int64](a.Places, a.Count) {
			sums := native.Slice[T](a.C+uintptr(i*LineBytes), lanes)
			copy(sums, native.Slice[T](a.Init, lanes))
			for _, step := range native.Slice[Step](a.Steps, a.Depth) {
				x := native.Slice[T](a.B+uintptr(place+step.B), lanes)
				for c, weight := range native.Slice[T](a.A+uintptr(step.A), lanes) {
					sums[c] += weight * x[c]
				}
			}
		}
	}
}

func inner[T float](a, b []T) T {
	var s0, s1, s2, s3 T
	for ; len(a) >= 4 && len(b) >= 4; a, b = a[4:], b[4:] {
		s0, s1, s2, s3 = s0+a[0]*b[0], s1+a[1]*b[1], s2+a[2]*b[2], s3+a[3]*b[3]
	}
	for k, x := range a {
		s0 += x * b[k]
	}
	return (s0 + s1) + (s2 + s3)
}

func dots[T float](rows int) func(*DotArgs) {
	return func(d *DotArgs) {
		for j, offset := range native.Slice[int64](d.Columns, d.Cols) {
			for i := range rows {
				native.Slice[T](d.C.At(i, 0).Addr, d.Cols)[j] += inner(native.Slice[T](d.A.At(i, 0).Addr, d.Depth), native.Slice[T](d.B+uintptr(offset), d.Depth))
			}
		}
	}
}

// decode reads one of the blocks that start at codes.
func (c Coding) decode(dst *[CodeBlock]float32, codes, scales uintptr, block int) {
	codes += uintptr(block * c.BlockBytes())
	switch c {
	case Halves:
		for i, h := range native.At[[CodeBlock]uint16](codes) {
			dst[i] = devices.FromFloat16(h)
		}
	case BFloats:
		for i, h := range native.At[[CodeBlock]uint16](codes) {
			dst[i] = devices.FromBFloat16(h)
		}
	case Bytes:
		scale := *native.At[float32](scales + uintptr(4*block))
		for i, code := range native.At[[CodeBlock]int8](codes) {
			dst[i] = float32(code) * scale
		}
	case Nibbles:
		scale := *native.At[float32](scales + uintptr(4*block))
		for i, both := range native.At[[CodeBlock / 2]uint8](codes) {
			dst[i], dst[i+CodeBlock/2] = float32(int(both&15)-8)*scale, float32(int(both>>4)-8)*scale
		}
	}
}

func (c Coding) decodeRows(a *Args) {
	for i := range a.Rows {
		dst := row[float32](a, 0, i)
		for block := range a.Cols / CodeBlock {
			c.decode((*[CodeBlock]float32)(dst[block*CodeBlock:]), a.M[1].At(i, 0).Addr, a.M[2].At(i, 0).Addr, block)
		}
	}
}

func (c Coding) dots(rows int) func(*DotArgs) {
	return func(d *DotArgs) {
		var weights [CodeBlock]float32
		for j, offset := range native.Slice[int64](d.Columns, d.Cols) {
			for block := range d.Depth / CodeBlock {
				c.decode(&weights, d.B+uintptr(offset), d.Scales.At(j, 0).Addr, block)
				for i := range rows {
					a := native.Slice[float32](d.A.At(i, 0).Addr, d.Depth)[block*CodeBlock:]
					native.Slice[float32](d.C.At(i, 0).Addr, d.Cols)[j] += inner(weights[:], a)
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

func thinBox[T float](step int) func(*BoxArgs) {
	return func(b *BoxArgs) {
		for p := range b.Planes {
			for i := range b.Rows {
				dst, src := native.Slice[T](b.Dst.At(p, i).Addr, b.Cols), native.Slice[T](b.Src.At(p, i).Addr, step*(b.Cols-1)+1)
				for j := range dst {
					dst[j] = src[step*j]
				}
			}
		}
	}
}

func zipBox[T any](b *BoxArgs) {
	for p := range b.Planes {
		for i := range b.Rows {
			dst, src := native.Slice[[2]T](b.Dst.At(p, i).Addr, b.Cols), b.Src.At(p, i).Addr
			second := native.Slice[T](src+uintptr(b.Second), b.Cols)
			for j, x := range native.Slice[T](src, b.Cols) {
				dst[j] = [2]T{x, second[j]}
			}
		}
	}
}
