// Package wire moves signed Jupyter messages over ZeroMQ. It is not public API.
//
// The package listens for itself and takes only the handshake and the framing
// from zmq4, whose socket types let one silent, slow or malformed peer block or
// crash the process. Here each peer has its own reader, writer and queue, and
// whatever goes wrong with it closes that one connection.
package wire

import (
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
}

// ReadConnection reads and checks a connection file.
func ReadConnection(path string) (Connection, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return Connection{}, err
	}
	file := struct {
		Connection
		CurveKey string `json:"curve_secretkey"`
	}{Connection: Connection{Transport: "tcp", IP: "127.0.0.1"}}
	if err := json.Unmarshal(text, &file); err != nil {
		return Connection{}, fmt.Errorf("%s is not a Jupyter connection file: %w", path, err)
	}
	c := file.Connection
	switch {
	case c.Transport != "tcp" && c.Transport != "ipc":
		return c, fmt.Errorf("%s: the transport %q is neither tcp nor ipc", path, c.Transport)
	case c.IP == "":
		return c, fmt.Errorf("%s: the ip is empty", path)
	case min(c.ShellPort, c.ControlPort, c.StdinPort, c.IOPubPort, c.HeartbeatPort) <= 0:
		return c, fmt.Errorf("%s must give shell_port, control_port, stdin_port, iopub_port and hb_port", path)
	case file.CurveKey != "":
		return c, fmt.Errorf("%s asks for CURVE encryption, which this kernel lacks; use the ipc transport instead", path)
	}
	return c, nil
}

// An Address is where one channel listens, in the terms of package net.
type Address struct{ Network, Name string }

// Address returns the address of one of the connection's ports.
func (c Connection) Address(port int) Address {
	if c.Transport == "ipc" {
		return Address{"unix", fmt.Sprintf("%s-%d", c.IP, port)}
	}
	host := c.IP
	if host == "*" { // ZeroMQ's name for every interface
		host = ""
	}
	return Address{"tcp", net.JoinHostPort(host, strconv.Itoa(port))}
}
