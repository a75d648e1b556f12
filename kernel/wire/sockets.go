package wire

import (
	"bytes"
	"crypto/rand"
	"slices"
	"sync"

	"github.com/go-zeromq/zmq4"
)

// A Router is a ROUTER socket. The first frame of each message, in both
// directions, is the identity of a peer.
type Router struct {
	*listener
	mu sync.Mutex
	// peers lists the connections of each identity, oldest first. The newest
	// stands for it, because a client that reconnects may find its old connection
	// still open.
	peers map[string][]*Peer
}

// ListenRouter binds a Router. Each peer's goroutine calls receive with its
// messages, in order.
func ListenRouter(at Address, receive func(frames [][]byte)) (*Router, error) {
	r := &Router{peers: map[string][]*Peer{}}
	var err error
	r.listener, err = listen(at, zmq4.Router, func(p *Peer) {
		identity := p.Identity()
		if identity == "" {
			identity = "\x00" + rand.Text()
		}
		r.join(identity, p)
		defer r.leave(identity, p)
		for {
			frames, err := p.Receive()
			if err != nil {
				return
			}
			receive(append([][]byte{[]byte(identity)}, frames...))
		}
	})
	return r, err
}

func (r *Router) join(identity string, p *Peer) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.peers[identity] = append(r.peers[identity], p)
}

func (r *Router) leave(identity string, p *Peer) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.peers[identity] = slices.DeleteFunc(r.peers[identity], func(q *Peer) bool { return q == p })
	if len(r.peers[identity]) == 0 {
		delete(r.peers, identity)
	}
}

// Send queues a message for the peer that its first frame names, and reports
// whether there is one.
func (r *Router) Send(frames [][]byte) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	peers := r.peers[string(frames[0])]
	if len(peers) > 0 {
		peers[len(peers)-1].Send(frames[1:])
	}
	return len(peers) > 0
}

const (
	// congestion is how many unsent bytes make a subscriber slow.
	congestion = 4 << 20
	// maxTopics is how many subscriptions a peer may have.
	maxTopics = 256
)

// A Publisher is an XPUB socket. The first frame of each message is its topic.
type Publisher struct {
	*listener
	mu sync.Mutex
	// topics is keyed by connection, since Jupyter's server reuses identities.
	topics map[*Peer][][]byte
}

// ListenPublisher binds a Publisher. The first message of each subscription is
// the one that welcome returns.
func ListenPublisher(at Address, welcome func(topic []byte) [][]byte) (*Publisher, error) {
	pub := &Publisher{topics: map[*Peer][][]byte{}}
	var err error
	pub.listener, err = listen(at, zmq4.XPub, func(p *Peer) {
		defer func() {
			pub.mu.Lock()
			defer pub.mu.Unlock()
			delete(pub.topics, p)
		}()
		for {
			frames, err := p.Receive()
			if err != nil {
				return
			}
			if request := frames[0]; len(request) > 0 && len(request) <= maxCommand {
				pub.subscribe(p, request[0], request[1:], welcome)
			}
		}
	})
	return pub, err
}

func (pub *Publisher) subscribe(p *Peer, verb byte, topic []byte, welcome func([]byte) [][]byte) {
	const cancel, subscribe = 0, 1
	pub.mu.Lock()
	defer pub.mu.Unlock()
	topics := pub.topics[p]
	switch {
	case verb == subscribe && len(topics) < maxTopics:
		pub.topics[p] = append(topics, topic)
		p.Send(welcome(topic))
	case verb == cancel:
		pub.topics[p] = slices.DeleteFunc(topics, func(t []byte) bool { return bytes.Equal(t, topic) })
		if len(pub.topics[p]) == 0 {
			delete(pub.topics, p)
		}
	}
}

// Send queues a message for its subscribers. It never blocks and never drops a
// message: a subscriber that falls too far behind is disconnected.
func (pub *Publisher) Send(frames [][]byte) {
	pub.mu.Lock()
	defer pub.mu.Unlock()
	for p, topics := range pub.topics {
		if slices.ContainsFunc(topics, func(t []byte) bool { return bytes.HasPrefix(frames[0], t) }) {
			p.Send(frames)
		}
	}
}

// Congested reports whether even the fastest subscriber is behind, so that the
// producer of bulk output should wait.
func (pub *Publisher) Congested() bool {
	pub.mu.Lock()
	defer pub.mu.Unlock()
	for p := range pub.topics {
		if p.unsent() < congestion {
			return false
		}
	}
	return len(pub.topics) > 0
}

// An Echo is a REP socket that returns each message to its sender.
type Echo struct{ *listener }

// ListenEcho binds an Echo.
func ListenEcho(at Address) (*Echo, error) {
	l, err := listen(at, zmq4.Rep, func(p *Peer) {
		for {
			frames, err := p.Receive()
			if err != nil {
				return
			}
			p.Send(frames)
		}
	})
	return &Echo{l}, err
}
