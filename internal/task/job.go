package task

import (
	"sync"
	"sync/atomic"

	"github.com/gradbook/gradbook/internal/show/output"
)

// A Job is one run of a cell, together with the goroutines that it starts. It
// outlives the cell when they do.
type Job struct {
	Cell int         // the number that tracebacks give the cell
	Sink output.Sink // where the job's output goes

	flag  bool // mirrors cause != nil for interpreted code, which has no atomics
	cause atomic.Pointer[error]
	done  chan struct{}

	mu    sync.Mutex
	atEnd []func()
	ended bool
}

// NewJob returns a running job.
func NewJob(cell int, sink output.Sink) *Job {
	return &Job{Cell: cell, Sink: sink, done: make(chan struct{})}
}

// Stop makes each goroutine of the job exit at its next poll. The first cause
// stands.
func (j *Job) Stop(cause error) {
	if j.cause.CompareAndSwap(nil, &cause) {
		raise(&j.flag)
		close(j.done)
	}
}

// raise sets a flag that loops read without synchronisation. The race is benign:
// the flag only ever rises, and a reader that sees it goes on to read cause.
//
//go:norace
//go:noinline
func raise(flag *bool) { *flag = true }

// Flag points at a value that turns true when the job is stopped.
func (j *Job) Flag() *bool { return &j.flag }

// Cause returns why the job was stopped, or nil.
func (j *Job) Cause() error {
	if p := j.cause.Load(); p != nil {
		return *p
	}
	return nil
}

// Done is closed when the job is stopped.
func (j *Job) Done() <-chan struct{} { return j.done }

// AtEnd arranges for f to run when the cell ends, however it ends, before the
// reply. It reports false, and drops f, if the cell has ended already.
func (j *Job) AtEnd(f func()) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	if !j.ended {
		j.atEnd = append(j.atEnd, f)
	}
	return !j.ended
}

// End marks the end of the cell and runs the AtEnd functions in order.
func (j *Job) End() {
	j.mu.Lock()
	fs := j.atEnd
	j.atEnd, j.ended = nil, true
	j.mu.Unlock()
	for _, f := range fs {
		f()
	}
}
