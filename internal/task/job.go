package task

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/gradbook/gradbook/internal/show/output"
)

// A Job is one run of a cell, together with the goroutines that it starts. It
// outlives the cell when they do.
type Job struct {
	Cell int         // the number that tracebacks give the cell
	Sink output.Sink // where the job's output goes
	Uses []string    // the notebook's names in the cell's statements; the session guards it

	flag   bool // mirrors cause != nil for interpreted code, which has no atomics
	cause  atomic.Pointer[error]
	ctx    context.Context
	cancel context.CancelCauseFunc
	said   sync.Map // the keys that First has seen

	mu        sync.Mutex
	interrupt func() error // why the cell should stop, or nil
	atEnd     []func()
	ended     bool
}

// NewJob returns a running job.
func NewJob(cell int, sink output.Sink) *Job {
	j := &Job{Cell: cell, Sink: sink}
	j.ctx, j.cancel = context.WithCancelCause(context.Background())
	return j
}

// Stop makes each goroutine of the job exit at its next poll. The first cause
// stands.
func (j *Job) Stop(cause error) {
	if j.cause.CompareAndSwap(nil, &cause) {
		raise(&j.flag)
		j.cancel(cause)
	}
}

// StopCell is Stop for as long as the cell runs. It reports whether the cause is the
// one that stands, which the cell then fails with.
func (j *Job) StopCell(cause error) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	first := !j.ended && j.Cause() == nil
	if first {
		j.Stop(cause)
	}
	return first
}

// StopOn makes the end of ctx stop the job, for as long as its cell runs.
func (j *Job) StopOn(ctx context.Context, cause error) {
	j.mu.Lock()
	j.interrupt = func() error {
		if ctx.Err() == nil {
			return nil
		}
		return cause
	}
	j.mu.Unlock()
	release := context.AfterFunc(ctx, j.Heed)
	j.AtEnd(func() { release() })
}

// Heed stops the job now if StopOn is about to. Code whose wait was ended by the same
// context calls it, so as not to run on in the meantime.
func (j *Job) Heed() {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.interrupt == nil || j.ended {
		return
	}
	if cause := j.interrupt(); cause != nil {
		j.Stop(cause)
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
func (j *Job) Done() <-chan struct{} { return j.ctx.Done() }

// Context ends when the job is stopped.
func (j *Job) Context() context.Context { return j.ctx }

// First reports whether the job meets a key for the first time. It keeps a warning in
// a loop from repeating.
func (j *Job) First(key any) bool {
	_, met := j.said.LoadOrStore(key, true)
	return !met
}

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
