//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/gradbook/gradbook/internal/show/output"
	"github.com/gradbook/gradbook/interp"
	"github.com/gradbook/gradbook/kernel"
)

type growthCase struct {
	sizes [2]int
	cells []cell
}

type cell struct {
	code         string
	measure      bool
	title        string
	time, memory float64 // bounds on the ratios, or 0
}

// A figure is what one cell took, its end included.
type figure struct{ Seconds, MiB float64 }

func (c *growthCase) measured() []cell {
	return slices.DeleteFunc(slices.Clone(c.cells), func(c cell) bool { return !c.measure })
}

func load(name string) (*growthCase, error) {
	text, err := files.ReadFile("cases/" + name + ".txt")
	if err != nil {
		return nil, err
	}
	c := new(growthCase)
	for _, part := range strings.Split(string(text), "\n== ")[1:] {
		header, code, _ := strings.Cut(part, "\n")
		switch kind, options, _ := strings.Cut(header, " "); kind {
		case "sizes":
			_, err = fmt.Sscan(options, &c.sizes[0], &c.sizes[1])
		case "cell", "measure":
			next := cell{code: code, measure: kind == "measure"}
			err = next.set(options)
			c.cells = append(c.cells, next)
		default:
			err = errors.New("unknown header")
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %q: %w", name, header, err)
		}
	}
	if c.sizes[1] <= c.sizes[0] || len(c.measured()) == 0 {
		return nil, fmt.Errorf("%s needs two rising sizes and a cell to measure", name)
	}
	return c, nil
}

func (c *cell) set(options string) (err error) {
	for option := range strings.FieldsSeq(options) {
		name, value, _ := strings.Cut(option, "=")
		if bound := (map[string]*float64{"time": &c.time, "memory": &c.memory})[name]; bound == nil || value == "" {
			c.title = strings.TrimSpace(c.title + " " + option)
		} else if *bound, err = strconv.ParseFloat(value, 64); err != nil {
			return err
		}
	}
	return nil
}

// play runs the cells in a temporary folder.
func play(c *growthCase, size int) (figures []figure, err error) {
	dir, err := os.MkdirTemp("", "gradbook-growth-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	session, err := interp.New()
	if err := errors.Join(err, os.Chdir(dir)); err != nil {
		return nil, err
	}
	defer session.Close()
	for i, cell := range append([]cell{{code: fmt.Sprint("const n = ", size)}}, c.cells...) {
		if cell.measure {
			debug.FreeOSMemory()
			check(os.WriteFile("/proc/self/clear_refs", []byte("5"), 0)) // lowers the peak to what is held now
		}
		before := now()
		outcome := session.Execute(context.Background(), kernel.Cell{Code: cell.code, Number: i + 1}, sink{})
		if session.Settle(); outcome.Failure != nil {
			return nil, errors.New(strings.Join(outcome.Failure.Traceback, "\n"))
		}
		if after := now(); cell.measure {
			figures = append(figures, figure{after.Seconds - before.Seconds, after.MiB - before.MiB})
		}
	}
	return figures, nil
}

// now returns the processor time so far, and the peak memory.
func now() figure {
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	_, peak, _ := strings.Cut(string(must(os.ReadFile("/proc/self/status"))), "VmHWM:")
	kib := must(strconv.ParseFloat(strings.Fields(peak)[0], 64))
	return figure{time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds(), kib / 1024}
}

// A sink passes a cell's text on to the standard error, which is shown if the case fails.
type sink struct{}

func (sink) Stream(_, text string)         { fmt.Fprint(os.Stderr, text) }
func (sink) Display(string, output.Bundle) {}
func (sink) Update(string, output.Bundle)  {}
func (sink) Input(string) (string, error)  { return "", io.EOF }
