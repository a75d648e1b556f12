package rt

import (
	"sync/atomic"
	"time"

	"github.com/gradbook/gradbook/internal/show/output"
	"github.com/gradbook/gradbook/internal/task"
	"github.com/gradbook/gradbook/kernel"
)

// report deals with what ended a goroutine that a cell started. While that cell runs,
// the fault stops it and becomes its failure. Endless recursion, which is no panic,
// ends its own goroutine alone.
func report(s *stack, fault *Fault) {
	if fault == nil || fault.quiet {
		return
	}
	fault.elsewhere = true
	if fault.Benign || fault.Name == stackOverflow || !s.context.Job.StopCell(fault) {
		reportLate(s, fault)
	}
}

// reportLate tells of a fault that no running cell fails with.
func reportLate(s *stack, fault *Fault) {
	job := s.context.Job
	if fault == nil || fault.quiet || job.Cause() != nil {
		return
	}
	fault.elsewhere = true
	if late, ok := job.Sink.(kernel.LateSink); ok && !fault.Benign {
		late.FailLate(fault.Failure())
	} else {
		job.Sink.Stream(output.Stderr, fault.Error()+"\n")
	}
}

// unreported counts the goroutines that have ended early, and are about to say so.
var unreported atomic.Int32

// overdue holds the goroutines that the latest AwaitPanics gave up on.
var overdue map[*stack]bool

// AwaitPanics waits until the panics that are under way on any goroutine have been
// recovered or reported. Their deferred calls, such as close and Done, let a cell go
// on, which must not then end as a success. A goroutine that outlasts the patience is
// not waited for again. One goroutine calls it at a time.
func AwaitPanics(patience time.Duration) {
	for deadline := time.Now().Add(patience); ; time.Sleep(100 * time.Microsecond) {
		unwinding, news := map[*stack]bool{}, false
		running.Lock()
		for s, job := range running.stacks {
			if job.Cause() == nil && s.unwinding() {
				unwinding[s], news = true, news || !overdue[s]
			}
		}
		running.Unlock()
		if !news && unreported.Load() == 0 || time.Now().After(deadline) {
			overdue = unwinding
			return
		}
	}
}

// Busy returns the jobs that have a goroutine at work.
func Busy() map[*task.Job]bool {
	running.Lock()
	defer running.Unlock()
	jobs := map[*task.Job]bool{}
	for _, job := range running.stacks {
		if job.Cause() == nil {
			jobs[job] = true
		}
	}
	return jobs
}
