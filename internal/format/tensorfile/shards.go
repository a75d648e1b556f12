package tensorfile

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/tensor"
)

const maxIndex = 64 << 20

// Read makes a tensor from little-endian elements, on the default device for "".
func Read(r io.Reader, device string, dtype tensor.DType, shape []int) (*tensor.Tensor, error) {
	return engine.ReadFrom[tensor.Tensor]("Load", r, device, devices.DType(dtype), shape)
}

// Beside returns the path and size of a file that a model's main file names. It must lie in
// that file's folder, by name and by links. In the Hugging Face cache, whose snapshots are all
// links, a link may lead anywhere in that cache.
func Beside(main, name string) (path string, size int64, err error) {
	if !filepath.IsLocal(name) {
		return "", 0, fmt.Errorf("the name %q reaches outside the model's folder", name)
	}
	path = filepath.Join(filepath.Dir(main), name)
	info, err := os.Stat(path)
	if err != nil {
		return "", 0, err
	}
	if !info.Mode().IsRegular() {
		return "", 0, fmt.Errorf("%s is not a file", path)
	}
	target, folder := resolve(path), resolve(filepath.Dir(main))
	if cache := regexp.MustCompile(`^(.*/)models--[^/]+/snapshots/`).FindStringSubmatch(filepath.ToSlash(folder)); cache != nil {
		folder = filepath.FromSlash(cache[1])
	}
	if within, err := filepath.Rel(folder, target); err == nil && filepath.IsLocal(within) {
		return path, info.Size(), nil
	}
	return "", 0, fmt.Errorf("%s is a link to %s, outside the model's folder; move or copy the file there", path, target)
}

// resolve returns the absolute path with no links, or "" if there is none.
func resolve(path string) string {
	path, err := filepath.Abs(path)
	if err == nil {
		path, _ = filepath.EvalSymlinks(path)
	}
	return path
}

// ReadIndex returns the name of the file that holds each tensor of sharded safetensors.
func ReadIndex(path string) (map[string]string, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	var index struct {
		Files map[string]string `json:"weight_map"`
	}
	if err := json.NewDecoder(io.LimitReader(f, maxIndex)).Decode(&index); err != nil {
		return nil, fmt.Errorf("%s is cut short, damaged or over %d MiB: %w", path, maxIndex>>20, err)
	}
	if len(index.Files) == 0 {
		return nil, fmt.Errorf("%s has no weight_map, so it is no index of safetensors", path)
	}
	return index.Files, nil
}

// LoadSharded is LoadAll that also takes the .json index of sharded safetensors. The shards must
// hold just what the index says.
func LoadSharded(path, device string) (_ map[string]*tensor.Tensor, _ map[string]string, err error) {
	if !strings.HasSuffix(path, ".index.json") {
		return LoadAll(path, device)
	}
	index, err := ReadIndex(path)
	if err != nil {
		return nil, nil, err
	}
	shards := slices.Compact(slices.Sorted(maps.Values(index)))
	paths := make([]string, len(shards))
	for i, shard := range shards { // before any is read, since that takes long
		if paths[i], _, err = Beside(path, shard); err != nil {
			return nil, nil, fmt.Errorf("%s: shard %d of %d: %w", path, i+1, len(shards), err)
		}
	}
	tensors, metadata := map[string]*tensor.Tensor{}, map[string]string{}
	var read []*tensor.Tensor
	defer func() {
		for i := 0; err != nil && i < len(read); i++ {
			read[i].Release()
		}
	}()
	for i, shard := range shards {
		part, more, err := LoadAll(paths[i], device)
		if err != nil {
			return nil, nil, err
		}
		read = slices.AppendSeq(read, maps.Values(part))
		for _, name := range slices.Sorted(maps.Keys(part)) {
			if index[name] != shard {
				return nil, nil, fmt.Errorf("%s holds %q, which %s does not list there; they come from different saves", paths[i], name, path)
			}
		}
		maps.Copy(tensors, part)
		maps.Copy(metadata, more)
	}
	for _, name := range slices.Sorted(maps.Keys(index)) {
		if tensors[name] == nil {
			return nil, nil, fmt.Errorf("%s lists %q in %s, which lacks it", path, name, index[name])
		}
	}
	return tensors, metadata, nil
}
