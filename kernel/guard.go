package kernel

import (
	"context"
	"fmt"
	"runtime/debug"

	"github.com/gradbook/gradbook/internal/show/output"
)

// Guard returns an Executor that survives a panic in e while it reads a user's
// text. A fault in the interpreter then costs one answer, not the notebook's state.
func Guard(e Executor) Executor { return guarded{e} }

type guarded struct{ Executor }

func (g guarded) Execute(ctx context.Context, cell Cell, out output.Sink) (outcome Outcome) {
	defer func() {
		if r := recover(); r != nil {
			outcome = Outcome{Failure: &Failure{
				Name: "internal error", Message: fmt.Sprint(r),
				Traceback: []string{fmt.Sprint("internal error: ", r), "This is a fault in gradbook.", string(debug.Stack())},
			}}
		}
	}()
	return g.Executor.Execute(ctx, cell, out)
}

func (g guarded) Complete(code string, cursor int) Completions {
	defer func() { _ = recover() }()
	return g.Executor.Complete(code, cursor)
}

func (g guarded) Inspect(code string, cursor int) (output.Bundle, bool) {
	defer func() { _ = recover() }()
	return g.Executor.Inspect(code, cursor)
}

func (g guarded) IsComplete(code string) (status, indent string) {
	defer func() {
		if recover() != nil {
			status = "unknown"
		}
	}()
	return g.Executor.IsComplete(code)
}

// Unavailable returns an Executor that fails every cell with err. It stands in
// for one that could not start, because Jupyter shows its users nothing of a kernel
// that exits.
func Unavailable(err error) Executor { return unavailable{err} }

type unavailable struct{ err error }

func (u unavailable) Execute(context.Context, Cell, output.Sink) Outcome {
	return Outcome{Failure: &Failure{Name: "the kernel could not start", Message: u.err.Error()}}
}

func (u unavailable) Assignment(string, string) (string, error) { return "", u.err }
func (unavailable) Complete(string, int) Completions            { return Completions{} }
func (unavailable) Inspect(string, int) (output.Bundle, bool)   { return output.Bundle{}, false }
func (unavailable) IsComplete(string) (status, indent string)   { return "complete", "" }
func (unavailable) Settle()                                     {}
func (unavailable) Close()                                      {}
