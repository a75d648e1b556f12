package simd

import (
	"math"

	"github.com/gradbook/gradbook/devices/cpu/internal/native"
)

// parts returns the first n parts of row i of an operand.
func parts[T any](a *Args, operand, i, n int) (all [mostParts][]T) {
	for k := range n {
		all[k] = native.Slice[T](a.M[operand].At(i, k).Addr, a.Cols)
	}
	return all
}

func sigmoid[T float](x T) T { return T(1 / (1 + math.Exp(-float64(x)))) }
func tanh[T float](x T) T    { return T(math.Tanh(float64(x))) }

func lstm[T float](a *Args) {
	for i := range a.Rows {
		y, next, saved, u, v := row[T](a, 0, i), parts[T](a, 1, i, 2), parts[T](a, 2, i, 6), parts[T](a, 3, i, 4), parts[T](a, 4, i, 4)
		for j := range y {
			in, forget, candidate, out := sigmoid(u[0][j]+v[0][j]), sigmoid(u[1][j]+v[1][j]), tanh(u[2][j]+v[2][j]), sigmoid(u[3][j]+v[3][j])
			saved[2][j], saved[3][j], saved[4][j], saved[5][j] = in, forget, candidate, out
			next[1][j] = in*candidate + forget*saved[1][j]
			y[j] = out * tanh(next[1][j])
			next[0][j] = y[j]
		}
	}
}

func lstmGrad[T float](a *Args) {
	for i := range a.Rows {
		d, carried, saved := parts[T](a, 0, i, 4), parts[T](a, 2, i, 2), parts[T](a, 4, i, 6)
		for j, dy := range row[T](a, 3, i) {
			before, in, forget, candidate, out := saved[1][j], saved[2][j], saved[3][j], saved[4][j], saved[5][j]
			squashed, dh := tanh(in*candidate+forget*before), carried[0][j]+dy
			dc := carried[1][j] + dh*out*(1-squashed*squashed)
			d[0][j], d[1][j] = dc*candidate*in*(1-in), dc*before*forget*(1-forget)
			d[2][j], d[3][j] = dc*in*(1-candidate*candidate), dh*squashed*out*(1-out)
			carried[0][j], carried[1][j] = 0, dc*forget
		}
	}
}

func gru[T float](a *Args) {
	for i := range a.Rows {
		y, next, saved, u, v := row[T](a, 0, i), row[T](a, 1, i), parts[T](a, 2, i, 5), parts[T](a, 3, i, 3), parts[T](a, 4, i, 3)
		for j := range y {
			reset, update := sigmoid(u[0][j]+v[0][j]), sigmoid(u[1][j]+v[1][j])
			candidate := tanh(u[2][j] + reset*v[2][j])
			saved[1][j], saved[2][j], saved[3][j], saved[4][j] = reset, update, candidate, v[2][j]
			y[j] = candidate + (saved[0][j]-candidate)*update
			next[j] = y[j]
		}
	}
}

func gruGrad[T float](a *Args) {
	for i := range a.Rows {
		du, dv, carried, saved := parts[T](a, 0, i, 3), parts[T](a, 1, i, 3), row[T](a, 2, i), parts[T](a, 4, i, 5)
		for j, dy := range row[T](a, 3, i) {
			reset, update, candidate, dh := saved[1][j], saved[2][j], saved[3][j], carried[j]+dy
			dn := dh * (1 - update) * (1 - candidate*candidate)
			du[0][j], du[1][j], du[2][j] = dn*saved[4][j]*reset*(1-reset), dh*(saved[0][j]-candidate)*update*(1-update), dn
			dv[0][j], dv[1][j], dv[2][j], carried[j] = du[0][j], du[1][j], dn*reset, dh*update
		}
	}
}

func moments[T float](a *Args) {
	for i := range a.Rows {
		var s, t float64
		centre := *Elem[T](a.M[1], i, 0)
		for _, x := range row[T](a, 2, i) {
			s, t = s+float64(x-centre), t+float64((x-centre)*(x-centre))
		}
		*Elem[[2]T](a.M[0], i, 0) = [2]T{T(s), T(t)}
	}
}

// An affineMap is the AffineConstants.
type affineMap[T float] [AffineConstants]T

func (k *affineMap[T]) of(x T) T { return (x-k[AffineCentre])*k[AffineScale] + k[AffineShift] }

func (k *affineMap[T]) gated(g, x T) T { return [2]T{g, 0}[Bit(k.of(x) <= k[AffineGate])] }

func affine[T float](a *Args) {
	for i := range a.Rows {
		y, k := row[T](a, 0, i), Elem[affineMap[T]](a.M[2], i, 0)
		for j, x := range row[T](a, 1, i) {
			y[j] = max(k.of(x), k[AffineFloor])
		}
	}
}

func affineSums[T float](a *Args) {
	for i := range a.Rows {
		var s, t float64
		k, dy := Elem[affineMap[T]](a.M[1], i, 0), row[T](a, 3, i)
		for j, x := range row[T](a, 2, i) {
			g := k.gated(dy[j], x)
			s, t = s+float64(g), t+float64(g*(x-k[AffineCentre]))
		}
		*Elem[[2]T](a.M[0], i, 0) = [2]T{T(s), T(t)}
	}
}

func affineGrad[T float](a *Args) {
	for i := range a.Rows {
		dx, dy, k := row[T](a, 0, i), row[T](a, 1, i), Elem[affineMap[T]](a.M[3], i, 0)
		for j, x := range row[T](a, 2, i) {
			dx[j] = k.gated(dy[j], x)*k[AffineScale] + (x-k[AffineCentre])*k[AffineSlope] + k[AffineLevel]
		}
	}
}
