// Soak runs a long session of mixed cells and training steps, and reports whether
// memory and the time of a cell stay flat. It then times an MLP's training loop with
// no Scope, in turns with the same loop under Minimize.
//
//	go run ./tests/soak [-cells N] [-steps N] [-turns N]
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/gradbook/gradbook/internal/engine/lifetime"
	"github.com/gradbook/gradbook/internal/show/output"
	"github.com/gradbook/gradbook/interp"
	"github.com/gradbook/gradbook/kernel"
)

func main() {
	cells := flag.Int("cells", 5000, "how many cells to run")
	steps := flag.Int("steps", 100_000, "how many training steps to spread over them")
	turns := flag.Int("turns", 9, "how often to time each MLP loop")
	flag.Parse()
	out, errs := os.Stdout, os.Stderr // a session takes both over
	if err := run(out, *cells, *steps, *turns); err != nil {
		fmt.Fprintln(errs, "soak:", err)
		os.Exit(1)
	}
}

func run(out io.Writer, cells, steps, turns int) error {
	executor, err := interp.New()
	if err != nil {
		return err
	}
	s := &session{Executor: executor}
	defer s.Close()
	readings, err := s.soak(cells, steps)
	if err != nil {
		return err
	}
	report(out, readings)
	if turns < 1 {
		return nil
	}
	scoped, plain, err := s.compareLoops(turns)
	if err == nil {
		fmt.Fprintf(out, "an MLP step takes %v under Minimize and %v with no Scope: %.2f times as long\n",
			scoped.Round(time.Microsecond), plain.Round(time.Microsecond), plain.Seconds()/scoped.Seconds())
	}
	return err
}

type session struct {
	kernel.Executor
	count int
}

// run executes a cell and the sweep after it, and checks how it ended.
func (s *session) run(c cell) (time.Duration, error) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	s.count++
	start := time.Now()
	outcome := s.Execute(ctx, kernel.Cell{Code: c.code, ID: c.id, Number: s.count}, sink{cancel})
	s.Settle()
	switch failure := outcome.Failure; {
	case failure == nil && c.fails != "":
		return 0, fmt.Errorf("this cell did not fail:\n%s", c.code)
	case failure != nil && failure.Name != c.fails:
		return 0, fmt.Errorf("this cell failed:\n%s\n%s", c.code, strings.Join(failure.Traceback, "\n"))
	}
	return time.Since(start), nil
}

// A sink drops all output, and interrupts the cell when it shows the signal.
type sink struct{ interrupt func() }

func (s sink) Display(_ string, b output.Bundle) {
	if strings.Contains(b.Data["text/plain"], signal) {
		s.interrupt()
	}
}
func (sink) Stream(_, _ string)           {}
func (sink) Update(string, output.Bundle) {}
func (sink) Input(string) (string, error) { return "", errors.New("there is no input") }

// A reading is the state after one tenth of the session.
type reading struct {
	cells, steps   int
	memory         lifetime.Usage
	heap, resident int64
	cell           time.Duration // the mean over a round, with each cell at its best in this tenth
}

func (s *session) soak(cells, steps int) ([]reading, error) {
	if _, err := s.run(cell{code: setUp}); err != nil {
		return nil, err
	}
	length := len(round(0, 0))
	rounds := max((cells+length-1)/length, 2)
	stepsEach := (steps + rounds - 1) / rounds
	var readings []reading
	best := make([]time.Duration, length) // which other load on the machine disturbs least
	for i := 1; i <= rounds; i++ {
		for k, c := range round(i, stepsEach) {
			took, err := s.run(c)
			if err != nil {
				return nil, err
			}
			best[k] = min(cmp.Or(best[k], took), took)
		}
		if 10*i/rounds > 10*(i-1)/rounds {
			readings = append(readings, reading{i * length, i * stepsEach, lifetime.Report(), heap(), resident(), mean(best)})
			clear(best)
		}
	}
	return readings, nil
}

func heap() int64 {
	runtime.GC()
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}

// resident returns the process's resident memory, or 0 where there is no /proc.
func resident() int64 {
	text, _ := os.ReadFile("/proc/self/statm")
	if fields := strings.Fields(string(text)); len(fields) > 1 {
		pages, _ := strconv.ParseInt(fields[1], 10, 64)
		return pages * int64(os.Getpagesize())
	}
	return 0
}

func mean(times []time.Duration) (sum time.Duration) {
	for _, t := range times {
		sum += t
	}
	return sum / time.Duration(len(times))
}

func median(times []time.Duration) time.Duration {
	slices.Sort(times)
	return times[len(times)/2]
}

func report(out io.Writer, readings []reading) {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintln(w, "cells\tsteps\tlive bytes\tbuffers\tcached\tGo heap\tresident\ttime a cell\t")
	for _, r := range readings {
		fmt.Fprintf(w, "%d\t%d\t%d\t%d\t%s\t%s\t%s\t%v\t\n", r.cells, r.steps, r.memory.Live, r.memory.Buffers,
			lifetime.Size(r.memory.Cached), lifetime.Size(r.heap), lifetime.Size(r.resident), r.cell.Round(10*time.Microsecond))
	}
	w.Flush()
	first, last := readings[0], readings[len(readings)-1]
	fmt.Fprintf(out, "\ntensor memory grew by %d bytes, and Go's heap by %d bytes a cell\n",
		last.memory.Live-first.memory.Live, (last.heap-first.heap)/int64(last.cells-first.cells))
	fmt.Fprintf(out, "the last cells take %.2f times as long as the first\n", last.cell.Seconds()/first.cell.Seconds())
}

// compareLoops returns the median time of a step of each loop.
func (s *session) compareLoops(turns int) (scoped, plain time.Duration, err error) {
	if _, err := s.run(cell{code: setUpMLP}); err != nil {
		return 0, 0, err
	}
	var times [2][]time.Duration
	for range turns {
		for i, loop := range []string{scopedLoop, plainLoop} {
			took, err := s.run(cell{code: fmt.Sprintf(loop, loopSteps)})
			if err != nil {
				return 0, 0, err
			}
			times[i] = append(times[i], took/loopSteps)
		}
	}
	return median(times[0]), median(times[1]), nil
}
