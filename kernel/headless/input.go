package headless

import (
	"bufio"
	"context"
	"io"
	"strings"
	"sync"
)

// A lineReader reads standard input for cells, and lets an interrupt end the wait.
// It reads nothing until it is asked.
type lineReader struct {
	from io.Reader

	mu      sync.Mutex
	buffer  *bufio.Reader
	pending chan line // the read in progress, which the next call takes over
}

type line struct {
	text string
	err  error
}

func (r *lineReader) line(ctx context.Context) (string, error) {
	if r.from == nil {
		return "", io.EOF
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.buffer == nil {
		r.buffer = bufio.NewReader(r.from)
	}
	if r.pending == nil {
		r.pending = make(chan line, 1)
		go func(to chan<- line) {
			text, err := r.buffer.ReadString('\n')
			if text != "" {
				err = nil // a last line needs no newline
			}
			to <- line{strings.TrimSuffix(strings.TrimSuffix(text, "\n"), "\r"), err}
		}(r.pending)
	}
	select {
	case l := <-r.pending:
		r.pending = nil
		return l.text, l.err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}
