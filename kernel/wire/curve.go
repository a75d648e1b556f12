package wire

import (
	"bytes"
	"crypto/rand"
	"crypto/subtle"
	"encoding/ascii85"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-zeromq/zmq4"
	"golang.org/x/crypto/curve25519"
	"golang.org/x/crypto/nacl/box"
)

// A keyPair is the kernel's lasting CurveZMQ keys.
type keyPair struct{ public, secret [32]byte }

// readKeys decodes the keys of a connection file, and returns nil if it has none.
func readKeys(public, secret string) (*keyPair, error) {
	if public == "" && secret == "" {
		return nil, nil
	}
	var k keyPair
	var ok bool
	if k.secret, ok = z85(secret); !ok {
		return nil, errors.New("the CURVE key curve_secretkey must be 40 characters of Z85")
	}
	derived, err := curve25519.X25519(k.secret[:], curve25519.Basepoint)
	if err != nil {
		return nil, err
	}
	k.public = [32]byte(derived)
	if given, _ := z85(public); public != "" && given != k.public {
		return nil, errors.New("the CURVE key curve_publickey does not belong to curve_secretkey")
	}
	return &k, nil
}

// z85 decodes a key. Z85 is Ascii85 in another alphabet.
func z85(text string) (key [32]byte, ok bool) {
	const alphabet = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"
	if len(text) != 40 || strings.Trim(text, alphabet) != "" {
		return key, false
	}
	digits := strings.Map(func(r rune) rune { return '!' + rune(strings.IndexRune(alphabet, r)) }, text)
	n, _, err := ascii85.Decode(key[:], []byte(digits), true)
	return key, err == nil && n == len(key)
}

// A cipher is the server's side of one CurveZMQ connection (ZeroMQ's RFC 26).
//
// zmq4 writes a frame's length before it encrypts, so it is used for the handshake alone.
// To it, each sealed frame is then a plain message of one frame.
type cipher struct {
	zmq4.Security // the null mechanism, whose Encrypt and Decrypt change nothing
	keys          *keyPair

	shared         [32]byte // from the two keys that last as long as the connection
	sent, received uint64   // the latest nonces; the writer has one, and the reader the other
}

// The flags inside a sealed frame.
const (
	sealedMore    = 1
	sealedCommand = 2
)

const messageName = "\x07MESSAGE"

var errCurve = errors.New("a CurveZMQ message is malformed, replayed or sealed with another key")

func nonce(prefix string, rest []byte) *[24]byte {
	return (*[24]byte)(append([]byte(prefix), rest...))
}

func random(n int) []byte {
	b := make([]byte, n)
	_, _ = rand.Read(b) // it never fails
	return b
}

// Type implements zmq4.Security.
func (*cipher) Type() zmq4.SecurityType { return zmq4.CurveSecurity }

// Handshake admits any client that knows the public key. Jupyter's heartbeat comes with a
// key of its own making, and the signatures of messages say who may run code.
func (c *cipher) Handshake(conn *zmq4.Conn, _ bool) error {
	const helloSize, padding, cookieSize, vouchSize = 194, 72, 96, 96
	hello, err := command(conn, "HELLO", helloSize)
	if err != nil {
		return err
	}
	if len(hello) != helloSize || hello[0] != 1 || hello[1] != 0 {
		return errCurve
	}
	client := [32]byte(hello[2+padding:])
	box.Precompute(&c.shared, &client, &c.keys.secret)
	if _, err := c.open("CurveZMQHELLO---", hello[2+padding+len(client):]); err != nil {
		return err
	}

	// The cookie lets a server forget the client until it answers. This one remembers.
	public, secret, err := box.GenerateKey(rand.Reader)
	if err != nil {
		return err
	}
	cookie, long := random(cookieSize), random(16)
	if err := conn.SendCmd("WELCOME", box.SealAfterPrecomputation(long, slices.Concat(public[:], cookie), nonce("WELCOME-", long), &c.shared)); err != nil {
		return err
	}

	initiate, err := command(conn, "INITIATE", cookieSize)
	if err != nil {
		return err
	}
	box.Precompute(&c.shared, &client, secret)
	body, err := c.open("CurveZMQINITIATE", initiate[cookieSize:])
	if err != nil || subtle.ConstantTimeCompare(initiate[:cookieSize], cookie) != 1 || len(body) < 32+vouchSize {
		return errCurve
	}
	lasting, vouch, metadata := [32]byte(body), body[32:32+vouchSize], body[32+vouchSize:]
	if vouched, ok := box.Open(nil, vouch[16:], nonce("VOUCH---", vouch[:16]), &lasting, secret); !ok || !bytes.HasPrefix(vouched, client[:]) {
		return errCurve
	}
	if err := conn.Peer.Meta.UnmarshalZMTP(metadata); err != nil {
		return err
	}
	if metadata, err = conn.Meta.MarshalZMTP(); err != nil {
		return err
	}
	return conn.SendCmd(zmq4.CmdReady, c.seal(nil, "CurveZMQREADY---", metadata))
}

// command returns the body of the next command, which has at least the given size.
func command(conn *zmq4.Conn, name string, least int) ([]byte, error) {
	cmd, err := conn.RecvCmd()
	if err == nil && (cmd.Name != name || len(cmd.Body) < least) {
		err = fmt.Errorf("%s: %w", name, errCurve)
	}
	return cmd.Body, err
}

// seal appends the next nonce and a box to out.
func (c *cipher) seal(out []byte, prefix string, plain []byte) []byte {
	c.sent++
	out = binary.BigEndian.AppendUint64(out, c.sent)
	return box.SealAfterPrecomputation(out, plain, nonce(prefix, out[len(out)-8:]), &c.shared)
}

// open undoes the client's seal. Its nonces must rise.
func (c *cipher) open(prefix string, sealed []byte) ([]byte, error) {
	if len(sealed) < 8 || binary.BigEndian.Uint64(sealed) <= c.received {
		return nil, errCurve
	}
	plain, ok := box.OpenAfterPrecomputation(nil, sealed[8:], nonce(prefix, sealed[:8]), &c.shared)
	if !ok {
		return nil, errCurve
	}
	c.received = binary.BigEndian.Uint64(sealed)
	return plain, nil
}

func (c *cipher) sendFrame(conn *zmq4.Conn, flags byte, frame []byte) error {
	return conn.SendMsg(zmq4.NewMsg(c.seal([]byte(messageName), "CurveZMQMESSAGES", append([]byte{flags}, frame...))))
}

func (c *cipher) send(conn *zmq4.Conn, m outgoing) error {
	if m.pong {
		return c.sendFrame(conn, sealedCommand, append([]byte("\x04PONG"), m.frames[0]...))
	}
	for i, frame := range m.frames {
		flags := byte(sealedMore)
		if i == len(m.frames)-1 {
			flags = 0
		}
		if err := c.sendFrame(conn, flags, frame); err != nil {
			return err
		}
	}
	return nil
}

// receive returns the next message. The guard sees only single frames, so the limits on a
// whole message are held here.
func (c *cipher) receive(conn *zmq4.Conn, g *guard) (frames [][]byte, err error) {
	for size := 0; size <= maxMessage && len(frames) < maxFrames; {
		m, err := conn.RecvMsg()
		if err != nil {
			return nil, err
		}
		sealed, named := bytes.CutPrefix(m.Frames[0], []byte(messageName))
		plain, err := c.open("CurveZMQMESSAGEC", sealed)
		switch {
		case err != nil || !named || len(m.Frames) != 1 || len(plain) == 0:
			return nil, errCurve
		case plain[0]&sealedCommand != 0:
			g.obey(plain[1:min(len(plain), maxCommand)])
			continue
		}
		if frames, size = append(frames, plain[1:]), size+len(plain)-1; plain[0]&sealedMore == 0 && size <= maxMessage {
			return frames, nil
		}
	}
	return nil, fmt.Errorf("a message is over the limit of %d bytes or %d frames", maxMessage, maxFrames)
}
