package task

import (
	"errors"
	"fmt"
	"runtime/debug"
)

// Host is how the interpreter runs a function for Work, so that the cell code which that
// calls has its interrupts and its traceback. It is nil in a compiled program.
var Host func(job *Job, f func(), failed func(error))

// Work runs f on the calling goroutine, which has no context, as work of the job. The job
// may be nil. If f panics or exits, that is no concern of the cell's: failed is told why.
func Work(job *Job, f func(), failed func(error)) {
	if job != nil && Host != nil {
		Host(job, f, failed)
		return
	}
	if job != nil {
		defer Enter(job).Leave()
	}
	returned := false
	defer func() {
		switch value := recover().(type) {
		case nil:
			if !returned {
				failed(errors.New("its goroutine exited"))
			}
		case error:
			failed(fmt.Errorf("panic: %w\n%s", value, debug.Stack()))
		default:
			failed(fmt.Errorf("panic: %v\n%s", value, debug.Stack()))
		}
	}()
	f()
	returned = true
}
