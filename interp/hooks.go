package interp

import (
	"fmt"
	"slices"

	"github.com/gradbook/gradbook/internal/show/output"
	"github.com/gradbook/gradbook/internal/show/render"
	"github.com/gradbook/gradbook/internal/task"
	"github.com/gradbook/gradbook/interp/check"
	"github.com/gradbook/gradbook/interp/rt"
)

// hooks are the functions by which a cell's statements reach their run.
type hooks struct{ run *run }

func (h *hooks) disarm(s *Session) {
	s.mu.Lock()
	defer s.mu.Unlock()
	h.run = nil
}

func (h *hooks) table() map[string]any {
	return map[string]any{
		check.HookDeclare: h.declare, check.HookShow: h.show, check.HookTime: timeIt,
		check.HookFail: failOn, check.HookDropped: rt.Dropped, check.HookWatch: rt.Watch,
	}
}

func failOn(err error) {
	if err != nil {
		panic(rt.Failed{Err: err})
	}
}

// declare gives the notebook a variable whose statement has succeeded.
func (h *hooks) declare(index int, storage any) {
	c := task.Current()
	c.Critical(func() {
		r := h.run // the goroutine is not abandoned, or it would not have come this far
		r.mu.Lock()
		defer r.mu.Unlock()
		if old := r.Session.variables[r.notebook.Lookup(r.names[index])]; old != nil && !r.shared[old] {
			old.Clear()
		}
		r.storage[index].Bind(storage)
		if d := r.variables[index]; d != nil { // a goto may come by twice
			r.variables[index], r.Session.variables[d], r.latest[d.Names[0]] = nil, r.storage[index], true
			r.apply(r.notebook.Declare(d), nil)
		}
	})
}

// show renders the last expression at once, so that showing a value does not keep it.
func (h *hooks) show(values []any) {
	var shown []output.Bundle
	for _, v := range values {
		rt.Reading(func() {
			if b, ok := render.Value(v); ok {
				shown = append(shown, b)
			}
		}, v)
	}
	c := task.Current()
	c.Poll()
	c.Critical(func() { h.run.result = combine(shown, h.run.job.Sink) })
}

// combine returns the result of a cell that ends in several values: plain ones on a
// line, or the last with the others displayed before it.
func combine(shown []output.Bundle, sink output.Sink) *output.Bundle {
	if len(shown) == 0 {
		return nil
	}
	last := shown[len(shown)-1]
	if slices.ContainsFunc(shown, func(b output.Bundle) bool { return len(b.Data) > 1 }) {
		for _, b := range shown[:len(shown)-1] {
			sink.Display("", b)
		}
		return &last
	}
	text := last.Data["text/plain"]
	for _, b := range slices.Backward(shown[:len(shown)-1]) {
		text = fmt.Sprintf("%s, %s", b.Data["text/plain"], text)
	}
	return new(output.Text(text))
}
