package wire

import (
	"bytes"
	"io"
	"math/rand/v2"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/go-zeromq/zmq4"
)

var anyPort = Address{Network: "tcp", Name: "127.0.0.1:0"}

const (
	greeting = "\xff\x00\x00\x00\x00\x00\x00\x00\x00\x7f\x03\x00NULL" + "\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00" +
		"\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00"
	handshake = greeting + "\x04\x1c\x05READY\x0bSocket-Type\x00\x00\x00\x06DEALER"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func dial(t *testing.T, l *listener) net.Conn {
	c := must(net.Dial("tcp", l.net.Addr().String()))
	t.Cleanup(func() { c.Close() })
	return c
}

func join(t *testing.T, l *listener, kind zmq4.SocketType, identity string) *Peer {
	p := must(Open(dial(t, l), kind, identity))
	t.Cleanup(func() { p.Close(0) })
	return p
}

func frames(texts ...string) (fs [][]byte) {
	for _, text := range texts {
		fs = append(fs, []byte(text))
	}
	return fs
}

func expect(t *testing.T, p *Peer, want string) {
	t.Helper()
	if got := bytes.Join(must(p.Receive()), []byte("|")); string(got) != want {
		t.Fatalf("received %.100q, want %q", got, want)
	}
}

// echoRouter returns each message to its sender.
func echoRouter(t *testing.T) *Router {
	ready := make(chan struct{})
	var r *Router
	r = must(ListenRouter(anyPort, func(fs [][]byte) { <-ready; r.Send(fs) }))
	close(ready)
	t.Cleanup(r.Close)
	return r
}

func TestGarbageCostsOnlyItsOwnConnection(t *testing.T) {
	r := echoRouter(t)
	good := join(t, r.listener, zmq4.Dealer, "")
	dial(t, r.listener) // stays silent
	for name, garbage := range map[string]string{
		"HTTP":                "GET / HTTP/1.1\r\nHost: localhost\r\nUser-Agent: a port scanner with a long name\r\n\r\n",
		"huge handshake":      greeting + "\x06\x00\x00\x01\x00\x00\x00\x00\x00",
		"cut-off property":    greeting + "\x04\x08\x05READY\x01A",
		"unknown socket type": greeting + "\x04\x17\x05READY\x0bSocket-Type\x00\x00\x00\x01X",
		"huge frame":          handshake + "\x02\x7f\xff\xff\xff\xff\xff\xff\xff",
		"negative frame":      handshake + "\x02\xff\xff\xff\xff\xff\xff\xff\xff",
		"endless frames":      handshake + strings.Repeat("\x01\x00", maxFrames+1),
		"huge command":        handshake + "\x06\x00\x00\x00\x00\x00\x10\x00\x00",
	} {
		c := dial(t, r.listener)
		must(io.WriteString(c, garbage))
		hungUp := time.AfterFunc(5*time.Second, func() { c.Close() })
		_, _ = io.Copy(io.Discard, c)
		if !hungUp.Stop() {
			t.Errorf("%s: the connection stayed open", name)
		}
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		damaged := []byte(handshake + "\x01\x02ab\x04\x07\x04PING\x00\x00\x00\x03abc")
		for range 3 {
			damaged[random.IntN(len(damaged))] = byte(random.UintN(256))
		}
		c := dial(t, r.listener).(*net.TCPConn)
		must(c.Write(damaged))
		_ = c.CloseWrite()
		_, _ = io.Copy(io.Discard, c)
		c.Close()
	}
	for _, p := range []*Peer{good, join(t, r.listener, zmq4.Dealer, "")} {
		p.Send(frames("still", "here"))
		expect(t, p, "still|here")
	}
}

func TestPingIsAnsweredWithItsContext(t *testing.T) {
	c := dial(t, echoRouter(t).listener)
	must(io.WriteString(c, handshake+"\x04\x0a\x04PING\x00\x00ctx"))
	must(0, c.SetDeadline(time.Now().Add(time.Minute)))
	for got := []byte{}; !bytes.HasSuffix(got, []byte("\x04\x08\x04PONGctx")); {
		more := make([]byte, 256)
		n, err := c.Read(more)
		if err != nil {
			t.Fatalf("received %q, then %v", got, err)
		}
		got = append(got, more[:n]...)
	}
}

func TestNewestConnectionTakesAnIdentityOver(t *testing.T) {
	r := echoRouter(t)
	old := join(t, r.listener, zmq4.Dealer, "me")
	old.Send(frames("1"))
	expect(t, old, "1")
	fresh := join(t, r.listener, zmq4.Dealer, "me")
	fresh.Send(frames("2"))
	expect(t, fresh, "2")
	old.Close(0)
	r.Send(frames("me", "3"))
	expect(t, fresh, "3")
	if r.Send(frames("nobody", "4")) {
		t.Error("a message was sent to an unknown identity")
	}
}

func publisher(t *testing.T) (pub *Publisher, subscribe func(topic string) *Peer) {
	pub = must(ListenPublisher(anyPort, func(topic []byte) [][]byte { return frames(string(topic), "welcome") }))
	t.Cleanup(pub.Close)
	return pub, func(topic string) *Peer {
		p := join(t, pub.listener, zmq4.Sub, "the same identity")
		p.Send(frames("\x01" + topic))
		expect(t, p, topic+"|welcome")
		return p
	}
}

func TestSubscribersGetTheirTopicsUpToTheClose(t *testing.T) {
	pub, subscribe := publisher(t)
	all, some := subscribe(""), subscribe("sta")
	pub.Send(frames("stream", "1"))
	pub.Send(frames("status", "2"))
	pub.Close()
	expect(t, all, "stream|1")
	expect(t, all, "status|2")
	expect(t, some, "status|2")
}

func TestStalledSubscriberHoldsUpNoOther(t *testing.T) {
	pub, subscribe := publisher(t)
	stalled := subscribe("")
	megabyte := [][]byte{{}, make([]byte, 1<<20)}
	for range 40 {
		pub.Send(megabyte)
	}
	if !pub.Congested() {
		t.Error("the only subscriber is behind, and the publisher is not congested")
	}
	for range 40 {
		must(stalled.Receive()) // a pause loses nothing
	}

	reader := subscribe("")
	const n = 2 * maxBehind >> 20
	for range n {
		if pub.Congested() {
			t.Fatal("congested though one subscriber keeps up")
		}
		pub.Send(megabyte)
		must(reader.Receive())
	}
	for range n {
		if _, err := stalled.Receive(); err != nil {
			return
		}
	}
	t.Error("the stalled subscriber was kept")
}

func TestSignatures(t *testing.T) {
	s := must(NewSession(Connection{Key: "key", SignatureScheme: "hmac-sha256"}))
	// RFC 4231's second case, split over the four parts.
	known := must(NewSession(Connection{Key: "Jefe"})).sign(frames("what do ", "ya want ", "for ", "nothing?"))
	if string(known) != "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843" {
		t.Errorf("signature %s", known)
	}
	m := s.New("status", nil, map[string]string{"a": "<b>"})
	m.Route = frames("route")
	got := must(s.Decode(s.Encode(m)))
	if got.ID != m.ID || got.Type != "status" || string(got.Content) != `{"a":"<b>"}` || string(got.Route[0]) != "route" {
		t.Errorf("decoded %+v", got)
	}
	if _, err := s.Decode(s.Encode(m)); err == nil {
		t.Error("a replay was accepted")
	}
	for i := 1; i < 7; i++ {
		fs := s.Encode(s.New("status", nil, nil))
		if _, err := s.Decode(fs[:i-1]); err == nil {
			t.Errorf("%d frames were accepted", i-1)
		}
		fs[i-1] = append(bytes.Clone(fs[i-1]), ' ')
		if _, err := s.Decode(fs); err == nil {
			t.Errorf("a change to frame %d was accepted", i-1)
		}
	}
	if _, err := NewSession(Connection{SignatureScheme: "rot13"}); err == nil {
		t.Error("an unknown scheme was accepted")
	}
}
