// Package wire reads and writes the protocol buffers of an ONNX file, as far as package onnx
// uses them. It is not public API.
//
// It works on protowire and not on generated messages, so that a model's weights are not
// copied in decoding, and so that no program pays at launch for a registry of types. The
// numbers in decode.go and encode.go are the field numbers of onnx.proto.
package wire

import "fmt"

// A Model is a whole file.
type Model struct {
	Opsets    map[string]int // by domain; the standard one is ""
	Graph     *Graph
	Functions []*Function
	Metadata  map[string]string
}

// A Graph has its nodes in an order in which they can run.
type Graph struct {
	Nodes           []*Node
	Initializers    []*Tensor
	Inputs, Outputs []*Value
}

// A Function is an operator that the file defines by other operators.
type Function struct {
	Domain, Name, Overload string
	Inputs, Outputs        []string
	Defaults               []*Attribute
	Nodes                  []*Node
	Opsets                 map[string]int
}

// A Node is one use of an operator. An input or output that is left out is "".
type Node struct {
	Domain, Op, Overload, Name string
	Inputs, Outputs            []string
	Attributes                 []*Attribute
}

// An Attribute is a setting of a node. A single number or string is a list of one.
type Attribute struct {
	Name    string
	Kind    Kind
	Ref     string // in a Function, the caller's attribute that gives the value
	Ints    []int
	Floats  []float64
	Strings []string
	Tensor  *Tensor
	Graph   *Graph
}

// A Kind is the type of an Attribute.
type Kind int

// The kinds that are written.
const (
	KindFloat  Kind = 1
	KindInt    Kind = 2
	KindString Kind = 3
	KindGraph  Kind = 5
	KindInts   Kind = 7
)

// A Value is an input or an output of a graph.
type Value struct {
	Name  string
	Type  Type  // zero if it is not given, or is no tensor
	Other bool  // it is a sequence, a map, an optional or a sparse tensor
	Shape []Dim // nil if it is not given
}

// A Dim is the size of an axis, which is free if Size is negative.
type Dim struct {
	Size int
	Name string
}

// A Tensor has its elements in Data, little-endian, or in the file that External names.
type Tensor struct {
	Name     string
	Type     Type
	Shape    []int
	Data     []byte
	External map[string]string
}

// A Type is the type of a tensor's elements.
type Type int

// The types of whole bytes that hold real numbers.
const (
	Float    Type = 1
	Uint8    Type = 2
	Int8     Type = 3
	Uint16   Type = 4
	Int16    Type = 5
	Int32    Type = 6
	Int64    Type = 7
	Bool     Type = 9
	Float16  Type = 10
	Double   Type = 11
	Uint32   Type = 12
	Uint64   Type = 13
	BFloat16 Type = 16
)

// Size returns the bytes in an element, or 0 for a type that has no constant here.
func (t Type) Size() int {
	switch t {
	case Uint8, Int8, Bool:
		return 1
	case Uint16, Int16, Float16, BFloat16:
		return 2
	case Float, Int32, Uint32:
		return 4
	case Int64, Double, Uint64:
		return 8
	}
	return 0
}

func (t Type) String() string {
	names := [...]string{"undefined", "float32", "uint8", "int8", "uint16", "int16", "int32", "int64", "string", "bool",
		"float16", "float64", "uint32", "uint64", "complex64", "complex128", "bfloat16", "float8e4m3fn", "float8e4m3fnuz",
		"float8e5m2", "float8e5m2fnuz", "uint4", "int4", "float4e2m1", "float8e8m0", "uint2", "int2"}
	if t < 0 || int(t) >= len(names) {
		return fmt.Sprintf("type %d", int(t))
	}
	return names[t]
}
