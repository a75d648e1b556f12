package simd

import (
	"math"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/cpu/internal/native"
)

// few returns the n scalars or results that an operand holds for row i.
func few[T any](a *Args, operand, i, n int) []T {
	return native.Slice[T](a.M[operand].At(i, 0).Addr, n)
}

func sum[T number](a *Args) {
	for i := range a.Rows {
		var s0, s1, s2, s3 T
		x := row[T](a, 1, i)
		for ; len(x) >= 4; x = x[4:] {
			s0, s1, s2, s3 = s0+x[0], s1+x[1], s2+x[2], s3+x[3]
		}
		for _, v := range x {
			s0 += v
		}
		*Elem[T](a.M[0], i, 0) = (s0 + s1) + (s2 + s3)
	}
}

func greatest[T number](a *Args) {
	for i := range a.Rows {
		x := row[T](a, 1, i)
		best := x[0]
		for _, v := range x {
			best = max(best, v)
		}
		*Elem[T](a.M[0], i, 0) = best
	}
}

func least[T number](a *Args) {
	for i := range a.Rows {
		x := row[T](a, 1, i)
		best := x[0]
		for _, v := range x {
			best = min(best, v)
		}
		*Elem[T](a.M[0], i, 0) = best
	}
}

func product[T number](a *Args) {
	for i := range a.Rows {
		total := T(1)
		for _, v := range row[T](a, 1, i) {
			total *= v
		}
		*Elem[T](a.M[0], i, 0) = total
	}
}

func squares[T float](a *Args) {
	for i := range a.Rows {
		total := 0.0
		for _, x := range row[T](a, 1, i) {
			total += float64(x * x)
		}
		*Elem[T](a.M[0], i, 0) = T(total)
	}
}

func present[T float](a *Args) {
	for i := range a.Rows {
		total := 0.0
		for _, x := range row[T](a, 1, i) {
			if !math.IsNaN(float64(x)) {
				total += float64(x)
			}
		}
		*Elem[T](a.M[0], i, 0) = T(total)
	}
}

func dot[T float](a *Args) {
	for i := range a.Rows {
		y, total := row[T](a, 2, i), 0.0
		for j, x := range row[T](a, 1, i) {
			total += float64(x * y[j])
		}
		*Elem[T](a.M[0], i, 0) = T(total)
	}
}

func deviation[T float](a *Args) {
	for i := range a.Rows {
		mean, total := *Elem[T](a.M[2], i, 0), 0.0
		for _, x := range row[T](a, 1, i) {
			total += float64((x - mean) * (x - mean))
		}
		*Elem[T](a.M[0], i, 0) = T(total)
	}
}

func expSum[T float](a *Args) {
	for i := range a.Rows {
		y, scale, shift, total := row[T](a, 0, i), *Elem[T](a.M[3], i, 0), *Elem[T](a.M[4], i, 0), 0.0
		for j, x := range row[T](a, 2, i) {
			e := math.Exp(float64(T(x*scale) - shift)) //nolint:unconvert // rounds the product, so that the row's maximum gives exactly 0
			y[j] = T(e)
			total += e
		}
		*Elem[T](a.M[1], i, 0) = T(total)
	}
}

func scoreGrad[T float](a *Args) {
	for i := range a.Rows {
		y, g, delta, scale := row[T](a, 0, i), row[T](a, 2, i), *Elem[T](a.M[3], i, 0), *Elem[T](a.M[4], i, 0)
		for j, p := range row[T](a, 1, i) {
			y[j] = p * (g[j] - delta) * scale
		}
	}
}

func normalize[T float](a *Args) {
	for i := range a.Rows {
		y, w, b, stats := row[T](a, 0, i), row[T](a, 2, i), row[T](a, 3, i), few[T](a, 4, i, 2)
		for j, x := range row[T](a, 1, i) {
			y[j] = (x-stats[0])*stats[1]*w[j] + b[j]
		}
	}
}

func normSums[T float](a *Args) {
	for i := range a.Rows {
		dw, db, x, w, stats := row[T](a, 1, i), row[T](a, 2, i), row[T](a, 4, i), row[T](a, 5, i), few[T](a, 6, i, 2)
		var s, t float64
		for j, g := range row[T](a, 3, i) {
			n := (x[j] - stats[0]) * stats[1]
			dw[j] += g * n
			db[j] += g
			s += float64(g * w[j])
			t += float64(g * w[j] * n)
		}
		sums := few[T](a, 0, i, 2)
		sums[0], sums[1] = T(s), T(t)
	}
}

func normGrad[T float](a *Args) {
	for i := range a.Rows {
		dx, x, w, stats, means := row[T](a, 0, i), row[T](a, 2, i), row[T](a, 3, i), few[T](a, 4, i, 2), few[T](a, 5, i, 2)
		for j, g := range row[T](a, 1, i) {
			dx[j] = (g*w[j] - means[0] - (x[j]-stats[0])*stats[1]*means[1]) * stats[1]
		}
	}
}

func adam[T float](a *Args) {
	limit := T(devices.AdamLimit(devices.Float64))
	if math.IsInf(float64(limit), 0) {
		limit = T(devices.AdamLimit(devices.Float32))
	}
	for i := range a.Rows {
		dst, m, v, grad := row[T](a, 0, i), row[T](a, 1, i), row[T](a, 2, i), row[T](a, 4, i)
		k := [AdamConstants]T(few[T](a, 5, i, AdamConstants))
		for j, p := range row[T](a, 3, i) {
			g := grad[j]*k[AdamGradScale] + p*k[AdamL2]
			if g > limit || g < -limit {
				g = min(max(g, -limit), limit) + g*0
			}
			m[j] += (g - m[j]) * k[AdamRate1]
			v[j] = v[j]*k[AdamBeta2] + g*k[AdamRate2]*g
			dst[j] = p*k[AdamKeep] - m[j]/(T(math.Sqrt(float64(v[j])))*k[AdamCorrection]+k[AdamEpsilon])*k[AdamStepSize]
		}
	}
}

func poolPairs(a *Args) {
	for i := range a.Rows {
		top, bottom := few[float32](a, 2, i, 2*a.Cols), few[float32](a, 3, i, 2*a.Cols)
		y, where, steps := row[float32](a, 0, i), row[int32](a, 1, i), few[int32](a, 5, i, 2)
		for j, first := range row[int32](a, 4, i) {
			square := [4]float32{top[2*j], top[2*j+1], bottom[2*j], bottom[2*j+1]}
			best, winner := max(square[0], square[1], square[2], square[3]), int32(3)
			for k := int32(2); k >= 0; k-- {
				x := square[k]
				winner += (k - winner) * int32(Bit(x == best)|Bit(math.IsNaN(float64(x))))
			}
			y[j], where[j] = best, first+winner&1*steps[0]+winner>>1*steps[1]
		}
	}
}

func contest[T float, I int32 | int64](a *Args) {
	for i := range a.Rows {
		best, where, first, step := row[T](a, 0, i), row[I](a, 1, i), row[I](a, 3, i), *Elem[I](a.M[4], i, 0)
		for j, x := range row[T](a, 2, i) {
			wins := -I(Bit(!(x <= best[j])) &^ Bit(math.IsNaN(float64(best[j])))) //nolint:staticcheck // it is also true for NaN
			best[j], where[j] = max(best[j], x), where[j]&^wins|(first[j]+step)&wins
		}
	}
}

// PhiloxScalars returns the scalars of the Philox kernel.
func PhiloxScalars(seed, block uint64) (s [21]uint64) {
	s[0], s[1], s[2] = block, seed&math.MaxUint32, seed>>32
	for i := 3; i < len(s); i += 2 {
		s[i], s[i+1] = s[i-2]+devices.PhiloxStep0, s[i-1]+devices.PhiloxStep1
	}
	return s
}

func philox(a *Args) {
	for i := range a.Rows {
		first, second, s := row[uint64](a, 0, i), row[uint64](a, 1, i), few[uint64](a, 3, i, 3)
		for j, offset := range row[uint64](a, 2, i) {
			w := devices.Philox(s[2]<<32|s[1], s[0]+offset)
			first[j], second[j] = uint64(w[0])<<32|uint64(w[1]), uint64(w[2])<<32|uint64(w[3])
		}
	}
}
