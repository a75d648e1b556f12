package wire

import (
	"bufio"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/go-zeromq/zmq4"
	"github.com/go-zeromq/zmq4/security/null"
)

const (
	handshakeTime = 10 * time.Second
	// maxBehind is how many unsent bytes a peer may have before it is disconnected.
	maxBehind = 64 << 20
	// frameCost is charged for each frame, so that empty ones count too.
	frameCost = 32
)

// A Peer is one ZeroMQ connection, with a queue of messages to write.
type Peer struct {
	guard  *guard
	conn   *zmq4.Conn
	cipher *cipher // nil if the connection is not encrypted

	mu      sync.Mutex
	wake    *sync.Cond
	queue   []outgoing
	behind  int // bytes queued or being written
	closing bool
	closed  chan struct{} // closed when the writer has ended
}

type outgoing struct {
	frames [][]byte
	pong   bool // frames holds the context of a PING
	size   int
}

// Open shakes hands over c as a socket of the given type. It closes c if that
// fails.
func Open(c net.Conn, kind zmq4.SocketType, identity string) (*Peer, error) {
	return open(c, kind, identity, nil)
}

// open is Open, as a CurveZMQ server if there are keys.
func open(c net.Conn, kind zmq4.SocketType, identity string, keys *keyPair) (p *Peer, err error) {
	defer func() {
		if r := recover(); r != nil { // zmq4 panics on a malformed handshake
			err = fmt.Errorf("malformed ZeroMQ handshake: %v", r)
		}
		if err != nil {
			c.Close()
		}
	}()
	if err := c.SetDeadline(time.Now().Add(handshakeTime)); err != nil {
		return nil, err
	}
	p = &Peer{guard: newGuard(c), closed: make(chan struct{})}
	p.wake = sync.NewCond(&p.mu)
	security := null.Security()
	if keys != nil {
		p.cipher = &cipher{Security: security, keys: keys}
		security, p.guard.sealed = p.cipher, true
	}
	if p.conn, err = zmq4.Open(p.guard, security, kind, []byte(identity), false, nil); err != nil {
		return nil, err
	}
	if err := c.SetDeadline(time.Time{}); err != nil {
		return nil, err
	}
	p.guard.out = bufio.NewWriterSize(c, 32<<10)
	p.guard.pong = func(context []byte) { p.enqueue(outgoing{frames: [][]byte{context}, pong: true}) }
	go p.write()
	return p, nil
}

// Identity returns the name that the other side gave itself, which may be empty.
func (p *Peer) Identity() string { return p.conn.Peer.Meta["Identity"] }

// Receive waits for a message. One goroutine at a time may call it.
func (p *Peer) Receive() ([][]byte, error) {
	if p.cipher != nil {
		return p.cipher.receive(p.conn, p.guard)
	}
	m, err := p.conn.RecvMsg()
	return m.Frames, err
}

// Send queues a message, which the caller must not change afterwards. It never
// blocks.
func (p *Peer) Send(frames [][]byte) { p.enqueue(outgoing{frames: frames}) }

func (p *Peer) enqueue(m outgoing) {
	for _, f := range m.frames {
		m.size += len(f) + frameCost
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.closing:
	case p.behind-p.writing() > maxBehind:
		p.closing, p.queue = true, nil
		p.guard.Close()
	default:
		p.queue = append(p.queue, m)
		p.behind += m.size
	}
	p.wake.Signal()
}

// writing returns the size of the message being written, which is not held
// against the peer: one huge picture does not make a reader slow.
func (p *Peer) writing() int {
	if len(p.queue) == 0 {
		return 0
	}
	return p.queue[0].size
}

// unsent returns the number of bytes that wait to be written.
func (p *Peer) unsent() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.behind
}

// write has no deadline, because a reader that only pauses must lose nothing.
func (p *Peer) write() {
	defer close(p.closed)
	defer p.guard.Close()
	for {
		m, ok := p.head()
		if !ok {
			return
		}
		var err error
		switch {
		case p.cipher != nil:
			err = p.cipher.send(p.conn, m)
		case m.pong:
			err = p.conn.SendCmd(zmq4.CmdPong, m.frames[0])
		default:
			err = p.conn.SendMsg(zmq4.NewMsgFrom(m.frames...))
		}
		if more := p.pop(); err == nil && !more {
			err = p.guard.out.Flush()
		}
		if err != nil {
			p.mu.Lock()
			p.closing, p.queue = true, nil
			p.mu.Unlock()
			return
		}
	}
}

// head waits for the next message to write. It reports false when none will come.
func (p *Peer) head() (outgoing, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.queue) == 0 {
		if p.closing {
			return outgoing{}, false
		}
		p.wake.Wait()
	}
	return p.queue[0], true
}

// pop removes the head of the queue, and reports whether more follows.
func (p *Peer) pop() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.queue) > 0 {
		p.behind -= p.queue[0].size
		p.queue[0] = outgoing{}
		p.queue = p.queue[1:]
	}
	return len(p.queue) > 0
}

// Close writes what is queued, for at most the given time, and disconnects.
func (p *Peer) Close(linger time.Duration) {
	p.mu.Lock()
	p.closing = true
	p.wake.Signal()
	p.mu.Unlock()
	limit := time.AfterFunc(linger, func() { p.guard.Close() })
	defer limit.Stop()
	<-p.closed
}
