package vision

import (
	"slices"
	"strings"

	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/tensor"
)

// An Option changes how a function of this package works. Passing one to a function that it
// does not apply to panics.
type Option struct {
	name  string
	apply func(*settings)
}

type settings struct {
	nearest, aliased, vertical bool
	padding                    int
	area                       [2]float64
}

func settle(op string, opts []Option, allowed ...string) settings {
	s := settings{area: [2]float64{0.08, 1}}
	for _, o := range opts {
		if !slices.Contains(allowed, o.name) {
			fail(op, tensor.ErrArgument, "the option %s() does not apply; it takes %s", o.name, strings.Join(allowed, ", "))
		}
		o.apply(&s)
	}
	return s
}

func fail(op string, kind error, format string, args ...any) {
	engine.Fail(op, kind, format, args...)
}

// Nearest makes a resizing copy the nearest pixel, as PyTorch's mode "nearest" does. It
// invents no values, so it suits a mask of labels.
func Nearest() Option { return Option{"Nearest", func(s *settings) { s.nearest = true }} }

// NoAntialias makes a resizing blend just four pixels even where it shrinks, as
// torch.nn.functional.interpolate does unless it is told otherwise.
func NoAntialias() Option { return Option{"NoAntialias", func(s *settings) { s.aliased = true }} }

// Vertical makes [RandomFlip] turn images upside down, and not left to right.
func Vertical() Option { return Option{"Vertical", func(s *settings) { s.vertical = true }} }

// Padding makes [RandomCrop] first add that many black pixels on every side.
func Padding(pixels int) Option {
	if pixels < 0 {
		fail("Padding", tensor.ErrArgument, "there cannot be %d pixels", pixels)
	}
	return Option{"Padding", func(s *settings) { s.padding = pixels }}
}

// Area gives the least and the greatest share of an image that [RandomResizedCrop] keeps.
// They are 0.08 and 1 otherwise.
func Area(least, greatest float64) Option {
	if !(least > 0 && least <= greatest && greatest <= 1) {
		fail("Area", tensor.ErrArgument, "the shares must rise from above 0 to at most 1, and %v and %v do not", least, greatest)
	}
	return Option{"Area", func(s *settings) { s.area = [2]float64{least, greatest} }}
}
