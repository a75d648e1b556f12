// Package headless runs a notebook on an Executor, with no Jupyter. It is
// not public API.
package headless

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gradbook/gradbook/internal/show/output"
	"github.com/gradbook/gradbook/kernel"
	"github.com/gradbook/gradbook/kernel/child"
)

// The cell tags that a run obeys. All but the last are papermill's and nbclient's.
const (
	tagParameters = "parameters"
	tagInjected   = "injected-parameters"
	tagSkip       = "skip-execution"
	tagRaises     = "raises-exception"
	tagSkipCheck  = "skip-check"
)

const (
	// stopTime is how long an interrupted cell, or the Executor's Close, may take
	// before the run ends without it.
	stopTime = 5 * time.Second
	// saveGap is the least time between saves of an unfinished notebook. They keep
	// the work of a process that is killed.
	saveGap = 10 * time.Second
)

// An Executor is the part of a kernel.Executor that a run needs.
type Executor interface {
	Execute(ctx context.Context, cell kernel.Cell, out output.Sink) kernel.Outcome
	Settle()
	Assignment(name, value string) (code string, err error)
	Close()
}

// A Parameter overrides a variable of the cell tagged "parameters".
type Parameter struct{ Name, Value string }

// Options say how to run a notebook. Paths should be absolute, because cells can
// change the working directory.
type Options struct {
	Parameters  []Parameter
	Timeout     time.Duration // for each cell; 0 means none
	AllowErrors bool          // go on after a cell fails
	Check       bool          // compare the outputs with the stored ones
	Tolerance   float64       // the relative difference between numbers that Check allows

	Output, JUnit, Figures string // where to write each, or empty

	Launched bool // the run is one of several ranks, whose Executors fail together
	Rank     int

	Stdin          io.Reader // nil if cells get no input
	Stdout, Stderr io.Writer
}

// ErrFailed is returned by Run when a cell failed or differed from its stored
// output. The report has then been written to Stderr.
var ErrFailed = errors.New("the notebook failed")

type runner struct {
	Options
	nb       *Notebook
	executor Executor
	steps    []*step
	recorder recorder
	console  *console
	input    *lineReader
	stuck    bool // the Executor has not returned from a cell

	stop context.CancelFunc // ends the run
	mu   sync.Mutex
	late []lateFailure
}

// A lateFailure came after its cell had ended.
type lateFailure struct {
	step    *step
	failure *kernel.Failure
}

// Run executes a notebook, closes the Executor, and writes the files that the
// options ask for. A failure, a timeout, the death of the kernel or the end of ctx
// still writes them. Any error but ErrFailed is a fault of the request: a bad parameter or path.
func Run(ctx context.Context, nb *Notebook, e Executor, o Options) error {
	if o.follows() {
		o = o.asFollower()
	}
	r := &runner{Options: o, nb: nb, executor: e, input: &lineReader{from: o.Stdin}}
	r.recorder = recorder{enabled: o.Check || o.Output+o.JUnit+o.Figures != "", displays: map[string][]*entry{}}
	if err := r.prepare(); err != nil {
		r.close()
		return err
	}
	r.console = newConsole(o.Stdout, o.Stderr)
	defer r.console.close()
	defer context.AfterFunc(ctx, r.console.hurry)()

	start := time.Now()
	var running context.Context
	running, r.stop = context.WithCancel(ctx)
	defer r.stop()
	stoppedAt, err := r.runSteps(running)
	r.saveForRanks()
	r.close()
	if stoppedAt = r.applyLate(stoppedAt, ctx.Err() != nil); err != nil && stoppedAt == nil {
		return err
	}
	for _, s := range r.steps {
		if o.Check && s.number > 0 && s != stoppedAt && !s.tagged(tagSkipCheck) {
			r.recorder.store(s)
			s.difference = compare(s.stored, s.fields["outputs"], s.source, o.Tolerance)
		}
	}
	if o.follows() {
		if stoppedAt == nil && ctx.Err() == nil {
			return nil
		}
		time.Sleep(lingerTime)
		return ErrFailed
	}
	written, err := r.writeFiles()
	passed := r.summarize(ctx, stoppedAt, time.Since(start))
	for _, line := range written {
		r.console.note(line)
	}
	if err == nil && !passed {
		return ErrFailed
	}
	return err
}

// prepare lists the steps, and finds the faults of the request that show before
// any cell has run.
func (r *runner) prepare() error {
	nb := r.nb
	if r.Check && nb.Script {
		return fmt.Errorf("--check needs a notebook, and %s holds no outputs to compare with", nb.Name)
	}
	if len(r.Parameters) > 0 {
		// The cell that an earlier run injected is replaced, and its outputs with it.
		nb.cells = slices.DeleteFunc(nb.cells, func(c *cell) bool { return c.tagged(tagInjected) })
		if !slices.ContainsFunc(nb.cells, func(c *cell) bool { return c.tagged(tagParameters) && c.runnable() }) {
			return fmt.Errorf("-p %s: %s has no cell tagged %q", r.Parameters[0].Name, nb.Name, tagParameters)
		}
	}
	nb.cells = slices.DeleteFunc(nb.cells, func(c *cell) bool { return !c.isCode && slices.Contains(c.tags, tagOldError) })
	nb.forgetRun()
	for _, c := range nb.cells {
		if c.isCode {
			r.steps = append(r.steps, &step{cell: c, stored: c.fields["outputs"], skipped: "an earlier cell ended the run"})
		}
	}
	return r.checkPaths()
}

func (c *cell) runnable() bool { return !c.tagged(tagSkip) && strings.TrimSpace(c.source) != "" }

// runSteps returns the step that ended the run early, if one did.
func (r *runner) runSteps(ctx context.Context) (stoppedAt *step, err error) {
	count, saved := 0, time.Now()
	for i := 0; i < len(r.steps) && ctx.Err() == nil; i++ {
		s := r.steps[i]
		if !s.runnable() {
			s.skipped = "empty, or tagged " + tagSkip
			continue
		}
		count++
		s.number, s.skipped = count, ""
		if r.execute(ctx, s); r.endsRun(s, s.failure) || s.stopped {
			return s, nil
		}
		if s.tagged(tagParameters) && len(r.Parameters) > 0 {
			if err := r.inject(i); err != nil {
				return nil, err
			}
		}
		r.executor.Settle()
		if r.Output != "" && time.Since(saved) > saveGap {
			if err := r.writeNotebook(); err != nil {
				r.console.note("gradbook: " + err.Error()) // the last save may yet succeed
			}
			saved = time.Now()
		}
	}
	return nil, nil
}

// endsRun reports whether a failure of a step, which may be nil, ends the run.
func (r *runner) endsRun(s *step, f *kernel.Failure) bool {
	return f != nil && (f.Name == child.Died || !r.AllowErrors && !s.tagged(tagRaises))
}

// applyLate gives the late failures to their steps, and returns the step that is to
// blame for the end of the run.
func (r *runner) applyLate(stoppedAt *step, interrupted bool) *step {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, l := range slices.Backward(r.late) { // so that the first has the last word
		if r.endsRun(l.step, l.failure) {
			l.step.failure, l.step.stopped = l.failure, true
			if !interrupted {
				stoppedAt = l.step
			}
		} else if l.step.failure == nil {
			l.step.failure = l.failure
		}
	}
	return stoppedAt
}

// inject puts a cell that assigns the parameters after step i.
func (r *runner) inject(i int) error {
	lines := []string{"// Parameters"}
	for _, p := range r.Parameters {
		statement, err := r.executor.Assignment(p.Name, p.Value)
		if err != nil {
			return fmt.Errorf("-p %s: %w", p.Name, err)
		}
		lines = append(lines, strings.TrimSpace(statement))
	}
	r.Parameters = nil
	c := r.nb.newCell(strings.Join(lines, "\n"), tagInjected)
	r.nb.cells = slices.Insert(r.nb.cells, 1+slices.Index(r.nb.cells, r.steps[i].cell), c)
	r.steps = slices.Insert(r.steps, i+1, &step{cell: c, stored: c.fields["outputs"], skipped: "the run was interrupted"})
	return nil
}

func (r *runner) execute(ctx context.Context, s *step) {
	cellCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	if r.Timeout > 0 {
		defer time.AfterFunc(r.Timeout, cancel).Stop()
	}
	if !r.follows() {
		r.console.begin(s.title())
	}
	start := time.Now()
	done := make(chan kernel.Outcome, 1)
	saveDue := r.saveForRanks()
	go func() {
		code := strings.ReplaceAll(s.source, "\r\n", "\n")
		done <- r.executor.Execute(cellCtx, kernel.Cell{Code: code, ID: s.id, Number: s.number, Script: r.nb.Script}, &sink{r, s, cellCtx})
	}()
	outcome := r.await(cellCtx, done, saveDue)
	s.elapsed, s.failure = time.Since(start), outcome.Failure
	s.recordTimes(start, start.Add(s.elapsed))
	died := s.failure != nil && s.failure.Name == child.Died
	s.stopped = died || s.failure != nil && cellCtx.Err() != nil
	if s.stopped && !died && ctx.Err() == nil {
		message := fmt.Sprintf("cell %d ran longer than %v", s.number, r.Timeout)
		s.failure = &kernel.Failure{Name: "timeout", Message: message, Traceback: append([]string{"timeout: " + message}, s.failure.Report()...)}
	}

	r.console.end()
	if outcome.Result != nil && !r.follows() {
		r.recorder.add(s, "", &entry{kind: "execute_result", bundle: *outcome.Result})
		r.console.display("", *outcome.Result)
	}
	if s.failure != nil {
		r.recorder.add(s, "", &entry{kind: "error", failure: s.failure})
		r.report(s.failure, strings.Join(s.failure.Report(), "\n"))
	}
}

// await returns the outcome of the running cell.
func (r *runner) await(ctx context.Context, done <-chan kernel.Outcome, saveDue <-chan time.Time) kernel.Outcome {
	for ctx.Err() == nil {
		select {
		case outcome := <-done:
			return outcome
		case <-saveDue:
			saveDue = r.saveForRanks()
		case <-ctx.Done():
		}
	}
	r.console.hurry()
	r.saveForRanks()
	select {
	case outcome := <-done:
		return outcome
	case <-time.After(stopTime):
		r.stuck = true
		return kernel.Outcome{Failure: &kernel.Failure{Name: "interrupt", Message: "the cell did not stop, and was abandoned"}}
	}
}

// close stops the notebook's goroutines, so that the record is final.
func (r *runner) close() {
	if r.stuck {
		return
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		r.executor.Close()
	}()
	select {
	case <-done:
	case <-time.After(stopTime):
	}
}

// summarize tells how the run went, and reports whether it passed.
func (r *runner) summarize(ctx context.Context, stoppedAt *step, elapsed time.Duration) bool {
	r.console.end()
	var ran, failed, differed int
	unfinished := false
	for _, s := range r.steps {
		switch {
		case s.number > 0:
			ran++
		case s.runnable():
			unfinished = true
		}
		if s.failed() {
			failed++
		}
		if s.difference != "" {
			differed++
			r.console.note(fmt.Sprintf("%s differs from its stored output:\n%s", s.title(), s.difference))
		}
	}
	verdict := fmt.Sprintf("ran %s in %s", plural(ran, "cell"), brief(elapsed))
	switch {
	case stoppedAt != nil && ctx.Err() != nil:
		verdict = "interrupted in " + stoppedAt.title()
	case stoppedAt != nil:
		verdict = fmt.Sprintf("%s failed: %s", stoppedAt.title(), stoppedAt.failure.Name)
	case unfinished:
		verdict = fmt.Sprintf("interrupted after cell %d", ran)
	case failed > 0:
		verdict += fmt.Sprintf("; %d failed, which --allow-errors allows", failed)
	}
	if differed > 0 {
		verdict += fmt.Sprintf("; %d differed from the stored outputs", differed)
	} else if r.Check && stoppedAt == nil && !unfinished {
		verdict += "; the outputs match"
	}
	r.console.note(r.nb.Name + ": " + verdict)
	return stoppedAt == nil && !unfinished && differed == 0
}

// A sink hands one cell's output to the record and to the console.
type sink struct {
	*runner
	step *step
	ctx  context.Context
}

func (k *sink) Stream(name, text string) {
	k.recorder.stream(k.step, name, text)
	k.console.stream(name, text)
}

func (k *sink) Display(id string, b output.Bundle) {
	if k.follows() {
		return
	}
	k.recorder.add(k.step, id, &entry{kind: "display_data", bundle: b})
	k.console.display(id, b)
}

func (k *sink) Update(id string, b output.Bundle) {
	if id != "" && !k.follows() {
		k.recorder.update(id, b)
		k.console.display(id, b)
	}
}

func (k *sink) FailLate(f *kernel.Failure) {
	k.recorder.add(k.step, "", &entry{kind: "error", failure: f})
	k.console.note(strings.Join(f.Report(), "\n"))
	k.mu.Lock()
	defer k.mu.Unlock()
	k.late = append(k.late, lateFailure{k.step, f})
	if k.endsRun(k.step, f) {
		k.stop() // a later cell may be waiting for the goroutine
	}
}

func (k *sink) Input(prompt string) (string, error) {
	k.console.prompt(prompt)
	return k.input.line(k.ctx)
}
