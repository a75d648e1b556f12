package wire

import (
	"bytes"
	"crypto/hmac"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/go-zeromq/zmq4"
)

// registrationTime is how long the launcher has to acknowledge the kernel.
const registrationTime = 30 * time.Second

// A registration is where a launcher waits to hear which ports the kernel chose.
type registration struct {
	kernelID string
	at       Address
}

func (c *Connection) ports() map[string]*int {
	return map[string]*int{
		"shell_port": &c.ShellPort, "control_port": &c.ControlPort, "stdin_port": &c.StdinPort,
		"iopub_port": &c.IOPubPort, "hb_port": &c.HeartbeatPort,
	}
}

// choosePorts leaves the choice to the system, but for ipc, where a port is the end of a
// file's name.
func (c *Connection) choosePorts() {
	taken := map[int]bool{}
	for _, port := range c.ports() {
		for *port = 0; c.Transport == "ipc" && *port == 0; {
			n := 1 + rand.IntN(65535)
			if _, err := os.Lstat(c.Address(n).Name); err != nil && !taken[n] {
				*port, taken[n] = n, true
			}
		}
	}
}

// Port returns the port that the socket is bound to, which was asked for as given.
func (l *listener) Port(given int) int {
	if at, ok := l.net.Addr().(*net.TCPAddr); ok {
		return at.Port
	}
	return given
}

// Register tells the launcher of a kernel that was given a registration file its ports,
// and waits for the acknowledgement. After a connection file it does nothing.
func (s *Session) Register(c Connection) error {
	if c.registration == nil {
		return nil
	}
	content := map[string]string{"kernel_id": c.registration.kernelID}
	for name, port := range c.ports() {
		content[name] = strconv.Itoa(*port)
	}
	if err := s.exchange(c.registration.at, marshal(content)); err != nil {
		return fmt.Errorf("cannot register with the launcher at %s: %w", c.registration.at.Name, err)
	}
	return nil
}

// exchange sends content, and checks the answer. Each is a signature and one part, with no header.
func (s *Session) exchange(at Address, content []byte) error {
	conn, err := net.DialTimeout(at.Network, at.Name, registrationTime)
	if err != nil {
		return err
	}
	p, err := Open(conn, zmq4.Dealer, "")
	if err != nil {
		return err
	}
	defer p.Close(0)
	if err := conn.SetDeadline(time.Now().Add(registrationTime)); err != nil {
		return err
	}
	frames := [][]byte{delimiter, s.sign([][]byte{content}), content}
	if p.conn.Peer.Meta["Socket-Type"] == string(zmq4.Rep) { // which takes only what comes in an envelope
		frames = slices.Insert(frames, 0, nil)
	}
	p.Send(frames)
	if frames, err = p.Receive(); err != nil {
		return fmt.Errorf("no acknowledgement came: %w", err)
	}
	i := slices.IndexFunc(frames, func(f []byte) bool { return bytes.Equal(f, delimiter) })
	if i < 0 || len(frames) < i+3 || len(s.key) > 0 && !hmac.Equal(frames[i+1], s.sign(frames[i+2:i+3])) {
		return errors.New("the acknowledgement is not signed with the key of the registration file")
	}
	return nil
}
