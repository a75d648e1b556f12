// Package interp runs the cells of a notebook: it checks each one, lowers it, runs
// it, and keeps what it declares. It is not public API.
package interp

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/gradbook/gradbook/internal/engine/lifetime"
	"github.com/gradbook/gradbook/internal/show/output"
	"github.com/gradbook/gradbook/internal/task"
	"github.com/gradbook/gradbook/interp/check"
	"github.com/gradbook/gradbook/interp/debug"
	"github.com/gradbook/gradbook/interp/rt"
	"github.com/gradbook/gradbook/kernel"
	"github.com/gradbook/gradbook/tensor"
)

// patience is how long stopped goroutines get to end before they are abandoned.
const patience = 250 * time.Millisecond

// panicPatience is how long the end of a cell waits for a goroutine's deferred calls,
// to learn whether they recover its panic.
const panicPatience = 400 * time.Millisecond

// ballast is never touched, so it takes no memory. It makes Go collect less often
// while the heap is small, as it is when tensors hold the data.
var ballast = sync.OnceValue(func() []byte { return make([]byte, 16<<20) })

// A Session is a notebook's state, and its kernel.Executor. A process has one at a
// time, since it has one tensor runtime.
type Session struct {
	universe *rt.Universe
	debugger *debug.Debugger

	// mu guards the declarations, which a running cell changes as it goes.
	mu        sync.Mutex
	notebook  *check.Notebook
	variables map[*check.Decl]*rt.Variable
	shared    map[*rt.Variable]bool // closures or pointers may reach these
	slots     map[*rt.Slot]*check.Decl
	latest    map[string]bool // the variables that the latest cell declared
	running   *run            // the code that runs now, if any

	// Only the goroutine of Execute uses these.
	libraries map[*check.Package]library
	gone      map[*check.Package]bool // their folders, as the user has been told
	rejected  rejection

	unsettled, failed bool
	released          lifetime.Released // by the latest cell
}

// New returns an empty Session. It reads GRADBOOK_DEVICE and GRADBOOK_MEMORY_LIMIT.
func New() (*Session, error) {
	universe, err := rt.NewUniverse()
	if err := errors.Join(err, lifetime.Configure()); err != nil {
		return nil, err
	}
	s := &Session{universe: universe}
	s.debugger = debug.New(debugged{s})
	ballast()
	s.forget()
	rt.CaptureLog()
	lifetime.SetHolders(s.holders)
	lifetime.SetRelief(s.relieve)
	return s, nil
}

func (s *Session) forget() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.notebook, s.variables = check.NewNotebook(), map[*check.Decl]*rt.Variable{}
	s.shared, s.slots, s.latest = map[*rt.Variable]bool{}, map[*rt.Slot]*check.Decl{}, map[string]bool{}
	s.libraries, s.gone, s.rejected = map[*check.Package]library{}, map[*check.Package]bool{}, rejection{}
	s.universe.Reset()
}

// reset stops the notebook's goroutines, forgets its declarations and releases its
// memory.
func (s *Session) reset() {
	rt.StopAll(errors.New("the notebook was reset"), patience)
	s.forget()
	lifetime.Reset()
}

// Close ends the session.
func (s *Session) Close() {
	s.reset()
	lifetime.SetHolders(nil)
	lifetime.SetRelief(nil)
}

// Settle releases what the latest cell left unreachable.
func (s *Session) Settle() {
	if s.failed { // a fault in the work that it queued is not the next cell's
		discardDeviceFault()
		s.failed = false
	}
	if s.unsettled {
		s.released, s.unsettled = lifetime.EndCell(), false
	}
}

func discardDeviceFault() {
	defer func() { _ = recover() }()
	tensor.Sync()
}

// An execution is one run of a cell.
type execution struct {
	*Session
	cell   kernel.Cell
	ctx    context.Context
	job    *task.Job
	result *output.Bundle

	loads     int           // how many files are being run within each other
	compiling time.Duration // so far
	givenUp   []string      // the variables that it let go of early, guarded by mu
}

// Execute runs a cell.
func (s *Session) Execute(ctx context.Context, cell kernel.Cell, out output.Sink) kernel.Outcome {
	defer s.beginDebugging(cell, out)()
	s.Settle()
	lifetime.BeginCell()
	s.unsettled, s.latest = true, map[string]bool{}
	cell.Number, cell.Code = max(cell.Number, 1), strings.TrimPrefix(cell.Code, "\ufeff")

	e := &execution{Session: s, cell: cell, ctx: ctx}
	e.begin(out)
	err := e.runParts(e.split(cell.Code, cell.Script))
	err = e.end(err)
	for _, notice := range s.notices() {
		e.warn("warning: " + notice)
	}
	if e.job.Cause() != nil {
		rt.SetLatest(task.NewJob(cell.Number, out)) // callbacks from compiled goroutines need a job that runs
	}
	if failure := failureOf(err); failure != nil {
		s.failed = true
		if lost := e.lost(); lost != "" {
			failure.Message, failure.Traceback = failure.Message+"\n"+lost, append(failure.Traceback, lost)
		}
		return kernel.Outcome{Failure: failure}
	}
	return kernel.Outcome{Result: e.result}
}

// end returns what the cell fails with. The fault of a goroutine comes first, since
// whatever else went wrong is likely to follow from it.
func (e *execution) end(err error) error {
	rt.AwaitPanics(panicPatience)
	e.job.Heed()
	e.job.End()
	cause := e.job.Cause()
	if fault, ok := errors.AsType[*rt.Fault](cause); ok {
		return fault
	}
	if cause != nil && err == nil {
		return errInterrupted
	}
	return err
}

func (s *Session) notices() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.notebook.Notices()
}

func (e *execution) begin(out output.Sink) {
	e.job = task.NewJob(e.cell.Number, out)
	e.job.StopOn(e.ctx, rt.ErrInterrupted)
	rt.SetLatest(e.job)
}

func (e *execution) print(text string) { e.job.Sink.Stream(output.Stdout, text) }
func (e *execution) warn(text string)  { e.job.Sink.Stream(output.Stderr, text+"\n") }
