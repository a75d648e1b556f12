package metrics

import (
	"slices"

	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/tensor"
)

// An Option says how the scores of several classes become one. A call takes one at most.
type Option struct {
	name  string
	class int
}

// Macro takes the plain mean over the classes that occur among the labels or predictions.
func Macro() Option { return Option{name: "Macro"} }

// Weighted weighs each class by its number of labels, or each output of R2 by its variance.
func Weighted() Option { return Option{name: "Weighted"} }

// Micro pools the decisions of all the classes.
func Micro() Option { return Option{name: "Micro"} }

// Class scores one class against all the others.
func Class(positive int) Option { return Option{name: "Class", class: positive} }

// choose returns the one option, or the zero Option.
func choose(op string, opts []Option, allowed ...string) Option {
	if len(opts) == 0 {
		return Option{}
	}
	if len(opts) > 1 || !slices.Contains(allowed, opts[0].name) {
		fail(op, "it takes at most one option, of %v", allowed)
	}
	return opts[0]
}

func fail(op, format string, args ...any) { engine.Fail(op, tensor.ErrArgument, format, args...) }
