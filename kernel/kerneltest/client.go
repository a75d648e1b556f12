// Package kerneltest is a Jupyter client and a scripted Executor for tests. It is
// not public API.
package kerneltest

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/go-zeromq/zmq4"

	"github.com/gradbook/gradbook/kernel/wire"
)

// Patience is how long a client waits for what a working kernel sends at once.
const Patience = 60 * time.Second

// An Object is the content of a message.
type Object = map[string]any

// NewConnection returns a connection on free loopback ports, with a fresh key.
func NewConnection(t testing.TB) wire.Connection {
	t.Helper()
	c := wire.Connection{Transport: "tcp", IP: "127.0.0.1", Key: rand.Text(), SignatureScheme: "hmac-sha256"}
	for _, port := range []*int{&c.ShellPort, &c.ControlPort, &c.StdinPort, &c.IOPubPort, &c.HeartbeatPort} {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		defer l.Close()
		*port = l.Addr().(*net.TCPAddr).Port
	}
	return c
}

// A Channel is one connection to a kernel.
type Channel struct {
	*wire.Peer
	t        testing.TB
	session  *wire.Session
	messages chan *wire.Message
}

// A Client is connected to all channels but the heartbeat. Its methods fail the
// test when the kernel does not answer.
type Client struct {
	Shell, Control, Stdin, IOPub *Channel
	t                            testing.TB
}

// Connect opens a socket to a port, and waits for the kernel to listen there.
func Connect(t testing.TB, at wire.Address, kind zmq4.SocketType, identity string) *wire.Peer {
	t.Helper()
	for start := time.Now(); ; time.Sleep(2 * time.Millisecond) {
		conn, err := net.Dial(at.Network, at.Name)
		if err == nil {
			var p *wire.Peer
			if p, err = wire.Open(conn, kind, identity); err == nil {
				t.Cleanup(func() { p.Close(0) })
				return p
			}
		}
		if time.Since(start) > Patience {
			t.Fatal(err)
		}
	}
}

// Dial connects to a kernel, and returns once it has been welcomed.
func Dial(t testing.TB, c wire.Connection) *Client {
	t.Helper()
	session, err := wire.NewSession(c)
	if err != nil {
		t.Fatal(err)
	}
	identity := rand.Text()
	open := func(port int, kind zmq4.SocketType) *Channel {
		ch := &Channel{Connect(t, c.Address(port), kind, identity), t, session, make(chan *wire.Message, 1<<14)}
		go ch.read()
		return ch
	}
	client := &Client{
		open(c.ShellPort, zmq4.Dealer), open(c.ControlPort, zmq4.Dealer),
		open(c.StdinPort, zmq4.Dealer), open(c.IOPubPort, zmq4.Sub), t,
	}
	client.IOPub.Send([][]byte{{1}}) // subscribe to everything
	if m := client.IOPub.Next(); m.Type != "iopub_welcome" {
		t.Fatalf("the first message on IOPub is %s, not iopub_welcome", m.Type)
	}
	return client
}

func (ch *Channel) read() {
	defer close(ch.messages)
	for {
		frames, err := ch.Receive()
		if err != nil {
			return
		}
		m, err := ch.session.Decode(frames)
		if err != nil {
			return
		}
		ch.messages <- m
	}
}

// Post sends a message, and returns it.
func (ch *Channel) Post(kind string, parent *wire.Message, content any) *wire.Message {
	m := ch.session.New(kind, parent, content)
	ch.Send(ch.session.Encode(m))
	return m
}

// Next waits for a message.
func (ch *Channel) Next() *wire.Message {
	ch.t.Helper()
	return ch.next(time.Now().Add(Patience))
}

func (ch *Channel) next(deadline time.Time) *wire.Message {
	ch.t.Helper()
	select {
	case m, ok := <-ch.messages:
		if !ok {
			ch.t.Fatal("the kernel hung up, or sent a malformed message")
		}
		return m
	case <-time.After(time.Until(deadline)):
		ch.t.Fatal("the kernel did not answer in time")
		return nil
	}
}

// NextFor waits for a message whose parent is the request, and skips all others.
func (ch *Channel) NextFor(request *wire.Message) *wire.Message {
	ch.t.Helper()
	return ch.nextFor(request, time.Now().Add(Patience))
}

func (ch *Channel) nextFor(request *wire.Message, deadline time.Time) *wire.Message {
	ch.t.Helper()
	for {
		if m := ch.next(deadline); string(m.Parent) == string(request.Header) {
			return m
		}
	}
}

// Ask sends a request, and returns the content of its reply.
func (ch *Channel) Ask(kind string, content any) Object {
	ch.t.Helper()
	return Content(ch.NextFor(ch.Post(kind, nil, content)))
}

// Content returns what a message holds, or nil if that is not an object.
func Content(m *wire.Message) (content Object) {
	if json.Unmarshal(m.Content, &content) != nil {
		return nil
	}
	return content
}

// A Result is all that a kernel sent for one cell.
type Result struct {
	Reply          Object
	Types          []string // of the messages on IOPub, in order
	Stdout, Stderr string
	Shown          string // each result and display: its message type, MIME types and data
	Error          string // without colours
}

// Start sends a cell. The options override fields of the request, but for "cellId",
// which goes in its metadata.
func (c *Client) Start(code string, options Object) *wire.Message {
	content := Object{"code": code, "stop_on_error": false}
	for name, value := range options {
		content[name] = value
	}
	m := c.Shell.session.New("execute_request", nil, content)
	if id, ok := options["cellId"].(string); ok {
		m.Metadata = fmt.Appendf(nil, `{"cellId":%q}`, id)
	}
	c.Shell.Send(c.Shell.session.Encode(m))
	return m
}

var colour = regexp.MustCompile("\x1b\\[[0-9;]*m")

// Finish waits for the end of a cell that Start sent.
func (c *Client) Finish(request *wire.Message, limit time.Duration) Result {
	c.t.Helper()
	deadline := time.Now().Add(limit)
	var r Result
	var stdout, stderr, shown strings.Builder
	for idle := false; !idle; {
		m := c.IOPub.nextFor(request, deadline)
		var body struct {
			Name, Text, Ename, Evalue string
			Traceback                 []string
			Data                      Object
			State                     string `json:"execution_state"`
		}
		if err := json.Unmarshal(m.Content, &body); err != nil {
			c.t.Fatal(err)
		}
		r.Types = append(r.Types, m.Type)
		switch {
		case m.Type == "stream" && body.Name == "stdout":
			stdout.WriteString(body.Text)
		case m.Type == "stream":
			stderr.WriteString(body.Text)
		case m.Type == "error":
			r.Error = colour.ReplaceAllString(body.Ename+"\n"+body.Evalue+"\n"+strings.Join(body.Traceback, "\n"), "")
		}
		for mime, value := range body.Data {
			fmt.Fprintf(&shown, "%s %s\n%v\n", m.Type, mime, value)
		}
		idle = body.State == "idle"
	}
	r.Stdout, r.Stderr, r.Shown = stdout.String(), stderr.String(), shown.String()
	r.Reply = Content(c.Shell.NextFor(request))
	return r
}

// Execute runs a cell to its end.
func (c *Client) Execute(code string) Result {
	c.t.Helper()
	return c.Finish(c.Start(code, nil), Patience)
}

// Interrupt asks the kernel to stop its cell. Any goroutine may call it.
func (c *Client) Interrupt() { c.Control.Post("interrupt_request", nil, Object{}) }
