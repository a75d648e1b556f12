package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"runtime/pprof"
	"strconv"
	"strings"
	"time"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/show/output"
	"github.com/gradbook/gradbook/interp"
	"github.com/gradbook/gradbook/kernel"
)

// A notebook is gradbook's side of the contest. Its cells print how many steps they have
// done since they last printed, and it reads the clock each time.
type notebook struct {
	kernel.Executor
	device  string
	cells   int
	clock   func() time.Duration
	printed time.Duration
	fastest float64
}

// serve answers a contestant's requests by running cells.
func serve(o options, requests io.Reader, replies io.Writer) error {
	d, err := devices.Open(o.device)
	if err != nil {
		return err
	}
	session, err := interp.New()
	if err != nil {
		return err
	}
	defer session.Close()
	if o.profile != "" {
		f, err := os.Create(o.profile)
		if err != nil {
			return err
		}
		defer f.Close()
		if err := pprof.StartCPUProfile(f); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	start := time.Now()
	n := &notebook{Executor: session, device: o.device, clock: func() time.Duration { return time.Since(start) }}
	if o.cpuTime {
		if _, err := processorTime(); err != nil {
			return err
		}
		n.clock = func() time.Duration {
			t, _ := processorTime() // it has worked once
			return t
		}
	}

	fmt.Fprintln(replies, d.Info().Description)
	for in, out := json.NewDecoder(requests), json.NewEncoder(replies); in.More(); {
		var r request
		if err := in.Decode(&r); err != nil {
			return err
		}
		var answer reply
		if answer.Seconds, err = n.answer(r); err != nil {
			answer.Failure = err.Error()
		}
		if err := out.Encode(answer); err != nil {
			return err
		}
	}
	return nil
}

const timingCell = `%s
for steps, timed, start := %d, 0, time.Now(); ; {
	for range steps {
		%s
	}
	tensor.Sync()
	fmt.Println(timed)
	if passed := time.Since(start).Seconds(); timed > 0 && passed >= %g && (timed >= 4 || passed >= 0.1) {
		break
	}
	timed = max(%d, 2*timed)
	steps = timed
}`

func (n *notebook) answer(r request) (seconds float64, err error) {
	if r.Reset {
		if err := errors.Join(n.run("%reset"), n.run(fmt.Sprintf("tensor.Use(%q)", n.device))); err != nil {
			return 0, err
		}
	}
	if r.Steps == 0 {
		return 0, n.run(r.Setup)
	}
	n.fastest = math.MaxFloat64
	err = n.run(fmt.Sprintf(timingCell, r.Setup, r.Warmup, r.Step, r.Budget, r.Steps))
	return n.fastest, err
}

func (n *notebook) run(code string) error {
	n.cells++
	outcome := n.Execute(context.Background(), kernel.Cell{Code: code, Number: n.cells}, n)
	n.Settle()
	if f := outcome.Failure; f != nil {
		return errors.New(strings.Join(f.Traceback, "\n"))
	}
	return nil
}

func (n *notebook) Stream(name, text string) {
	steps, err := strconv.Atoi(strings.TrimSpace(text))
	if name != output.Stdout || err != nil {
		fmt.Fprint(os.Stderr, text)
		return
	}
	now := n.clock()
	if steps > 0 && now > n.printed {
		n.fastest = min(n.fastest, (now-n.printed).Seconds()/float64(steps))
	}
	n.printed = now
}

func (*notebook) Display(string, output.Bundle) {}
func (*notebook) Update(string, output.Bundle)  {}
func (*notebook) Input(string) (string, error)  { return "", io.EOF }
