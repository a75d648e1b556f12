package interp

import (
	"slices"
	"time"

	"github.com/gradbook/gradbook/internal/task"
	"github.com/gradbook/gradbook/interp/check"
	"github.com/gradbook/gradbook/interp/lower"
	"github.com/gradbook/gradbook/interp/rt"
	"github.com/gradbook/gradbook/tensor"
)

// A run is one piece of Go on its way through check, lower and yaegi.
type run struct {
	*execution
	main      *rt.Function
	variables []*check.Decl // nil once declared
	names     []string
	storage   []*rt.Variable

	superseded []*check.Decl // what it may give up to make room
}

// runCode runs Go code. Code that does not compile changes nothing.
func (e *execution) runCode(source *check.Source) error {
	r := &run{execution: e}
	// The hooks live as long as any function of the cell, and must not hold the run.
	hooks := &hooks{r}
	defer hooks.disarm(e.Session)
	start := time.Now()
	if err := e.loadPackages(source); err != nil {
		return err
	}
	if err := r.compile(source, hooks.table()); err != nil {
		return err
	}
	e.compiling += time.Since(start)
	main := r.main
	err := r.await(rt.Start(e.job, func() {
		main.Call(nil)
		tensor.Sync() // a GPU reports a fault when it is waited for, and it is this cell's
	}))

	e.mu.Lock()
	defer e.mu.Unlock()
	e.running = nil
	for _, d := range r.variables {
		switch {
		case d == nil:
		case slices.Contains(e.givenUp, d.Names[0]):
			e.notebook.Unfinished(d, e.whyGivenUp(d.Names[0]))
		default:
			e.notebook.Unfinished(d, check.NeverFinished(d.Names[0], source.Cell))
		}
	}
	return err
}

// compiler runs f with the declarations locked, on a goroutine of the job, which an
// interrupt ends.
func (e *execution) compiler(f func() error) error {
	done := make(chan error)
	go func() {
		var err error = errInterrupted
		defer func() { done <- err }()
		defer task.Enter(e.job).Leave()
		e.mu.Lock()
		defer e.mu.Unlock()
		defer catchOwnFault(&err)
		if err = f(); err != nil && e.job.Cause() != nil { // a command that it ran was stopped
			err = errInterrupted
		}
	}()
	return <-done
}

// compile readies the run, and commits what the cell declares other than variables.
func (r *run) compile(source *check.Source, hooks map[string]any) error {
	keepPositions := false
	defer func() {
		if !keepPositions {
			source.Release()
		}
	}()
	return r.compiler(func() error {
		cell, err := r.notebook.Check(source)
		if err != nil {
			return err
		}
		program, err := r.lower(cell.Unit, hooks)
		if err != nil {
			return err
		}
		task.Current().Poll()
		keepPositions = cell.Declares()
		task.Current().Critical(func() { r.commit(source, cell, program) })
		return nil
	})
}

func (r *run) commit(source *check.Source, cell *check.Cell, program *lower.Program) {
	for i, d := range cell.Variables {
		r.names = append(r.names, d.Names[0])
		r.storage = append(r.storage, program.Variable(d.Names[0], cell.VariableType(i)))
	}
	r.main, r.variables = program.Main, cell.Variables
	for _, w := range cell.Warnings {
		r.warn("warning: " + w.Error())
	}

	r.running, r.superseded = r, cell.Superseded(r.mayHoldTensors, r.readsThrough)
	r.job.Uses = append(r.job.Uses, cell.Uses()...)
	for i, v := range r.storage {
		if !v.IsBound() {
			v.Unbind(check.NeverFinished(cell.Variables[i].Names[0], source.Cell))
		}
	}
	r.apply(r.notebook.Commit(cell), program)
}

// await returns when the cell's goroutine has ended, or has been abandoned.
func (e *execution) await(g *rt.Goroutine) error {
	var fault *rt.Fault
	select {
	case fault = <-g.Done:
	case <-e.job.Done():
		for wait := patience; fault == nil; wait = patience / 10 {
			select {
			case fault = <-g.Done:
				if fault == nil {
					return nil
				}
			case <-time.After(wait):
				fault = g.Abandon()
			}
		}
	}
	if fault == nil {
		return nil
	}
	return fault
}
