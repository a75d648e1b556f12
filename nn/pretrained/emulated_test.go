package pretrained

import (
	"slices"
	"testing"

	"github.com/gradbook/gradbook/internal/engine/enginetest"
	"github.com/gradbook/gradbook/nn"
	"github.com/gradbook/gradbook/tensor"
)

func TestEmulatedGPUsWaitOnlyForEachToken(t *testing.T) {
	enginetest.EachEmulated(t, func(t *testing.T, g enginetest.GPU) {
		must(0, tensor.Use("cpu"))
		tensor.Seed(1)
		m, prompt := must(New(mistral)), []int{1, 2, 3, 4, 5}
		nn.Quantize(m, 4)
		want := slices.Collect(m.Generate(prompt, 4))
		nn.To(m, g.Name)
		var got []int
		launches, waits := g.Count(func() { got = slices.Collect(m.Generate(prompt, 4)) })
		// The reads are of the token, its logit and the record of bad indices, all after the step.
		if !slices.Equal(got, want) || launches == 0 || waits > 3*len(want) {
			t.Errorf("%d launches and %d waits gave %v, want %v", launches, waits, got, want)
		}
	})
}
