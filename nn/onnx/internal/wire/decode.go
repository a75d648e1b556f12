package wire

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// The limits of a file, which keep what it decodes to in proportion to its size.
const (
	MaxNesting = 32      // of graphs in graphs
	maxItems   = 1 << 24 // names and numbers, apart from the elements of tensors; a message counts as 4
)

// A decoder stops at its first error.
type decoder struct {
	err          error
	items, depth int
}

// Decode reads a model, whose tensors point into b.
func Decode(b []byte) (*Model, error) {
	var d decoder
	m := &Model{Opsets: map[string]int{}, Metadata: map[string]string{}}
	for n, f := range d.fields(b) {
		switch n {
		case 7:
			m.Graph = d.graph(f.bytes)
		case 8:
			d.opset(m.Opsets, f.bytes)
		case 14:
			d.entry(m.Metadata, f.bytes)
		case 25:
			m.Functions = append(m.Functions, d.function(f.bytes))
		}
	}
	if m.Graph == nil || len(m.Opsets) == 0 {
		d.fail(errors.New("it is cut short or is no ONNX model: it lacks a graph or an opset"))
	}
	return m, d.err
}

// DecodeTensor reads a file that holds one tensor.
func DecodeTensor(b []byte) (*Tensor, error) {
	var d decoder
	t := d.tensor(b)
	return t, d.err
}

func (d *decoder) fail(err error) { d.err = cmp.Or(d.err, err) }

func (d *decoder) consumed(n int) bool {
	if n < 0 {
		d.fail(fmt.Errorf("it is cut short, damaged or no ONNX model: %w", protowire.ParseError(n)))
	}
	return d.err == nil
}

func (d *decoder) count() {
	if d.items++; d.items > maxItems {
		d.fail(fmt.Errorf("it has more than %d names and settings", maxItems))
	}
}

// A field holds the bytes of a value, which for a number are its encoding. So one number
// looks like a packed list of one.
type field struct{ bytes []byte }

func (f field) text() string { return string(f.bytes) }

func (f field) int() int {
	v, _ := protowire.ConsumeVarint(f.bytes)
	return int(v)
}

func (d *decoder) fields(b []byte) iter.Seq2[protowire.Number, field] {
	return func(yield func(protowire.Number, field) bool) {
		d.items += 3
		for d.count(); len(b) > 0; {
			number, kind, n := protowire.ConsumeTag(b)
			if !d.consumed(n) {
				return
			}
			b = b[n:]
			if kind == protowire.StartGroupType {
				n = -1 // ONNX has no groups
			} else {
				n = protowire.ConsumeFieldValue(number, kind, b)
			}
			if !d.consumed(n) {
				return
			}
			f := field{b[:n:n]}
			if b = b[n:]; kind == protowire.BytesType {
				f.bytes, _ = protowire.ConsumeBytes(f.bytes)
			}
			if !yield(number, f) {
				return
			}
		}
	}
}

func (d *decoder) varints(f field) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for b := f.bytes; len(b) > 0; {
			v, n := protowire.ConsumeVarint(b)
			if !d.consumed(n) || !yield(v) {
				return
			}
			b = b[n:]
		}
	}
}

func (d *decoder) appendInts(to []int, f field) []int {
	for v := range d.varints(f) {
		d.count()
		to = append(to, int(v))
	}
	return to
}

func (d *decoder) appendText(to []string, f field) []string {
	d.count()
	return append(to, f.text())
}

// pair returns fields 1 and 2 of a message.
func (d *decoder) pair(b []byte) (pair [2]field) {
	for n, f := range d.fields(b) {
		if n <= 2 {
			pair[n-1] = f
		}
	}
	return pair
}

func (d *decoder) entry(to map[string]string, b []byte) {
	p := d.pair(b)
	to[p[0].text()] = p[1].text()
}

func (d *decoder) opset(to map[string]int, b []byte) {
	p := d.pair(b)
	to[domain(p[0])] = p[1].int()
}

func domain(f field) string {
	if f.text() == "ai.onnx" {
		return ""
	}
	return f.text()
}

func (d *decoder) graph(b []byte) *Graph {
	if d.depth++; d.depth > MaxNesting {
		d.fail(fmt.Errorf("its graphs nest more than %d deep", MaxNesting))
	}
	g := new(Graph)
	for n, f := range d.fields(b) {
		switch n {
		case 1:
			g.Nodes = append(g.Nodes, d.node(f.bytes))
		case 5:
			g.Initializers = append(g.Initializers, d.tensor(f.bytes))
		case 11:
			g.Inputs = append(g.Inputs, d.value(f.bytes))
		case 12:
			g.Outputs = append(g.Outputs, d.value(f.bytes))
		case 15:
			d.fail(errors.New("it has a sparse initializer, which is not supported"))
		}
	}
	d.depth--
	return g
}

func (d *decoder) function(b []byte) *Function {
	fn := &Function{Opsets: map[string]int{}}
	for n, f := range d.fields(b) {
		switch n {
		case 1:
			fn.Name = f.text()
		case 4:
			fn.Inputs = d.appendText(fn.Inputs, f)
		case 5:
			fn.Outputs = d.appendText(fn.Outputs, f)
		case 7:
			fn.Nodes = append(fn.Nodes, d.node(f.bytes))
		case 9:
			d.opset(fn.Opsets, f.bytes)
		case 10:
			fn.Domain = domain(f)
		case 11:
			fn.Defaults = append(fn.Defaults, d.attribute(f.bytes))
		case 13:
			fn.Overload = f.text()
		}
	}
	return fn
}

func (d *decoder) node(b []byte) *Node {
	node := new(Node)
	for n, f := range d.fields(b) {
		switch n {
		case 1:
			node.Inputs = d.appendText(node.Inputs, f)
		case 2:
			node.Outputs = d.appendText(node.Outputs, f)
		case 3:
			node.Name = f.text()
		case 4:
			node.Op = f.text()
		case 5:
			node.Attributes = append(node.Attributes, d.attribute(f.bytes))
		case 7:
			node.Domain = domain(f)
		case 8:
			node.Overload = f.text()
		}
	}
	return node
}

func (d *decoder) attribute(b []byte) *Attribute {
	a := new(Attribute)
	for n, f := range d.fields(b) {
		switch n {
		case 1:
			a.Name = f.text()
		case 2, 7:
			for b := f.bytes; len(b) > 0; b = b[4:] {
				bits, n := protowire.ConsumeFixed32(b)
				if d.count(); !d.consumed(n) {
					break
				}
				a.Floats = append(a.Floats, float64(math.Float32frombits(bits)))
			}
		case 3, 8:
			a.Ints = d.appendInts(a.Ints, f)
		case 4, 9:
			a.Strings = d.appendText(a.Strings, f)
		case 5:
			a.Tensor = d.tensor(f.bytes)
		case 6:
			a.Graph = d.graph(f.bytes)
		case 20:
			a.Kind = Kind(f.int())
		case 21:
			a.Ref = f.text()
		}
	}
	// A writer of proto3 leaves a zero out.
	switch {
	case a.Kind == KindInt && a.Ints == nil:
		a.Ints = []int{0}
	case a.Kind == KindFloat && a.Floats == nil:
		a.Floats = []float64{0}
	}
	return a
}

func (d *decoder) value(b []byte) *Value {
	p := d.pair(b)
	v := &Value{Name: p[0].text()}
	for n, f := range d.fields(p[1].bytes) {
		if v.Other = v.Other || n != 1 && n != 6; n != 1 {
			continue
		}
		tensor := d.pair(f.bytes)
		if v.Type = Type(tensor[0].int()); tensor[1].bytes != nil {
			v.Shape = []Dim{}
		}
		for _, f := range d.fields(tensor[1].bytes) {
			dim := d.pair(f.bytes)
			size := -1
			if dim[0].bytes != nil {
				size = dim[0].int()
			}
			v.Shape = append(v.Shape, Dim{size, dim[1].text()})
		}
	}
	return v
}

func (d *decoder) tensor(b []byte) *Tensor {
	t := new(Tensor)
	entries := map[string]string{}
	for n, f := range d.fields(b) {
		switch n {
		case 1:
			t.Shape = d.appendInts(t.Shape, f)
		case 2:
			t.Type = Type(f.int())
		case 8:
			t.Name = f.text()
		case 13:
			d.entry(entries, f.bytes)
		case 14:
			if f.int() == 1 {
				t.External = entries
			}
		}
	}
	for n, f := range d.fields(b) { // again, now that the type is known
		switch {
		case n == 9 || (n == 4 || n == 10) && t.Data == nil:
			t.Data = slices.Clip(f.bytes)
		case n == 4 || n == 10:
			t.Data = append(t.Data, f.bytes...)
		case n == 5 || n == 7 || n == 11:
			var element [8]byte
			for v := range d.varints(f) {
				binary.LittleEndian.PutUint64(element[:], v)
				t.Data = append(t.Data, element[:t.Type.Size()]...)
			}
		}
	}
	return t
}
