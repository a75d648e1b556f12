package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A contestant is a process that first describes itself in one line. Then it answers
// each of these requests with the seconds that it took:
//
//	prepare WORKLOAD SCALE 0    set the workload up, with SCALE times the batch
//	run WORKLOAD COUNT WARMUP   do WARMUP steps that are not timed, then COUNT steps
type contestant struct {
	name, description string
	scale             int

	cmd      *exec.Cmd
	requests io.WriteCloser
	replies  *bufio.Scanner
	steps    int       // in one turn
	times    []float64 // seconds a step, for each turn
}

// start starts a contestant. Settings that would hold OpenBLAS back are removed.
func start(name string, scale int, env []string, command ...string) (*contestant, error) {
	c := &contestant{name: name, scale: scale, cmd: exec.Command(command[0], command[1:]...)}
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
		return nil, fmt.Errorf("starting %s: %w", name, err)
	}
	c.replies = bufio.NewScanner(stdout)
	if c.description, err = c.reply(); err != nil {
		c.stop()
		return nil, err
	}
	return c, nil
}

func (c *contestant) stop() {
	c.requests.Close()
	_ = c.cmd.Wait() // it has printed its own error, and reply has reported it
}

func (c *contestant) reply() (string, error) {
	if !c.replies.Scan() {
		return "", fmt.Errorf("%s ended early", c.name)
	}
	return c.replies.Text(), nil
}

func (c *contestant) ask(request, workload string, number, warmup int) (seconds float64, err error) {
	fmt.Fprintln(c.requests, request, workload, number, warmup)
	reply, err := c.reply()
	if err != nil {
		return 0, err
	}
	return strconv.ParseFloat(reply, 64)
}

// warm sets a workload up, and runs it until it knows how many steps fill a turn.
func (c *contestant) warm(workload string, turn time.Duration) error {
	_, err := c.ask("prepare", workload, c.scale, 0)
	c.times = nil
	for steps, seconds := 1, 0.0; err == nil && (steps <= 2 || seconds < turn.Seconds()/2); steps *= 2 {
		seconds, err = c.ask("run", workload, steps, 0)
		c.steps = max(2, int(turn.Seconds()/max(seconds, 1e-6)*float64(steps)))
	}
	return err
}

// takeTurn times some steps, after a few that wake the threads and fill the caches.
func (c *contestant) takeTurn(workload string) error {
	seconds, err := c.ask("run", workload, c.steps, 2+c.steps/8)
	c.times = append(c.times, seconds/float64(c.steps))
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
