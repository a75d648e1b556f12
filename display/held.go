package display

import (
	"math"

	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/internal/task"
	"github.com/gradbook/gradbook/tensor"
)

// A held is a scalar that a device may still be computing.
type held struct {
	t     *tensor.Tensor
	place place
}

type place struct {
	device *engine.Device
	dtype  int
}

func hold(op string, t *tensor.Tensor, m engine.Meta) *held {
	return &held{engine.Hold(op, t), place{m.Dev, int(m.DType)}}
}

// readHeld gives each entry the value that is held for it. Those of one device and dtype
// are read together: a read waits for all queued work, so one read for each step would
// never catch up. Values that a device fails to give are NaN, and its panic is returned.
func readHeld(queue []entry) (failure any) {
	groups := map[place][]*entry{}
	for i := range queue {
		if e := &queue[i]; e.held != nil {
			groups[e.held.place] = append(groups[e.held.place], e)
		}
	}
	read := func(entries []*entry) {
		defer func() {
			if cause := recover(); cause != nil {
				failure = cause
			}
			for _, e := range entries {
				e.held.t.Release()
			}
		}()
		for _, e := range entries {
			e.Y = math.NaN()
		}
		tensor.Scope(func() {
			scalars := make([]*tensor.Tensor, len(entries))
			for i, e := range entries {
				scalars[i] = e.held.t.Reshape(1)
			}
			for i, v := range tensor.Concat(0, scalars...).Float64s() {
				entries[i].Y = v
			}
		})
	}
	for _, entries := range groups {
		task.Current().Critical(func() { read(entries) }) // an interrupt must not lose the points
	}
	return failure
}
