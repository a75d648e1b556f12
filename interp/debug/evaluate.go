package debug

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/gradbook/gradbook/internal/show/output"
	"github.com/gradbook/gradbook/internal/show/render"
	"github.com/gradbook/gradbook/internal/task"
	"github.com/gradbook/gradbook/interp/check"
	"github.com/gradbook/gradbook/interp/rt"
)

// maxPrinted is how many bytes an evaluation may print.
const maxPrinted = 100_000

// A transcript is the sink of the jobs that the debugger runs itself.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (t *transcript) Stream(_, text string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	room := maxPrinted - t.text.Len()
	if room >= 0 && len(text) > room {
		text = text[:room] + "\n[the rest is cut]\n"
	}
	if room >= 0 {
		t.text.WriteString(text)
	}
}

func (t *transcript) Display(_ string, b output.Bundle) { t.Stream("", b.Data["text/plain"]+"\n") }
func (*transcript) Update(string, output.Bundle)        {}
func (*transcript) Input(string) (string, error) {
	return "", errors.New("the debugger takes no input")
}

// look runs f while the notebook's code stands still, and returns what it printed. The
// frame is nil for the id 0.
//
// Showing a value may call its methods, which may panic or never return. So f gets a
// goroutine and a job of its own. That also keeps it out of the paused call's Scopes and tapes.
func (d *Debugger) look(ctx context.Context, id int, f func(*frame)) (printed string, err error) {
	var at *frame
	paused := false
	d.change(func() {
		if paused = d.stop != nil; paused && id > 0 && id <= len(d.stop.frames) {
			at = d.stop.frames[id-1]
		}
	})
	if !paused {
		if !d.idle.TryLock() {
			return "", errRunning
		}
		defer d.idle.Unlock()
	}
	if at == nil && id != 0 {
		return "", fmt.Errorf("no paused call has the frame id %d", id)
	}
	out := new(transcript)
	job := task.NewJob(0, out)
	job.StopOn(ctx, errors.New("it was interrupted, or took too long"))
	err = d.notebook.Run(job, func() { f(at) })
	job.End()
	job.Stop(errors.New("the evaluation has ended"))
	out.mu.Lock()
	defer out.mu.Unlock()
	return out.text.String(), err
}

// Evaluate implements kernel.Debugger.
func (d *Debugger) Evaluate(ctx context.Context, id int, code string) (printed string, shown []output.Bundle, err error) {
	var result struct {
		shown []output.Bundle
		err   error
	}
	printed, err = d.look(ctx, id, func(f *frame) {
		var values []any
		values, result.err = d.values(f, code)
		for _, v := range values {
			rt.Reading(func() {
				if b, ok := render.Value(v); ok {
					result.shown = append(result.shown, b)
				}
			}, v)
		}
	})
	if err != nil { // the goroutine may still run
		return printed, nil, err
	}
	return printed, result.shown, result.err
}

func (d *Debugger) values(f *frame, code string) ([]any, error) {
	if f == nil {
		return d.notebook.Evaluate(code, nil, nil)
	}
	locals, addresses := f.locals()
	if i := slices.IndexFunc(locals, func(l check.Local) bool { return l.Name == strings.TrimSpace(code) }); i >= 0 {
		return []any{reflect.ValueOf(addresses[i]).Elem().Interface()}, nil // of any type
	}
	return d.notebook.Evaluate(code, locals, addresses)
}
