package interp

import (
	"errors"
	"fmt"

	"github.com/gradbook/gradbook/interp/check"
	"github.com/gradbook/gradbook/interp/rt"
	"github.com/gradbook/gradbook/kernel"
)

// errInterrupted ends a cell that is interrupted while no Go code of its own runs.
var errInterrupted = &rt.Fault{Name: "interrupt", Message: rt.ErrInterrupted.Error()}

// failureOf returns how an error is reported, or nil if it is no failure.
func failureOf(err error) *kernel.Failure {
	if fault, ok := errors.AsType[*rt.Fault](err); ok && !fault.Benign {
		return fault.Failure()
	} else if ok || err == nil {
		return nil
	}
	list, ok := errors.AsType[check.Errors](err)
	if !ok {
		return &kernel.Failure{Name: "error", Message: err.Error(), Traceback: []string{rt.Headline("error", err.Error())}}
	}
	failure := &kernel.Failure{Name: "compile error", Message: list[0].Error()}
	for _, e := range list {
		failure.Traceback = append(failure.Traceback, rt.Headline(failure.Name, e.Error()))
		if excerpt := e.Excerpt(); excerpt != "" {
			failure.Traceback = append(failure.Traceback, excerpt)
		}
	}
	return failure
}

// catchOwnFault is deferred around the checker, so that a fault in it fails one
// request and not the kernel.
func catchOwnFault(err *error) {
	if r := recover(); r != nil {
		*err = fmt.Errorf("gradbook cannot compile this code, through a fault of its own: %v", r)
	}
}
