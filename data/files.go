package data

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gradbook/gradbook/internal/format/arrayfile"
	"github.com/gradbook/gradbook/internal/format/tensorfile"
	"github.com/gradbook/gradbook/internal/show/grid"
	"github.com/gradbook/gradbook/tensor"
)

// Load reads the array in a .npy or IDX file, gzipped or not, in any order and
// endianness. It keeps the dtype; integers that have none, such as int16, become the
// next larger. Object arrays are pickles, and are refused.
func Load(path string) (*tensor.Tensor, error) {
	t, err := tensorfile.Load(path, "")
	if errors.Is(err, arrayfile.ErrNamed) {
		err = fmt.Errorf("%w; use data.LoadAll", err)
	}
	return t, err
}

// LoadAll reads the named arrays in a .npz or safetensors file, as [Load] does. To put a
// checkpoint into a model, use nn.Load.
func LoadAll(path string) (map[string]*tensor.Tensor, error) {
	tensors, _, err := tensorfile.LoadAll(path, "")
	if errors.Is(err, arrayfile.ErrSingle) {
		err = fmt.Errorf("%w; use data.Load", err)
	} else if errors.As(err, new(*arrayfile.MemberError)) {
		err = fmt.Errorf("%w; data.LoadNamed reads only the arrays that you name", err)
	}
	return tensors, err
}

// LoadNamed is [LoadAll] for just the named arrays. The others are not read, so they may be
// large, or strings, or pickles. If a name is not in the file, the error lists those that are.
func LoadNamed(path string, names ...string) (map[string]*tensor.Tensor, error) {
	wanted := map[string]bool{}
	for _, name := range names {
		wanted[name] = true
	}
	var all []string
	tensors, _, err := tensorfile.LoadSome(path, "", func(name string) bool {
		all = append(all, name)
		return wanted[name]
	})
	if errors.Is(err, arrayfile.ErrSingle) {
		err = fmt.Errorf("%w; use data.Load", err)
	}
	if err != nil || len(names) > 0 && len(tensors) == len(wanted) {
		return tensors, err
	}
	problem := "no array was named"
	if at := slices.IndexFunc(names, func(name string) bool { return tensors[name] == nil }); at >= 0 {
		problem = fmt.Sprintf("there is no array %q", names[at])
	}
	for _, t := range tensors {
		t.Release()
	}
	return nil, fmt.Errorf("%s: %s; the file has %s", path, problem, grid.Clean(fmt.Sprintf("%q", all[:min(len(all), 100)]), 600))
}

// Save writes t as a .npy file, which is gzipped if path ends in .gz. A failed or
// interrupted Save leaves the old file as it was. NumPy has no BFloat16; [SaveAll] can
// write that as safetensors.
func Save(path string, t *tensor.Tensor) error {
	if err := refuse(path, "Save writes .npy; use data.SaveAll for .npz and .safetensors", ".npz", ".safetensors"); err != nil {
		return err
	}
	return tensorfile.SaveNPY(path, t)
}

// SaveAll writes named tensors as a .npz file if path ends in .npz, and otherwise as
// safetensors. A failed or interrupted SaveAll leaves the old file as it was.
func SaveAll(path string, ts map[string]*tensor.Tensor) error {
	if err := refuse(path, "SaveAll writes .safetensors and .npz; use data.Save for .npy", ".npy", ".gz"); err != nil {
		return err
	}
	if strings.EqualFold(filepath.Ext(path), ".npz") {
		return tensorfile.SaveNPZ(path, ts)
	}
	return tensorfile.SaveSafetensors(path, ts, nil)
}

// refuse keeps a file from getting a name that promises another format.
func refuse(path, cure string, extensions ...string) error {
	extensions = append(extensions, ".csv", ".tsv", ".txt", ".json", ".idx", ".pt", ".pth", ".pkl", ".h5", ".mat", ".png", ".jpg")
	lower := strings.ToLower(path)
	for _, e := range []string{filepath.Ext(lower), filepath.Ext(strings.TrimSuffix(lower, ".gz"))} {
		if slices.Contains(extensions, e) {
			return fmt.Errorf("cannot save %s as %s: %s", path, e, cure)
		}
	}
	return nil
}
