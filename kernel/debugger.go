package kernel

import (
	"context"
	"encoding/binary"
	"fmt"

	"github.com/google/go-dap"

	"github.com/gradbook/gradbook/internal/show/output"
)

// A Debuggable is an Executor whose cells can be debugged.
type Debuggable interface{ Debugger() Debugger }

// A Debugger stops and inspects cells. Its methods are called one at a time, also while
// the Executor runs a cell. A cell is known by its CellPath.
type Debugger interface {
	// Attach switches it on for the cells that start from now. Any goroutine may call notify.
	Attach(notify func(dap.EventMessage))
	// Detach switches it off, forgets the breakpoints and lets the code run on.
	Detach()
	// SetBreakpoints replaces those of a cell, whose code is empty if it is not known. It
	// returns the line that each stops on, or 0 if it never will.
	SetBreakpoints(path, code string, lines []int) []int
	StopOnPanic(on bool)
	Pause() error
	Resume(Step) error
	// Stopped returns the id of the thread that has stopped, or 0.
	Stopped() int
	Threads() []dap.Thread
	// Stack returns the calls of a thread, the innermost first.
	Stack(thread int) ([]Call, error)
	Scopes(frame int) []dap.Scope
	Variables(ctx context.Context, reference int) ([]dap.Variable, error)
	// Globals lists the notebook's variables, whether or not the code is paused.
	Globals(ctx context.Context) ([]dap.Variable, error)
	// Evaluate runs code in a frame, or in the notebook for 0. It returns what that prints,
	// and the values of its last expression.
	Evaluate(ctx context.Context, frame int, code string) (printed string, shown []output.Bundle, err error)
}

// A Step says how far paused code goes on.
type Step int

// The steps.
const (
	Continue Step = iota
	StepOver
	StepIn
	StepOut
)

// A Call is a frame of a paused thread.
type Call struct {
	ID       int
	Function string
	Cell     int
	Code     string // of the cell
	Line     int
}

// A client works out a cell's path from its text and these. No such file exists. JupyterLab
// calls a path "Cell [3]" only if it has "ipykernel_" in it.
const (
	pathPrefix = "/gradbook/ipykernel_cell/"
	pathSuffix = ".go"
	hashSeed   = 0xc70f6907
)

// CellPath returns what the debug protocol calls a cell. Its number is the MurmurHash2 of
// the code, which is the only hash that JupyterLab knows.
func CellPath(code string) string {
	const m = 0x5bd1e995
	h, rest := hashSeed^uint32(len(code)), []byte(code)
	for ; len(rest) >= 4; rest = rest[4:] {
		k := binary.LittleEndian.Uint32(rest) * m
		h = h*m ^ (k^k>>24)*m
	}
	if len(rest) > 0 {
		h = (h ^ binary.LittleEndian.Uint32(append(rest, 0, 0, 0))) * m
	}
	h = (h ^ h>>13) * m
	return fmt.Sprint(pathPrefix, h^h>>15, pathSuffix)
}
