package conformance_test

import (
	"fmt"
	"slices"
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

// A picky device has one fused kernel, and declines it for a batch.
type picky struct{ devices.Device }

func (p picky) MatMulBias(dst, a, b, bias devices.View) error {
	if dst.Rank > 2 {
		return devices.ErrDeclined
	}
	return p.Device.(devices.BiasMatMuler).MatMulBias(dst, a, b, bias)
}

// A log is a conformance.Test that keeps its failures.
type log struct{ strings.Builder }

func (l *log) Run(_ string, f func(*log)) bool { f(l); return true }
func (l *log) Fatal(args ...any)               { fmt.Fprintln(l, args...) }

func TestDeclinesAreExact(t *testing.T) {
	cpu, err := devices.Open("cpu")
	if err != nil {
		t.Fatal(err)
	}
	cases := slices.DeleteFunc(conformance.Cases(), func(c conformance.Case) bool {
		return !slices.Contains([]string{"Softmax/float32", "MatMulBias/float32", "Gather/int32"}, c.Name)
	})
	const partly, wholly = conformance.Partly, conformance.Wholly
	for want, declines := range map[string]conformance.Declines{
		"":                                     {"float32": wholly, "MatMulBias/float32": partly},
		"declines all of Softmax/float32":      {"MatMulBias": partly},
		"declines part of MatMulBias/float32":  {"Softmax": wholly},
		"declined cases says all":              {"Softmax": wholly, "MatMulBias": wholly},
		"declines none of Gather/int32":        {"Softmax": wholly, "MatMulBias": partly, "Gather": partly},
		`["Softmin"], and there are no such c`: {"Softmax": wholly, "MatMulBias": partly, "Softmin": wholly},
	} {
		var l log
		conformance.Verify(&l, picky{cpu}, cases, declines)
		if got := l.String(); !strings.Contains(got, want) || strings.Count(got, "\n") != min(len(want), 1) {
			t.Errorf("with %v, got %q, want one failure with %q", declines, got, want)
		}
	}
}
