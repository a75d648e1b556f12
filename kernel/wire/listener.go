package wire

import (
	"errors"
	"io/fs"
	"net"
	"os"
	"sync"
	"time"

	"github.com/go-zeromq/zmq4"
)

// linger is how long closing a socket waits for its peers to take what is queued.
const linger = 500 * time.Millisecond

// A listener accepts the peers of one socket.
type listener struct {
	net  net.Listener
	keys *keyPair

	mu    sync.Mutex
	conns map[net.Conn]*Peer // a nil Peer is still shaking hands; a nil map is closed
}

// listen binds the address, and calls serve on a goroutine of its own for each
// peer. The peer is disconnected when serve returns.
func listen(at Address, kind zmq4.SocketType, serve func(*Peer)) (*listener, error) {
	if at.Network == "unix" {
		// A kernel that was killed leaves its files for the next one to find.
		if info, err := os.Lstat(at.Name); err == nil && info.Mode().Type() == fs.ModeSocket {
			os.Remove(at.Name)
		}
	}
	bound, err := net.Listen(at.Network, at.Name)
	if err != nil {
		return nil, err
	}
	l := &listener{net: bound, keys: at.keys, conns: map[net.Conn]*Peer{}}
	go func() {
		for {
			c, err := bound.Accept()
			switch {
			case errors.Is(err, net.ErrClosed):
				return
			case err != nil: // out of file descriptors, which may pass
				time.Sleep(50 * time.Millisecond)
			default:
				go l.admit(c, kind, serve)
			}
		}
	}()
	return l, nil
}

func (l *listener) admit(c net.Conn, kind zmq4.SocketType, serve func(*Peer)) {
	defer l.forget(c)
	if !l.track(c, nil) {
		return
	}
	p, err := open(c, kind, "", l.keys)
	if err != nil {
		return
	}
	defer p.Close(linger)
	if l.track(c, p) {
		serve(p)
	}
}

// track records a connection. It reports false if the listener has closed.
func (l *listener) track(c net.Conn, p *Peer) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.conns != nil {
		l.conns[c] = p
	}
	return l.conns != nil
}

func (l *listener) forget(c net.Conn) {
	c.Close()
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.conns, c)
}

// Close stops listening, lets the peers take what is queued, and disconnects them.
func (l *listener) Close() {
	l.net.Close()
	l.mu.Lock()
	conns := l.conns
	l.conns = nil
	l.mu.Unlock()
	var wg sync.WaitGroup
	for c, p := range conns {
		if p == nil {
			c.Close()
		} else {
			wg.Go(func() { p.Close(linger) })
		}
	}
	wg.Wait()
}
