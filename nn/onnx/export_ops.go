package onnx

import (
	"math"
	"slices"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/nn/onnx/internal/wire"
	"github.com/gradbook/gradbook/tensor"
)

// translation returns the function that writes an operation as nodes, or nil. The function returns
// the name of the result, or "" for a case that it cannot write.
func translation(call *engine.Traced) func(*step) string {
	switch call.Kind() {
	case "Clone", "Move", "Conversion":
		return func(s *step) string { return s.arg(0) }
	case "custom":
		return func(s *step) string { return s.arg(len(s.Inputs) - 1) }
	case "Constant", "broadcasting":
		return func(s *step) string { return s.node("Expand", s.arg(0), s.sizes(s.y().Shape()...)) }
	case "reshaping":
		return func(s *step) string { return s.reshape(s.arg(0), s.y().Shape()...) }
	case "permutation":
		return (*step).permutation
	case "Crop":
		return func(s *step) string { return s.window(s.arg(0)) }
	case "Paste":
		return (*step).paste
	case "joining":
		return (*step).join
	case "gathering", "scattering":
		return (*step).index
	case "Map":
		return (*step).elementwise
	case "reduction":
		return (*step).reduce
	case "scan":
		return (*step).scan
	case "sorting":
		return (*step).sort
	case "softmax":
		return (*step).softmax
	case "product":
		return func(s *step) string { return s.node("MatMul", s.arg(0), s.arg(1)) }
	case "affine":
		return (*step).affine
	case "normalising":
		return (*step).norm
	case "convolution", "transposition", "maxPooling":
		return (*step).slide
	}
	return nil
}

func (s *step) permutation() string {
	axes := param[engine.PerAxis](s, "Axes")
	if len(axes.List()) == 0 {
		return s.arg(0)
	}
	return s.node("Transpose", s.arg(0), wire.Attr("perm", axesOr(axes.List(), s.y().Rank())))
}

// slices reads the operation's window as a start, an end and a step along each axis of input 0.
// A diagonal is no such window.
func (s *step) slices() (starts, ends, steps []int, ok bool) {
	w, whole := param[devices.View](s, "Window"), engine.Whole(s.x(0).Shape())
	if w.Len() == 0 {
		return nil, nil, nil, false
	}
	for a, size := range whole.Dims() {
		start := w.Offset / whole.Strides[a] % size
		starts, ends, steps = append(starts, start), append(ends, start+1), append(steps, 1)
	}
	a := 0
	for i, n := range w.Dims() {
		if n == 1 {
			continue
		}
		for a < whole.Rank && whole.Strides[a] > max(w.Strides[i], -w.Strides[i]) {
			a++
		}
		if a == whole.Rank || w.Strides[i]%whole.Strides[a] != 0 {
			return nil, nil, nil, false
		}
		steps[a] = w.Strides[i] / whole.Strides[a]
		if ends[a] = starts[a] + (n-1)*steps[a] + 1; steps[a] < 0 {
			ends[a] -= 2 + whole.Shape[a] // counted from the end, since -1 would be the last
		}
		a++
	}
	return starts, ends, steps, true
}

// window picks the operation's window from a value of the shape of input 0.
func (s *step) window(name string) string {
	starts, ends, steps, ok := s.slices()
	if !ok {
		return ""
	}
	if shape := s.x(0).Shape(); len(shape) > 0 {
		name = s.node("Slice", name, s.sizes(starts...), s.add(&constant{sizes: ends, limits: shape}), s.sizes(axesOr(nil, len(shape))...), s.sizes(steps...))
	}
	if w := param[devices.View](s, "Window"); w.Rank != len(starts) {
		return s.reshape(name, w.Dims()...)
	}
	return name
}

func (s *step) paste() string {
	starts, ends, _, ok := s.slices()
	shape, w := s.y().Shape(), param[devices.View](s, "Window")
	switch {
	case !ok:
		return ""
	case s.Name == "Pad":
		for a := range ends {
			ends[a] = shape[a] - ends[a]
		}
		return s.node("Pad", s.arg(1), s.sizes(append(starts, ends...)...), s.tensor(s.x(0).At(make([]int, len(shape))...)))
	}
	places := s.window(s.reshape(s.tensor(tensor.Arange(s.y().Len())), shape...))
	values := s.node("Expand", s.arg(1), s.sizes(w.Dims()...))
	return s.reshape(s.node("ScatterElements", s.reshape(s.arg(0), -1), s.reshape(places, -1), s.reshape(values, -1)), shape...)
}

func (s *step) join() string {
	axis := axisOf(param[int](s, "Axis"), s.y().Rank())
	arguments := []any{wire.Attr("axis", axis)}
	for i := range s.Inputs {
		part := s.arg(i)
		if param[bool](s, "NewAxis") {
			part = s.node("Unsqueeze", part, s.sizes(axis))
		}
		arguments = append(arguments, part)
	}
	return s.node("Concat", arguments...)
}

func (s *step) index() string {
	x, indices, axis := s.arg(0), s.in(1, tensor.Int64), wire.Attr("axis", param[int](s, "Axis"))
	switch {
	case s.Kind() == "scattering":
		reduction := "none"
		if param[bool](s, "Add") {
			reduction = "add"
		}
		return s.node("ScatterElements", x, indices, s.node("Expand", s.arg(2), s.sizes(s.x(1).Shape()...)), axis, wire.Attr("reduction", reduction))
	case param[bool](s, "Entries"):
		return s.node("Gather", x, indices, axis)
	}
	return s.node("GatherElements", x, indices, axis)
}

// arithmetic returns the dtype in which runtimes have the operators for d.
func arithmetic(d tensor.DType) tensor.DType {
	if d == tensor.Bool || d == tensor.Uint8 {
		return tensor.Int32
	}
	return d
}

func (s *step) reduce() string {
	x, how, keep := s.x(0), param[devices.Reduction](s, "How"), 0
	axes := slices.DeleteFunc(axesOr(nil, x.Rank()), func(axis int) bool { return param[uint](s, "Axes")>>axis&1 == 0 })
	if param[bool](s, "Keep") {
		keep = 1
	}
	op := [...]string{
		devices.Sum: "ReduceSum", devices.Mean: "ReduceMean", devices.Prod: "ReduceProd", devices.ReduceMax: "ReduceMax",
		devices.ReduceMin: "ReduceMin", devices.ArgMax: "ArgMax", devices.ArgMin: "ArgMin",
	}[how]
	if how == devices.ArgMax || how == devices.ArgMin {
		if len(axes) != 1 {
			return ""
		}
		return s.node(op, s.in(0, arithmetic(x.DType())), wire.Attr("axis", axes[0]), wire.Attr("keepdims", keep))
	}
	if len(axes) == 0 {
		return s.arg(0)
	}
	d := arithmetic(s.y().DType())
	return s.cast(s.node(op, s.in(0, d), s.sizes(axes...), wire.Attr("keepdims", keep)), d, s.y().DType())
}

func (s *step) scan() string {
	if param[devices.Reduction](s, "How") != devices.Sum {
		return ""
	}
	return s.node("CumSum", s.arg(0), s.number(param[int](s, "Axis"), tensor.Int64))
}

func (s *step) sort() string {
	axis, largest := param[int](s, "Axis"), 0
	if param[bool](s, "Descending") {
		largest = 1
	}
	values := s.node("TopK", s.arg(0), s.sizes(s.y().Dim(axis)), wire.Attr("axis", axis), wire.Attr("largest", largest))
	s.more = []string{values + "/indices"}
	s.nodes[len(s.nodes)-1].Outputs = []string{values, s.more[0]}
	return values
}

func (s *step) softmax() string {
	op := "Softmax"
	if param[bool](s, "Log") {
		op = "LogSoftmax"
	}
	return s.node(op, s.arg(0), wire.Attr("axis", param[int](s, "Axis")))
}

func (s *step) plusInput(name string, i int) string {
	if s.x(i) == nil {
		return name
	}
	return s.node("Add", name, s.arg(i))
}

func (s *step) affine() string {
	if s.x(0).Rank() == 2 && s.x(2) != nil {
		return s.node("Gemm", s.arg(0), s.arg(1), s.arg(2), wire.Attr("transB", 1))
	}
	return s.plusInput(s.node("MatMul", s.arg(0), s.node("Transpose", s.arg(1), wire.Attr("perm", []int{1, 0}))), 2)
}

func (s *step) norm() string {
	d, gain, epsilon := s.y().DType(), s.arg(1), param[float64](s, "Epsilon")
	if gain == "" {
		gain = s.node("Expand", s.number(1, d), s.sizes(s.y().Dim(-1)))
	}
	if !param[bool](s, "RMS") {
		arguments := []any{s.arg(0), gain, wire.Attr("epsilon", epsilon)}
		if s.x(2) != nil {
			arguments = append(arguments, s.arg(2))
		}
		return s.node("LayerNormalization", arguments...)
	}
	roomy := wide(s.y()).DType()
	x := s.in(0, roomy)
	root := s.node("Sqrt", s.node("Add", s.node("ReduceMean", s.node("Mul", x, x), s.sizes(-1)), s.number(epsilon, roomy)))
	return s.plusInput(s.node("Mul", s.cast(s.node("Div", x, root), roomy, d), gain), 2)
}

// slide writes a convolution, a transposed one or a max pool.
func (s *step) slide() string {
	size, stride, dilation, before, after := s.Op.(interface {
		Geometry() (size, stride, dilation, before, after []int)
	}).Geometry()
	arguments := []any{s.arg(0), wire.Attr("kernel_shape", slices.Clone(size)), wire.Attr("strides", slices.Clone(stride)),
		wire.Attr("dilations", slices.Clone(dilation)), wire.Attr("pads", slices.Concat(before, after))}
	if s.Kind() == "maxPooling" {
		return s.node("MaxPool", arguments...)
	}
	for i := 1; i < len(s.Inputs) && s.x(i) != nil; i++ {
		arguments = append(arguments, s.arg(i))
	}
	x, weight, y := s.x(0), s.x(1), s.y()
	if s.Kind() == "convolution" {
		return s.node("Conv", append(arguments, wire.Attr("group", x.Dim(1)/weight.Dim(1)))...)
	}
	extra := make([]int, len(size))
	for i := range extra {
		extra[i] = y.Dim(2+i) - ((x.Dim(2+i)-1)*stride[i] + (size[i]-1)*dilation[i] + 1 - before[i] - after[i])
	}
	return s.node("ConvTranspose", append(arguments, wire.Attr("group", y.Dim(1)/weight.Dim(1)), wire.Attr("output_padding", extra))...)
}

func (s *step) elementwise() string {
	row, compute := s.Op.(engine.Stepper).Step()
	d := arithmetic(tensor.DType(compute))
	if row == devices.And || row == devices.Or || row == devices.Xor || row == devices.Not {
		d = tensor.Bool
	}
	var in [3]string
	for i := range s.Inputs {
		if row == devices.Where && i == 0 {
			in[i] = s.in(i, tensor.Bool)
		} else {
			in[i] = s.in(i, d)
		}
	}
	name := s.formula(row, d, in[0], in[1], in[2])
	if name == "" || devices.Ops[row].Predicate {
		return name
	}
	return s.cast(name, d, s.y().DType())
}

// formula writes a row of devices.Ops for operands of the dtype d.
func (s *step) formula(row devices.Op, d tensor.DType, a, b, c string) string {
	op, k := s.node, func(v float64) string { return s.number(v, d) }
	switch name := row.String(); name {
	case "Floor", "Ceil", "Round", "Trunc":
		if !d.IsFloat() {
			return a
		} else if name == "Trunc" {
			return op("Mul", op("Sign", a), op("Floor", op("Abs", a)))
		}
		return op(name, a)
	case "Neg", "Abs", "Sign", "Reciprocal", "Sqrt", "Exp", "Log", "Sin", "Cos", "Tan", "Asin", "Acos", "Atan", "Sinh", "Cosh", "Tanh",
		"Erf", "Sigmoid", "Softplus", "HardSwish", "Not":
		return op(name, a)
	case "Add", "Sub", "Mul", "Div", "Pow", "And", "Or", "Xor":
		return op(name, a, b)
	case "Maximum", "Minimum":
		return op(name[:3], a, b)
	case "Eq", "Lt", "Le", "Gt", "Ge":
		return op(map[string]string{"Eq": "Equal", "Lt": "Less", "Le": "LessOrEqual", "Gt": "Greater", "Ge": "GreaterOrEqual"}[name], a, b)
	case "Ne":
		return op("Not", op("Equal", a, b))
	case "IsNaN":
		return op("Not", op("Equal", a, a))
	case "IsFinite":
		return op("Equal", op("Sub", a, a), k(0))
	case "IsInf":
		return op("And", op("Equal", a, a), op("Not", op("Equal", op("Sub", a, a), k(0))))
	case "Copy":
		return a
	case "Where":
		return op("Where", a, b, c)
	case "Clamp":
		return op("Min", op("Max", a, b), c)
	case "MulAdd":
		return op("Add", op("Mul", a, b), c)
	case "Gap":
		return op("Where", op("Equal", a, b), k(0), op("Sub", a, b))
	case "FillNaN":
		return op("Where", op("Equal", a, a), a, b)
	case "ELU":
		return op("Add", op("Relu", a), op("Mul", s.formula(devices.Expm1, d, op("Min", a, k(0)), "", ""), b))
	case "Huber":
		near := op("Min", op("Abs", a), b)
		return op("Mul", near, op("Sub", op("Abs", a), op("Mul", near, k(0.5))))
	case "LogLoss":
		miss := op("Sub", op("Where", op("Greater", a, k(0)), k(1), k(0)), b)
		return op("Add", op("Softplus", op("Neg", op("Abs", a))), op("Where", op("Equal", miss, k(0)), k(0), op("Mul", a, miss)))
	case "Square":
		return op("Mul", a, a)
	case "Rsqrt":
		return op("Reciprocal", op("Sqrt", a))
	case "Expm1": // Exp(a)-1 would lose a small a
		return op("Mul", op("Tanh", op("Mul", a, k(0.5))), op("Add", op("Exp", a), k(1)))
	case "Log1p":
		return op("Log", op("Add", a, k(1)))
	case "Log2":
		return op("Mul", op("Log", a), k(math.Log2E))
	case "Log10":
		return op("Mul", op("Log", a), k(math.Log10E))
	case "FloorDiv":
		if d.IsFloat() {
			return op("Floor", op("Div", a, b))
		}
		return op("Div", op("Sub", a, op("Mod", a, b)), b)
	case "Mod":
		if d.IsFloat() {
			return op("Sub", a, op("Mul", op("Floor", op("Div", a, b)), b))
		}
		return op("Mod", a, b)
	case "ReLU":
		if !d.IsFloat() {
			return op("Max", a, k(0))
		}
		return op("Relu", a)
	case "LeakyReLU":
		return op("PRelu", a, b)
	case "SiLU":
		return op("Mul", a, op("Sigmoid", a))
	case "GELU":
		return op("Mul", op("Mul", a, op("Add", op("Erf", op("Div", a, k(math.Sqrt2))), k(1))), k(0.5))
	case "GELUTanh":
		inner := op("Mul", op("Add", a, op("Mul", op("Pow", a, k(3)), k(0.044715))), k(math.Sqrt(2/math.Pi)))
		return op("Mul", op("Mul", a, op("Add", op("Tanh", inner), k(1))), k(0.5))
	}
	return ""
}
