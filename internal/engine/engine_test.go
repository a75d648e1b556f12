package engine_test

import (
	"errors"
	"runtime"
	"testing"

	"github.com/gradbook/gradbook/autodiff"
	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/internal/engine/enginetest"
	"github.com/gradbook/gradbook/tensor"
)

type ten = *tensor.Tensor

// failure returns the error with which f panics, or nil.
func failure(f func()) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = r.(*tensor.Error)
		}
	}()
	f()
	return nil
}

func TestEndlessRecordsAreAnErrorAndNotACrash(t *testing.T) {
	enginetest.FreshWith(t, engine.Settings{HostLimit: 1 << 20})
	x := tensor.Ones()
	for range 5000 {
		x.Clone() // unreachable tensors do not count
	}
	tape := autodiff.Watch(x)
	err := failure(func() {
		for range 5000 {
			x = x.Add(1)
		}
	})
	if !errors.Is(err, tensor.ErrOutOfMemory) {
		t.Errorf("got %v", err)
	}
	runtime.KeepAlive(tape)
	engine.Reset(engine.Settings{})
	if left := engine.Leftovers(); left != 0 {
		t.Errorf("a reset left %d objects", left)
	}
}
