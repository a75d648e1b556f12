// Command bench times training steps typed in a cell, in turns with PyTorch and with
// NumPy's BLAS, and prints the ratios. It is not public API.
//
//	go run ./tests/bench [flags] [WORKLOAD...]
package main

import (
	"cmp"
	_ "embed"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/gradbook/gradbook/devices/cpu"
)

//go:embed peer.py
var peer string

type options struct {
	device, python, numpy, profile string
	rounds                         int
	turn, rest                     time.Duration
	scaling                        bool
	names                          []string
}

func main() {
	var o options
	flag.StringVar(&o.device, "device", "cpu", "the `device` to run on")
	flag.StringVar(&o.python, "python", cmp.Or(os.Getenv("GRADBOOK_TEST_PYTHON"), "python3"), "a `python` that has PyTorch, or \"\" for no peers")
	flag.StringVar(&o.numpy, "numpy", "", "a `python` whose NumPy uses OpenBLAS (default: that of -python)")
	flag.StringVar(&o.profile, "profile", "", "write a CPU profile of gradbook's turns to this `file`")
	flag.IntVar(&o.rounds, "rounds", 9, "turns that each contestant takes")
	flag.DurationVar(&o.turn, "turn", 400*time.Millisecond, "the length of a turn")
	flag.DurationVar(&o.rest, "rest", 250*time.Millisecond, "the pause between turns, in which spinning threads fall asleep")
	flag.BoolVar(&o.scaling, "scaling", true, "also run ten times the batch, on the CPU")
	serving := flag.Bool("serve", false, "be a contestant; the benchmark starts itself so")
	flag.Parse()
	o.names = flag.Args()

	var err error
	if *serving {
		err = serve(o.device, o.profile, os.Stdin, os.Stdout)
	} else {
		err = run(o, os.Stdout)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (o options) workloads() (chosen []workload, err error) {
	var known []string
	for _, w := range workloads {
		known = append(known, w.name)
		if slices.Contains(o.names, w.name) || (len(o.names) == 0 && (!w.gpuOnly || o.device != "cpu")) {
			chosen = append(chosen, w)
		}
	}
	for _, name := range o.names {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("there is no workload %q: they are %s", name, strings.Join(known, ", "))
		}
	}
	return chosen, nil
}

// A field is the contestants. All but ours may be nil.
type field struct {
	ours, torch, blas, avx2, tenfold *contestant

	all []*contestant
	cpu *cpu.Device // measures the peak, when the contest is on the CPU
}

func (f *field) start(o options) error {
	self, err := os.Executable()
	enter := func(slot **contestant, wanted bool, name string, scale int, env []string, command ...string) {
		if wanted && err == nil {
			if *slot, err = start(name, scale, env, command...); err == nil {
				f.all = append(f.all, *slot)
			}
		}
	}
	onCPU := o.device == "cpu"
	if onCPU && err == nil {
		f.cpu, err = cpu.New(os.Getenv(cpu.PathVariable))
	}
	enter(&f.ours, true, "gradbook", 1, nil, self, "-serve", "-device", o.device, "-profile", o.profile)
	enter(&f.torch, o.python != "", "PyTorch", 1, nil, o.python, "-c", peer, "torch", o.device)
	enter(&f.blas, o.python != "" && onCPU, "BLAS", 1, nil, cmp.Or(o.numpy, o.python), "-c", peer, "numpy", o.device)
	enter(&f.avx2, f.cpu != nil && f.cpu.Path() == "avx512", "AVX2", 1, []string{cpu.PathVariable + "=avx2"}, self, "-serve")
	enter(&f.tenfold, onCPU && o.scaling, "10× batch", 10, nil, self, "-serve")
	return err
}

func run(o options, out io.Writer) error {
	chosen, err := o.workloads()
	if err != nil {
		return err
	}
	if o.rounds < 1 {
		return fmt.Errorf("-rounds is %d, and must be at least 1", o.rounds)
	}
	var f field
	defer func() {
		for _, c := range f.all {
			c.stop()
		}
	}()
	if err := f.start(o); err != nil {
		return err
	}
	for _, c := range f.all {
		if c != f.tenfold {
			fmt.Fprintf(out, "%s: %s\n", c.name, c.description)
		}
	}
	fmt.Fprint(out, "\nTimes are ms a step. A ratio is the time before it over gradbook's.\n\n")
	printRow(out, "workload", "gradbook", "PyTorch", "ratio", "BLAS", "ratio", "AVX2", "ratio", "10× batch", "ratio", "GFLOP/s", "of peak")
	for _, w := range chosen {
		if err := f.contest(o, w, out); err != nil {
			return fmt.Errorf("%s: %w", w.name, err)
		}
	}
	return nil
}

func (f *field) contest(o options, w workload, out io.Writer) error {
	playing := slices.DeleteFunc(slices.Clone(f.all), func(c *contestant) bool { return c == f.blas && !strings.HasPrefix(w.name, "matmul") })
	for _, c := range playing {
		if err := c.warm(w.name, o.turn); err != nil {
			return err
		}
	}
	var peaks []float64
	for range o.rounds {
		for _, c := range playing {
			time.Sleep(o.rest)
			if err := c.takeTurn(w.name); err != nil {
				return err
			}
			if c == f.ours && f.cpu != nil {
				peak, err := f.cpu.Peak()
				if err != nil {
					return err
				}
				peaks = append(peaks, peak)
			}
		}
	}

	ms := func(c *contestant) string { return fmt.Sprintf("%.4g", 1e3*median(c.times)) }
	cells := []string{w.name, ms(f.ours)}
	for _, c := range []*contestant{f.torch, f.blas, f.avx2, f.tenfold} {
		if slices.Contains(playing, c) {
			cells = append(cells, ms(c), fmt.Sprintf("%.2f", c.over(f.ours)))
		} else {
			cells = append(cells, "-", "-")
		}
	}
	rate, share := "-", "-"
	if achieved := w.flops / median(f.ours.times); w.flops > 0 {
		if rate = fmt.Sprintf("%.0f", achieved/1e9); peaks != nil && peaks[0] > 0 {
			share = fmt.Sprintf("%.0f%% of %.0f", 100*achieved/slices.Max(peaks), slices.Max(peaks)/1e9)
		}
	}
	printRow(out, append(cells, rate, share)...)
	return nil
}

func printRow(out io.Writer, cells ...string) {
	widths := []int{-11, 9, 9, 6, 7, 6, 7, 6, 10, 6, 8, 12}
	for i, cell := range cells {
		if i > 0 { // apart even when a figure fills its column
			cell = " " + cell
		}
		fmt.Fprintf(out, "%*s", widths[i], cell)
	}
	fmt.Fprintln(out)
}
