package kerneltest

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/gradbook/gradbook/internal/show/output"
	"github.com/gradbook/gradbook/kernel"
)

// A Script is an Executor for a language with one command on each line:
//
//	print TEXT, warn TEXT   write a line to stdout or stderr
//	result TEXT, fail TEXT  end the cell
//	show ID TEXT            display text; "update ID TEXT" replaces it
//	ask PROMPT              print a line of input
//	whoami                  print the cell's number and id
//	wait                    run until interrupted
//	crash                   panic
//
// Any other word names one of Funcs.
type Script struct {
	Funcs           map[string]func(ctx context.Context, out output.Sink)
	Settled, Closed atomic.Int32 // how often each was called
}

// Execute runs the commands of a cell.
func (s *Script) Execute(ctx context.Context, cell kernel.Cell, out output.Sink) kernel.Outcome {
	fail := func(name, message string) kernel.Outcome {
		return kernel.Outcome{Failure: &kernel.Failure{Name: name, Message: message}}
	}
	for line := range strings.Lines(cell.Code) {
		verb, rest, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		id, text, _ := strings.Cut(rest, " ")
		switch verb {
		case "", "//":
		case "print":
			out.Stream(output.Stdout, rest+"\n")
		case "warn":
			out.Stream(output.Stderr, rest+"\n")
		case "result":
			return kernel.Outcome{Result: new(output.Text(rest))}
		case "fail":
			return fail("panic", rest)
		case "show":
			out.Display(id, output.Text(text))
		case "update":
			out.Update(id, output.Text(text))
		case "ask":
			answer, err := out.Input(rest)
			if err != nil {
				return fail("input", err.Error())
			}
			out.Stream(output.Stdout, answer+"\n")
		case "whoami":
			out.Stream(output.Stdout, fmt.Sprintln(cell.Number, cell.ID))
		case "wait":
			<-ctx.Done()
		case "crash":
			panic("crash")
		default:
			s.Funcs[verb](ctx, out)
		}
		if ctx.Err() != nil {
			return fail("interrupt", "the cell was stopped")
		}
	}
	return kernel.Outcome{}
}

// Complete offers the word before the cursor with "!" appended.
func (s *Script) Complete(code string, cursor int) kernel.Completions {
	start := strings.LastIndexByte(code[:cursor], ' ') + 1
	if code == "crash" {
		panic("crash")
	}
	return kernel.Completions{Start: start, End: cursor, Items: []kernel.Completion{{Text: code[start:cursor] + "!", Kind: "keyword"}}}
}

// Inspect returns the code before the cursor.
func (s *Script) Inspect(code string, cursor int) (output.Bundle, bool) {
	if cursor == 0 {
		return output.Bundle{}, false
	}
	return output.Text(code[:cursor]), true
}

// IsComplete wants more after an opening brace.
func (s *Script) IsComplete(code string) (status, indent string) {
	if strings.HasSuffix(code, "{") {
		return "incomplete", "\t"
	}
	return "complete", ""
}

// Assignment knows the one variable "rate", and prints its value.
func (s *Script) Assignment(name, value string) (string, error) {
	if name != "rate" {
		return "", fmt.Errorf("no variable %s", name)
	}
	return "print rate=" + value, nil
}

// Settle counts its calls.
func (s *Script) Settle() { s.Settled.Add(1) }

// Close counts its calls.
func (s *Script) Close() { s.Closed.Add(1) }
