package interp

import (
	"maps"

	"github.com/gradbook/gradbook/internal/show/output"
	"github.com/gradbook/gradbook/internal/task"
	"github.com/gradbook/gradbook/interp/check"
	"github.com/gradbook/gradbook/interp/debug"
	"github.com/gradbook/gradbook/interp/lower"
	"github.com/gradbook/gradbook/interp/rt"
	"github.com/gradbook/gradbook/kernel"
)

// Debugger implements kernel.Debuggable.
func (s *Session) Debugger() kernel.Debugger { return s.debugger }

// lower compiles a unit, and connects its probes, if it has any, to the debugger.
func (s *Session) lower(unit *check.Unit, hooks map[string]any) (*lower.Program, error) {
	if unit.Probes != nil {
		maps.Copy(hooks, s.debugger.Hooks(unit.Probes))
	}
	return lower.Lower(unit, s.universe, hooks)
}

// beginDebugging comes before a cell, and end after it. If the debugger has been switched
// on or off since the last cell, the notebook's functions gain or lose their probes.
func (s *Session) beginDebugging(cell kernel.Cell, out output.Sink) (end func()) {
	on, end := s.debugger.BeginCell(cell, out)
	if err := s.setProbes(on); err != nil {
		out.Stream(output.Stderr, "warning: the functions of earlier cells could not be compiled again for the debugger: "+err.Error()+"\n")
	}
	return end
}

func (s *Session) setProbes(on bool) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer catchOwnFault(&err)
	unit := s.notebook.Debug(on)
	if unit == nil {
		return nil
	}
	program, err := s.lower(unit, (&hooks{}).table())
	if err == nil && s.install(program, map[*rt.Slot]bool{}) {
		s.universe.Renew()
	}
	return err
}

// debugged is the session as the debugger sees it.
type debugged struct{ *Session }

func (s debugged) Variables() (list []debug.Variable) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, d := range s.notebook.Variables() {
		if v := s.variables[d]; v != nil && v.IsBound() {
			list = append(list, debug.Variable{Name: d.Names[0], Type: d.TypeText(), Value: v.Value()})
		}
	}
	return list
}

func (s debugged) Run(job *task.Job, f func()) error {
	return (&execution{Session: s.Session, job: job}).await(rt.Start(job, f))
}

func (s debugged) Evaluate(code string, locals []check.Local, addresses []any) ([]any, error) {
	var values []any
	var own []*rt.Variable // first those that the code declares
	table := (&hooks{}).table()
	table[check.HookShow] = func(shown []any) { values = shown }
	table[check.HookDeclare] = func(index int, storage any) { own[index].Bind(storage) }
	defer func() {
		for _, v := range own {
			v.Unbind("a variable of an evaluation in the debugger is gone once that has ended")
		}
		own = nil
	}()
	main, err := s.compileEvaluation(code, locals, table, func(v *rt.Variable, local int) {
		if own = append(own, v); local >= 0 {
			v.Bind(addresses[local])
		}
	})
	if err != nil {
		return nil, err
	}
	main.Call(nil)
	shown := values
	values = nil // a function that the code has left behind holds the hooks
	return shown, nil
}

// compileEvaluation calls use with each variable that the code declares, and then with
// each that stands for a local.
func (s debugged) compileEvaluation(code string, locals []check.Local, hooks map[string]any, use func(v *rt.Variable, local int)) (_ *rt.Function, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer catchOwnFault(&err)
	e, err := s.notebook.Evaluate(code, locals)
	if err != nil {
		return nil, err
	}
	defer e.Release()
	program, err := s.lower(e.Unit, hooks)
	if err != nil {
		return nil, err
	}
	for i, d := range e.Variables {
		use(program.Variable(d.Names[0], e.VariableType(i)), -1)
	}
	for name, local := range e.Locals {
		use(program.Variable(name, e.Types.Scope().Lookup(name).Type()), local)
	}
	if s.install(program, map[*rt.Slot]bool{}) {
		s.universe.Renew()
	}
	return program.Main, nil
}
