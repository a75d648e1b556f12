//go:build linux

package gpu_test

import (
	"strings"
	"testing"

	"github.com/gradbook/gradbook/devices/conformance"
	"github.com/gradbook/gradbook/devices/gpu"
)

func TestManyRowsMeetQuantisedWeightsInPanels(t *testing.T) {
	panels := 0
	d, _ := withLibrary(t, func(g *gpu.Gemm) error {
		if max(g.M, g.N) == 65 {
			panels++
		}
		return nil
	})
	d.UseSmallPanels()
	for _, c := range conformance.Cases() {
		if strings.HasPrefix(c.Name, "QuantMatMul/") && !strings.HasSuffix(c.Name, "/float16") {
			must(c.Run(d))
		}
	}
	if panels != 2*2*2 { // in each of two dtypes and two formats
		t.Errorf("the library took %d panels", panels)
	}
}
