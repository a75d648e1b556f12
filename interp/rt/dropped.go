package rt

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/gradbook/gradbook/internal/show/output"
	"github.com/gradbook/gradbook/internal/task"
)

// Dropped warns that a call statement has dropped an error. A line does so once in each
// run of a cell.
func Dropped(cell, line int, function string, err error) {
	site := task.Site{Cell: cell, Line: line}
	if job := currentJob(); job != nil && job.Cause() == nil && job.First(site) {
		cause := strings.Join(strings.Fields(describePanic(err)), " ")
		job.Sink.Stream(output.Stderr, fmt.Sprintf("warning: %s: %s returned an error that nothing checks: %s\n", site, function, cause))
	}
}

// Watch replaces the function that a pointer points to with one that calls Dropped if
// its last result is not nil.
func Watch(cell, line int, function string, pointer any) {
	place := reflect.ValueOf(pointer).Elem()
	if place.IsNil() {
		return
	}
	fn := settable(place)
	place.Set(reflect.MakeFunc(fn.Type(), func(args []reflect.Value) []reflect.Value {
		out := callWith(fn, args)
		if err, ok := unbox(out[len(out)-1]).(error); ok {
			Dropped(cell, line, function, err)
		}
		return out
	}))
}
