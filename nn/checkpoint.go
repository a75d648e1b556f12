package nn

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"

	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/internal/format/statedict"
	"github.com/gradbook/gradbook/internal/format/tensorfile"
	"github.com/gradbook/gradbook/internal/ranks"
	"github.com/gradbook/gradbook/tensor"
)

// A checkpoint has the oldest format version whose Load reads it rightly.
const (
	plainVersion     = "1"
	optimizerVersion = "2" // adds the owner of each optimizer state, group rates and master weights
)

// Keys of a checkpoint's metadata. No field has such a name.
const (
	versionKey   = "gradbook:version"
	generatorKey = "gradbook:generator"
)

// contents is what a checkpoint holds of a value.
type contents struct {
	tensors    []namedTensor // a shared one comes under each of its names, as in PyTorch
	plain      []namedPlace
	optimizers [][]slot
}

type namedTensor struct {
	name string
	*tensor.Tensor
}

type namedPlace struct {
	name string
	*statedict.Place
}

func contentsOf(model any) (c contents, err error) {
	taken := map[string]bool{}
	name := func(p *statedict.Place) string {
		name := p.Name()
		switch {
		case name == "":
			err = cmp.Or(err, fmt.Errorf("a lone %v has no name; put it in a struct or a map", p.Value.Type()))
		case !p.Named():
			err = cmp.Or(err, fmt.Errorf("%q lies in a map whose keys are addresses; key it by strings or numbers, or tag it `nn:\"-\"`", name))
		case taken[name]:
			err = cmp.Or(err, fmt.Errorf("two parts are both called %q; tag one with another name, as in `nn:\"name=other\"`", name))
		}
		taken[name] = true
		return name
	}
	walkErr := statedict.Walk(model, statedict.Visitor{
		Aliases: true,
		Tensor: func(p *statedict.Place, t *tensor.Tensor) {
			c.tensors = append(c.tensors, namedTensor{name(p), t})
			if t.Released() {
				err = cmp.Or(err, attempt(func() { engine.Describe(p.Name(), t) }))
			}
		},
		Plain: func(p *statedict.Place) { c.plain = append(c.plain, namedPlace{name(p), p}) },
		Enter: func(p *statedict.Place) bool {
			if statedict.IsOptimizer(p.Value) {
				c.optimizers = append(c.optimizers, nil)
			} else if t := trainedAt(p); t != nil {
				last := &c.optimizers[len(c.optimizers)-1]
				*last = append(*last, slot{p.Name(), t})
			}
			return true
		},
	})
	return c, cmp.Or(walkErr, err)
}

func (c *contents) state() map[string]*tensor.Tensor {
	state := make(map[string]*tensor.Tensor, len(c.tensors))
	for _, t := range c.tensors {
		state[t.name] = t.Tensor
	}
	return state
}

// attempt returns the panic of a tensor operation in f as an error.
func attempt(f func()) (err error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case *tensor.Error:
			err = r
		default:
			panic(r)
		}
	}()
	f()
	return nil
}

var errEmpty = errors.New("the value holds no tensor and no number; layers that only a function has captured cannot be found")

// Save writes a model as a safetensors file, with the names and layouts of a PyTorch
// state_dict: the field RunningMean of the first of the Blocks is "blocks.0.running_mean".
// The file is replaced whole or not at all.
//
// Numbers, strings, their slices and maps, and random generators go in the file's metadata,
// where PyTorch does not trip over them. A value that holds an optimizer is a checkpoint of
// a run, and the default generator's state is saved too. So a struct of a model, its
// optimizer and an epoch counter resumes bit for bit. The file says which parameter each part
// of the optimizer's state belongs to, so the model's fields may move before it is loaded.
//
// Where several ranks save to one path, rank 0 writes it and the others wait for that.
func Save(path string, model any) error {
	if err := ranks.WriteOnce(path, func() error { return save(path, model) }); err != nil {
		return fmt.Errorf("nn.Save: %w", err)
	}
	return nil
}

func save(path string, model any) error {
	c, err := contentsOf(model)
	if err != nil {
		return err
	}
	if len(c.tensors)+len(c.plain) == 0 {
		return errEmpty
	}
	metadata := map[string]string{}
	for _, p := range c.plain {
		if metadata[p.name], err = statedict.Text(p.Value); err != nil {
			return fmt.Errorf("%q: %w", p.name, err)
		}
	}
	metadata[versionKey] = plainVersion
	if _, taken := metadata["format"]; !taken {
		metadata["format"] = "pt" // Hugging Face's loaders insist on it
	}
	if c.optimizers != nil {
		metadata[versionKey] = optimizerVersion
		if err := c.describeOwners(metadata); err != nil {
			return err
		}
		state, err := tensor.DefaultGenerator().MarshalBinary()
		if err != nil {
			return err
		}
		metadata[generatorKey] = base64.StdEncoding.EncodeToString(state)
	}
	return tensorfile.SaveSafetensors(path, c.state(), metadata)
}
