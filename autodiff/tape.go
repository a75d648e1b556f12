package autodiff

import (
	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/tensor"
)

// A Tape records the operations, on any goroutine, that depend on what it watches.
type Tape struct{ tape engine.Tape }

// Watch opens a tape on float tensors. It records only what is computed afterwards.
func Watch(ts ...*tensor.Tensor) *Tape { return watch("Watch", ts) }

func watch(op string, ts []*tensor.Tensor) *Tape {
	t := new(Tape)
	t.tape.Watch(op, len(ts), func(i int) *engine.Tensor { return (*engine.Tensor)(ts[i]) })
	return t
}

func (t *Tape) core() *engine.Tape {
	if t == nil {
		return nil
	}
	return &t.tape
}

// Persistent lets the tape give any number of gradients, until Close. It then also records
// its own backward passes, so it can differentiate a gradient. It returns the tape.
func (t *Tape) Persistent() *Tape {
	t.core().Persist()
	return t
}

// Close stops the recording and releases what the tape saved. Closing twice does nothing.
func (t *Tape) Close() { t.core().Close() }

// Grad returns the gradients of loss, which has one element, for the watched tensors. It
// closes the tape, unless that is persistent. It panics if loss depends on none of them.
func (t *Tape) Grad(loss *tensor.Tensor) Gradients {
	if m := engine.Describe("Grad", loss); m.Len() != 1 {
		engine.Fail("Grad", tensor.ErrShape, "the loss must have one element, and has shape %v; take its Sum or Mean", loss.Shape())
	}
	return t.backward("Grad", loss, nil)
}

func (t *Tape) backward(op string, result, seed *tensor.Tensor) Gradients {
	if t == nil {
		t = new(Tape) // whose error says that it is no tape
	}
	return Gradients{t.tape.Watched(), engine.Grad(&t.tape, op, &arithmetic, result, seed)}
}

// DetectNaN turns a check on or off. While it is on, the first operation that computes a
// NaN, in a forward or a backward pass, panics with its name and its line. Every operation
// then waits for its device and reads its result again, so it is for debugging.
func DetectNaN(on bool) { engine.DetectNaN(on) }
