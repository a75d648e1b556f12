package pretrained

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/gradbook/gradbook/internal/format/tensorfile"
	"github.com/gradbook/gradbook/internal/system/hub"
	"github.com/gradbook/gradbook/tensor"
)

const (
	configFile     = "config.json"
	generationFile = "generation_config.json"
	weightsFile    = "model.safetensors"
	indexFile      = "model.safetensors.index.json"

	maxConfig = 64 << 20
)

// A source is what Save needs of the files that a model came from.
type source struct {
	config, generation []byte
	prefix             string
}

// Load reads a folder with config.json and safetensors, sharded or not. Any other name is that of
// a model on the Hugging Face hub, "owner/name" or "owner/name@revision", which it takes from the
// cache or downloads there. The weights go on the default device, and keep the file's dtype
// unless the option As gives another.
func Load(name string, opts ...Option) (*Model, error) {
	s := settingsOf("Load", opts, "As")
	return attempt("pretrained.Load", func() (*Model, error) { return load(name, s) })
}

// New returns a model with random weights, in Float32 or as the option As says, from the text of a config.json.
func New(config string, opts ...Option) (*Model, error) {
	s := settingsOf("New", opts, "As")
	return attempt("pretrained.New", func() (*Model, error) {
		spec, err := parseSpec([]byte(config))
		if err != nil {
			return nil, err
		}
		m := builder{spec, func(_ string, random bool, fill float64, shape ...int) *tensor.Tensor {
			return tensor.Scoped(func() *tensor.Tensor {
				if random {
					return tensor.Randn(shape...).Mul(spec.Spread).As(s.dtypeOr(tensor.Float32)).Copy()
				}
				return tensor.Full(fill, shape...).As(s.dtypeOr(tensor.Float32)).Copy()
			}).Keep()
		}}.model()
		m.source.config = []byte(config)
		return m, nil
	})
}

func (s settings) dtypeOr(d tensor.DType) tensor.DType {
	if s.dtype != nil {
		return *s.dtype
	}
	return d
}

// attempt runs f in a Scope, and returns as an error a failure such as a lack of memory.
func attempt[T any](op string, f func() (T, error)) (result T, err error) {
	defer func() {
		if r := recover(); r != nil {
			failure, ok := r.(*tensor.Error)
			if !ok {
				panic(r)
			}
			err = failure
		}
		if err != nil {
			err = fmt.Errorf("%s: %w", op, err)
		}
	}()
	tensor.Scope(func() { result, err = f() })
	return result, err
}

func load(name string, s settings) (*Model, error) {
	repo, err := hub.Open(name)
	if err != nil {
		return nil, err
	}
	var from source
	if from.config, err = read(repo, configFile); err != nil {
		return nil, err
	}
	spec, err := parseSpec(from.config)
	if err != nil {
		return nil, fmt.Errorf("%s: %s: %w", name, configFile, err)
	}
	// A model whose weights are at hand must open with no network, so this file is fetched before them or never.
	if repo.Cached(generationFile) != "" || repo.Cached(weightsFile, indexFile) == "" {
		if from.generation, err = read(repo, generationFile); err == nil {
			err = json.Unmarshal(from.generation, &struct {
				End *idList `json:"eos_token_id"`
			}{&spec.End})
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("%s: %s: %w", name, generationFile, err)
		}
	}
	file, err := readWeights(repo)
	if err != nil {
		return nil, err
	}
	if file["bert.embeddings.word_embeddings.weight"] != nil {
		from.prefix = "bert."
	}
	m, err := assemble(spec, fromFile(spec.Type, file), s)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	m.source = from
	return m, nil
}

func read(repo *hub.Repo, name string) ([]byte, error) {
	path, err := repo.File(name)
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(path); err == nil && (!info.Mode().IsRegular() || info.Size() > maxConfig) {
		return nil, fmt.Errorf("%s is not a file of at most %d MiB", path, maxConfig>>20)
	}
	text, err := os.ReadFile(path)
	return bytes.TrimPrefix(text, []byte("\ufeff")), err
}

func readWeights(repo *hub.Repo) (tensors, error) {
	path, err := repo.File(weightsFile, indexFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w; pytorch_model.bin is a pickle and is never read, but transformers' save_pretrained converts it", err)
	} else if err != nil {
		return nil, err
	}
	if strings.HasSuffix(path, indexFile) {
		index, err := tensorfile.ReadIndex(path)
		if err != nil {
			return nil, err
		}
		for _, shard := range slices.Compact(slices.Sorted(maps.Values(index))) {
			if _, err := repo.File(shard); err != nil {
				return nil, err
			}
		}
	}
	file, _, err := tensorfile.LoadSharded(path, "")
	return file, err
}

// assemble builds the model around the file's own tensors.
func assemble(spec *spec, own tensors, s settings) (*Model, error) {
	// As in transformers, a head that the file has and that differs is not tied, whatever the spec says.
	if head, table := own["lm_head.weight"], own["model.embed_tokens.weight"]; spec.Tied && head != nil {
		if spec.Tied = table == nil || equal(head, table); spec.Tied {
			own["model.embed_tokens.weight"] = head
			delete(own, "lm_head.weight")
		}
		if spec.Tied && table != nil {
			table.Release()
		}
	}
	var faults []string
	var taken []*tensor.Tensor
	m := builder{spec, func(name string, _ bool, _ float64, shape ...int) *tensor.Tensor {
		t := own[name]
		switch delete(own, name); {
		case t == nil:
			faults = append(faults, name+" is missing")
		case !slices.Equal(t.Shape(), shape) || !t.DType().IsFloat():
			faults = append(faults, fmt.Sprintf("%s is %v%v, and should be floats of shape %v", name, t.DType(), t.Shape(), shape))
		default:
			// The embedding comes first, and sets the dtype. Some files keep their norms in a wider one.
			if s.dtype = new(s.dtypeOr(t.DType())); t.DType() != *s.dtype {
				defer t.Release()
				t = tensor.Scoped(func() *tensor.Tensor { return t.As(*s.dtype).Copy() })
			}
			taken = append(taken, t)
		}
		return t
	}}.model()
	for _, name := range slices.Sorted(maps.Keys(own)) {
		if spec.Type != "bert" || strings.HasPrefix(name, "encoder.") || strings.HasPrefix(name, "embeddings.") {
			faults = append(faults, name+" has no place")
		}
	}
	if len(faults) > 8 {
		faults = append(faults[:8], fmt.Sprintf("and %d more", len(faults)-8))
	}
	if faults != nil {
		return nil, fmt.Errorf("the weights do not fit %s:\n  %s", configFile, strings.Join(faults, "\n  "))
	}
	for name, t := range own {
		if t.DType().IsFloat() {
			own[name] = t.As(*s.dtype)
		}
	}
	for _, t := range slices.AppendSeq(taken, maps.Values(own)) {
		t.Keep()
	}
	m.Extra = own
	return m, nil
}

// equal compares a few rows at a time, since an embedding is a large part of a small model.
func equal(a, b *tensor.Tensor) bool {
	same := a.Rank() == 2 && slices.Equal(a.Shape(), b.Shape())
	for at := 0; same && at < a.Dim(0); at += 1024 {
		end := min(at+1024, a.Dim(0))
		tensor.Scope(func() { same = a.Slice(0, at, end).Equal(b.Slice(0, at, end)) })
	}
	return same
}
