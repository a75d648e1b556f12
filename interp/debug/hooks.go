package debug

import (
	"slices"
	"strings"
	"sync"

	"github.com/google/go-dap"

	"github.com/gradbook/gradbook/internal/task"
	"github.com/gradbook/gradbook/interp/check"
	"github.com/gradbook/gradbook/interp/rt"
	"github.com/gradbook/gradbook/kernel"
)

// A function is a probe, with the cell that a client knows it by.
type function struct {
	*check.Probe
	code, path string
}

// A thread is a goroutine while it is in code that has probes.
type thread struct {
	id      int
	name    string
	context *task.Context
	panic   any // the latest that it has stopped for

	mu  sync.Mutex // guards top and what changes in the frames
	top *frame
}

// A frame is a call.
type frame struct {
	*function
	thread    *thread
	caller    *frame
	at        check.Stop
	addresses []any // of the locals, as far as the last that is in scope
}

func (t *thread) innermost() *frame {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.top
}

func (f *frame) place() check.Stop {
	f.thread.mu.Lock()
	defer f.thread.mu.Unlock()
	return f.at
}

// locals returns the variables that are in scope and not hidden, in order of declaration.
func (f *frame) locals() (locals []check.Local, addresses []any) {
	f.thread.mu.Lock()
	defer f.thread.mu.Unlock()
	for i := f.at.Last; i >= 0; i = f.Locals[i].Outer {
		hidden := slices.ContainsFunc(locals, func(l check.Local) bool { return l.Name == f.Locals[i].Name })
		if !hidden && f.addresses[i] != nil { // a goto may have passed its probe
			locals, addresses = append(locals, f.Locals[i]), append(addresses, f.addresses[i])
		}
	}
	slices.Reverse(locals)
	slices.Reverse(addresses)
	return locals, addresses
}

// Hooks returns the functions that the probes of a unit call.
func (d *Debugger) Hooks(probes []*check.Probe) map[string]any {
	functions, cells := make([]function, len(probes)), map[*check.Source]function{}
	for i, p := range probes {
		if _, ok := cells[p.Source]; !ok {
			code := strings.Join(p.Source.Lines, "\n")
			cells[p.Source] = function{code: code, path: kernel.CellPath(code)}
		}
		functions[i] = cells[p.Source]
		functions[i].Probe = p
	}
	return map[string]any{
		check.HookEnter: func(i int) any { return d.enter(&functions[i]) },
		check.HookLeave: d.leave, check.HookBind: bind, check.HookLine: d.line,
	}
}

// enter returns nil for a call that the debugger does not follow, as when it makes the call itself.
func (d *Debugger) enter(fn *function) *frame {
	c := task.Current()
	if !d.attached.Load() || c.Job == nil {
		return nil
	}
	if _, own := c.Job.Sink.(*transcript); own {
		return nil
	}
	known, ok := d.threads.Load(c)
	if !ok {
		known = &thread{id: int(d.made.Add(1)), name: fn.Name, context: c}
		d.threads.Store(c, known)
	}
	t := known.(*thread)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.top = &frame{function: fn, thread: t, caller: t.top, at: check.Stop{Last: -1}, addresses: make([]any, len(fn.Locals))}
	return t.top
}

func bind(call any, local int, address any) {
	if f := call.(*frame); f != nil {
		f.thread.mu.Lock()
		defer f.thread.mu.Unlock()
		clear(f.addresses[f.Locals[local].Outer+1 : local]) // their blocks have ended
		f.addresses[local] = address
	}
}

func (d *Debugger) line(call any, index int) {
	f := call.(*frame)
	if f == nil {
		return
	}
	at := f.Stops[index]
	f.thread.mu.Lock()
	clear(f.addresses[at.Last+1:]) // a variable that is out of scope must not keep its tensors
	f.at, f.thread.top = at, f     // the body of a range over a function runs above that function's call
	f.thread.mu.Unlock()
	breaks := func() bool { return slices.Contains((*d.breakpoints.Load())[f.path], at.Line) }
	if !d.alert.Load() && !breaks() {
		return
	}
	d.arrive(f.thread, "", func() string {
		switch s := d.step; {
		case breaks():
			return "breakpoint"
		case d.pausing:
			return "pause"
		case s.thread == f.thread && (s.kind == kernel.StepIn || s.kind == kernel.StepOver && s.frame == f):
			return "step"
		}
		return ""
	})
	task.Current().Poll()
}

func (d *Debugger) leave(call any) {
	f := call.(*frame)
	if f == nil {
		return
	}
	t := f.thread
	cause, describe := rt.Panicking()
	if cause != nil && cause != t.panic && d.onPanic.Load() {
		t.panic = cause
		d.arrive(t, describe(), func() string { return "exception" })
	}
	t.mu.Lock()
	t.top = f.caller
	clear(f.addresses)
	t.mu.Unlock()
	if f.caller == nil {
		d.threads.Delete(t.context)
	}
	if !d.alert.Load() {
		return
	}
	// A step that leaves its call stops in the caller, in the middle of a line.
	returned := false
	d.change(func() {
		if d.step.frame == f && f.caller == nil {
			d.step = step{}
		} else if d.step.frame == f {
			d.step, returned = step{kernel.StepOver, t, f.caller}, cause == nil
		}
	})
	if returned {
		d.arrive(t, "", func() string { return "step" })
	}
}

// arrive waits while another goroutine is stopped. It then stops this one, if why, which
// runs under d.mu, gives a reason. It returns at once if the goroutine's job is stopped.
func (d *Debugger) arrive(t *thread, text string, why func() string) {
	job := t.context.Job
	for own := false; !own && job.Cause() == nil; {
		var s *stop
		d.change(func() {
			if s = d.stop; s != nil || !d.attached.Load() {
				return
			}
			if reason := why(); reason != "" {
				s, own = &stop{thread: t, panic: text, resumed: make(chan struct{})}, true
				d.stop, d.step, d.pausing = s, step{}, false
				d.notify(&dap.StoppedEvent{Event: dap.Event{Event: "stopped"}, Body: dap.StoppedEventBody{
					Reason: reason, Description: text, Text: text, ThreadId: t.id, AllThreadsStopped: true,
				}})
			}
		})
		if s == nil {
			return
		}
		select {
		case <-s.resumed:
		case <-job.Done():
			d.change(func() {
				if own && d.stop == s {
					d.resume(step{})
				}
			})
		}
	}
}
