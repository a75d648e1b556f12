package child

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/gradbook/gradbook/internal/show/output"
	"github.com/gradbook/gradbook/kernel"
)

// Wanted reports whether Start started this process, which should then call Serve.
func Wanted() bool { return os.Getenv(pipesVariable) != "" }

type server struct {
	*sender
	asking  sync.Mutex
	answers chan message
}

// Serve makes an Executor and obeys the parent, until that closes it. The end of
// signals is passed on to the parent, which decides what stops. If the parent ends first,
// orphaned is called, and then the process ends.
func Serve(signals context.Context, newExecutor func() (kernel.Executor, error), orphaned func()) error {
	var in, out uintptr
	if _, err := fmt.Sscan(os.Getenv(pipesVariable), &in, &out); err != nil {
		return fmt.Errorf("%s is for gradbook's own use: %w", pipesVariable, err)
	}
	// A cell may start gradbook too.
	if err := os.Unsetenv(pipesVariable); err != nil {
		return err
	}
	s := &server{sender: newSender(adopt(out)), answers: make(chan message, 1)}
	defer context.AfterFunc(signals, func() { s.send(message{Verb: signalled}) })()
	calls := make(chan call, 1)
	go func() {
		s.listen(adopt(in), calls)
		orphaned()
		os.Exit(1) // a cell may never end
	}()

	e, err := newExecutor()
	s.send(message{Verb: reply, Error: errorText(err)})
	if err != nil {
		return nil //nolint:nilerr // the parent reports it
	}
	e = kernel.Guard(e)
	for {
		c, m := <-calls, message{Verb: reply}
		switch c.Verb {
		case execute:
			outcome := e.Execute(c.ctx, c.Cell, sink{s, c.Run})
			m.Bundle, m.Failure = pack(outcome.Result), outcome.Failure
		case settle:
			e.Settle()
		case assign:
			m.Text, err = e.Assignment(c.Name, c.Text)
			m.Error = errorText(err)
		default:
			e.Close()
			s.send(m)
			return nil
		}
		s.send(m)
	}
}

type call struct {
	message
	ctx context.Context
}

func (s *server) listen(from io.Reader, calls chan<- call) {
	run, cancel := -1, context.CancelFunc(func() {})
	receive(from, func(m message) {
		switch m.Verb {
		case interrupt:
			if m.Run == run {
				cancel()
			}
		case answer:
			s.answers <- m
		case execute:
			var ctx context.Context
			ctx, cancel = context.WithCancel(context.Background())
			run = m.Run
			calls <- call{m, ctx}
		default:
			calls <- call{message: m}
		}
	})
}

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// errorOf undoes errorText, and keeps the identity of the errors that callers test for.
func errorOf(text string) error {
	switch text {
	case "":
		return nil
	case io.EOF.Error():
		return io.EOF
	case context.Canceled.Error():
		return context.Canceled
	}
	return errors.New(text)
}

// A sink sends the output of one run of a cell to the parent.
type sink struct {
	*server
	run int
}

func (k sink) Stream(name, text string) {
	const piece = 1 << 20 // gob limits a message
	for ; len(text) > piece; text = text[piece:] {
		k.send(message{Verb: stream, Run: k.run, Name: name, Text: text[:piece]})
	}
	k.send(message{Verb: stream, Run: k.run, Name: name, Text: text})
}

func (k sink) Display(id string, b output.Bundle) {
	k.send(message{Verb: display, Run: k.run, Name: id, Bundle: pack(&b)})
}

func (k sink) Update(id string, b output.Bundle) {
	k.send(message{Verb: update, Run: k.run, Name: id, Bundle: pack(&b)})
}

func (k sink) FailLate(f *kernel.Failure) { k.send(message{Verb: failLate, Run: k.run, Failure: f}) }

func (k sink) Input(prompt string) (string, error) {
	k.asking.Lock()
	defer k.asking.Unlock()
	k.send(message{Verb: ask, Run: k.run, Text: prompt})
	m := <-k.answers
	return m.Text, errorOf(m.Error)
}
