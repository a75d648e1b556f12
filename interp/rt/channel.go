package rt

import (
	"reflect"
	"time"

	"github.com/gradbook/gradbook/internal/task"
)

// MakeChan returns the Op of make.
func MakeChan(t *Type) Op {
	return func(args []reflect.Value) []reflect.Value {
		size := integer(args[0])
		if size < 0 {
			_ = make(chan struct{}, size)
		}
		reserve(size, t.Elem.Static().Size())
		return results(reflect.MakeChan(t.Static(), size))
	}
}

// wait is reflect.Select that an interrupt ends.
func wait(cases ...reflect.SelectCase) (chosen int, received reflect.Value, ok bool) {
	c := task.Current()
	if c == nil || c.Job == nil {
		return reflect.Select(cases)
	}
	stop := reflect.SelectCase{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(c.Job.Done())}
	for {
		if chosen, received, ok = reflect.Select(append(cases, stop)); chosen < len(cases) {
			return chosen, received, ok
		}
		c.Poll() // returns only to a deferred call, which may wait out its grace
		stop.Chan = reflect.ValueOf(time.After(5 * time.Millisecond))
	}
}

// Send is the Op of a send statement.
func Send(args []reflect.Value) []reflect.Value {
	if !args[0].TrySend(args[1]) {
		wait(reflect.SelectCase{Dir: reflect.SelectSend, Chan: args[0], Send: args[1]})
	}
	return nil
}

// Receive returns the Op of a receive.
func Receive(commaOk bool) Op {
	return func(args []reflect.Value) []reflect.Value {
		v, ok := args[0].TryRecv()
		if !v.IsValid() {
			_, v, ok = wait(reflect.SelectCase{Dir: reflect.SelectRecv, Chan: args[0]})
		}
		if commaOk {
			return results(v, reflect.ValueOf(ok))
		}
		return results(v)
	}
}

// Close is the built-in close.
func Close(args []reflect.Value) []reflect.Value {
	args[0].Close()
	return nil
}

// Select returns the Op of a select statement. It takes each case's channel, and
// after it the value of a send. It gives the chosen case or -1, whether a receive
// got a value, and a value for each receiving case.
func Select(directions []reflect.SelectDir, blocking bool) Op {
	return func(args []reflect.Value) []reflect.Value {
		cases := make([]reflect.SelectCase, len(directions), len(directions)+1)
		for i, dir := range directions {
			cases[i], args = reflect.SelectCase{Dir: dir, Chan: args[0]}, args[1:]
			if dir == reflect.SelectSend {
				cases[i].Send, args = args[0], args[1:]
			}
		}
		var (
			chosen   int
			received reflect.Value
			ok       bool
		)
		if blocking {
			chosen, received, ok = wait(cases...)
		} else if chosen, received, ok = reflect.Select(append(cases, reflect.SelectCase{Dir: reflect.SelectDefault})); chosen == len(cases) {
			chosen = -1
		}
		out := results(reflect.ValueOf(chosen), reflect.ValueOf(ok))
		for i, c := range cases {
			if c.Dir == reflect.SelectRecv && i == chosen {
				out = append(out, received)
			} else if c.Dir == reflect.SelectRecv {
				out = append(out, reflect.Zero(c.Chan.Type().Elem()))
			}
		}
		return out
	}
}

// sleep is time.Sleep that an interrupt ends.
func sleep(d time.Duration) {
	if d > 0 {
		wait(reflect.SelectCase{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(time.After(d))})
	}
}
