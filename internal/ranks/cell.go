package ranks

import (
	"context"
	"fmt"
	"time"
)

// answerTime is how long a rank in trouble waits to tell the others.
const answerTime = 20 * time.Second

// A Failure is why a cell failed.
type Failure struct {
	Name, Message string
	Report        []string // all that the user is shown
	Final         bool     // the ranks can run no further cell
}

func (f *Failure) Error() string { return f.Message }

func final(format string, args ...any) *Failure {
	return &Failure{Message: fmt.Sprintf(format, args...), Final: true}
}

// Begin comes before each cell. If another rank fails before End, interrupt is called.
func (w *World) Begin(interrupt func()) {
	w.trouble.Store(nil)
	w.share.Store(nil)
	w.queue <- func() {
		if w.interrupt = interrupt; w.verdict != nil && w.verdict.Final {
			interrupt()
		} else {
			w.verdict = nil
		}
	}
}

// End comes after each cell, with its failure or nil. It waits for the other ranks, and returns
// what they all agree has happened. The end of ctx counts as an interrupt of the cell.
func (w *World) End(ctx context.Context, own *Failure) *Failure {
	w.trouble.Store(own)
	var verdict *Failure
	c := w.enqueue(func() error {
		w.meet(statement{Call: "the end of the cell"})
		w.interrupt, verdict = nil, w.verdict
		return nil
	})
	w.waiters.Add(1)
	defer w.waiters.Add(-1)
	if own == nil {
		select {
		case <-c.done:
			return verdict
		case <-ctx.Done():
			own = &Failure{Name: "interrupt", Message: "it was interrupted while it waited for the other ranks"}
			w.trouble.Store(own)
		}
	}
	select {
	case <-c.done:
		return verdict
	case <-time.After(answerTime):
		return final("rank %d failed, and the other ranks do not answer: %s", w.Rank, own.Message)
	}
}

// Close leaves the World, together with the other ranks. A cell that one of them runs fails.
func (w *World) Close() {
	<-w.enqueue(func() error {
		if w.closing {
			return nil
		}
		w.closing = true
		if w.verdict == nil || !w.verdict.Final {
			w.verdict = nil
			w.meet(statement{Closing: true})
		}
		w.link.Close()
		return nil
	}).done
}
