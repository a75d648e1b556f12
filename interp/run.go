package interp

import (
	"reflect"
	"time"

	"github.com/gradbook/gradbook/internal/engine/lifetime"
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
}

// runCode runs Go code. Code that does not compile changes nothing.
func (e *execution) runCode(source *check.Source) error {
	r := &run{execution: e}
	// The hooks live as long as any function of the cell, and must not hold the run.
	hooks := &hooks{r}
	defer hooks.disarm(e.Session)
	sweep, err := r.compile(source, hooks.table())
	if err != nil {
		return err
	}
	if sweep {
		lifetime.Sweep()
	}
	main := r.main
	err = r.await(rt.Start(e.job, func() {
		main.Call(nil)
		tensor.Sync() // a GPU reports a fault when it is waited for, and it is this cell's
	}))
	e.failed = e.failed || err != nil

	e.mu.Lock()
	defer e.mu.Unlock()
	for _, d := range r.variables {
		if d != nil {
			e.notebook.Unfinished(d)
		}
	}
	return err
}

// compile readies the run, and commits what the cell declares other than variables.
// It reports whether it has let go of variables that may hold tensors.
func (r *run) compile(source *check.Source, hooks map[string]any) (sweep bool, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	defer catchOwnFault(&err)
	keepPositions := false
	defer func() {
		if !keepPositions {
			source.Release()
		}
	}()
	cell, err := r.notebook.Check(source)
	if err != nil {
		return false, err
	}
	program, err := lower.Lower(cell.Unit, r.universe, hooks)
	if err != nil {
		return false, err
	}
	for i, d := range cell.Variables {
		r.names = append(r.names, d.Names[0])
		r.storage = append(r.storage, program.Variable(d.Names[0], cell.VariableType(i)))
	}
	r.main, r.variables, keepPositions = program.Main, cell.Variables, cell.Declares()
	for _, w := range cell.Warnings {
		r.warn("warning: " + w.Error())
	}

	for _, old := range cell.Superseded(r.readsThrough) {
		sweep = sweep || r.Session.variables[old].Type.MayHoldTensors()
		r.discard(r.notebook.Drop(old.Names[0], check.NeverFinished(old.Names[0], source.Cell)), nil)
	}
	for i, v := range r.storage {
		if !v.IsBound() {
			v.Unbind(check.NeverFinished(cell.Variables[i].Names[0], source.Cell))
		}
	}
	r.apply(r.notebook.Commit(cell), program)
	return sweep, nil
}

// readsThrough reports whether using one variable could run code that reads another
// by name.
func (s *Session) readsThrough(other, variable *check.Decl) bool {
	runsCode := func(t *rt.Type) bool { return t.Kind == reflect.Func || t.Kind == reflect.Interface }
	return s.shared[s.variables[variable]] && s.variables[other].Type.Reaches(runsCode)
}

// await returns when the cell's goroutine has ended, or has been abandoned.
func (e *execution) await(g *rt.Goroutine) error {
	var fault *rt.Fault
	select {
	case fault = <-g.Done:
	case <-e.ctx.Done():
		e.job.Stop(rt.ErrInterrupted)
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
