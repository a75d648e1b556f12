package rt

import "github.com/gradbook/gradbook/internal/task"

func init() {
	task.Host = func(job *task.Job, f func(), failed func(error)) {
		serve(job, f, func(_ *stack, fault *Fault) {
			if fault != nil {
				failed(fault)
			}
		})
	}
}
