package engine

import (
	"fmt"
	"reflect"

	"github.com/gradbook/gradbook/internal/task"
)

// A Tracer sees the operations of one goroutine. Its own operations are not traced.
type Tracer interface {
	// Expands is asked about an operation that has a composed form, before it has results. If
	// it reports true, the tracer sees the operations of that form instead.
	Expands(t *Traced) bool
	// Saw is told of an operation when it is done.
	Saw(t *Traced)
}

// A Traced is one call of an operation. It is valid until the tracer's method returns.
type Traced struct {
	Name    string    // as users see it, such as "Transpose"
	Op      Operation // nil when Inputs[0] is read to the host
	Inputs  []Operand
	Results []*Tensor // an update in place is a *Paste whose result is its first input
}

// Kind returns the name of the operation's type, such as "permutation", or "" for a read.
func (t *Traced) Kind() string {
	if t.Op == nil {
		return ""
	}
	return reflect.TypeOf(t.Op).Elem().Name()
}

// Param returns a field of an operation whose type is private to another package.
func Param[V any](t *Traced, name string) V {
	field := reflect.ValueOf(t.Op).Elem().FieldByName(name)
	if !field.IsValid() {
		panic(fmt.Sprintf("engine: %s has no parameter %s", t.Kind(), name))
	}
	return reflect.NewAt(field.Type(), field.Addr().UnsafePointer()).Elem().Interface().(V)
}

// Trace runs f, and shows the calling goroutine's operations to a tracer.
func Trace(tracer Tracer, f func()) {
	withLocal(func(l *local) {
		defer func(outer Tracer) { l.tracer = outer }(l.tracer)
		l.tracer = tracer
		f()
	})
}

// Tracing reports whether the calling goroutine is being traced. Code that looks at values to pick
// a shortcut must then take the way that suits all values, as it does on a queued device.
func Tracing() bool { return localOf(task.Current()).tracing() != nil }

func (l *local) tracing() Tracer {
	if l == nil {
		return nil
	}
	return l.tracer
}

func (c *Call) traced() *Traced {
	return &Traced{Name: c.Name, Op: c.instance.op, Inputs: c.given, Results: c.made}
}

func (c *Call) trace(t *Traced) {
	l, tracer := c.local, c.local.tracer
	defer func() { l.tracer = tracer }()
	l.tracer = nil
	tracer.Saw(t)
}
