package conformance

import (
	"bytes"
	"errors"
	"fmt"
	"hash"
	"math"
	"math/rand/v2"
	"strings"

	"github.com/gradbook/gradbook/devices"
)

// A trial is one run of a case.
type trial struct {
	device devices.Device
	dtype  devices.DType
	rand   *rand.Rand
	digest hash.Hash64
	report Report
	live   []*tensor
	shift  int // elements added to the guard before each tensor
}

// A failure ends a trial, as a panic.
type failure struct{ error }

func (t *trial) failf(format string, args ...any) {
	var views strings.Builder
	for _, x := range t.live {
		fmt.Fprintf(&views, "\n\t%v", x.View)
	}
	panic(failure{fmt.Errorf("%w%s", fmt.Errorf(format, args...), views.String())})
}

func (t *trial) supports(d devices.DType) bool {
	return d != devices.Float64 || !t.device.Info().NoFloat64
}

// ran takes a call's error, and reports whether the device did the work.
func (t *trial) ran(err error) bool {
	if errors.Is(err, devices.ErrDeclined) {
		t.report.Declined++
		return false
	}
	t.must(err)
	return true
}

func (t *trial) must(err error) {
	if err != nil {
		t.failf("%w", err)
	}
}

// optional returns the device's fused interface I, if it has one.
func optional[I any](t *trial) (I, bool) {
	fused, ok := t.device.(I)
	if !ok {
		t.report.Declined++
	}
	return fused, ok
}

// late returns a call's error, which a queued device may hold until the next wait.
func (t *trial) late(err error) error {
	t.report.Checked++
	return errors.Join(err, t.device.Wait())
}

func (t *trial) expectIndexError(err error, index int64, size int) {
	var got *devices.IndexError
	if err = t.late(err); !errors.As(err, &got) || got.Index != index || got.Size != size {
		t.failf("got error %v, want index %d out of range for size %d", err, index, size)
	}
	t.must(t.device.Wait())
}

// next checks that the inputs are as they were, and frees every tensor.
func (t *trial) next() {
	for _, x := range t.live {
		if !x.written && !bytes.Equal(t.read(x), x.raw) {
			t.failf("the input %v was changed", x.View)
		}
	}
	t.free()
}

func (t *trial) free() {
	for _, x := range t.live {
		t.device.Free(x.Mem, len(x.raw))
	}
	t.live = nil
}

func (t *trial) read(x *tensor) []byte {
	raw := make([]byte, len(x.raw))
	t.must(t.device.Read(raw, x.Mem, 0))
	return raw
}

// fetch brings a result to the host, and checks that nothing around it changed.
func (t *trial) fetch(x *tensor) {
	raw, size := t.read(x), x.DType.Size()
	for _, at := range x.places() {
		copy(x.raw[at*size:][:size], raw[at*size:])
	}
	if !bytes.Equal(raw, x.raw) {
		t.failf("bytes outside the result %v were changed", x.View)
	}
	x.written = true
	t.digest.Write(raw)
	t.report.Checked++
}

// expect compares a float result with the reference. Apart from its rounding to the
// dtype, it may be off by ulps units of the arithmetic type's precision, relative to
// the reference plus scale.
func (t *trial) expect(what string, x *tensor, want []float64, ulps, scale float64) {
	t.fetch(x)
	relative := ulps * epsilon(x.DType.Arithmetic())
	for i, got := range x.floats() {
		exact := rounded(want[i], x.DType)
		if got == exact || (math.IsNaN(got) && math.IsNaN(exact)) {
			continue
		}
		slack := relative * (math.Abs(want[i]) + scale)
		if ulps > 0 {
			slack += epsilon(x.DType)*math.Abs(want[i]) + smallest(x.DType)
		}
		if !(math.Abs(got-want[i]) <= slack) || math.IsInf(want[i], 0) {
			t.failf("%s: element %d is %v, want %v", what, i, got, exact)
		}
	}
}

func (t *trial) expectInts(what string, x *tensor, want []int64) {
	t.fetch(x)
	for i, got := range x.ints() {
		if w := wrapped(want[i], x.DType); got != w {
			t.failf("%s: element %d is %d, want %d", what, i, got, w)
		}
	}
}

// expectValues compares a result of any dtype exactly.
func (t *trial) expectValues(what string, x *tensor, want []value) {
	if x.DType.IsFloat() {
		t.expect(what, x, mapped(want, func(v value) float64 { return v.as(x.DType).f }), 0, 0)
	} else {
		t.expectInts(what, x, mapped(want, func(v value) int64 { return v.as(x.DType).n }))
	}
}

// expectClose compares a result whose error follows its largest element, as that of
// a sum does.
func (t *trial) expectClose(what string, x *tensor, want []float64) {
	if x.Absent() {
		return
	}
	scale := 1.0
	for _, v := range want {
		if !math.IsInf(v, 0) && math.Abs(v) > scale {
			scale = math.Abs(v)
		}
	}
	// Fused kernels may keep intermediates in the dtype itself.
	t.expect(what, x, want, max(32, 2*epsilon(x.DType)/epsilon(x.DType.Arithmetic())), scale)
}

func epsilon(d devices.DType) float64 {
	return [devices.NumDTypes]float64{devices.Float16: 0x1p-10, devices.BFloat16: 0x1p-7, devices.Float32: 0x1p-23, devices.Float64: 0x1p-52}[d]
}

// smallest is the size of error that underflow excuses. A GPU may flush subnormals.
func smallest(d devices.DType) float64 {
	return [devices.NumDTypes]float64{devices.Float16: 0x1p-24, devices.BFloat16: 0x1p-125, devices.Float32: 0x1p-125, devices.Float64: 0x1p-1021}[d]
}

func mapped[A, B any](as []A, f func(A) B) []B {
	bs := make([]B, len(as))
	for i, a := range as {
		bs[i] = f(a)
	}
	return bs
}

func pick[T any](t *trial, from ...T) T { return from[t.rand.IntN(len(from))] }
