// Package debug stops, steps and inspects the code of cells, for kernel's side of the debug
// protocol. It is not public API.
//
// Package check gives functions probes, which call the hooks here. So the debugger keeps
// its own stack of frames for each goroutine, and code without probes costs it nothing.
// When one goroutine stops, each other waits at its next probe.
package debug

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/google/go-dap"

	"github.com/gradbook/gradbook/internal/show/output"
	"github.com/gradbook/gradbook/internal/task"
	"github.com/gradbook/gradbook/interp/check"
	"github.com/gradbook/gradbook/kernel"
)

// A Notebook is what the debugger needs of a session.
type Notebook interface {
	// Variables returns the notebook's variables in order of their names.
	Variables() []Variable
	// Run runs f on a goroutine of the job, and returns what ended it early, if anything.
	Run(job *task.Job, f func()) error
	// Evaluate runs code among locals, each of which has an address, and returns the values
	// of its last expression. It is called inside Run.
	Evaluate(code string, locals []check.Local, addresses []any) ([]any, error)
}

// A Variable is a name with its present value.
type Variable struct {
	Name, Type string
	Value      any
}

// A Debugger is a kernel.Debugger.
type Debugger struct {
	notebook Notebook

	attached    atomic.Bool
	onPanic     atomic.Bool
	breakpoints atomic.Pointer[map[string][]int] // the lines of each path; replaced and never changed
	// alert is set while a line with no breakpoint may have to stop, or to wait.
	alert   atomic.Bool
	threads sync.Map // *task.Context to *thread
	made    atomic.Int64

	// idle is held by a running cell, or by a request that reads the notebook between cells.
	idle sync.Mutex

	mu      sync.Mutex // guards the rest
	notify  func(dap.EventMessage)
	stop    *stop // nil while the code runs
	pausing bool
	step    step
	// unprobed has the number of each cell that may have made func literals without probes,
	// and inLiteral the cells with a breakpoint in one that has not been warned of. Both are by path.
	unprobed  map[string]int
	inLiteral map[string]bool

	panel panel
}

// A stop lasts from one event to the next resume.
type stop struct {
	thread  *thread
	panic   string // the message of the panic that it stopped for, if any
	resumed chan struct{}
	frames  []*frame // those that a client has been told of, each under its index plus 1
}

// A step says where a goroutine is to stop next.
type step struct {
	kind   kernel.Step
	thread *thread // nil if none is stepping
	frame  *frame
}

// New returns a Debugger that is switched off.
func New(notebook Notebook) *Debugger {
	d := &Debugger{notebook: notebook, unprobed: map[string]int{}, inLiteral: map[string]bool{}}
	d.breakpoints.Store(&map[string][]int{})
	return d
}

// BeginCell reports whether the cell that starts needs probes. The caller calls end after it.
func (d *Debugger) BeginCell(cell kernel.Cell, out output.Sink) (on bool, end func()) {
	d.idle.Lock()
	on = d.attached.Load()
	for _, number := range d.missed(cell, on) {
		out.Stream(output.Stderr, fmt.Sprintf("warning: a func literal of cell %d was made before the debugger was on; run that cell again to stop in it\n", number))
	}
	return on, func() {
		defer d.idle.Unlock()
		for c := range d.threads.Range { // os.Exit and an abandoned cell skip deferred calls
			if c.(*task.Context).Job.Cause() != nil {
				d.threads.Delete(c)
			}
		}
		d.change(func() { d.pausing, d.step = false, step{} })
	}
}

// missed returns the cells whose breakpoints cannot stop the one that starts, each once.
func (d *Debugger) missed(starting kernel.Cell, on bool) (cells []int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !on {
		if strings.Contains(starting.Code, "func(") {
			d.unprobed[kernel.CellPath(starting.Code)] = starting.Number
		}
		return nil
	}
	delete(d.unprobed, kernel.CellPath(starting.Code))
	for path, has := range d.inLiteral {
		if number, ran := d.unprobed[path]; has && ran {
			cells, d.inLiteral[path] = append(cells, number), false
		}
	}
	slices.Sort(cells)
	return cells
}

// change runs f with the lock held.
func (d *Debugger) change(f func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	f()
	d.alert.Store(d.stop != nil || d.pausing || d.step.thread != nil)
}

// Attach implements kernel.Debugger.
func (d *Debugger) Attach(notify func(dap.EventMessage)) {
	d.change(func() { d.notify = notify })
	d.attached.Store(true)
}

// Detach implements kernel.Debugger.
func (d *Debugger) Detach() {
	d.attached.Store(false)
	d.onPanic.Store(false)
	d.breakpoints.Store(&map[string][]int{})
	d.change(func() {
		d.resume(step{})
		clear(d.inLiteral)
	})
	d.panel = panel{}
}

// SetBreakpoints implements kernel.Debugger.
func (d *Debugger) SetBreakpoints(path, code string, lines []int) []int {
	if code != "" {
		lines = check.StopLines(code, lines)
		inLiteral := check.InLiteral(code, lines)
		d.change(func() { d.inLiteral[path] = inLiteral })
	}
	all := maps.Clone(*d.breakpoints.Load())
	if all[path] = lines; len(lines) == 0 {
		delete(all, path)
	}
	d.breakpoints.Store(&all)
	return lines
}

// StopOnPanic implements kernel.Debugger.
func (d *Debugger) StopOnPanic(on bool) { d.onPanic.Store(on) }

// Pause implements kernel.Debugger.
func (d *Debugger) Pause() error {
	if len(d.Threads()) == 0 {
		return errors.New("no code is running that began under the debugger")
	}
	d.change(func() { d.pausing = d.stop == nil })
	return nil
}

var errRunning = errors.New("the code is not paused")

// Resume implements kernel.Debugger. It is the goroutine that stopped which steps.
func (d *Debugger) Resume(kind kernel.Step) (err error) {
	d.change(func() {
		switch {
		case d.stop == nil:
			err = errRunning
		case kind == kernel.Continue:
			d.resume(step{})
		default:
			d.resume(step{kind, d.stop.thread, d.stop.thread.innermost()})
		}
	})
	return err
}

// resume needs d.mu, so its event comes before that of the next stop.
func (d *Debugger) resume(next step) {
	d.step, d.pausing = next, false
	if s := d.stop; s != nil {
		d.notify(&dap.ContinuedEvent{
			Event: dap.Event{Event: "continued"}, Body: dap.ContinuedEventBody{ThreadId: s.thread.id, AllThreadsContinued: true},
		})
		d.stop, s.frames = nil, nil
		close(s.resumed)
	}
}

// Stopped implements kernel.Debugger.
func (d *Debugger) Stopped() (thread int) {
	d.change(func() {
		if d.stop != nil {
			thread = d.stop.thread.id
		}
	})
	return thread
}

// Threads implements kernel.Debugger.
func (d *Debugger) Threads() []dap.Thread {
	list := []dap.Thread{}
	for _, t := range d.threads.Range {
		list = append(list, dap.Thread{Id: t.(*thread).id, Name: t.(*thread).name})
	}
	slices.SortFunc(list, func(a, b dap.Thread) int { return a.Id - b.Id })
	return list
}

// maxFrames is how many calls of a deep recursion are listed.
const maxFrames = 500

// Stack implements kernel.Debugger.
func (d *Debugger) Stack(id int) (calls []kernel.Call, err error) {
	d.change(func() {
		if d.stop == nil {
			err = errRunning
			return
		}
		for _, t := range d.threads.Range {
			for f := t.(*thread).innermost(); t.(*thread).id == id && f != nil && len(calls) < maxFrames; f = f.caller {
				i := slices.Index(d.stop.frames, f)
				if i < 0 {
					i, d.stop.frames = len(d.stop.frames), append(d.stop.frames, f)
				}
				calls = append(calls, kernel.Call{ID: i + 1, Function: f.Name, Cell: f.Source.Cell, Code: f.code, Line: f.place().Line})
			}
		}
	})
	return calls, err
}
