package nn

import (
	"fmt"
	"os"
	"sync"
	"weak"

	"github.com/gradbook/gradbook/internal/show/output"
	"github.com/gradbook/gradbook/internal/task"
)

// notify writes to the standard error of the cell, or else of the program.
func notify(text string) {
	if c := task.Current(); c != nil && c.Job != nil && c.Job.Sink != nil {
		c.Job.Sink.Stream(output.Stderr, text)
		return
	}
	fmt.Fprint(os.Stderr, text)
}

// A warning is one kind of message from one line in one run of a cell.
type warning struct {
	job    weak.Pointer[task.Job]
	site   task.Site
	format string
}

var warned sync.Map // of warning

// warnOnce gives a warning of one line, unless the loop around it has given it already.
func warnOnce(format string, args ...any) {
	c := task.Current()
	w, where := warning{site: c.Site(), format: format}, ""
	if c != nil {
		w.job = weak.Make(c.Job)
	}
	if _, again := warned.LoadOrStore(w, true); again {
		return
	}
	if w.site != (task.Site{}) {
		where = w.site.String() + ": "
	}
	task.Warn(where + fmt.Sprintf(format, args...))
}
