package rt

import (
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/gradbook/gradbook/internal/task"
	"github.com/gradbook/gradbook/kernel"
)

// A Fault is why notebook code ended early. It holds text alone, so it keeps no
// value alive.
type Fault struct {
	Name    string // "panic", "error", "interrupt", "exit" or "stack overflow"
	Message string
	Calls   []Call // the innermost first
	Benign  bool   // os.Exit(0), which is no failure

	quiet     bool // not worth a word when it ends a goroutine
	elsewhere bool // it ended a goroutine other than the cell's own
}

const stackOverflow = "stack overflow"

// A Call is a line of a traceback.
type Call struct {
	Function string
	Site     task.Site
	Source   string
}

// Stale is the panic of code that reaches for a declaration that is gone.
type Stale string

func (s Stale) Error() string { return string(s) }

// Failed is the panic by which an error fails a cell.
type Failed struct{ Err error }

func (f Failed) Error() string { return fmt.Sprint(f.Err) }
func (f Failed) Unwrap() error { return f.Err }

// An ExitError is the status that notebook code gave to os.Exit.
type ExitError int

func (e ExitError) Error() string {
	return fmt.Sprintf("the code asked to exit with status %d, which ends its own work and not the kernel", int(e))
}

// ErrInterrupted is the cause with which an interrupt stops a job.
var ErrInterrupted = errors.New("the cell was interrupted")

// faultOf describes a goroutine that exited.
func faultOf(cause error, calls []Call) *Fault {
	if other, ok := errors.AsType[*Fault](cause); ok { // another goroutine's, which stopped the job
		return other
	}
	if status, ok := errors.AsType[ExitError](cause); ok {
		return &Fault{Name: "exit", Message: status.Error(), Calls: calls, Benign: status == 0}
	}
	if depth, ok := errors.AsType[depthError](cause); ok {
		return &Fault{Name: stackOverflow, Message: depth.Error(), Calls: calls}
	}
	if cause == nil {
		return &Fault{Name: "exit", Message: "runtime.Goexit ended the cell", Calls: calls, quiet: true}
	}
	return &Fault{Name: "interrupt", Message: cause.Error(), Calls: calls}
}

func (f *Fault) describe(value any) {
	switch value.(type) {
	case Failed, Stale:
		f.Name = "error"
	}
	f.Message = describePanic(value)
	if _, stale := value.(Stale); stale && len(f.Calls) > 0 {
		f.Message = strings.Replace(f.Message, "the cell that made the code", task.Place(f.Calls[0].Site.Cell), 1)
	}
}

// describePanic prints a value as far as that is sure to end.
func describePanic(value any) string {
	const limit = 4000
	text := fmt.Sprintf("a value of type %T", value)
	switch value.(type) {
	case error, fmt.Stringer:
		text = fmt.Sprint(value)
	default:
		Reading(func() {
			if shallow(reflect.ValueOf(value), 6) {
				text = fmt.Sprint(value)
			}
		}, value)
	}
	if len(text) > limit {
		text = strings.ToValidUTF8(text[:limit], "") + "..."
	}
	return text
}

// shallow reports whether fmt would nest at most depth levels into v.
func shallow(v reflect.Value, depth int) bool {
	if depth < 0 {
		return false
	}
	ok := true
	switch v.Kind() {
	case reflect.Interface:
		return shallow(v.Elem(), depth)
	case reflect.Pointer: // fmt follows only the outermost
		return depth < 6 || shallow(v.Elem(), depth-1)
	case reflect.Struct:
		for i := 0; ok && i < v.NumField(); i++ {
			ok = shallow(v.Field(i), depth-1)
		}
	case reflect.Array, reflect.Slice, reflect.Map:
		for _, e := range v.Seq2() {
			ok = ok && shallow(e, depth-1)
		}
	}
	return ok
}

// calls returns the traceback from a frame outward.
func calls(fr *Frame) (list []Call) {
	for ; fr != nil; fr = fr.outer() {
		f := fr.code.function
		if fr.Site.Cell == 0 || fr.Site.Line == 0 {
			continue
		}
		call := Call{Function: f.Name, Site: fr.Site}
		if n := fr.Site.Line; n >= 1 && n <= len(f.Source) {
			call.Source = strings.TrimSpace(f.Source[n-1])
		}
		list = append(list, call)
	}
	return list
}

// InFile returns an Op that says which file the lines of the running call are in.
func InFile(number int) Op {
	return func([]reflect.Value) []reflect.Value {
		s := currentStack()
		s.top.Site.Cell, s.context.At = number, &s.top.Site
		return nil
	}
}

// Traceback returns the calls as text, with repeats folded and a long middle cut.
func (f *Fault) Traceback() (lines []string) {
	const head, tail = 12, 4
	var entries []string
	for i, run := 0, 0; i < len(f.Calls); i += run {
		call := f.Calls[i]
		for run = 1; i+run < len(f.Calls) && f.Calls[i+run] == call; {
			run++
		}
		entry := call.Site.String()
		if call.Function != "" {
			entry += ", in " + call.Function
		}
		if run > 1 {
			entry += fmt.Sprintf(" (%d calls)", run)
		}
		entries = append(entries, strings.TrimSuffix(entry+"\n    "+call.Source, "\n    "))
	}
	if cut := len(entries) - head - tail; cut > 1 {
		return append(append(entries[:head:head], fmt.Sprintf("... %d more calls", cut)), entries[len(entries)-tail:]...)
	}
	return entries
}

func (f *Fault) Error() string {
	text := strings.Join(append([]string{f.Name + ": " + f.Message}, f.Traceback()...), "\n")
	if f.elsewhere {
		return "in a goroutine: " + text
	}
	return text
}

// Failure returns the fault as a client gets it.
func (f *Fault) Failure() *kernel.Failure {
	first := Headline(f.Name, f.Message)
	if f.elsewhere {
		first = "in a goroutine: " + first
	}
	return &kernel.Failure{Name: f.Name, Message: f.Message, Traceback: append([]string{first}, f.Traceback()...)}
}

// Headline returns the first line of a failure's report.
func Headline(name, message string) string { return "\x1b[1;31m" + name + "\x1b[0m: " + message }
