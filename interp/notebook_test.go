package interp

import (
	"context"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gradbook/gradbook/internal/show/output"
	"github.com/gradbook/gradbook/kernel"
)

// transcript is a Sink that keeps both streams and the displays as one text.
type transcript struct {
	mu    sync.Mutex
	text  strings.Builder
	input []string

	written func() // is called after each write, if set
}

func (t *transcript) Stream(_, text string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text.WriteString(text)
	if t.written != nil {
		t.written()
	}
}

func (t *transcript) Display(_ string, b output.Bundle) { t.Stream("", b.Data["text/plain"]+"\n") }
func (t *transcript) Update(string, output.Bundle)      {}

func (t *transcript) Input(string) (line string, err error) {
	if len(t.input) == 0 {
		return "", io.EOF
	}
	line, t.input = t.input[0], t.input[1:]
	return line, nil
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.TrimSpace(t.text.String())
}

// A notebook drives a Session as a client would.
type notebook struct {
	testing.TB
	*Session
	count     int
	id        string        // of the next cell
	input     []string      // for the next cell
	interrupt time.Duration // of the next cell

	interruptAtOutput bool // of the next cell, a moment after its first output
}

func open(t testing.TB) *notebook {
	s, err := New()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return &notebook{TB: t, Session: s}
}

// run returns a cell's output, which ends in its result or its traceback.
func (n *notebook) run(code string) (out *transcript, failed bool) {
	n.count++
	if n.interrupt == 0 {
		n.interrupt = time.Minute
	}
	ctx, cancel := context.WithTimeout(context.Background(), n.interrupt)
	defer cancel()
	out = &transcript{input: n.input}
	if n.interruptAtOutput {
		out.written = func() { time.AfterFunc(20*time.Millisecond, cancel) }
	}
	outcome := n.Execute(ctx, kernel.Cell{Code: code, ID: n.id, Number: n.count}, out)
	n.id, n.input, n.interrupt, n.interruptAtOutput = "", nil, 0, false
	if outcome.Result != nil {
		out.Display("", *outcome.Result)
	}
	if outcome.Failure != nil {
		out.Stream("", strings.NewReplacer("\x1b[1;31m", "", "\x1b[0m", "").Replace(strings.Join(outcome.Failure.Traceback, "\n")))
	}
	return out, outcome.Failure != nil
}

// gives expects a cell to succeed with exactly this output.
func (n *notebook) gives(code, want string) {
	n.Helper()
	if out, failed := n.run(code); failed || out.String() != want {
		n.Fatalf("%s\ngave:\n%s\nwant:\n%s", code, out, want)
	}
}

// do expects a cell to succeed in silence.
func (n *notebook) do(code string) {
	n.Helper()
	n.gives(code, "")
}

func (n *notebook) expect(code string, fails bool, fragments []string) {
	n.Helper()
	out, failed := n.run(code)
	problem := ""
	if failed != fails {
		problem = fmt.Sprint("failed is ", failed)
	}
	for _, fragment := range fragments {
		if !strings.Contains(out.String(), fragment) {
			problem = fmt.Sprintf("%q is missing", fragment)
		}
	}
	if problem != "" {
		n.Fatalf("%s\n%s:\n%s", code, problem, out)
	}
}

// mentions expects a cell to succeed with each fragment in its output.
func (n *notebook) mentions(code string, fragments ...string) {
	n.Helper()
	n.expect(code, false, fragments)
}

// fails expects a cell to fail with each fragment in its output.
func (n *notebook) fails(code string, fragments ...string) {
	n.Helper()
	n.expect(code, true, fragments)
}
