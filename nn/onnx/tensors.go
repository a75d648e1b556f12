package onnx

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"

	"github.com/gradbook/gradbook/internal/format/tensorfile"
	"github.com/gradbook/gradbook/nn/onnx/internal/wire"
	"github.com/gradbook/gradbook/tensor"
)

// types has ONNX's type for each dtype.
var types = [...]wire.Type{
	tensor.Bool: wire.Bool, tensor.Uint8: wire.Uint8, tensor.Int32: wire.Int32, tensor.Int64: wire.Int64,
	tensor.Float16: wire.Float16, tensor.BFloat16: wire.BFloat16, tensor.Float32: wire.Float, tensor.Float64: wire.Double,
}

func dtypeOf(t wire.Type) (tensor.DType, bool) {
	for d, candidate := range types {
		if candidate == t {
			return tensor.DType(d), true
		}
	}
	return 0, false
}

// readTensor makes a tensor of the model at path. Floats go on the default device. The rest,
// mostly shapes and axes, stay on the CPU. An int8 tensor becomes Int32.
func readTensor(path string, t *wire.Tensor) (*tensor.Tensor, error) {
	dtype, ok := dtypeOf(t.Type)
	if t.Type == wire.Int8 {
		dtype = tensor.Uint8
	} else if !ok {
		return nil, fmt.Errorf("the type %v is not supported", t.Type)
	}
	need := float64(dtype.Size())
	for _, size := range t.Shape {
		if need *= float64(size); size < 0 {
			return nil, fmt.Errorf("the shape is %v", t.Shape)
		}
	}
	var r io.Reader = bytes.NewReader(t.Data)
	have := int64(len(t.Data))
	if t.External != nil {
		f, section, err := openExternal(path, t.External)
		if err != nil {
			return nil, err
		}
		defer f.Close()
		if r, have = section, section.Size(); t.External["length"] == "" && float64(have) > need {
			have = int64(need)
		}
	}
	if float64(have) != need {
		return nil, fmt.Errorf("%v%v needs %.0f bytes, and the file has %d for it", t.Type, t.Shape, need, have)
	}
	device := "cpu"
	if dtype.IsFloat() {
		device = ""
	}
	x, err := tensorfile.Read(r, device, dtype, t.Shape)
	if err == nil && t.Type == wire.Int8 {
		defer x.Release()
		return tensor.Scoped(func() *tensor.Tensor { return signed(x) }), nil
	}
	return x, err
}

// signed reads the low byte of each integer as an int8.
func signed(x *tensor.Tensor) *tensor.Tensor { return x.As(tensor.Int32).Add(128).Mod(256).Sub(128) }

func openExternal(model string, entries map[string]string) (*os.File, *io.SectionReader, error) {
	path, size, err := tensorfile.Beside(model, entries["location"])
	if err != nil {
		return nil, nil, err
	}
	offset, err1 := strconv.ParseInt(cmp.Or(entries["offset"], "0"), 10, 64)
	length, err2 := strconv.ParseInt(cmp.Or(entries["length"], strconv.FormatInt(max(size-offset, 0), 10)), 10, 64)
	if errors.Join(err1, err2) != nil || offset < 0 || length < 0 || length > size-offset {
		return nil, nil, fmt.Errorf("%s is cut short: it has %d bytes, and the data has the offset %q and the length %q", path, size, entries["offset"], entries["length"])
	}
	f, err := os.Open(path)
	return f, io.NewSectionReader(f, offset, length), err
}
