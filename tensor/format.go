package tensor

import (
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/engine"
)

const (
	shownWhole = 1000 // a tensor with more elements is elided
	shownEdge  = 3    // how many are shown at each end of an elided axis
	lineWidth  = 100
)

// String returns the dtype, shape and device, and then the elements in aligned rows.
// Of a large tensor it shows the edges. It never panics, even if t is released.
func (t *Tensor) String() string { return t.text("") }

// Format lets fmt print a tensor. The verbs %v and %s give [Tensor.String]. A verb for
// numbers, such as %.3f or %d, applies to each element, and leaves out the heading.
func (t *Tensor) Format(f fmt.State, verb rune) {
	element := ""
	if _, precise := f.Precision(); strings.ContainsRune("bdeEfFgGoxX", verb) || verb == 'v' && precise {
		element = fmt.FormatString(f, verb)
	}
	_, _ = io.WriteString(f, t.text(element))
}

func (t *Tensor) text(element string) (s string) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case *Error:
			s = "<" + r.Message + ">"
		default:
			panic(r)
		}
	}()
	if t == nil {
		return "<nil>"
	}
	p := t.sample()
	p.render(element)
	var b strings.Builder
	switch {
	case p.Rank == 0 && element == "":
		fmt.Fprintf(&b, "%s (%v scalar on %s)", p.cells[0], p.DType, p.Dev.Name)
		return b.String()
	case element == "":
		fmt.Fprintf(&b, "%v %v on %s\n", p.DType, p.Dims(), p.Dev.Name)
	}
	if p.Len() == 0 {
		return b.String() + "[]"
	}
	p.write(&b, 0)
	return b.String()
}

// A printer lays out the elements that are shown.
type printer struct {
	engine.Meta
	edge  [devices.MaxRank]int // how many are shown at each end of an axis, or 0 for all
	raw   []byte
	cells []string
	width int
}

// sample reads the elements to show.
func (t *Tensor) sample() *printer {
	p := new(printer)
	engine.Inspect("String", t, p.read)
	return p
}

func (p *printer) read(c *engine.Call, v *engine.Value) {
	p.Meta = v.Meta()
	// Of many short axes, the outer ones show less, and at last only their first entry.
	shown := v.Len()
	for edge := shownEdge; shown > shownWhole; edge-- {
		for axis := 0; axis < v.Rank && (edge == shownEdge || shown > shownWhole); axis++ {
			if before := p.shown(axis); edge == 0 && before > 1 {
				p.edge[axis], shown = -1, shown/before
			} else if edge > 0 && before > 2*edge {
				p.edge[axis], shown = edge, shown/before*2*edge
			}
		}
	}
	shape := make([]int, v.Rank)
	for axis := range shape {
		shape[axis] = p.shown(axis)
	}
	out := c.New(v.Dev, v.DType, shape...)
	p.copyCorners(c, out.View, v.View, 0)
	p.raw = make([]byte, shown*v.DType.Size())
	c.Read(p.raw, out, 0)
}

func (p *printer) shown(axis int) int {
	switch edge := p.edge[axis]; {
	case edge < 0:
		return 1
	case edge > 0:
		return 2 * edge
	}
	return p.Shape[axis]
}

func (p *printer) copyCorners(c *engine.Call, dst, src devices.View, axis int) {
	if axis == p.Rank {
		c.CopyTo(p.Dev, dst, src)
		return
	}
	edge := p.edge[axis]
	if edge == 0 {
		p.copyCorners(c, dst, src, axis+1)
		return
	}
	dst.Shape[axis], src.Shape[axis] = max(edge, 1), max(edge, 1)
	p.copyCorners(c, dst, src, axis+1)
	if edge > 0 {
		dst.Offset += edge * dst.Strides[axis]
		src.Offset += (p.Shape[axis] - edge) * src.Strides[axis]
		p.copyCorners(c, dst, src, axis+1)
	}
}

// render turns each element into text, by a fmt verb if there is one.
func (p *printer) render(verb string) {
	size := p.DType.Size()
	floats := make([]float64, len(p.raw)/size)
	for i := range floats {
		floats[i] = engine.DecodeFloat(p.DType, p.raw[i*size:])
	}
	style, digits := floatStyle(floats)
	wantsInt := verb != "" && strings.ContainsAny(verb[len(verb)-1:], "bdoxX")
	for i, x := range floats {
		n := engine.DecodeInt(p.DType, p.raw[i*size:])
		var cell string
		switch {
		case wantsInt && (!p.DType.IsFloat() || float64(n) == x):
			cell = fmt.Sprintf(verb, n)
		case verb != "":
			cell = fmt.Sprintf(verb, x)
		case p.DType == devices.Bool:
			cell = strconv.FormatBool(n != 0)
		case !p.DType.IsFloat():
			cell = strconv.FormatInt(n, 10)
		case p.Rank == 0:
			cell = strconv.FormatFloat(x, 'g', -1, max(32, 8*size))
		default:
			cell = strconv.FormatFloat(x, style, digits, 64)
		}
		p.cells, p.width = append(p.cells, cell), max(p.width, len(cell))
	}
}

// floatStyle chooses one notation for all, so that the points line up and nothing but
// zero reads as zero.
func floatStyle(xs []float64) (style byte, digits int) {
	largest, vanishes := 0.0, false
	for _, x := range xs {
		if x = math.Abs(x); x <= math.MaxFloat64 {
			largest, vanishes = max(largest, x), vanishes || x > 0 && x < 5e-5
			// Use no more decimals than it takes to show every value as it is.
			for digits < 4 && !roundsTo(x, digits) {
				digits++
			}
		}
	}
	if vanishes || largest >= 1e8 || largest > 0 && largest < 1e-2 {
		return 'e', 4
	}
	return 'f', digits
}

func roundsTo(x float64, digits int) bool {
	scale := math.Pow10(digits)
	return float32(math.Round(x*scale)/scale) == float32(x)
}

// write consumes the cells of one entry of the axis before the given one.
func (p *printer) write(b *strings.Builder, axis int) {
	if axis == p.Rank {
		fmt.Fprintf(b, "%*s", p.width, p.cells[0])
		p.cells = p.cells[1:]
		return
	}
	inner := p.Rank - 1 - axis
	indent := "\n" + strings.Repeat(" ", axis+1)
	perLine := max(1, (lineWidth-p.Rank)/(p.width+1))
	written := 0
	separate := func() {
		switch written++; {
		case written == 1:
		case inner > 1:
			b.WriteString("\n" + indent)
		case inner == 1 || (written-1)%perLine == 0:
			b.WriteString(indent)
		default:
			b.WriteByte(' ')
		}
	}
	b.WriteByte('[')
	for i := range p.shown(axis) {
		separate()
		p.write(b, axis+1)
		if edge := p.edge[axis]; edge < 0 || i+1 == edge {
			separate()
			b.WriteString("...")
		}
	}
	b.WriteByte(']')
}
