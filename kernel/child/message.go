// Package child runs a kernel.Executor in a second process of this program, so that
// the first can still report when a fatal error, a kill or a lack of memory ends it.
// It is not public API.
//
// The child has its parent's arguments, environment, folder and open files. The two
// talk over a pair of pipes, and the child ends when its parent does.
package child

import (
	"encoding/gob"
	"encoding/json"
	"io"
	"sync"

	"github.com/gradbook/gradbook/internal/show/output"
	"github.com/gradbook/gradbook/kernel"
)

// pipesVariable tells a process that it is a child, and which open files are its pipes.
const pipesVariable = "GRADBOOK_CHILD_PIPES"

type verb uint8

const (
	// The parent's calls, each of which gets a reply.
	execute verb = iota
	settle
	assign
	finish
	// What else the parent sends.
	interrupt
	answer

	// What the child sends.
	reply
	stream
	display
	update
	ask
	failLate
	signalled
)

// A message uses the fields that its verb needs.
type message struct {
	Verb       verb
	Run        int // counts the calls of Execute, from 0
	Name, Text string
	Error      string
	Cell       kernel.Cell
	Bundle     *bundle
	Failure    *kernel.Failure
}

// A bundle is an output.Bundle whose metadata is JSON, since gob cannot carry any value.
type bundle struct {
	Data     map[string]string
	Metadata map[string][]byte
	Progress *output.Progress
}

func pack(b *output.Bundle) *bundle {
	if b == nil {
		return nil
	}
	packed := &bundle{b.Data, map[string][]byte{}, b.Progress}
	for name, value := range b.Metadata {
		if text, err := json.Marshal(value); err == nil {
			packed.Metadata[name] = text
		}
	}
	return packed
}

func (b *bundle) unpack() *output.Bundle {
	if b == nil {
		return nil
	}
	metadata := map[string]any{}
	for name, text := range b.Metadata {
		metadata[name] = json.RawMessage(text)
	}
	return &output.Bundle{Data: b.Data, Metadata: metadata, Progress: b.Progress}
}

// A sender writes each message at once, so that none is lost with the process.
type sender struct {
	mu sync.Mutex
	to *gob.Encoder
}

func newSender(w io.Writer) *sender { return &sender{to: gob.NewEncoder(w)} }

// send ignores errors: the reader of the other pipe notices that the peer is gone.
func (s *sender) send(m message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = s.to.Encode(&m)
}

// receive handles messages until the pipe ends.
func receive(r io.Reader, handle func(message)) {
	for d := gob.NewDecoder(r); ; {
		var m message
		if d.Decode(&m) != nil {
			return
		}
		handle(m)
	}
}
