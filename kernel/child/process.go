package child

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gradbook/gradbook/internal/show/output"
	"github.com/gradbook/gradbook/kernel"
)

// Died is the name of the failure that reports the end of the child.
const Died = "the kernel died"

// ErrInterrupted is the error of a Start whose context has ended.
var ErrInterrupted = errors.New("interrupted before the first cell")

// A Process is an Executor in a child process. It has the methods that a run without a
// user needs. If the child dies, the cell that is running fails, or else the latest one
// fails late.
type Process struct {
	*sender
	onSignal func()
	replies  chan message
	lastWord atomic.Pointer[string] // Go's own account of a crash
	ended    chan struct{}
	death    *kernel.Failure // set before ended is closed
	told     bool            // of the death
	closed   atomic.Bool

	mu   sync.Mutex
	runs []run
}

type run struct {
	ctx  context.Context
	sink output.Sink
}

// Start starts the child, and returns once its Executor is ready. What the child writes
// straight to its standard error goes to stderr, and onSignal is called if it is told
// to end. If ctx ends first, so does the child, which may be waiting for other ranks.
func Start(ctx context.Context, stderr io.Writer, onSignal func()) (*Process, error) {
	self, err := os.Executable()
	if err != nil {
		self = os.Args[0]
	}
	cmd := exec.Command(self)
	cmd.Args, cmd.Stdin, cmd.Stdout = os.Args, os.Stdin, os.Stdout
	to, from, raw, err := start(cmd)
	if err != nil {
		return nil, fmt.Errorf("cannot start the kernel: %w", err)
	}
	p := &Process{sender: newSender(to), onSignal: onSignal, replies: make(chan message, 1), ended: make(chan struct{})}
	relayed := make(chan struct{})
	go func() {
		defer close(relayed)
		defer raw.Close()
		p.relay(raw, stderr)
	}()
	go func() {
		defer close(p.ended)
		defer to.Close()
		defer from.Close()
		receive(from, p.handle)
		to.Close() // this ends a child that still lives, whose message was unreadable
		_ = cmd.Wait()
		select {
		case <-relayed:
		case <-time.After(time.Second): // a program that a cell started holds the pipe
		}
		p.death = p.obituary(cmd.ProcessState)
	}()
	spare := context.AfterFunc(ctx, func() { _ = cmd.Process.Kill() }) // it may have ended already
	ready, ok := p.await()
	if !spare() {
		<-p.ended
		return nil, ErrInterrupted
	}
	if !ok {
		return nil, fmt.Errorf("%s: %s", Died, p.death.Message)
	}
	if ready.Error != "" {
		<-p.ended
		return nil, errorOf(ready.Error)
	}
	return p, nil
}

// start returns this side of the child's two pipes, and of its standard error.
func start(cmd *exec.Cmd) (to, from, raw *os.File, err error) {
	in, to, errIn := os.Pipe()
	from, out, errOut := os.Pipe()
	raw, stderr, errRaw := os.Pipe()
	defer in.Close()
	defer out.Close()
	defer stderr.Close()
	if err = errors.Join(errIn, errOut, errRaw); err == nil {
		err = errors.Join(bequeath(cmd, in), bequeath(cmd, out))
	}
	if err == nil {
		cmd.Stderr, cmd.Env = stderr, append(os.Environ(), fmt.Sprintf("%s=%d %d", pipesVariable, in.Fd(), out.Fd()))
		err = cmd.Start()
	}
	if err != nil {
		to.Close()
		from.Close()
		raw.Close()
	}
	return to, from, raw, err
}

// relay copies the child's standard error, and remembers the line that names a crash.
func (p *Process) relay(from io.Reader, to io.Writer) {
	crash := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(fatal error|panic|SIG[A-Z]+): .{0,300}`) })
	lines := bufio.NewReader(io.TeeReader(from, heedless{to}))
	for {
		line, _, err := lines.ReadLine()
		if err != nil {
			return
		}
		if word := crash().Find(line); word != nil {
			p.lastWord.Store(new(string(word)))
		}
	}
}

// heedless hides a writer's errors, since the child's pipe must be drained whatever happens.
type heedless struct{ io.Writer }

func (w heedless) Write(p []byte) (int, error) {
	_, _ = w.Writer.Write(p)
	return len(p), nil
}

func (p *Process) obituary(state *os.ProcessState) *kernel.Failure {
	cause := state.String()
	if word := p.lastWord.Load(); word != nil && state.ExitCode() == 2 { // the status of Go's crashes
		cause = *word
	} else if cause == "signal: killed" {
		cause = "it was killed, which the system also does when memory runs out"
	}
	return &kernel.Failure{Name: Died, Message: cause}
}

func (p *Process) handle(m message) {
	switch m.Verb {
	case reply:
		p.replies <- m
		return
	case signalled:
		p.onSignal()
		return
	}
	p.mu.Lock()
	r := p.runs[m.Run]
	p.mu.Unlock()
	switch m.Verb {
	case stream:
		r.sink.Stream(m.Name, m.Text)
	case display:
		r.sink.Display(m.Name, *m.Bundle.unpack())
	case update:
		r.sink.Update(m.Name, *m.Bundle.unpack())
	case failLate:
		r.failLate(m.Failure)
	case ask:
		go func() {
			line, err := r.sink.Input(m.Text)
			if r.ctx.Err() != nil { // the cell must know of its interrupt before the wait ends
				p.send(message{Verb: interrupt, Run: m.Run})
			}
			p.send(message{Verb: answer, Text: line, Error: errorText(err)})
		}()
	}
}

func (r run) failLate(f *kernel.Failure) {
	if late, ok := r.sink.(kernel.LateSink); ok {
		late.FailLate(f)
	}
}

// await returns the next reply, or false if the child has ended without one.
func (p *Process) await() (message, bool) {
	select {
	case m := <-p.replies:
		return m, true
	case <-p.ended:
	}
	select {
	case m := <-p.replies:
		return m, true
	default:
		return message{}, false
	}
}

// call makes a call between cells.
func (p *Process) call(m message) (message, bool) {
	p.send(m)
	m, ok := p.await()
	if !ok && !p.told && len(p.runs) > 0 {
		p.told = true
		p.runs[len(p.runs)-1].failLate(p.death)
	}
	return m, ok
}

// Execute runs a cell in the child.
func (p *Process) Execute(ctx context.Context, cell kernel.Cell, out output.Sink) kernel.Outcome {
	p.mu.Lock()
	n := len(p.runs)
	p.runs = append(p.runs, run{ctx, out})
	p.mu.Unlock()
	p.send(message{Verb: execute, Run: n, Cell: cell})
	defer context.AfterFunc(ctx, func() { p.send(message{Verb: interrupt, Run: n}) })()
	m, ok := p.await()
	if !ok {
		p.told = true
		return kernel.Outcome{Failure: p.death}
	}
	return kernel.Outcome{Result: m.Bundle.unpack(), Failure: m.Failure}
}

// Settle does the work that may follow a cell.
func (p *Process) Settle() { p.call(message{Verb: settle}) }

// Assignment returns a statement that sets a variable to value.
func (p *Process) Assignment(name, value string) (string, error) {
	m, ok := p.call(message{Verb: assign, Name: name, Text: value})
	if !ok {
		return "", errors.New(Died)
	}
	return m.Text, errorOf(m.Error)
}

// Close closes the child's Executor, and waits for the child to end.
func (p *Process) Close() {
	_, ok := p.call(message{Verb: finish})
	p.closed.Store(ok)
	<-p.ended
}

// Closed reports whether the child has lived to close its Executor.
func (p *Process) Closed() bool { return p.closed.Load() }
