package onnx

import (
	"fmt"
	"io"
	"math"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/internal/system/atomicfile"
	"github.com/gradbook/gradbook/nn"
	"github.com/gradbook/gradbook/nn/onnx/internal/wire"
	"github.com/gradbook/gradbook/tensor"
)

const exportOpset = 18

// An Option is a setting of Export.
type Option struct{ set func(*exporter) }

// Names names the input and the output, which are otherwise "input" and "output".
func Names(input, output string) Option {
	return Option{func(e *exporter) { e.input, e.output = input, output }}
}

// FreeAxes says which axes of the input may have any size, in place of axis 0 alone. FreeAxes(0, 1)
// suits a batch of texts of any length, and FreeAxes() fixes all sizes. The example needs
// at least 3 entries along a free axis other than 0.
func FreeAxes(axes ...int) Option {
	axes = slices.Clone(axes)
	return Option{func(e *exporter) { e.free = slices.Clone(axes) }}
}

// Export writes a model as an ONNX file of opset 18, whose input is like the example except that
// axis 0, the batch, may have any size. Dropout is off and batch norms use their stored statistics.
//
// It runs Forward at a few sizes and writes down the operations. It refuses a model whose Go code
// reads a value that depends on the input, as an if statement would, since the file could hold
// only one of the ways. Before it writes, it checks that the graph gives the model's outputs.
// Weights of over 2 GiB go in a second file, with ".data" added to the name.
func Export(path string, model nn.Module, example *tensor.Tensor, opts ...Option) (err error) {
	defer func() {
		r := recover()
		if failure, ok := r.(*tensor.Error); ok {
			err = failure
		} else if r != nil {
			panic(r)
		}
		if err != nil {
			err = fmt.Errorf("onnx.Export: %w", err)
		}
	}()
	e := &exporter{model: model, example: example, input: "input", output: "output", free: []int{0}}
	for _, o := range opts {
		if o.set == nil {
			return fmt.Errorf("an Option is the zero value; make it with a function such as onnx.Names")
		}
		o.set(e)
	}
	if model == nil || e.input == "" || e.output == "" || e.input == e.output {
		return fmt.Errorf("it needs a model, and two different names for its input and output")
	}
	var file *wire.Model
	nn.Eval(model, func() { engine.Unrecorded(func() { tensor.Scope(func() { file = e.export() }) }) })
	return write(path, file, maxFile)
}

type exporter struct {
	model         nn.Module
	example       *tensor.Tensor
	input, output string
	free          []int
}

// cannot ends an export.
func cannot(format string, args ...any) {
	fail("the model cannot be exported", tensor.ErrArgument, format, args...)
}

// export traces the model at each corner of a box of sizes, whose sides are 1 long. What a size in
// the graph is at those corners tells how it depends on the input's.
func (e *exporter) export() *wire.Model {
	shape := e.example.Shape()
	if len(e.free) > 0 {
		e.free = slices.Compact(slices.Sorted(slices.Values(axesOr(e.free, len(shape)))))
	}
	if len(e.free) > 4 || e.example.Len() == 0 {
		cannot("the example has shape %v and %d free axes; it needs elements, and at most 4 free axes", shape, len(e.free))
	}
	// Sizes of 1 are avoided, since they broadcast. No length may pass the example's, since a
	// table of positions may end there.
	least, other := make([]int, len(e.free)), make([]int, len(e.free))
	for i, axis := range e.free {
		if least[i], other[i] = 2, 5; axis > 0 {
			least[i], other[i] = shape[axis]-1, max(2, shape[axis]/2)
		}
		if least[i] < 2 {
			cannot("the example has shape %v, and needs at least 3 entries along the free axis %d", shape, axis)
		}
	}
	names := map[uint64]string{}
	for name, t := range nn.State(struct {
		Model nn.Module `nn:"inline"`
	}{e.model}) {
		if old, met := names[engine.ID(t)]; !met || name < old {
			names[engine.ID(t)] = name
		}
	}
	tensor.Scope(func() { e.model.Forward(e.example.Clone()) }) // so that no trace has the work of a first call
	traces := make([]*trace, 1<<len(e.free))
	for corner := range traces {
		sizes := slices.Clone(least)
		for i := range sizes {
			sizes[i] += corner >> i & 1
		}
		traces[corner] = &trace{weights: names, values: map[uint64]traced{}}
		defer traces[corner].release()
		tensor.Scope(func() { traces[corner].record(e, e.resized(sizes)) })
	}
	file := &wire.Model{Opsets: map[string]int{"": exportOpset}, Graph: (&merger{exporter: e, traces: traces, least: least}).graph()}
	e.verify(file, e.example, e.resized(other))
	return file
}

// resized repeats or cuts the example along the free axes.
func (e *exporter) resized(sizes []int) *tensor.Tensor {
	x := e.example.Clone()
	for i, axis := range e.free {
		x = x.Take(axis, tensor.Arange(sizes[i]).Mod(x.Dim(axis)).To(x.Device()))
	}
	return x
}

// verify catches what a trace cannot see, such as a size that is no sum of products of the
// input's, and work on another goroutine.
func (e *exporter) verify(file *wire.Model, inputs ...*tensor.Tensor) {
	loaded, err := compile("", file)
	if err != nil {
		cannot("%v", err)
	}
	nn.To(loaded, e.example.Device())
	for _, x := range inputs {
		tensor.Scope(func() {
			want := e.model.Forward(x.Clone())
			got := loaded.Forward(x).To(want.Device())
			tolerance := 1e-3
			if want.DType().Size() == 2 {
				tolerance = 0.05
			}
			same := slices.Equal(got.Shape(), want.Shape())
			if got, want = got.As(tensor.Float32), want.As(tensor.Float32); same && want.Len() > 0 {
				scale := tensor.Where(want.IsFinite(), want.Abs(), 0).Max().Item()
				same = got.IsClose(want, 0, math.Max(tolerance*scale, 1e-7)).Or(got.IsNaN().And(want.IsNaN())).All().Bool()
			}
			if !same {
				cannot("for an input of shape %v, the traced graph gives another output than the model; "+
					"if its Go code depends on a size, fix that size with onnx.FreeAxes", x.Shape())
			}
		})
	}
}

// write moves the weights into a second file if the model has more than limit bytes.
func write(path string, file *wire.Model, limit int) error {
	save := func(path string, pieces [][]byte) error {
		return atomicfile.Write(path, func(w io.Writer) (err error) {
			for i := 0; i < len(pieces) && err == nil; i++ {
				_, err = w.Write(pieces[i])
			}
			return err
		})
	}
	pieces, size := wire.Encode(file)
	if size <= limit {
		return save(path, pieces)
	}
	pieces, size = nil, 0
	for _, t := range file.Graph.Initializers {
		if len(t.Data) >= 1024 { // runtimes want shapes in the model itself
			t.External = map[string]string{"location": filepath.Base(path) + ".data", "offset": strconv.Itoa(size), "length": strconv.Itoa(len(t.Data))}
			pieces, size = append(pieces, t.Data), size+len(t.Data)
		}
	}
	if err := save(path+".data", pieces); err != nil {
		return err
	}
	pieces, _ = wire.Encode(file)
	return save(path, pieces)
}
