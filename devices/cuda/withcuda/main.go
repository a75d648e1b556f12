// Command withcuda runs a command in the environment that a build with the tag cuda
// needs. It finds the toolkit as "gradbook install --cuda" does.
//
//	go run ./devices/cuda/withcuda go build -tags cuda ./cmd/gradbook
package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"

	"github.com/gradbook/gradbook/devices/cuda/toolkit"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "withcuda:", err)
		os.Exit(1)
	}
}

func run(command []string) error {
	if len(command) == 0 {
		return errors.New("usage: withcuda go build -tags cuda PACKAGE")
	}
	kit, err := toolkit.Find()
	if err != nil {
		return err
	}
	env, err := kit.Env()
	if err != nil {
		return err
	}
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Env = append(cmd.Environ(), env...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	return cmd.Run()
}
