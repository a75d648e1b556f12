package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// A request is code in the contestant's language. Setup runs once. Then the step runs
// Warmup times that are not timed, and Steps times that are. For as long as less than
// Budget seconds have passed, it runs again, twice as many times. It does so too until it has
// run four times over, unless that takes long.
type request struct {
	Reset  bool    `json:"reset"` // first forget what earlier requests made
	Setup  string  `json:"setup"`
	Step   string  `json:"step"`
	Warmup int     `json:"warmup"`
	Steps  int     `json:"steps"`
	Budget float64 `json:"budget"`
}

// A reply has the least seconds that a step took, or says why the code failed.
type reply struct {
	Seconds float64 `json:"seconds"`
	Failure string  `json:"failure"`
}

// errFailed marks code that failed in a contestant, which can take more requests.
var errFailed = errors.New("failed")

// A contestant is a process that first describes itself in one line. Then it answers
// each request with a reply, each a line of JSON.
type contestant struct {
	name, description string
	scale             int
	python            bool

	cmd      *exec.Cmd
	requests io.WriteCloser
	replies  *bufio.Scanner
	steps    int       // in one turn
	times    []float64 // seconds a step, for each turn
}

// start starts the process. Settings that would hold OpenBLAS back are removed.
func (c *contestant) start(env []string, command ...string) error {
	c.cmd = exec.Command(command[0], command[1:]...)
	c.cmd.Env = append(slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "OPENBLAS_CORETYPE=") || strings.HasPrefix(v, "OPENBLAS_L2_SIZE=")
	}), env...)
	c.cmd.Stderr = os.Stderr
	stdout, err := c.cmd.StdoutPipe()
	if err == nil {
		c.requests, err = c.cmd.StdinPipe()
	}
	if err == nil {
		err = c.cmd.Start()
	}
	if err != nil {
		return fmt.Errorf("starting %s: %w", c.name, err)
	}
	c.replies = bufio.NewScanner(stdout)
	if c.description, err = c.line(); err != nil {
		c.stop()
	}
	return err
}

func (c *contestant) stop() {
	c.requests.Close()
	_ = c.cmd.Wait() // it has printed its own error, and line has reported it
}

func (c *contestant) line() (string, error) {
	if !c.replies.Scan() {
		return "", fmt.Errorf("%s ended early", c.name)
	}
	return c.replies.Text(), nil
}

// ask returns the seconds that a step took.
func (c *contestant) ask(r request) (float64, error) {
	if err := json.NewEncoder(c.requests).Encode(r); err != nil {
		return 0, fmt.Errorf("asking %s: %w", c.name, err)
	}
	line, err := c.line()
	if err != nil {
		return 0, err
	}
	var answer reply
	if err := json.Unmarshal([]byte(line), &answer); err != nil {
		return 0, fmt.Errorf("%s answered %q: %w", c.name, line, err)
	}
	if answer.Failure != "" {
		return 0, fmt.Errorf("%s %w: %s", c.name, errFailed, answer.Failure)
	}
	return answer.Seconds, nil
}

// code returns a workload in the contestant's language.
func (c *contestant) code(w workload) (setup, step string) {
	if c.python {
		return fmt.Sprintf("step = peer.prepare(%q, %d)", w.name, c.scale), "step()"
	}
	return fmt.Sprintf("const scale = %d\n%s", c.scale, w.setup), w.step
}

// warm sets a workload up, and runs it until it knows how many steps fill a turn.
func (c *contestant) warm(w workload, turn time.Duration) error {
	setup, step := c.code(w)
	seconds, err := c.ask(request{Reset: true, Setup: setup, Step: step, Warmup: 1, Steps: 1, Budget: turn.Seconds() / 2})
	c.times, c.steps = nil, max(1, int(turn.Seconds()/max(seconds, 1e-6)))
	return err
}

// takeTurn times some steps, after a few that wake the threads and fill the caches.
func (c *contestant) takeTurn(w workload) error {
	_, step := c.code(w)
	seconds, err := c.ask(request{Step: step, Warmup: 1 + c.steps/8, Steps: c.steps})
	c.times = append(c.times, seconds)
	return err
}

func median(xs []float64) float64 {
	xs = slices.Sorted(slices.Values(xs))
	return (xs[(len(xs)-1)/2] + xs[len(xs)/2]) / 2
}

// over returns c's time over another's: the median of the rounds, since the speed of
// a machine drifts from one round to the next.
func (c *contestant) over(other *contestant) float64 {
	ratios := make([]float64, len(c.times))
	for i := range ratios {
		ratios[i] = c.times[i] / other.times[i]
	}
	return median(ratios)
}
