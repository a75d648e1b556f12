package torch

import (
	"github.com/gradbook/gradbook/tensor"
	"github.com/gradbook/gradbook/tensor/linalg"
)

// definite is symmetric, and far from singular.
func definite(shape ...int) input {
	return input{make: func(d tensor.DType) ten {
		x := tensor.Randn(shape...).As(d)
		return x.MatMul(x.T()).Add(tensor.Eye(x.Dim(-1)))
	}}
}

// askew is far from singular, and not symmetric.
func askew(shape ...int) input {
	return input{make: func(d tensor.DType) ten {
		x := tensor.Randn(shape...).As(d)
		return x.Add(tensor.Eye(x.Dim(-1)).Mul(x.Dim(-1))).Flip(-1)
	}}
}

func linearAlgebra() (all []trial) {
	one := func(python string, f func(ten) ten, a input) trial {
		return call("torch.linalg."+python, func(in []ten) ten { return f(in[0]) }, a)
	}
	two := func(python string, f func(a, b ten) ten, a, b input) trial {
		return call("torch.linalg."+python, func(in []ten) ten { return f(in[0], in[1]) }, a, b)
	}
	several := func(python string, f func(ten) []ten, a input) trial {
		c := call(python, nil, a)
		c.run = func(_ any, in []ten) []ten { return f(in[0]) }
		return c
	}
	for _, shape := range [][]int{{1, 1}, {2, 4, 4}, {2, 1, 3, 3}, {30, 30}} {
		n := shape[len(shape)-1]
		all = append(all,
			one("inv(a)", linalg.Inv, askew(shape...)), one("cholesky(a)", linalg.Cholesky, definite(shape...)),
			one("det(a / a.shape[-1])", func(a ten) ten { return linalg.Det(a.Div(n)) }, askew(shape...)),
			two("solve(a, b)", linalg.Solve, askew(shape...), normal(n)), two("solve(a, b)", linalg.Solve, askew(shape...), normal(2, n, 2)),
			two("solve(a, b)", linalg.Solve, askew(shape...), normal(shape[:len(shape)-1]...)),
			two("solve_triangular(a, b, upper=False)", linalg.SolveLower, definite(shape...), normal(n, 2)),
			two("solve_triangular(a, b, upper=True)", linalg.SolveUpper, definite(shape...), normal(n, 2)),
			several("torch.linalg.slogdet(a)", func(a ten) []ten { sign, log := linalg.SLogDet(a); return []ten{sign, log} }, askew(shape...)),
			// Each vector is multiplied by its own first element, so that its sign drops out.
			several("(lambda w, v: (w, v * v[..., :1, :]))(*torch.linalg.eigh(a.double()))", func(a ten) []ten {
				w, v := linalg.Eigh(a.As(tensor.Float64))
				return []ten{w, v.Mul(v.Slice(-2, 0, 1))}
			}, definite(shape...)),
		)
	}
	for _, shape := range [][]int{{2, 5, 3}, {2, 3, 5}, {4, 4}, {40, 28}, {27, 60}} {
		a := normal(shape...)
		all = append(all,
			one("pinv(a)", linalg.PInv, a), one("svdvals(a)", linalg.SVDVals, a), one("matrix_rank(a)", linalg.MatrixRank, a),
			two("lstsq(a, b, driver='gelsd').solution", linalg.LstSq, a, normal(append(a.make(tensor.Float32).Shape()[:len(shape)-1], 2)...)),
			several("torch.linalg.qr(a)", func(a ten) []ten { q, r := linalg.QR(a); return []ten{q, r} }, a),
			several("(lambda u, s, vh: (u * vh.mT[..., :1, :], s, vh * vh[..., :1]))(*torch.linalg.svd(a.double(), False))", func(a ten) []ten {
				u, s, vh := linalg.SVD(a.As(tensor.Float64))
				return []ten{u.Mul(vh.T().Slice(-2, 0, 1)), s, vh.Mul(vh.Slice(-1, 0, 1))}
			}, a),
		)
	}
	flat := values([][]float64{{1, 2, 3}, {2, 4, 6}, {1, 0, 1}, {3, 2, 5}})
	return inWide(append(all, one("pinv(a)", linalg.PInv, flat), one("matrix_rank(a)", linalg.MatrixRank, flat))...)
}
