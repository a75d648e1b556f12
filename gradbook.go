// Package gradbook is the entry point of the gradbook program, a Jupyter kernel
// for tensor work in Go.
//
// The program is installed with
//
//	go install github.com/gradbook/gradbook/cmd/gradbook@latest
//
// This package serves custom builds. "gradbook install --with MODULE" writes a main
// package that registers the module's packages and calls [Main].
//
// The packages that cells use also work in ordinary Go programs: tensor, autodiff,
// nn, data and display, with their subpackages.
package gradbook

import (
	"os"

	"github.com/gradbook/gradbook/internal/cli"
	"github.com/gradbook/gradbook/interp"
	"github.com/gradbook/gradbook/kernel"
	"github.com/gradbook/gradbook/notebooks"
)

// Main runs the gradbook command line on the process's arguments, and exits.
func Main() {
	program := cli.Program{
		NewExecutor: func() (kernel.Executor, error) { return interp.New() },
		Notebook:    notebooks.Digits,
		Stdin:       os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr,
	}
	os.Exit(program.Run(os.Args[1:]))
}
