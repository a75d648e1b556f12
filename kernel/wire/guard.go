package wire

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"net"
)

// The limits on what a peer may send. One that passes them is disconnected.
const (
	maxMessage = 64 << 20
	maxFrames  = 1024
	maxCommand = 4 << 10
)

// The framing of ZMTP 3.0.
const (
	greetingSize = 64
	flagMore     = 1
	flagLong     = 2
	flagCommand  = 4
)

// A guard stands between zmq4 and a connection. It reads each frame's header
// first, since zmq4 allocates whatever a header asks for. After the handshake it
// also buffers writes and keeps commands from zmq4, which would answer a PING
// from the reading goroutine, in the middle of the writer's message.
type guard struct {
	net.Conn
	in  *bufio.Reader
	out *bufio.Writer // nil during the handshake

	pong         func(context []byte) // nil during the handshake
	sealed       bool                 // the connection is encrypted
	cleared      int                  // bytes that zmq4 may read before the next header
	size, frames int                  // of the message being read
}

func newGuard(c net.Conn) *guard {
	return &guard{Conn: c, in: bufio.NewReader(c), cleared: greetingSize}
}

func (g *guard) Write(p []byte) (int, error) {
	if g.out == nil {
		return g.Conn.Write(p)
	}
	return g.out.Write(p)
}

func (g *guard) Read(p []byte) (int, error) {
	for g.cleared == 0 {
		if err := g.nextFrame(); err != nil {
			return 0, err
		}
	}
	n, err := g.in.Read(p[:min(len(p), g.cleared)])
	g.cleared -= n
	return n, err
}

// nextFrame clears the next frame for zmq4, or consumes it if it is a command.
func (g *guard) nextFrame() error {
	head, err := g.in.Peek(2)
	if err != nil {
		return err
	}
	flags, size := head[0], uint64(head[1])
	if flags&flagLong != 0 {
		if head, err = g.in.Peek(9); err != nil {
			return err
		}
		size = binary.BigEndian.Uint64(head[1:])
	}
	limit := maxMessage - g.size
	if flags&flagCommand != 0 || g.pong == nil {
		limit = maxCommand
	}
	if size > uint64(limit) || g.frames == maxFrames {
		return fmt.Errorf("a message is over the limit of %d bytes or %d frames", limit, maxFrames)
	}
	if flags&flagCommand != 0 && g.pong != nil {
		return g.command(len(head), int(size))
	}
	g.cleared = len(head) + int(size)
	g.size, g.frames = g.size+int(size), g.frames+1
	if flags&flagMore == 0 {
		g.size, g.frames = 0, 0
	}
	return nil
}

func (g *guard) command(head, size int) error {
	frame := make([]byte, head+size)
	if _, err := io.ReadFull(g.in, frame); err != nil {
		return err
	}
	if !g.sealed { // or anyone on the way could have sent it
		g.obey(frame[head:])
	}
	return nil
}

// obey answers a PING, and ignores any other command.
func (g *guard) obey(command []byte) {
	const timeToLive = 2 // the bytes before a PING's context
	if body, ok := bytes.CutPrefix(command, []byte("\x04PING")); ok && len(body) >= timeToLive {
		g.pong(bytes.Clone(body[timeToLive:]))
	}
}
