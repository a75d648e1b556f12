package wire

import (
	"bytes"
	"crypto/hmac"
	"crypto/md5"
	"crypto/rand"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

// ProtocolVersion is the version of Jupyter's messaging protocol that is spoken.
const ProtocolVersion = "5.5"

// remembered is the least number of recent signatures that a replay is checked
// against.
const remembered = 1 << 14

var (
	delimiter   = []byte("<IDS|MSG>")
	emptyObject = []byte("{}")

	schemes = map[string]func() hash.Hash{
		"": sha256.New, "hmac-sha256": sha256.New, "hmac-sha224": sha256.New224,
		"hmac-sha384": sha512.New384, "hmac-sha512": sha512.New, "hmac-sha1": sha1.New, "hmac-md5": md5.New,
	}
)

// A Message is a decoded Jupyter message. Its parts stay JSON, so that a header
// returns to the client exactly as it came.
type Message struct {
	Route                             [][]byte // the frames before the delimiter
	ID, Type                          string   // from the header
	Header, Parent, Metadata, Content json.RawMessage
}

type header struct {
	ID       string `json:"msg_id"`
	Type     string `json:"msg_type"`
	Session  string `json:"session"`
	Username string `json:"username"`
	Date     string `json:"date"`
	Version  string `json:"version"`
}

// A Session makes, signs and verifies messages. Any goroutine may use it.
type Session struct {
	id   string
	key  []byte
	hash func() hash.Hash
	made atomic.Uint64

	mu           sync.Mutex
	seen, before map[string]bool // two generations of accepted signatures
}

// NewSession returns a session that signs with the connection's key. An empty key
// turns signing off.
func NewSession(c Connection) (*Session, error) {
	h, ok := schemes[c.SignatureScheme]
	if !ok {
		return nil, fmt.Errorf("the signature scheme %q is unknown; use hmac-sha256", c.SignatureScheme)
	}
	return &Session{id: rand.Text(), key: []byte(c.Key), hash: h, seen: map[string]bool{}}, nil
}

// New makes a message. The parent may be nil. It panics if content has no JSON
// form.
func (s *Session) New(kind string, parent *Message, content any) *Message {
	m := &Message{
		ID: s.id + "_" + strconv.FormatUint(s.made.Add(1), 10), Type: kind,
		Parent: emptyObject, Metadata: emptyObject, Content: marshal(content),
	}
	date := time.Now().UTC().Format("2006-01-02T15:04:05.000000Z")
	m.Header = marshal(header{m.ID, kind, s.id, "gradbook", date, ProtocolVersion})
	if parent != nil {
		m.Parent = parent.Header
	}
	return m
}

func marshal(v any) []byte {
	var b bytes.Buffer
	e := json.NewEncoder(&b)
	e.SetEscapeHTML(false)
	if err := e.Encode(v); err != nil {
		panic(err)
	}
	return b.Bytes()[:b.Len()-1]
}

// Encode returns the frames of a message, signed.
func (s *Session) Encode(m *Message) [][]byte {
	parts := [][]byte{m.Header, m.Parent, m.Metadata, m.Content}
	return slices.Concat(m.Route, [][]byte{delimiter, s.sign(parts)}, parts)
}

func (s *Session) sign(parts [][]byte) []byte {
	if len(s.key) == 0 {
		return nil
	}
	mac := hmac.New(s.hash, s.key)
	for _, p := range parts {
		mac.Write(p)
	}
	return hex.AppendEncode(nil, mac.Sum(nil))
}

// Decode verifies frames and returns their message. Nothing is parsed before the
// signature has been checked.
func (s *Session) Decode(frames [][]byte) (*Message, error) {
	at := slices.IndexFunc(frames, func(f []byte) bool { return bytes.Equal(f, delimiter) })
	if at < 0 || len(frames) < at+6 {
		return nil, errors.New("it is not a Jupyter message")
	}
	signature, parts := frames[at+1], frames[at+2:at+6]
	if len(s.key) > 0 {
		if !hmac.Equal(signature, s.sign(parts)) {
			return nil, errors.New("its signature is wrong")
		}
		if !s.fresh(string(signature)) {
			return nil, errors.New("it repeats an earlier message")
		}
	}
	var h struct {
		ID   string `json:"msg_id"`
		Type string `json:"msg_type"`
	}
	if err := json.Unmarshal(parts[0], &h); err != nil || h.Type == "" {
		return nil, errors.New("its header names no message type")
	}
	return &Message{frames[:at:at], h.ID, h.Type, parts[0], parts[1], parts[2], parts[3]}, nil
}

// fresh records a signature, and reports whether it is new.
func (s *Session) fresh(signature string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.seen[signature] || s.before[signature] {
		return false
	}
	if len(s.seen) == remembered {
		s.before, s.seen = s.seen, map[string]bool{}
	}
	s.seen[signature] = true
	return true
}
