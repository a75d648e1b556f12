package headless

import (
	"context"
	"errors"
	"io"
	"time"
)

// stallTime is how long a write may block once the run has been told to stop.
const stallTime = time.Second

var errStalled = errors.New("the reader has stalled")

// An impatientWriter gives up on a reader that has stalled, such as a pager, once
// the run is stopping. Otherwise that reader would keep Ctrl-C and timeouts from
// saving the notebook. One goroutine at a time may use it.
type impatientWriter struct {
	w        io.Writer
	stopping context.Context
	stalled  bool
}

func (w *impatientWriter) Write(p []byte) (int, error) {
	if w.stalled {
		return 0, errStalled
	}
	done := make(chan error, 1)
	go func(text string) {
		_, err := io.WriteString(w.w, text)
		done <- err
	}(string(p))
	select {
	case err := <-done:
		return len(p), err
	case <-w.stopping.Done():
	}
	select {
	case err := <-done:
		return len(p), err
	case <-time.After(stallTime):
		w.stalled = true
		return 0, errStalled
	}
}
