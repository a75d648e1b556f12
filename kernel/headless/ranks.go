package headless

import (
	"bytes"
	"fmt"
	"io"
	"time"

	"github.com/gradbook/gradbook/kernel"
	"github.com/gradbook/gradbook/kernel/child"
)

// A launcher may kill every rank without warning when one of them ends. So rank 0 saves
// the notebook as it goes, and a rank that fails gives it time to finish.
const (
	rankSaveGap = 2 * time.Second
	lingerTime  = time.Second
)

// follows reports whether the run is that of a rank other than 0.
func (o *Options) follows() bool { return o.Launched && o.Rank > 0 }

// asFollower returns the options of such a rank. It writes no file and keeps no clock, since
// its cells end with those of rank 0. What it prints goes to Stderr under its name.
func (o *Options) asFollower() Options {
	named := &namedWriter{w: o.Stderr, name: fmt.Appendf(nil, "[rank %d] ", o.Rank)}
	return Options{Launched: true, Rank: o.Rank, Parameters: o.Parameters, AllowErrors: o.AllowErrors, Stdout: named, Stderr: named}
}

// report shows the failure of a cell, unless rank 0 knows of it and shows it.
func (r *runner) report(f *kernel.Failure, text string) {
	if r.Launched && r.Rank == 0 && f.Name == child.Died {
		text = "[rank 0] " + text
	}
	if !r.follows() || f.Name == child.Died {
		r.console.note(text)
	}
}

// saveForRanks saves the notebook so far, and returns when the next save is due.
// That is never, without ranks. A large notebook is saved less often.
func (r *runner) saveForRanks() <-chan time.Time {
	if !r.Launched || r.Output == "" {
		return nil
	}
	start := time.Now()
	_ = r.writeNotebook() // the last save reports what is wrong
	return time.After(max(rankSaveGap, 50*time.Since(start)))
}

// A namedWriter begins each line with a name.
type namedWriter struct {
	w       io.Writer
	name    []byte
	midLine bool
}

func (w *namedWriter) Write(p []byte) (int, error) {
	var text []byte
	for line := range bytes.Lines(p) {
		if !w.midLine {
			text = append(text, w.name...)
		}
		text, w.midLine = append(text, line...), !bytes.HasSuffix(line, []byte("\n"))
	}
	_, err := w.w.Write(text)
	return len(p), err
}
