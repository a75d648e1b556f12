// Package onnx opens ONNX models and runs them on gradbook's own operations.
//
//	model, err := onnx.Load("classifier.onnx")
//	logits := model.Forward(images)
//
// A loaded model is like any other: nn.Params finds its weights, tapes record it, nn.To moves
// it and nn.Save saves its weights. Load lists in one error all that the file needs and this
// package lacks.
package onnx

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/gradbook/gradbook/nn/onnx/internal/wire"
	"github.com/gradbook/gradbook/tensor"
)

// maxFile is the most that a protocol buffer can hold. Larger models have external data.
const maxFile = 1<<31 - 1

// A Model is a loaded ONNX graph. Any number of goroutines may run one.
type Model struct {
	// Weights are the float tensors that the graph uses as weights and biases, by their
	// names in the file.
	Weights map[string]*tensor.Tensor `nn:"inline"`
	// Constants are its other float tensors, such as the statistics of batch norms.
	Constants map[string]*tensor.Tensor `nn:"inline,frozen"`

	program  *program                 `nn:"-"`
	prepared atomic.Pointer[prepared] `nn:"-"`
}

// Load reads a model of opset 7 to 26, with its external data. The weights go on the default
// device.
func Load(path string) (*Model, error) {
	m, err := load(path)
	if err != nil {
		return nil, fmt.Errorf("onnx.Load: %w", err)
	}
	return m, nil
}

func load(path string) (*Model, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() > maxFile {
		return nil, fmt.Errorf("%s is not a file of less than 2 GiB, as an ONNX model is", path)
	}
	b, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	m, err := parse(path, b)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return m, nil
}

func parse(path string, b []byte) (*Model, error) {
	if bytes.HasPrefix(b, []byte("version https://git-lfs")) {
		return nil, fmt.Errorf("it is a Git LFS pointer, not the model; run git lfs pull")
	}
	file, err := wire.Decode(b)
	if err != nil {
		return nil, err
	}
	return compile(path, file)
}

// Inputs returns the names that Run takes, in the graph's order.
func (m *Model) Inputs() []string { return names(m.program.inputs) }

// Outputs returns the names that Run gives, in the graph's order.
func (m *Model) Outputs() []string { return names(m.program.outputs) }

// Metadata returns the file's metadata properties, where exporters put such things as the
// names of classes.
func (m *Model) Metadata() map[string]string { return maps.Clone(m.program.metadata) }

func names(values []*wire.Value) []string {
	names := make([]string, len(values))
	for i, v := range values {
		names[i] = v.Name
	}
	return names
}

// Run computes all outputs from all inputs. It panics if an input lacks the dtype or the fixed
// sizes that the file declares, or if an operator fails.
func (m *Model) Run(inputs map[string]*tensor.Tensor) map[string]*tensor.Tensor {
	p := m.program
	ordered := make([]*tensor.Tensor, len(p.inputs))
	for i, v := range p.inputs {
		ordered[i] = inputs[v.Name]
	}
	if len(inputs) != len(ordered) || slices.Contains(ordered, nil) {
		fail("Run", tensor.ErrArgument, "the model takes %s, and was given %q", signature(p.inputs), slices.Sorted(maps.Keys(inputs)))
	}
	outputs := make(map[string]*tensor.Tensor, len(p.outputs))
	for i, t := range m.run("Run", ordered) {
		outputs[p.outputs[i].Name] = t
	}
	return outputs
}

// Forward is Run for a model with one input and one output.
func (m *Model) Forward(x *tensor.Tensor) *tensor.Tensor {
	if len(m.program.inputs) != 1 || len(m.program.outputs) != 1 {
		fail("Forward", tensor.ErrArgument, "the model has the inputs %q and the outputs %q; call Run", m.Inputs(), m.Outputs())
	}
	return m.run("Forward", []*tensor.Tensor{x})[0]
}

func (m *Model) run(op string, inputs []*tensor.Tensor) []*tensor.Tensor {
	for i, v := range m.program.inputs {
		t := inputs[i]
		if want, known := dtypeOf(v.Type); known && t.DType() != m.converted(want) {
			fail(op, tensor.ErrDType, "the input %q must be %v, and is %v; convert it with As", v.Name, m.converted(want), t.DType())
		}
		fits := func(d wire.Dim, size int) bool { return d.Size <= 0 || d.Size == size }
		if v.Shape != nil && !slices.EqualFunc(v.Shape, t.Shape(), fits) {
			fail(op, tensor.ErrShape, "the model takes %s, and was given the shape %v", signature([]*wire.Value{v}), t.Shape())
		}
	}
	f := m.newFrame(inputs)
	defer f.close()
	return f.run(m.program.main, inputs)
}

// converted returns the dtype that stands for one of the file's, after nn.As.
func (m *Model) converted(d tensor.DType) tensor.DType {
	if s := m.program.sample; s != nil && s.dtype == d {
		return s.in(m).DType()
	}
	return d
}

// String gives the inputs and outputs.
func (m *Model) String() string {
	if m.program == nil {
		return "ONNX()"
	}
	return fmt.Sprintf("ONNX(%s → %s)", signature(m.program.inputs), signature(m.program.outputs))
}

func signature(values []*wire.Value) string {
	parts := make([]string, len(values))
	for i, v := range values {
		dims := make([]string, len(v.Shape))
		for j, d := range v.Shape {
			if dims[j] = d.Name; d.Size >= 0 {
				dims[j] = strconv.Itoa(d.Size)
			} else if d.Name == "" {
				dims[j] = "?"
			}
		}
		if parts[i] = fmt.Sprintf("%q %v", v.Name, v.Type); v.Shape != nil {
			parts[i] += fmt.Sprint(dims)
		}
	}
	return strings.Join(parts, ", ")
}

func fail(op string, kind error, format string, args ...any) {
	panic(&tensor.Error{Op: op, Kind: kind, Message: fmt.Sprintf(format, args...)})
}
