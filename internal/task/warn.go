package task

import (
	"os"

	"github.com/gradbook/gradbook/internal/show/output"
)

// Warn writes a warning of one line to the standard error of the calling goroutine's cell, or
// else of the process.
func Warn(text string) {
	text = "warning: " + text + "\n"
	if c := Current(); c != nil && c.Job != nil && c.Job.Sink != nil {
		c.Job.Sink.Stream(output.Stderr, text)
	} else {
		_, _ = os.Stderr.WriteString(text) // there is nowhere else to tell
	}
}
