package interp

import (
	"errors"
	"fmt"
	"os/exec"
	"strings"

	"github.com/gradbook/gradbook/internal/show/output"
)

type streamWriter struct {
	sink output.Sink
	name string
}

func (w streamWriter) Write(p []byte) (int, error) {
	w.sink.Stream(w.name, string(p))
	return len(p), nil
}

// shell runs a command line. An exit status other than 0 fails the cell.
func (e *execution) shell(line string) error {
	return e.command(strings.TrimSpace(line), shellCommand(e.job.Context(), line))
}

// script runs the rest of a cell with the shell that its magic names.
func (e *execution) script(p part, _ string) error {
	shell := strings.TrimPrefix(p.text, "%%")
	return e.command(p.text, wholeCommand(e.job.Context(), shell, "-c", strings.ReplaceAll(p.body, "\r\n", "\n")))
}

func (e *execution) command(name string, cmd *exec.Cmd) error {
	cmd.Stdout, cmd.Stderr = streamWriter{e.job.Sink, output.Stdout}, streamWriter{e.job.Sink, output.Stderr}
	cmd.WaitDelay = patience // a process left in the background holds the pipes open
	switch err := cmd.Run(); {
	case e.job.Cause() != nil:
		return errInterrupted
	case err != nil && !errors.Is(err, exec.ErrWaitDelay):
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}
