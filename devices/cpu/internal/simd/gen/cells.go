package main

import "github.com/gradbook/gradbook/devices/cpu/internal/simd"

// part returns the place of one part of an operand that has several in each row.
func (s *stream) part(i, n int) place {
	if n == 0 {
		return s.place(i)
	}
	row := s.register(n)
	s.scalarOp(multiply, row, s.operand(i).plus(colStride))
	s.advance(row, s.rows[i])
	return at(row).indexed(s.offset, 1).plus(s.ahead)
}

func (s *stream) getPart(i, n int) vec { return s.load(s.part(i, n), s.mask) }

func (s *stream) putPart(i, n int, v vec) vec {
	s.store(s.part(i, n), v, s.mask)
	return v
}

// gate returns the sum of a gate's two products.
func gate(s *stream, n int) vec { return s.add(s.getPart(3, n), s.getPart(4, n)) }

func (s *stream) sigmoidSlope(g, y vec) vec { return s.mul(g, s.mul(y, s.sub(s.one(), y))) }
func (s *stream) tanhSlope(g, y vec) vec    { return s.mul(g, s.subProduct(s.one(), y, y)) }

func lstm(s *stream) []vec {
	in, forget, candidate, out := s.sigmoid(gate(s, 0)), s.sigmoid(gate(s, 1)), s.tanh(gate(s, 2)), s.sigmoid(gate(s, 3))
	for n, v := range []vec{in, forget, candidate, out} {
		s.putPart(2, 2+n, v)
	}
	cell := s.putPart(1, 1, s.addProduct(s.mul(in, candidate), forget, s.getPart(2, 1)))
	s.put(0, s.putPart(1, 0, s.mul(out, s.tanh(cell))))
	return nil
}

func lstmGrad(s *stream) []vec {
	before, in, forget, candidate, out := s.getPart(4, 1), s.getPart(4, 2), s.getPart(4, 3), s.getPart(4, 4), s.getPart(4, 5)
	squashed, dh := s.tanh(s.addProduct(s.mul(in, candidate), forget, before)), s.add(s.get(2), s.get(3))
	dc := s.add(s.getPart(2, 1), s.tanhSlope(s.mul(dh, out), squashed))
	s.putPart(0, 0, s.sigmoidSlope(s.mul(dc, candidate), in))
	s.putPart(0, 1, s.sigmoidSlope(s.mul(dc, before), forget))
	s.putPart(0, 2, s.tanhSlope(s.mul(dc, in), candidate))
	s.putPart(0, 3, s.sigmoidSlope(s.mul(dh, squashed), out))
	s.putPart(2, 0, s.zero())
	s.putPart(2, 1, s.mul(dc, forget))
	return nil
}

func gru(s *stream) []vec {
	reset, update, product := s.sigmoid(gate(s, 0)), s.sigmoid(gate(s, 1)), s.getPart(4, 2)
	candidate := s.tanh(s.addProduct(s.getPart(3, 2), reset, product))
	for n, v := range []vec{reset, update, candidate, product} {
		s.putPart(2, 1+n, v)
	}
	gap := s.sub(s.get(2), candidate)
	s.put(0, s.putPart(1, 0, s.addProduct(candidate, gap, update)))
	return nil
}

func gruGrad(s *stream) []vec {
	reset, update, candidate, product := s.getPart(4, 1), s.getPart(4, 2), s.getPart(4, 3), s.getPart(4, 4)
	dh := s.add(s.get(2), s.get(3))
	dn := s.putPart(0, 2, s.tanhSlope(s.mul(dh, s.sub(s.one(), update)), candidate))
	s.putPart(1, 0, s.putPart(0, 0, s.sigmoidSlope(s.mul(dn, product), reset)))
	s.putPart(1, 1, s.putPart(0, 1, s.sigmoidSlope(s.mul(dh, s.sub(s.get(4), candidate)), update)))
	s.putPart(1, 2, s.mul(dn, reset))
	s.put(2, s.mul(dh, update))
	return nil
}

// affine returns x less the centre, and that scaled and shifted.
func affine(s *stream, x, scalars int) (centred, y vec) {
	centred = s.sub(s.get(x), s.scalar(scalars, simd.AffineCentre))
	return centred, s.addProduct(s.scalar(scalars, simd.AffineShift), centred, s.scalar(scalars, simd.AffineScale))
}

// gated returns g where the result of the forward pass lets it through, and x less the centre.
func gated(s *stream, g, x, scalars int) (passed, centred vec) {
	centred, y := affine(s, x, scalars)
	return s.only(s.test(y, notLe, s.scalar(scalars, simd.AffineGate)), s.get(g)), centred
}
