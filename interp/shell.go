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
	cmd := shellCommand(e.job.Context(), line)
	cmd.Stdout, cmd.Stderr = streamWriter{e.job.Sink, output.Stdout}, streamWriter{e.job.Sink, output.Stderr}
	cmd.WaitDelay = patience // a process left in the background holds the pipes open
	switch err := cmd.Run(); {
	case e.job.Cause() != nil:
		return errInterrupted
	case err != nil && !errors.Is(err, exec.ErrWaitDelay):
		return fmt.Errorf("%s: %w", strings.TrimSpace(line), err)
	}
	return nil
}
