// Package wire moves signed Jupyter messages over ZeroMQ. It is not public API.
//
// The package listens for itself and takes only the handshake and the framing
// from zmq4, whose socket types let one silent, slow or malformed peer block or
// crash the process. Here each peer has its own reader, writer and queue, and
// whatever goes wrong with it closes that one connection.
package wire

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"strconv"
)

// A Connection is the content of the file that Jupyter hands to a kernel.
type Connection struct {
	Transport       string `json:"transport"`
	IP              string `json:"ip"`
	ShellPort       int    `json:"shell_port"`
	ControlPort     int    `json:"control_port"`
	StdinPort       int    `json:"stdin_port"`
	IOPubPort       int    `json:"iopub_port"`
	HeartbeatPort   int    `json:"hb_port"`
	Key             string `json:"key"`
	SignatureScheme string `json:"signature_scheme"`

	keys         *keyPair      // set if the channels are encrypted
	registration *registration // set if the kernel chooses its ports
}

// ReadConnection reads and checks a connection file, or a registration file, which leaves
// the ports to the kernel.
func ReadConnection(path string) (Connection, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return Connection{}, err
	}
	file := struct {
		Connection
		CurvePublic      string      `json:"curve_publickey"`
		CurveSecret      string      `json:"curve_secretkey"`
		KernelID         string      `json:"kernel_id"`
		RegistrationIP   string      `json:"registration_ip"`
		RegistrationPort json.Number `json:"registration_port"` // a number or a string
		IP               *string     `json:"ip"`
	}{Connection: Connection{Transport: "tcp"}}
	if err := json.Unmarshal(text, &file); err != nil {
		return Connection{}, fmt.Errorf("%s is not a Jupyter connection file: %w", path, err)
	}
	c := file.Connection
	if c.IP = cmp.Or(file.RegistrationIP, "127.0.0.1"); file.IP != nil {
		c.IP = *file.IP
	}
	if c.keys, err = readKeys(file.CurvePublic, file.CurveSecret); err != nil {
		return c, fmt.Errorf("%s: %w", path, err)
	}
	switch {
	case c.Transport != "tcp" && c.Transport != "ipc":
		return c, fmt.Errorf("%s: the transport %q is neither tcp nor ipc", path, c.Transport)
	case c.IP == "":
		return c, fmt.Errorf("%s: the ip is empty", path)
	case file.RegistrationPort != "":
		port, err := strconv.ParseUint(file.RegistrationPort.String(), 10, 16)
		if err != nil || port == 0 {
			return c, fmt.Errorf("%s: the registration_port %s is not a port", path, file.RegistrationPort)
		}
		launcher := Connection{Transport: c.Transport, IP: cmp.Or(file.RegistrationIP, c.IP)}
		c.registration = &registration{file.KernelID, launcher.Address(int(port))}
		c.choosePorts()
	case min(c.ShellPort, c.ControlPort, c.StdinPort, c.IOPubPort, c.HeartbeatPort) <= 0:
		return c, fmt.Errorf("%s must give shell_port, control_port, stdin_port, iopub_port and hb_port, or a registration_port", path)
	}
	return c, nil
}

// An Address is where one channel listens, in the terms of package net.
type Address struct {
	Network, Name string
	keys          *keyPair // set if peers must speak CurveZMQ
}

// Address returns the address of one of the connection's ports.
func (c Connection) Address(port int) Address {
	if c.Transport == "ipc" {
		return Address{"unix", fmt.Sprintf("%s-%d", c.IP, port), c.keys}
	}
	host := c.IP
	if host == "*" { // ZeroMQ's name for every interface
		host = ""
	}
	return Address{"tcp", net.JoinHostPort(host, strconv.Itoa(port)), c.keys}
}
