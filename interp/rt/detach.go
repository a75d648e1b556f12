package rt

import (
	"reflect"
	"strings"

	"github.com/gradbook/gradbook/internal/task"
)

// waiting lists the compiled functions that may wait for another process or goroutine
// without end, and that take so long anyway that a goroutine more does not show.
var waiting = func() map[string]bool {
	names := map[string]bool{}
	for owner, members := range map[string]string{
		"io":                "Copy CopyBuffer CopyN ReadAll",
		"*io.PipeReader":    "Read",
		"*io.PipeWriter":    "Write",
		"*os.Process":       "Wait",
		"*exec.Cmd":         "CombinedOutput Output Run Wait",
		"net":               "Dial DialTimeout",
		"*net.Dialer":       "Dial",
		"*net.TCPListener":  "Accept AcceptTCP",
		"*net.UnixListener": "Accept AcceptUnix",
		"*net.TCPConn":      "Read",
		"*net.UnixConn":     "Read",
		"*net.UDPConn":      "Read ReadFrom ReadFromUDP",
		"net/http":          "Get Head ListenAndServe ListenAndServeTLS Post PostForm Serve ServeTLS",
		"*http.Client":      "Do Get Head Post PostForm",
		"*http.Server":      "ListenAndServe ListenAndServeTLS Serve ServeTLS",
	} {
		for member := range strings.FieldsSeq(members) {
			names[owner+"."+member] = true
		}
	}
	return names
}()

// detached returns fn as a function that waits on a goroutine of its own. An interrupt
// then ends the caller as it ends any other code, and only the arguments stay behind.
func detached(fn reflect.Value) reflect.Value {
	return reflect.MakeFunc(fn.Type(), func(args []reflect.Value) []reflect.Value {
		c := task.Current()
		if c == nil || c.Frames == nil || c.Job == nil {
			return callWith(fn, args)
		}
		outcomes, job := make(chan outcome, 1), c.Job
		go callFor(job, fn, args, outcomes)
		_, received, _ := wait(reflect.SelectCase{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(outcomes)})
		o, s := received.Interface().(outcome), currentStack()
		switch {
		case o.returned:
		case o.panic != nil:
			s.flight = o.stack.flight
			panic(o.panic)
		default:
			s.exit(o.stack.cause)
		}
		return o.results
	})
}

// An outcome is how a detached call ended.
type outcome struct {
	returned bool
	results  []reflect.Value
	panic    any
	stack    *stack
}

// callFor calls fn as a goroutine of the job, since it may call cell code back.
func callFor(job *task.Job, fn reflect.Value, args []reflect.Value, outcomes chan<- outcome) {
	o := outcome{stack: enter(job)}
	defer func() {
		o.panic = recover()
		o.stack.leave()
		outcomes <- o
	}()
	o.results, o.returned = callWith(fn, args), true
}

// callWith passes on the arguments that reflect.MakeFunc gave.
func callWith(fn reflect.Value, args []reflect.Value) []reflect.Value {
	if fn.Type().IsVariadic() {
		return fn.CallSlice(args)
	}
	return fn.Call(args)
}
