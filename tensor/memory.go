package tensor

import "github.com/gradbook/gradbook/internal/engine"

// Scope runs f, and then releases the tensors and tapes that this goroutine made in
// it, however f ends. A loop whose body is a Scope reuses the same memory each time.
//
// In a notebook, what f stores outside itself is kept. In a compiled program, and for
// a compiled container, call [Tensor.Keep] on it.
func Scope(f func()) {
	defer engine.Open().Close()
	f()
}

// Scoped is like [Scope], but the result of f passes to the enclosing owner.
func Scoped(f func() *Tensor) *Tensor {
	s := engine.Open()
	defer s.Close()
	return engine.Pass(s, f())
}

// Keep takes t out of its Scope, so that it lives for as long as it can be reached.
// It returns t.
func (t *Tensor) Keep() *Tensor {
	(*engine.Tensor)(t).Keep()
	return t
}

// Release frees t now. Its memory lasts while views, tapes or running operations use
// it. Using t afterwards panics, and releasing it again does nothing.
func (t *Tensor) Release() { (*engine.Tensor)(t).Release() }

// Released reports whether t has been released, so that using it would panic.
func (t *Tensor) Released() bool { return (*engine.Tensor)(t).Released() }

// MemoryStats is the state of tensor memory.
type MemoryStats struct {
	Live, Peak int64 // bytes that tensors hold, unrounded, over all devices
	Cached     int64 // bytes held for reuse
	Buffers    int   // how many allocations make up Live
}

// Memory returns the state of tensor memory. Live includes unreachable tensors that
// no sweep has met yet.
func Memory() MemoryStats {
	s, buffers := engine.Memory()
	return MemoryStats{Live: s.Live, Peak: s.Peak, Cached: s.Cached, Buffers: buffers}
}

// ResetPeak lowers the Peak of [Memory] to what is live now.
func ResetPeak() { engine.ResetPeak() }

// SetMemoryLimit sets the most bytes that tensors may hold on each device. An operation
// that would pass it panics with [ErrOutOfMemory]. Zero restores the default, which is
// GRADBOOK_MEMORY_LIMIT if that is set, and otherwise follows the machine or container.
func SetMemoryLimit(bytes int64) {
	if bytes < 0 {
		engine.Fail("SetMemoryLimit", ErrArgument, "the limit %d is negative", bytes)
	}
	engine.SetLimit(bytes)
}

// Use makes new tensors go to a device: "cpu", "cuda", "cuda:1" or "metal". Those that
// exist stay where they are.
func Use(device string) error { return engine.Use(device) }

// Sync waits until every device has done its work, and panics if that work failed. Reading
// a tensor waits by itself, so only timing needs Sync: large elementwise operations may wait
// to be fused, on the CPU too.
func Sync() { engine.Sync() }
