package engine

import (
	"errors"
	"runtime"
	"testing"

	"github.com/gradbook/gradbook/devices"
)

func scalar() *Tensor { return Fill("test", CPU(), devices.Float32, Int(1), nil) }

func TestEndlessRecordsAreAnErrorAndNotACrash(t *testing.T) {
	defer func(old int64) { hostLimit = old }(hostLimit)
	hostLimit = 1000 * objectSize
	x, tape := scalar(), new(Tape)
	for range 5000 {
		Share("test", x) // unreachable tensors do not count
	}
	tape.Watch("test", 1, func(int) *Tensor { return x })
	defer func() {
		if err, _ := recover().(error); !errors.Is(err, ErrOutOfMemory) {
			t.Errorf("got %v", err)
		}
		runtime.KeepAlive(tape)
		if Reset(); liveSlots != 0 || liveNodes != 0 || lastRecord != nil || openTapes != 0 {
			t.Errorf("a reset left %d slots, %d nodes and %d tapes", liveSlots, liveNodes, openTapes)
		}
	}()
	for range 5000 {
		x = Map("test", devices.Add, Of(x), Int(1))
	}
}
