//go:build cuda

package cuda

import (
	"slices"
	"strings"
	"testing"

	"gorgonia.org/cu"

	"github.com/gradbook/gradbook/devices/gpu"
)

// The host runs these kernels with stand-ins, so only this sees what a compiler makes of them.
func TestOnlyNewerGPUsGetTensorCoreInstructions(t *testing.T) {
	kernels := gpu.Kernels(gpu.CUDA)
	k := kernels[slices.IndexFunc(kernels, func(k gpu.Kernel) bool { return k.Name() == "attention_mma_64_bfloat16" })]
	c := must(newCompiler(80, cu.Version()))
	for target, want := range map[string]bool{"compute_75": false, "compute_80": true} {
		c.target = target
		ptx := must(c.image(k.Name(), gpu.Prelude(gpu.CUDA)+k.Source(gpu.CUDA)))
		for _, instruction := range []string{"mma.sync.aligned.m16n8k16.row.col.f32.bf16", "ldmatrix", "cp.async"} {
			if strings.Contains(ptx, instruction) != want {
				t.Errorf("for %s, %s is there: %v", target, instruction, !want)
			}
		}
	}
}
