package engine

import (
	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/task"
)

// A Casting says what Autocast does to an operation's inputs. It never touches Float64.
type Casting uint8

// The castings.
const (
	AsGiven  Casting = iota
	Narrowed         // floats go to the autocast dtype
	Widened          // 16-bit floats go to Float32
)

// Autocast runs f with the calling goroutine's operations casting to a 16-bit dtype. Float32
// turns that off.
func Autocast(d devices.DType, f func()) {
	withLocal(func(l *local) {
		defer func(on bool, to devices.DType) { l.autocasting, l.autocast = on, to }(l.autocasting, l.autocast)
		l.autocasting, l.autocast = d != devices.Float32, d
		f()
	})
}

// Of returns the dtype that an input of dtype d gets on the calling goroutine.
func (how Casting) Of(d devices.DType) devices.DType { return how.of(localOf(task.Current()), d) }

func (how Casting) of(l *local, d devices.DType) devices.DType {
	switch {
	case l == nil || !l.autocasting || how == AsGiven || d.Arithmetic() != devices.Float32:
		return d
	case how == Narrowed:
		return l.autocast
	}
	return devices.Float32
}

// cast replaces the given tensors by conversions, which are operations like any other. It
// returns those, for the caller to release.
func (c *Call) cast(how Casting) (converted []*Tensor) {
	if c.profile != nil {
		defer c.pause()()
	}
	for i, o := range c.given {
		if o.tensor == nil {
			continue
		}
		m := Describe(c.Name, o.tensor)
		if to := how.of(c.local, m.DType); to != m.DType {
			c.given[i].tensor = As("Autocast", o.tensor, to)
			converted = append(converted, c.given[i].tensor)
		}
	}
	return converted
}
