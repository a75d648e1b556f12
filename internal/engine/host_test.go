package engine_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/gradbook/gradbook/autodiff"
	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/internal/engine/enginetest"
	"github.com/gradbook/gradbook/tensor"
)

func overwrite(t *tensor.Tensor, x float64) {
	engine.Update("overwrite", func(c *engine.Call) {
		v := engine.Writable(c, t)
		c.CopyTo(v.Dev, v.View, devices.Scalar(x))
	})
}

func TestUnrecordedUpdatesSpoilNothing(t *testing.T) {
	enginetest.Each(t, func(t *testing.T) {
		w := tensor.Full(3, 1)
		tape := autodiff.Watch(w)
		loss, clone := w.Mul(w), w.Clone()
		overwrite(w, 5)
		loss = loss.Add(w.Mul(w))
		engine.Unrecorded(func() { engine.Replace("test", w, w.Mul(2)) })
		loss = loss.Add(w.Mul(w))
		if got := fmt.Sprint(tape.Grad(loss).Of(w).Item(), clone.Item(), w.Item()); got != "36 3 10" {
			t.Errorf("got %s", got)
		}

		tensor.ResetPeak()
		own := tensor.Zeros(1000)
		before := tensor.Memory().Peak
		if overwrite(own, 1); tensor.Memory().Peak != before || own.Sum().Item() != 1000 {
			t.Errorf("the only holder of a buffer was not updated in place: %v", own)
		}
	})
}

func TestRawBytes(t *testing.T) {
	enginetest.Each(t, func(t *testing.T) {
		x, err := engine.ReadFrom[tensor.Tensor]("test", bytes.NewReader([]byte{0, 7, 1, 0}), "", devices.Bool, []int{2, 2})
		if err != nil {
			t.Fatal(err)
		}
		var out bytes.Buffer
		if err := engine.WriteTo("test", &out, x.Flip(1)); err != nil || !bytes.Equal(out.Bytes(), []byte{1, 0, 0, 1}) {
			t.Errorf("got %v, %v", out.Bytes(), err)
		}
		x.Release()
		_, short := engine.ReadFrom[tensor.Tensor]("test", bytes.NewReader(nil), "", devices.Int32, []int{1})
		_, huge := engine.ReadFrom[tensor.Tensor]("test", bytes.NewReader(nil), "", devices.Int32, []int{1 << 50})
		if gone := engine.WriteTo("test", &out, x); !errors.Is(short, io.ErrUnexpectedEOF) || !errors.Is(huge, tensor.ErrOutOfMemory) || !errors.Is(gone, tensor.ErrReleased) {
			t.Errorf("got %v, %v and %v", short, huge, gone)
		}
	})
}

func TestHoldOutlivesItsScopeAndPinsNoMore(t *testing.T) {
	enginetest.Fresh(t)
	var held *tensor.Tensor
	tensor.Scope(func() { held = engine.Hold("test", tensor.Arange(100).At(42)) })
	if live := tensor.Memory().Live; live != 8 || held.Int() != 42 {
		t.Errorf("got %v in %d bytes", held, live)
	}
}
