// Package tensorfile moves tensors to and from the files of package arrayfile, for
// data sets and checkpoints alike. It is not public API.
package tensorfile

import (
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/internal/format/arrayfile"
	"github.com/gradbook/gradbook/tensor"
)

// HeapLimit returns the most that a reader may unpack on Go's heap, where running out
// is fatal. It leaves room for a converted copy and for the tensor.
func HeapLimit() int64 { return engine.HostLimit() / 3 }

// Load reads a .npy or IDX file onto a device, which is the default one for "".
func Load(path, device string) (t *tensor.Tensor, err error) {
	err = arrayfile.Read(path, HeapLimit(), func(a arrayfile.Array) error {
		t, err = engine.ReadFrom[tensor.Tensor]("Load", a.Data, device, a.DType, a.Shape)
		return err
	})
	if err != nil && t != nil {
		t.Release()
		t = nil
	}
	return t, err
}

// LoadAll reads a safetensors or .npz file, with the metadata of the former. After an
// error no tensor is left.
func LoadAll(path, device string) (map[string]*tensor.Tensor, map[string]string, error) {
	return LoadSome(path, device, func(string) bool { return true })
}

// LoadSome is LoadAll for the tensors whose names are wanted.
func LoadSome(path, device string, wanted func(name string) bool) (map[string]*tensor.Tensor, map[string]string, error) {
	tensors := map[string]*tensor.Tensor{}
	metadata, err := arrayfile.ReadSome(path, HeapLimit(), wanted, func(name string, a arrayfile.Array) error {
		t, err := engine.ReadFrom[tensor.Tensor]("Load", a.Data, device, a.DType, a.Shape)
		if err == nil {
			tensors[name] = t
		}
		return err
	})
	if err != nil {
		for _, t := range tensors {
			t.Release()
		}
		return nil, nil, err
	}
	return tensors, metadata, nil
}

// SaveNPY writes a .npy file atomically, and gzips it if path ends in .gz.
func SaveNPY(path string, t *tensor.Tensor) error {
	return save(path, map[string]*tensor.Tensor{"the tensor": t}, func(e []arrayfile.Entry) error { return arrayfile.WriteNPY(path, e[0]) })
}

// SaveNPZ writes a .npz file atomically.
func SaveNPZ(path string, tensors map[string]*tensor.Tensor) error {
	return save(path, tensors, func(e []arrayfile.Entry) error { return arrayfile.WriteNPZ(path, e) })
}

// SaveSafetensors writes a safetensors file atomically. The metadata may be nil.
func SaveSafetensors(path string, tensors map[string]*tensor.Tensor, metadata map[string]string) error {
	return save(path, tensors, func(e []arrayfile.Entry) error { return arrayfile.WriteSafetensors(path, e, metadata) })
}

func save(path string, tensors map[string]*tensor.Tensor, write func([]arrayfile.Entry) error) error {
	var entries []arrayfile.Entry
	for _, name := range slices.Sorted(maps.Keys(tensors)) {
		t := tensors[name]
		if t == nil || t.Released() {
			return fmt.Errorf("cannot save %s: %s: %v", path, name, t) // its text says what is wrong
		}
		entries = append(entries, arrayfile.Entry{Name: name, DType: arrayfile.DType(t.DType()), Shape: t.Shape(),
			Write: func(w io.Writer) error { return engine.WriteTo("Save", w, t) }})
	}
	if err := write(entries); err != nil {
		return fmt.Errorf("cannot save %s: %w", path, err)
	}
	return nil
}
