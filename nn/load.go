package nn

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/gradbook/gradbook/internal/format/statedict"
	"github.com/gradbook/gradbook/internal/format/tensorfile"
	"github.com/gradbook/gradbook/internal/task"
	"github.com/gradbook/gradbook/tensor"
)

// Load reads a safetensors file from Save or from PyTorch into a model that is already
// built. Each tensor keeps its dtype and device. It is all or nothing: after an error,
// which lists the names and shapes that do not fit, the model is as it was. Pass a pointer
// if the value has numbers to restore. For sharded safetensors, give the .index.json.
//
// Of the names of a shared tensor, the file needs one. Numbers that a file from another
// program lacks stay as they are. If the value holds an optimizer, the default generator is
// restored too, and each parameter gets the state and the rate that were saved for its name.
// Load takes the options Partial, Prefix and Rename.
func Load(path string, model any, opts ...Option) error {
	l := loader{options: accept("Load", opts, "Partial", "Prefix", "Rename")}
	var err error
	failure := attempt(func() { tensor.Scope(func() { err = l.load(path, model) }) })
	if err = cmp.Or(failure, err); err != nil {
		return fmt.Errorf("nn.Load: %w", err)
	}
	return nil
}

// A loader reads a whole file beside the model, and only then changes the model.
type loader struct {
	options
	contents
	targets map[string]*tensor.Tensor
	numbers map[string]bool

	read     map[*tensor.Tensor]namedTensor // the new value of each target
	texts    map[string]string              // the new value of each plain place
	moved    map[string]string              // from each optimizer state in the file to the model's, or "" to skip it
	excused  map[string]bool                // the model's names, and optimizer states, that need not be listed as missing
	warnings []string
	met      map[string]bool // the file's names, as the model would call them
	change   change

	missing, unexpected, misfits []string
}

func (l *loader) load(path string, model any) (err error) {
	if err := settleOptimizers(model); err != nil {
		return err
	}
	if l.contents, err = contentsOf(model); err != nil {
		return err
	}
	if len(l.tensors)+len(l.plain) == 0 {
		return errEmpty
	}
	l.targets, l.numbers = l.state(), map[string]bool{}
	l.read, l.texts, l.met = map[*tensor.Tensor]namedTensor{}, map[string]string{}, map[string]bool{}
	for _, p := range l.plain {
		l.numbers[p.name] = true
	}
	file, metadata, err := tensorfile.LoadSharded(path, "cpu")
	if err != nil {
		return err
	}
	if v, ours := metadata[versionKey]; ours && v != plainVersion && v != optimizerVersion {
		return fmt.Errorf("%s: the checkpoint has format version %q, and this gradbook reads up to version %s; use a newer gradbook", path, v, optimizerVersion)
	}
	if err := l.matchOptimizers(file, metadata); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	for _, name := range slices.Sorted(maps.Keys(file)) {
		if err := l.take(name, file[name]); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	if err := cmp.Or(l.planPlain(metadata), l.planGenerator(metadata)); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	l.restartMasters()
	for _, t := range l.tensors {
		if with, ok := l.read[t.Tensor]; ok {
			l.change.replace("Load", t.Tensor, with.Tensor)
		} else if !l.met[t.name] && !l.excuses(t.name) {
			l.missing = append(l.missing, t.name)
		}
	}

	left := l.report()
	switch {
	case left == "":
	case !l.has("Partial"):
		return fmt.Errorf("%s does not fit the model, which is unchanged:%s\nthe options nn.Prefix and nn.Rename change the file's names, and nn.Partial loads what fits", path, left)
	case len(l.read) == 0 && len(l.tensors) > 0:
		return fmt.Errorf("no tensor in %s fits the model:%s", path, left)
	default:
		notify(fmt.Sprintf("nn.Load took %d tensors from %s, and left the rest:%s\n", len(l.read), path, left))
	}
	l.change.commit()
	for _, text := range l.warnings {
		task.Warn("nn.Load: " + path + ": " + text)
	}
	return nil
}

// rename returns the model's name for one in the file, or "" to skip it.
func (l *loader) rename(name string) string {
	if o, ok := l.find("Prefix"); ok && o.text != "" {
		if name, ok = strings.CutPrefix(name, strings.TrimSuffix(o.text, ".")+"."); !ok {
			return ""
		}
	}
	if o, ok := l.find("Rename"); ok {
		return o.value.(func(string) string)(name)
	}
	return name
}

func (l *loader) take(fileName string, t *tensor.Tensor) error {
	defer t.Release()
	name := l.move(l.rename(fileName))
	if name == "" {
		return nil
	}
	if l.met[name] {
		return fmt.Errorf("Rename gives two of its tensors the name %q", name)
	}
	l.met[name] = true
	dtype, target := t.DType(), l.targets[name]
	switch {
	case l.numbers[name] && t.Rank() == 0:
		// PyTorch keeps counters, such as an optimizer's steps, in scalar tensors.
		if l.texts[name] = strconv.FormatFloat(t.Item(), 'f', -1, 64); !dtype.IsFloat() {
			l.texts[name] = strconv.Itoa(t.Int())
		}
	case target == nil && l.excused[name]:
	case target == nil:
		l.unexpected = append(l.unexpected, name)
	case !slices.Equal(t.Shape(), target.Shape()):
		l.misfits = append(l.misfits, fmt.Sprintf("%s is %v in the file and %v in the model", name, t.Shape(), target.Shape()))
	case dtype.IsFloat() && !target.DType().IsFloat():
		l.misfits = append(l.misfits, fmt.Sprintf("%s is %v in the file and %v in the model", name, dtype, target.DType()))
	default:
		return l.stage(name, t, target)
	}
	return nil
}

func (l *loader) stage(name string, raw, target *tensor.Tensor) error {
	t := tensor.Scoped(func() *tensor.Tensor { return raw.As(target.DType()).To(target.Device()) })
	first, shared := l.read[target]
	if !shared {
		l.read[target] = namedTensor{name, t}
		return nil
	}
	defer t.Release()
	differ := tensor.Scoped(func() *tensor.Tensor { return t.Ne(first.Tensor).And(t.IsNaN().And(first.IsNaN()).Not()).Any() })
	if differ.Bool() {
		return fmt.Errorf("%q and %q differ in the file, but are one tensor in the model; skip one with nn.Rename", first.name, name)
	}
	return nil
}

func (l *loader) planPlain(metadata map[string]string) error {
	_, ours := metadata[versionKey]
	for _, key := range slices.Sorted(maps.Keys(metadata)) {
		if key != versionKey && key != generatorKey && (key != "format" || metadata[key] != "pt") {
			l.texts[l.move(l.rename(key))] = metadata[key]
		}
	}
	for _, p := range l.plain {
		text, ok := l.texts[p.name]
		if !ok {
			if ours && !l.excuses(p.name) {
				l.missing = append(l.missing, p.name)
			}
			continue
		}
		store, err := statedict.Parse(p.Place, text)
		if err != nil {
			return err
		}
		if store != nil {
			l.change = append(l.change, store)
		}
	}
	return nil
}

func (l *loader) planGenerator(metadata map[string]string) error {
	text, ok := metadata[generatorKey]
	if !ok || l.optimizers == nil {
		return nil
	}
	state, err := base64.StdEncoding.DecodeString(text)
	if cmp.Or(err, new(tensor.Generator).UnmarshalBinary(state)) != nil {
		return errors.New("the state of the random generator is damaged")
	}
	l.change = append(l.change, func() { _ = tensor.DefaultGenerator().UnmarshalBinary(state) })
	return nil
}

// report lists what did not fit, a line for each kind.
func (l *loader) report() string {
	const most = 8
	var b strings.Builder
	list := func(heading, separator string, items []string) {
		if len(items) > 0 {
			fmt.Fprintf(&b, "\n  %s%s", heading, strings.Join(items[:min(len(items), most)], separator))
		}
		if len(items) > most {
			fmt.Fprintf(&b, "%sand %d more", separator, len(items)-most)
		}
	}
	list("missing from the file: ", ", ", l.missing)
	list("not in the model: ", ", ", l.unexpected)
	list("", "\n  ", l.misfits)
	return b.String()
}
