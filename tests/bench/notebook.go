package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/pprof"
	"slices"
	"strings"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/show/output"
	"github.com/gradbook/gradbook/interp"
	"github.com/gradbook/gradbook/kernel"
)

// A notebook is gradbook's side of the contest. What its cells print is the reply.
type notebook struct {
	kernel.Executor
	replies io.Writer
	cells   int
}

// serve answers a contestant's requests by running cells.
func serve(device, profile string, requests io.Reader, replies io.Writer) error {
	d, err := devices.Open(device)
	if err != nil {
		return err
	}
	session, err := interp.New()
	if err != nil {
		return err
	}
	defer session.Close()
	if profile != "" {
		f, err := os.Create(profile)
		if err != nil {
			return err
		}
		defer f.Close()
		if err := pprof.StartCPUProfile(f); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}

	fmt.Fprintln(replies, d.Info().Description)
	n := &notebook{Executor: session, replies: replies}
	for lines := bufio.NewScanner(requests); lines.Scan(); {
		var request, name string
		var number, warmup int
		if _, err := fmt.Sscan(lines.Text(), &request, &name, &number, &warmup); err != nil {
			return fmt.Errorf("bad request %q: %w", lines.Text(), err)
		}
		i := slices.IndexFunc(workloads, func(w workload) bool { return w.name == name })
		if i < 0 {
			return fmt.Errorf("there is no workload %q", name)
		}
		loop := func(steps int) string { return fmt.Sprintf("for range %d {\n%s\n}\n", steps, workloads[i].step) }
		untimed, code := loop(warmup), loop(number)
		if request == "prepare" {
			n.replies = io.Discard
			err := errors.Join(n.run("%reset"), n.run(fmt.Sprintf("tensor.Use(%q)", device)))
			if n.replies = replies; err != nil {
				return err
			}
			untimed, code = "", fmt.Sprintf("const scale = %d\n%s", number, workloads[i].setup)
		}
		if err := n.run(untimed + "tensor.Sync()\nstart := time.Now()\n" + code + "\ntensor.Sync()\nfmt.Println(time.Since(start).Seconds())"); err != nil {
			return err
		}
	}
	return nil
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
	if name == output.Stdout {
		fmt.Fprint(n.replies, text)
	} else {
		fmt.Fprint(os.Stderr, text)
	}
}

func (*notebook) Display(string, output.Bundle) {}
func (*notebook) Update(string, output.Bundle)  {}
func (*notebook) Input(string) (string, error)  { return "", io.EOF }
