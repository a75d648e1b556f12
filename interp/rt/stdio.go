package rt

import (
	"io"
	"log"
	"os"
	"reflect"
	"strings"
	"sync"

	"github.com/gradbook/gradbook/internal/show/output"
	"github.com/gradbook/gradbook/internal/task"
)

var stdin, stdout, stderr = os.Stdin, os.Stdout, os.Stderr

// A standardFile is a file whose reads and writes go to the notebook if it is
// one of the process's standard three. Compiled code gets one wherever a cell
// passes such a file as an interface, so output keeps its order and its cell.
type standardFile struct{ *os.File }

func redirect(x any) any {
	if f, ok := x.(*os.File); ok && (f == stdin || f == stdout || f == stderr) {
		return standardFile{f}
	}
	return x
}

// CaptureLog sends what packages log and slog print to the notebook.
func CaptureLog() { log.SetOutput(standardFile{stderr}) }

func (f standardFile) Write(p []byte) (int, error) { return f.WriteString(string(p)) }

func (f standardFile) WriteString(s string) (int, error) {
	job := currentJob()
	switch {
	case job != nil && f.File == stdout:
		job.Sink.Stream(output.Stdout, s)
	case job != nil && f.File == stderr:
		job.Sink.Stream(output.Stderr, s)
	default:
		return f.File.WriteString(s)
	}
	return len(s), nil
}

// ReadFrom and WriteTo hide those of the file, which would go round the notebook.
func (f standardFile) ReadFrom(r io.Reader) (int64, error) { return io.Copy(struct{ io.Writer }{f}, r) }
func (f standardFile) WriteTo(w io.Writer) (int64, error)  { return io.Copy(w, struct{ io.Reader }{f}) }

func (f standardFile) Close() error {
	if _, standard := redirect(f.File).(standardFile); standard {
		return nil
	}
	return f.File.Close()
}

// typed is the rest of the latest line of input.
var typed struct {
	sync.Mutex
	job  *task.Job
	line strings.Reader
}

func (f standardFile) Read(p []byte) (int, error) {
	job := currentJob()
	if f.File != stdin || job == nil {
		return f.File.Read(p)
	}
	typed.Lock()
	defer typed.Unlock()
	if typed.job != job || typed.line.Len() == 0 {
		line, err := job.Sink.Input("")
		if err != nil {
			job.Heed() // if an interrupt ended the wait, the cell must not take it for an empty line
			task.Current().Poll()
			return 0, err
		}
		typed.job = job
		typed.line.Reset(line + "\n")
	}
	return typed.line.Read(p)
}

// Print returns the built-in print, or println.
func Print(line bool) Op {
	return func(args []reflect.Value) []reflect.Value {
		words := make([]string, len(args))
		for i, v := range args {
			words[i] = sprint(v.Interface())
		}
		text := strings.Join(words, "")
		if line {
			text = strings.Join(words, " ") + "\n"
		}
		_, _ = standardFile{stderr}.WriteString(text) // as in Go, it cannot fail
		return nil
	}
}
