package cpu

import "github.com/gradbook/gradbook/devices"

// A sliding window has three axes: depth, height and width. One with fewer has size
// 1 on the first.
type sliding [3]slidingAxis

type slidingAxis struct{ in, out, kernel, stride, padding, dilation int }

// newSliding takes the spatial sizes of the input, the output and the kernel.
func newSliding(in, out, kernel []int, w *devices.Window) (s sliding) {
	for axis := range s {
		s[axis] = slidingAxis{1, 1, 1, 1, 0, 1}
		if i := axis - (3 - len(in)); i >= 0 {
			s[axis] = slidingAxis{in[i], out[i], kernel[i], w.Stride[i], w.Padding[i], w.Dilation[i]}
		}
	}
	return s
}

func (s *sliding) inputs() int  { return s[0].in * s[1].in * s[2].in }
func (s *sliding) outputs() int { return s[0].out * s[1].out * s[2].out }
func (s *sliding) taps() int    { return s[0].kernel * s[1].kernel * s[2].kernel }

// source returns the input that an output reads through a tap. It may be padding.
func (a *slidingAxis) source(output, tap int) int {
	return output*a.stride + tap*a.dilation - a.padding
}

// inside returns the part of the outputs from lo up to hi for which a tap does not
// read padding. It may be empty.
func (a *slidingAxis) inside(tap, lo, hi int) (int, int) {
	if at := a.source(lo, tap); at < 0 {
		lo += ceilDiv(-at, a.stride)
	}
	if at := a.source(hi-1, tap); at >= a.in {
		hi -= ceilDiv(at-a.in+1, a.stride)
	}
	return lo, hi
}

// tapsInside returns the taps through which an output does not read padding.
func (a *slidingAxis) tapsInside(output int) (lo, hi int) {
	mirror := slidingAxis{in: a.in, stride: a.dilation, dilation: a.stride, padding: a.padding}
	return mirror.inside(output, 0, a.kernel)
}

// coversAll reports whether there is one window, which is the whole input.
func (s *sliding) coversAll() bool {
	for i := range s {
		if a := &s[i]; a.out != 1 || a.kernel != a.in || a.padding != 0 || a.dilation != 1 && a.kernel > 1 {
			return false
		}
	}
	return true
}

// overhangs reports whether any window covers padding.
func (s *sliding) overhangs() bool {
	for i := range s {
		if a := &s[i]; a.padding > 0 || a.source(a.out-1, a.kernel-1) >= a.in {
			return true
		}
	}
	return false
}

// flatten joins the inner axes along which the window does nothing, so that rows are long.
func (s *sliding) flatten() {
	idle := func(a *slidingAxis) bool { return a.kernel == 1 && a.stride == 1 && a.padding == 0 && a.in == a.out }
	for i := 0; i < 2 && idle(&s[1]) && idle(&s[2]); i++ {
		s[2].in, s[2].out = s[1].in*s[2].in, s[1].in*s[2].in
		s[0], s[1] = slidingAxis{1, 1, 1, 1, 0, 1}, s[0]
	}
}
