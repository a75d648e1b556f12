package cli

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/gradbook/gradbook/install"
	"github.com/gradbook/gradbook/internal/ranks"
	"github.com/gradbook/gradbook/internal/ranks/mpi"
	"github.com/gradbook/gradbook/kernel/child"
	"github.com/gradbook/gradbook/kernel/headless"
)

const deviceVariable = "GRADBOOK_DEVICE"

func (p *Program) run(args []string) error {
	o := headless.Options{Tolerance: headless.DefaultTolerance, Stdin: p.Stdin, Stdout: p.Stdout, Stderr: p.Stderr}
	launch := ranks.Launched()
	o.Launched, o.Rank = launch.Size != 1, launch.Rank
	var device string
	files, err := parse(args, 1, func(f *flag.FlagSet) {
		f.Func("o", "", pathFlag(&o.Output))
		f.Func("output", "", pathFlag(&o.Output))
		f.Func("junit", "", pathFlag(&o.JUnit))
		f.Func("figures", "", pathFlag(&o.Figures))
		f.Func("p", "", func(s string) error {
			name, value, ok := strings.Cut(s, "=")
			if !ok || name == "" {
				return errors.New("write it as NAME=VALUE")
			}
			o.Parameters = append(o.Parameters, headless.Parameter{Name: name, Value: value})
			return nil
		})
		f.Func("timeout", "", func(s string) (err error) {
			if _, err := strconv.ParseFloat(s, 64); err == nil {
				s += "s" // seconds, as nbconvert and papermill take them
			}
			if o.Timeout, err = time.ParseDuration(s); err != nil || o.Timeout < 0 {
				return errors.New("write it as 90s, 10m or 1h30m")
			}
			return nil
		})
		f.Func("tolerance", "", func(s string) (err error) {
			if o.Tolerance, err = strconv.ParseFloat(s, 64); err != nil || o.Tolerance < 0 || math.IsNaN(o.Tolerance) {
				return errors.New("write it as a number such as 0.01")
			}
			return nil
		})
		f.StringVar(&device, "device", "", "")
		f.BoolVar(&o.AllowErrors, "allow-errors", false, "")
		f.BoolVar(&o.Check, "check", false, "")
	})
	if err != nil {
		return err
	}
	switch err := p.runFile(files, device, args, o); {
	case err == nil:
		return nil
	case errors.Is(err, headless.ErrFailed):
		return exit{status: statusFailed}
	case errors.As(err, new(exit)):
		return err
	default:
		return exit{statusUsage, err}
	}
}

// serveParent runs the cells of the "gradbook run" that started this process.
func (p *Program) serveParent() error {
	signals, stop := interruptible()
	defer stop()
	outliveReaders()
	defer mpi.Exit()
	return child.Serve(signals, p.newRank, p.leaveRanks)
}

// pathFlag makes a path absolute, since cells run in another folder.
func pathFlag(to *string) func(string) error {
	return func(s string) (err error) {
		if s == "" {
			return errors.New("the path is empty")
		}
		*to, err = filepath.Abs(s)
		return err
	}
}

// runFile runs the one file of files, or the built-in notebook.
func (p *Program) runFile(files []string, device string, args []string, o headless.Options) error {
	var nb *headless.Notebook
	var err error
	kernelName := "" // the built-in notebook needs no custom build
	if len(files) == 0 {
		nb, err = headless.Parse(install.FirstNotebook, p.Notebook)
	} else if nb, err = headless.Read(files[0]); err == nil {
		kernelName = cmp.Or(nb.Kernel, install.DefaultName)
		err = checkOverwrite(files[0], nb, o)
	}
	if err != nil {
		return err
	}

	flagged := device != ""
	device = cmp.Or(device, os.Getenv(deviceVariable))
	if k := install.Substitute(kernelName, strings.HasPrefix(device, "cuda")); k != nil && !hasCUDA {
		if err := k.CheckStart(context.Background()); err != nil {
			return err
		}
		fmt.Fprintf(p.Stderr, "using the custom kernel in %s\n", k.Dir)
		return p.become(append([]string{k.Binary(), "run"}, args...))
	}
	if err := os.Setenv(deviceVariable, device); err != nil {
		return err
	}
	if len(files) > 0 && !nb.Script {
		// Relative paths in cells then mean what they mean in JupyterLab.
		if info, err := os.Stat(files[0]); err == nil && info.Mode().IsRegular() {
			if err := os.Chdir(filepath.Dir(files[0])); err != nil {
				return err
			}
		}
	}
	signals, stop := interruptible()
	defer stop()
	ctx, interrupt := context.WithCancel(signals)
	defer interrupt()
	outliveReaders()
	e, err := child.Start(ctx, p.Stderr, interrupt)
	switch {
	case errors.Is(err, child.ErrInterrupted):
		return exit{statusFailed, err}
	case err != nil && flagged: // the session knows the device by the variable alone
		return errors.New(strings.Replace(err.Error(), deviceVariable, "--device", 1))
	case err != nil:
		return err
	}
	err = headless.Run(ctx, nb, e, o)
	p.parted = e.Closed()
	return err
}

// checkOverwrite refuses to replace the input with another kind of file.
func checkOverwrite(input string, nb *headless.Notebook, o headless.Options) error {
	same := func(path string) bool {
		a, errA := os.Stat(input)
		b, errB := os.Stat(path)
		return errA == nil && errB == nil && os.SameFile(a, b)
	}
	switch {
	case same(o.JUnit) || nb.Script && same(o.Output):
		return fmt.Errorf("that would overwrite %s with another kind of file", input)
	case o.JUnit != "" && o.JUnit == o.Output:
		return errors.New("-o and --junit name the same file")
	}
	return nil
}
