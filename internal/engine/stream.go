package engine

import (
	"sync"

	"github.com/gradbook/gradbook/internal/task"
)

// A Stream is a place in the counter-based random numbers that a seed names.
type Stream struct {
	mu          sync.Mutex
	seed, block uint64
}

// CurrentStream returns the stream that the calling goroutine uses, or else the session's.
func CurrentStream() *Stream {
	if l := localOf(task.Current()); l != nil && l.stream != nil {
		return l.stream
	}
	return &rt.stream
}

// Use runs f with s as the calling goroutine's CurrentStream.
func (s *Stream) Use(f func()) {
	withLocal(func(l *local) {
		defer func(outer *Stream) { l.stream = outer }(l.stream)
		l.stream = s
		f()
	})
}

// Seed moves s to the start of a seed's numbers.
func (s *Stream) Seed(seed uint64) { s.Seek(seed, 0) }

// Seek moves s to any place.
func (s *Stream) Seek(seed, block uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.seed, s.block = seed, block
}

// Advance returns the place of s, and moves it on by some blocks.
func (s *Stream) Advance(blocks uint64) (seed, block uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.block += blocks
	return s.seed, s.block - blocks
}
