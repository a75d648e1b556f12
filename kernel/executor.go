package kernel

import (
	"context"

	"github.com/gradbook/gradbook/internal/show/output"
)

// An Executor runs the cells of one notebook. Its methods are called one at a
// time. Offsets into code count bytes.
type Executor interface {
	// Execute runs a cell. Cancelling ctx while it runs interrupts it, and
	// Execute then returns within half a second. Cancelling ctx after it has
	// returned does nothing.
	Execute(ctx context.Context, cell Cell, out output.Sink) Outcome
	// Settle does the work that may follow a cell's reply, such as releasing
	// memory. Execute does it first if nobody has.
	Settle()
	// Complete lists what could stand at the cursor.
	Complete(code string, cursor int) Completions
	// Inspect describes the name at the cursor.
	Inspect(code string, cursor int) (help output.Bundle, found bool)
	// IsComplete tells a console whether to run code or to ask for another line.
	// The status is "complete", "incomplete" or "invalid".
	IsComplete(code string) (status, indent string)
	// Assignment returns a statement that sets a variable, which the latest cell
	// declared, to value. The value is parsed as the variable's type, never run.
	Assignment(name, value string) (code string, err error)
	// Close stops the notebook's goroutines and releases all that it holds.
	Close()
}

// A Cell is code to run.
type Cell struct {
	Code   string
	ID     string // the client's id for the cell, or empty
	Number int    // the execution count, which errors call the cell by; 0 for code that is not counted
	Script bool   // it is a file, which may hold several cells end to end
}

// An Outcome is how a cell ended. At most one field is set.
type Outcome struct {
	Result  *output.Bundle // the value of the last expression
	Failure *Failure
}

// A Failure is a compile error, a panic or an interrupt.
type Failure struct {
	Name      string   // such as "compile error", "panic" or "interrupt"
	Message   string   // the cause
	Traceback []string // the whole report, with the name and message; may hold ANSI colours
}

// Completions are candidates to replace code[Start:End].
type Completions struct {
	Start, End int
	Items      []Completion
}

// A Completion is one candidate.
type Completion struct {
	Text      string
	Kind      string // "function", "variable", "field", "type", "constant", "module", "keyword" or "magic"
	Signature string
}
