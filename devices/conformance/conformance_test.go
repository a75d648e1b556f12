package conformance_test

import (
	"strings"
	"testing"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/conformance"
	_ "github.com/gradbook/gradbook/devices/cpu"
)

// A faulty device changes the arguments of MatMul, and has no fused kernels.
type faulty struct {
	devices.Device
	spoil func(dst, a *devices.View)
}

func (f faulty) MatMul(dst, a, b devices.View) error {
	if dst.Len() > 1 && a.Len() > 1 {
		f.spoil(&dst, &a)
	}
	return f.Device.MatMul(dst, a, b)
}

func TestCheckFindsFaults(t *testing.T) {
	cpu, err := devices.Open("cpu")
	if err != nil {
		t.Fatal(err)
	}
	if err := conformance.Check(faulty{cpu, func(_, _ *devices.View) {}}); err != nil {
		t.Errorf("a sound device fails: %v", err)
	}
	for want, spoil := range map[string]func(dst, a *devices.View){
		"bytes outside the result": func(dst, _ *devices.View) { dst.Offset++ },
		"is NaN":                   func(_, a *devices.View) { a.Offset++ },
		"MatMul: element":          func(_, a *devices.View) { *a = withDenseStrides(*a) },
	} {
		if err := conformance.Check(faulty{cpu, spoil}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func withDenseStrides(v devices.View) devices.View {
	v.Strides = devices.Dense(v.Mem, v.DType, v.Dims()...).Strides
	return v
}
