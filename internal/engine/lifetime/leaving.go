package lifetime

import (
	"runtime"
	"slices"
	"sync"
	"time"
	"weak"

	"github.com/gradbook/gradbook/internal/engine"
)

// An interrupted goroutine reports its end from a deferred call, while its frames are
// still on its stack. A collection in that moment finds their tensors reachable. So
// each goroutine has a marker on its stack, which shows whether a sweep met the stack.
type marker struct{ _ *marker }

var leaving struct {
	sync.Mutex
	markers []weak.Pointer[marker]
}

// longestPause bounds how long EndCell waits for a goroutine to be gone.
const longestPause = 32 * time.Millisecond

// Run calls f, which is all the notebook code of the calling goroutine. If f ends that
// goroutine, as an interrupt does, the next EndCell waits for its stack to go.
func Run(f func()) {
	m, returned := new(marker), false
	defer func() {
		if !returned {
			leaving.Lock()
			defer leaving.Unlock()
			leaving.markers = append(leaving.markers, weak.Make(m))
		}
	}()
	f()
	returned = true
	runtime.KeepAlive(m)
}

// stillLeaving reports whether the last sweep may have met the stack of an ended
// goroutine. When told to give up, it forgets them all.
func stillLeaving(giveUp bool) bool {
	leaving.Lock()
	defer leaving.Unlock()
	if giveUp || engine.Empty() {
		leaving.markers = nil
	}
	leaving.markers = slices.DeleteFunc(leaving.markers, func(m weak.Pointer[marker]) bool { return m.Value() == nil })
	return len(leaving.markers) > 0
}
