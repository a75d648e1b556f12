package nn

import (
	"reflect"
	"sync/atomic"

	"github.com/gradbook/gradbook/internal/format/statedict"
	"github.com/gradbook/gradbook/internal/task"
)

// Mode tells a layer whether it is training. Embed it in a layer of your own, and [Eval]
// and [SetTraining] will reach it. The zero Mode is training.
type Mode struct {
	// These are read and written atomically. The types of sync/atomic would make go vet
	// refuse the models whose methods take them by value.
	evals int32 // the calls of Eval in progress
	off   int32 // 1 after SetTraining(false)
}

// Training reports whether the layer is in training mode.
func (m *Mode) Training() bool {
	return atomic.LoadInt32(&m.evals) == 0 && atomic.LoadInt32(&m.off) == 0
}

// Eval runs f with the layers of model in evaluation mode: dropout does nothing, and
// batch norm uses its running statistics. Their mode is restored however f ends. It is
// the layers' mode, so other goroutines that use them see it too.
func Eval(model any, f func()) {
	layers := modesOf("Eval", model)
	layers.addEvals(1)
	var held atomic.Pointer[modes]
	held.Store(&layers)
	restore := func() {
		if layers := held.Swap(nil); layers != nil {
			layers.addEvals(-1)
		}
	}
	defer restore()
	// A cell that is abandoned while it is stuck in f never runs its deferred calls.
	if c := task.Current(); c != nil && c.Job != nil && len(layers) > 0 {
		job := c.Job
		job.AtEnd(func() {
			if job.Cause() != nil {
				restore()
			}
		})
	}
	f()
}

func (ms modes) addEvals(n int32) { ms.each(func(m *Mode) { atomic.AddInt32(&m.evals, n) }) }

// SetTraining sets the mode of the layers of model until it is set again, like PyTorch's
// train and eval. Use it on a pretrained part whose batch norm must not learn.
func SetTraining(model any, training bool) {
	off := int32(1)
	if training {
		off = 0
	}
	modesOf("SetTraining", model).each(func(m *Mode) { atomic.StoreInt32(&m.off, off) })
}

type modes []*statedict.Place

func modesOf(op string, model any) (found modes) {
	mustWalk(op, model, statedict.Visitor{Enter: func(p *statedict.Place) bool {
		if p.Value.Type() != reflect.TypeFor[Mode]() {
			return true
		}
		if !p.Settable() {
			fail(op, "the mode of a layer cannot be set in a copy of the model; pass a pointer to it")
		}
		found = append(found, p)
		return false
	}})
	return found
}

func (ms modes) each(f func(*Mode)) {
	for _, p := range ms {
		f(p.Value.Addr().Interface().(*Mode))
		p.Store()
	}
}
