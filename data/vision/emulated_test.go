package vision_test

import (
	"testing"

	"github.com/gradbook/gradbook/data/vision"
	"github.com/gradbook/gradbook/internal/engine/enginetest"
	"github.com/gradbook/gradbook/tensor"
)

// Metal has no Float64, not even for a few constants.
func TestEmulatedGPUsTransformAsTheCPUDoes(t *testing.T) {
	enginetest.EachEmulated(t, func(t *testing.T, g enginetest.GPU) {
		on := func(device string) *tensor.Tensor {
			if err := tensor.Use(device); err != nil {
				t.Fatal(err)
			}
			tensor.Seed(1)
			x := vision.RandomResizedCrop(vision.RandomFlip(tensor.Rand(2, 3, 9, 8)), 6, 7)
			x = vision.Resize(vision.RandomCrop(x, 5, 5, vision.Padding(1)), 4, 6, vision.Nearest())
			return vision.Normalize(vision.RGB(vision.Gray(x)), []float64{0.1, 0.2, 0.3}, []float64{1, 2, 3}).To("cpu")
		}
		if want, got := on("cpu"), on(g.Name); !got.AllClose(want, 1e-5, 1e-5) {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}
