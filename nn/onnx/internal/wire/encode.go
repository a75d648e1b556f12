package wire

import (
	"encoding/binary"
	"maps"
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// A message is an encoding in pieces, so that the data of tensors is never copied.
type message struct {
	pieces [][]byte
	size   int
}

func (m *message) raw(b []byte) { m.pieces, m.size = append(m.pieces, b), m.size+len(b) }

func (m *message) int(n protowire.Number, v int) {
	m.raw(protowire.AppendVarint(protowire.AppendTag(nil, n, protowire.VarintType), uint64(v)))
}

func (m *message) text(n protowire.Number, values ...string) {
	for _, s := range values {
		m.raw(protowire.AppendString(protowire.AppendTag(nil, n, protowire.BytesType), s))
	}
}

func (m *message) nest(n protowire.Number, fill func(*message)) {
	var inner message
	fill(&inner)
	m.raw(protowire.AppendVarint(protowire.AppendTag(nil, n, protowire.BytesType), uint64(inner.size)))
	m.pieces, m.size = append(m.pieces, inner.pieces...), m.size+inner.size
}

func (m *message) entries(n protowire.Number, entries map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		m.nest(n, func(m *message) { m.text(1, key); m.text(2, entries[key]) })
	}
}

// Encode returns a model's file in pieces, and its size.
func Encode(model *Model) (pieces [][]byte, size int) {
	var m message
	m.int(1, 8) // the version of the format that came with opset 18
	m.text(2, "gradbook")
	m.nest(7, model.Graph.encode)
	for _, domain := range slices.Sorted(maps.Keys(model.Opsets)) {
		m.nest(8, func(m *message) { m.text(1, domain); m.int(2, model.Opsets[domain]) })
	}
	m.entries(14, model.Metadata)
	return m.pieces, m.size
}

func (g *Graph) encode(m *message) {
	for _, n := range g.Nodes {
		m.nest(1, n.encode)
	}
	m.text(2, "graph")
	for _, t := range g.Initializers {
		m.nest(5, t.encode)
	}
	for _, v := range g.Inputs {
		m.nest(11, v.encode)
	}
	for _, v := range g.Outputs {
		m.nest(12, v.encode)
	}
}

func (n *Node) encode(m *message) {
	m.text(1, n.Inputs...)
	m.text(2, n.Outputs...)
	m.text(4, n.Op)
	for _, a := range n.Attributes {
		m.nest(5, a.encode)
	}
	m.text(7, n.Domain)
}

func (a *Attribute) encode(m *message) {
	m.text(1, a.Name)
	switch a.Kind {
	case KindFloat:
		m.raw(protowire.AppendFixed32(protowire.AppendTag(nil, 2, protowire.Fixed32Type), math.Float32bits(float32(a.Floats[0]))))
	case KindInt:
		m.int(3, a.Ints[0])
	case KindString:
		m.text(4, a.Strings[0])
	case KindGraph:
		m.nest(6, a.Graph.encode)
	case KindInts:
		for _, v := range a.Ints {
			m.int(8, v)
		}
	}
	m.int(20, int(a.Kind))
}

func (v *Value) encode(m *message) {
	shape := func(m *message) {
		for _, d := range v.Shape {
			m.nest(1, func(m *message) {
				if d.Size >= 0 {
					m.int(1, d.Size)
				} else if d.Name != "" {
					m.text(2, d.Name)
				}
			})
		}
	}
	m.text(1, v.Name)
	m.nest(2, func(m *message) {
		m.nest(1, func(m *message) {
			if m.int(1, int(v.Type)); v.Shape != nil {
				m.nest(2, shape)
			}
		})
	})
}

func (t *Tensor) encode(m *message) {
	for _, size := range t.Shape {
		m.int(1, size)
	}
	m.int(2, int(t.Type))
	m.text(8, t.Name)
	if t.External == nil {
		m.nest(9, func(m *message) { m.raw(t.Data) })
		return
	}
	m.entries(13, t.External)
	m.int(14, 1)
}

// Attr returns an attribute whose value is an int, a float64, a string, an []int or a *Graph.
func Attr(name string, value any) *Attribute {
	a := &Attribute{Name: name}
	switch v := value.(type) {
	case int:
		a.Kind, a.Ints = KindInt, []int{v}
	case float64:
		a.Kind, a.Floats = KindFloat, []float64{v}
	case string:
		a.Kind, a.Strings = KindString, []string{v}
	case *Graph:
		a.Kind, a.Graph = KindGraph, v
	default:
		a.Kind, a.Ints = KindInts, v.([]int)
	}
	return a
}

// IntTensor returns an Int64 vector, or a scalar.
func IntTensor(values []int, scalar bool) *Tensor {
	t := vector(Int64, len(values), scalar)
	for _, v := range values {
		t.Data = binary.LittleEndian.AppendUint64(t.Data, uint64(v))
	}
	return t
}

// FloatTensor returns a Float vector, or a scalar.
func FloatTensor(values []float64, scalar bool) *Tensor {
	t := vector(Float, len(values), scalar)
	for _, v := range values {
		t.Data = binary.LittleEndian.AppendUint32(t.Data, math.Float32bits(float32(v)))
	}
	return t
}

func vector(of Type, n int, scalar bool) *Tensor {
	if scalar {
		return &Tensor{Type: of}
	}
	return &Tensor{Type: of, Shape: []int{n}}
}
