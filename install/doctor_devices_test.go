package install

import (
	"runtime"
	"strings"
	"testing"

	"github.com/gradbook/gradbook/devices"
)

// A skewed device ignores strides in a matrix product.
type skewed struct{ devices.Device }

func (s skewed) MatMul(dst, a, b devices.View) error {
	clear(b.Strides[:])
	return s.Device.MatMul(dst, a, b)
}

func TestDoctorCatchesADeviceThatComputesWrongly(t *testing.T) {
	var out strings.Builder
	r := &report{w: &out}
	r.compare(skewed{must(devices.Open("cpu"))})
	if contains(t, &out, "FAULT", "MatMul/float32", "do not trust"); r.faults != 1 {
		t.Errorf("%d faults", r.faults)
	}
}

func TestDoctorRelaysWhatTheCUDAKernelFinds(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the stand-in for the kernel is a shell script")
	}
	for output, want := range map[string]string{
		`\nDevices\n  ok    cpu: x\n  FAULT cuda: wrong\n        cure: this\n  note  metal: x\n\n1 fault.\n`: "  FAULT cuda: wrong\n        cure: this\n",
		`\nDevices\n  ok    cpu: x\nSIGSEGV`: "stopped while it tried the GPU",
	} {
		k := &Kernel{Dir: t.TempDir(), CUDA: true}
		write(k.Binary(), "#!/bin/sh\nprintf '"+output+"'\n")
		var out strings.Builder
		r := &report{w: &out}
		r.relay(t.Context(), k)
		if contains(t, &out, want); r.faults != 1 || strings.Contains(out.String(), "metal") {
			t.Errorf("%d faults in:\n%s", r.faults, &out)
		}
	}
}
