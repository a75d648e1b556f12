package cli

import (
	"errors"
	"os"
	"os/exec"
	"os/signal"
)

// become runs another program in this one's place, and takes over its exit status.
func (p *Program) become(argv []string) error {
	signal.Notify(make(chan os.Signal, 1), os.Interrupt) // the console sends Ctrl-C to both
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = p.Stdin, p.Stdout, p.Stderr
	err := cmd.Run()
	if failed, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit{status: failed.ExitCode()}
	}
	return err
}
