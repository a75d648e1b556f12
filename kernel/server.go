// Package kernel speaks Jupyter's messaging protocol for an Executor. It knows
// nothing of Go cells or tensors, and it is not public API.
//
// One goroutine answers the shell channel and makes every call to the Executor.
// Another answers the control channel, so interrupts and shutdowns get through
// while a cell runs. A third answers the debugger's requests, which may run code.
package kernel

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gradbook/gradbook/kernel/wire"
)

// closeTime is how long a shutdown waits for the Executor. Jupyter sends SIGKILL
// five seconds after it asks.
const closeTime = 3 * time.Second

// A Server is a kernel that listens on the five channels of one connection.
type Server struct {
	version string
	log     io.Writer
	session *wire.Session

	shell, control, stdin *wire.Router
	iopub                 *wire.Publisher
	sockets               []socket

	shellInbox, controlInbox, debugInbox chan request
	inputReplies                         chan *wire.Message
	asking                               sync.Mutex    // held while a question waits for one of inputReplies
	arrivals                             atomic.Uint64 // how many requests have come
	lastArrival                          atomic.Pointer[time.Time]
	dropped                              atomic.Int64

	life      context.Context // ends when the kernel is to shut down
	stop      context.CancelFunc
	budget    budget
	interrupt atomic.Pointer[context.CancelFunc] // of the latest shell request
	debug     debugging

	// These belong to the shell goroutine.
	executor     Executor
	count        int
	history      history
	abortThrough uint64 // execute requests up to this arrival are not run
}

type socket interface {
	Port(given int) int
	Close()
}

// A request is a message, numbered in order of arrival.
type request struct {
	*wire.Message
	arrival uint64
	ctx     context.Context // on the shell channel: ends with the request, or at an interrupt
}

// An object is the content of a message.
type object = map[string]any

// A handler answers one type of request with the content of its reply, or with
// nil if the type has none.
type handler func(*Server, request) (object, error)

var controlHandlers = map[string]handler{
	"kernel_info_request": (*Server).kernelInfo,
	"interrupt_request":   (*Server).interruptRequest,
	"shutdown_request":    (*Server).shutdownRequest,
}

var shellHandlers = map[string]handler{
	"kernel_info_request": (*Server).kernelInfo,
	"shutdown_request":    (*Server).shutdownRequest,
	"execute_request":     (*Server).execute,
	"complete_request":    (*Server).complete,
	"inspect_request":     (*Server).inspect,
	"is_complete_request": (*Server).isComplete,
	"history_request":     (*Server).historyRequest,
	"comm_info_request":   (*Server).commInfo,
	"comm_open":           (*Server).commOpen,
}

// Listen binds the connection's channels, and registers them if the launcher asked for
// that. Clients may connect and send at once, and are answered when Serve runs. The log receives the kernel's own warnings.
func Listen(c wire.Connection, version string, log io.Writer) (_ *Server, err error) {
	s := &Server{
		version: version, log: log,
		shellInbox: make(chan request, 4096), controlInbox: make(chan request, 64), debugInbox: make(chan request, 4096),
		inputReplies: make(chan *wire.Message, 16),
	}
	if s.session, err = wire.NewSession(c); err != nil {
		return nil, err
	}
	s.life, s.stop = context.WithCancel(context.Background())
	bound := func(channel string, port *int, socket socket, failure error) {
		if failure == nil {
			s.sockets, *port = append(s.sockets, socket), socket.Port(*port)
		} else if err == nil {
			err = fmt.Errorf("cannot open the %s channel: %w", channel, failure)
		}
	}
	var failure error
	s.iopub, failure = wire.ListenPublisher(c.Address(c.IOPubPort), s.welcome)
	bound("iopub", &c.IOPubPort, s.iopub, failure)
	s.stdin, failure = wire.ListenRouter(c.Address(c.StdinPort), s.receiveInput)
	bound("stdin", &c.StdinPort, s.stdin, failure)
	heartbeat, failure := wire.ListenEcho(c.Address(c.HeartbeatPort))
	bound("heartbeat", &c.HeartbeatPort, heartbeat, failure)
	s.control, failure = wire.ListenRouter(c.Address(c.ControlPort), s.receiver(s.controlInbox))
	bound("control", &c.ControlPort, s.control, failure)
	s.shell, failure = wire.ListenRouter(c.Address(c.ShellPort), s.receiver(s.shellInbox))
	bound("shell", &c.ShellPort, s.shell, failure)
	if err == nil {
		err = s.session.Register(c)
	}
	if err != nil {
		s.stop()
		s.closeSockets()
		return nil, err
	}
	return s, nil
}

// Serve answers requests until a client asks for a shutdown or ctx ends. It then
// interrupts the running cell, and closes the Executor and the channels.
func (s *Server) Serve(ctx context.Context, e Executor) {
	defer context.AfterFunc(ctx, s.stop)()
	s.executor = Guard(e)
	if d, ok := e.(Debuggable); ok {
		s.debug.Debugger = d.Debugger()
	}
	go s.loop(s.debugInbox, func(r request) { s.answer(r, s.control, (*Server).debugRequest) })
	s.status(nil, "starting")

	closed := make(chan struct{})
	go func() {
		defer close(closed)
		s.loop(s.shellInbox, s.serveShell)
		s.executor.Close()
	}()
	s.loop(s.controlInbox, func(r request) { s.answer(r, s.control, controlHandlers[r.Type]) })
	select {
	case <-closed:
	case <-time.After(closeTime):
		fmt.Fprintf(s.log, "gradbook: the notebook did not stop within %v\n", closeTime)
	}
	s.closeSockets()
}

// Interrupt stops what the debugger is evaluating, else the running cell, if there is one.
func (s *Server) Interrupt() {
	if cancel := cmp.Or(s.debug.evaluating.Load(), s.interrupt.Load()); cancel != nil {
		(*cancel)()
	}
}

func (s *Server) closeSockets() {
	var wg sync.WaitGroup
	for _, socket := range s.sockets {
		wg.Go(socket.Close)
	}
	wg.Wait()
}

// decode returns nil for a message that must be dropped.
func (s *Server) decode(frames [][]byte) *wire.Message {
	m, err := s.session.Decode(frames)
	// Logging only the 1st, 2nd, 4th, ... keeps a stream of garbage out of the log.
	if err != nil {
		if n := s.dropped.Add(1); n&(n-1) == 0 {
			fmt.Fprintf(s.log, "gradbook: dropped a message because %v (%d so far)\n", err, n)
		}
	}
	return m
}

func (s *Server) receiver(inbox chan<- request) func([][]byte) {
	return func(frames [][]byte) {
		m := s.decode(frames)
		if m == nil {
			return
		}
		if m.Type == "execute_request" {
			s.lastArrival.Store(new(time.Now()))
		}
		inbox := inbox
		if m.Type == "debug_request" && inbox == s.controlInbox {
			inbox = s.debugInbox
		}
		select {
		case inbox <- request{Message: m, arrival: s.arrivals.Add(1)}:
		case <-s.life.Done():
		}
	}
}

func (s *Server) loop(inbox <-chan request, serve func(request)) {
	for s.life.Err() == nil {
		select {
		case <-s.life.Done():
		case r := <-inbox:
			serve(r)
		}
	}
}

func (s *Server) serveShell(r request) {
	// A cell can be interrupted from the moment that a client sees it as busy.
	var cancel context.CancelFunc
	r.ctx, cancel = context.WithCancel(s.life)
	defer cancel()
	s.interrupt.Store(&cancel)
	s.answer(r, s.shell, shellHandlers[r.Type])
	if r.Type == "execute_request" {
		s.executor.Settle()
	}
}

// answer wraps every request in busy and idle, and sends its reply.
func (s *Server) answer(r request, socket *wire.Router, h handler) {
	s.status(r.Message, "busy")
	defer s.status(r.Message, "idle")
	name, wantsReply := strings.CutSuffix(r.Type, "_request")
	var content object
	err := fmt.Errorf("this kernel does not answer %s on this channel", r.Type)
	if h != nil {
		content, err = h(s, r)
	}
	if !wantsReply {
		return
	}
	if err != nil {
		content = ErrorContent(&Failure{Name: "bad request", Message: err.Error()})
		content["status"] = "error"
	}
	reply := s.session.New(name+"_reply", r.Message, content)
	reply.Route = r.Route
	socket.Send(s.session.Encode(reply))
}

// parse reads the content of a request into v.
func (r request) parse(v any) error {
	if err := json.Unmarshal(r.Content, v); err != nil {
		return fmt.Errorf("malformed %s: %w", r.Type, err)
	}
	return nil
}

// publish sends a message on IOPub, and returns its size.
func (s *Server) publish(kind string, parent *wire.Message, content any) (size int) {
	m := s.session.New(kind, parent, content)
	m.Route = [][]byte{[]byte(kind)}
	frames := s.session.Encode(m)
	s.iopub.Send(frames)
	for _, f := range frames {
		size += len(f)
	}
	return size
}

func (s *Server) status(parent *wire.Message, state string) {
	s.publish("status", parent, object{"execution_state": state})
}

func (s *Server) welcome(topic []byte) [][]byte {
	m := s.session.New("iopub_welcome", nil, object{"subscription": string(topic)})
	m.Route = [][]byte{topic}
	return s.session.Encode(m)
}
