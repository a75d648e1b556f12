// Command bench times steps typed in a cell, in turns with PyTorch and with NumPy's BLAS,
// and prints the ratios as Markdown. It is not public API.
//
//	go run ./tests/bench [flags] [WORKLOAD...]
//	go run ./tests/bench -sweep [flags] [PATTERN...]
//	go run ./tests/bench -ranks MPIEXEC
package main

import (
	"cmp"
	_ "embed"
	"flag"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/gradbook/gradbook/devices/cpu"
)

//go:embed peer.py
var peer string

type options struct {
	device, python, numpy, profile, mpiexec string
	rounds, worst                           int
	turn, rest, budget                      time.Duration
	scaling, avx2, cpuTime, sweep           bool
	names                                   []string
}

func main() {
	var o options
	flag.StringVar(&o.device, "device", "cpu", "the `device` to run on")
	flag.StringVar(&o.python, "python", cmp.Or(os.Getenv("GRADBOOK_TEST_PYTHON"), "python3"), "a `python` that has PyTorch, or \"\" for no peers")
	flag.StringVar(&o.numpy, "numpy", "", "a `python` whose NumPy uses OpenBLAS, to time beside the matrix products")
	flag.StringVar(&o.profile, "profile", "", "write a CPU profile of gradbook's turns to this `file`")
	flag.IntVar(&o.rounds, "rounds", 5, "turns that each contestant takes")
	flag.DurationVar(&o.turn, "turn", 250*time.Millisecond, "the length of a turn")
	flag.DurationVar(&o.rest, "rest", 250*time.Millisecond, "the pause after PyTorch's turn, in which its spinning threads fall asleep")
	flag.BoolVar(&o.scaling, "scaling", false, "also run ten times the batch, on the CPU")
	flag.BoolVar(&o.avx2, "avx2", true, "also run the AVX2 kernels, where AVX-512 is the default")
	flag.BoolVar(&o.cpuTime, "cputime", false, "give each contestant one thread and count its CPU time, which suits a busy machine")
	flag.BoolVar(&o.sweep, "sweep", false, "time each operation and layer whose name, dtype and size match all the arguments")
	flag.DurationVar(&o.budget, "budget", 5*time.Millisecond, "the least time for which the sweep runs a case")
	flag.IntVar(&o.worst, "worst", 20, "how many of the sweep's cases to list")
	flag.StringVar(&o.mpiexec, "ranks", "", "time gpt-small on one rank and on two of this `mpiexec`, beside DistributedDataParallel")
	serving := flag.Bool("serve", false, "be a contestant; the benchmark starts itself so")
	flag.Parse()
	o.names = flag.Args()

	var err error
	switch {
	case *serving:
		err = serve(o, os.Stdin, os.Stdout)
	case o.mpiexec != "":
		err = scaleOut(o, os.Stdout)
	case o.sweep:
		err = sweep(o, os.Stdout)
	default:
		err = contest(o, os.Stdout)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// A field is the contestants. All but ours may be nil.
type field struct {
	ours, torch, blas, avx2, tenfold *contestant

	all []*contestant
	cpu *cpu.Device // measures the machine's limits, when the contest is on the CPU
}

// start starts the contestants and names them. The caller must stop them, even if it fails.
func (f *field) start(o options, out io.Writer) error {
	self, err := os.Executable()
	var threads []string
	if o.cpuTime {
		threads = []string{"GOMAXPROCS=1", "OMP_NUM_THREADS=1", "MKL_NUM_THREADS=1", "OPENBLAS_NUM_THREADS=1"}
	}
	enter := func(wanted bool, c *contestant, env []string, command ...string) *contestant {
		if !wanted || err != nil {
			return nil
		}
		if err = c.start(append(env, threads...), command...); err != nil {
			return nil
		}
		f.all = append(f.all, c)
		if c.scale == 1 {
			fmt.Fprintf(out, "- %s: %s\n", c.name, c.description)
		}
		return c
	}
	onCPU, clock := o.device == "cpu", strconv.FormatBool(o.cpuTime)
	if onCPU && err == nil {
		f.cpu, err = cpu.New(os.Getenv(cpu.PathVariable))
	}
	wide := f.cpu != nil && strings.HasPrefix(f.cpu.Path(), "avx512")
	f.ours = enter(true, &contestant{name: "gradbook", scale: 1}, nil, self, "-serve", "-cputime="+clock, "-device", o.device, "-profile", o.profile)
	f.avx2 = enter(o.avx2 && wide, &contestant{name: "AVX2", scale: 1}, []string{cpu.PathVariable + "=avx2"}, self, "-serve", "-cputime="+clock)
	f.tenfold = enter(o.scaling && onCPU, &contestant{name: "10× batch", scale: 10}, nil, self, "-serve", "-cputime="+clock)
	f.torch = enter(o.python != "", &contestant{name: "PyTorch", scale: 1, python: true}, nil, o.python, "-c", peer, "torch", o.device, clock)
	f.blas = enter(o.numpy != "" && onCPU, &contestant{name: "BLAS", scale: 1, python: true}, nil, o.numpy, "-c", peer, "numpy", o.device, clock)
	return err
}

func (f *field) stop() {
	for _, c := range f.all {
		c.stop()
	}
}

// restAfter waits until a peer's threads have stopped spinning. Ours spin for far less.
func (o options) restAfter(c *contestant) {
	if c.python && !o.cpuTime {
		time.Sleep(o.rest)
	}
}

func printRow(out io.Writer, cells ...string) {
	fmt.Fprintf(out, "| %s |\n", strings.Join(cells, " | "))
}

func printHeader(out io.Writer, cells ...string) {
	fmt.Fprintln(out)
	printRow(out, cells...)
	fmt.Fprintln(out, strings.Repeat("|---", len(cells))+"|")
}

// figure gives three significant digits, with no exponent.
func figure(x float64) string {
	rounded, _ := strconv.ParseFloat(fmt.Sprintf("%.3g", x), 64) // it has just been printed
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}
