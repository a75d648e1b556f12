package pretrained

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/internal/format/arrayfile"
	"github.com/gradbook/gradbook/internal/system/atomicfile"
	"github.com/gradbook/gradbook/nn"
	"github.com/gradbook/gradbook/tensor"
)

// Save writes a folder that Load and transformers read: config.json, model.safetensors and, for a
// decoder, generation_config.json. LoRA's adapters are merged in the file, and quantised weights
// become floats there. The model stays as it is. Each file is replaced whole or not at all.
func (m *Model) Save(folder string) error {
	_, err := attempt("pretrained.Save", func() (any, error) { return nil, m.save(folder) })
	return err
}

func (m *Model) save(folder string) error {
	own := m.plainWeights()
	changes := map[string]any{}
	var table *tensor.Tensor
	if m.decoder == nil {
		table = m.encoder.words.Weight
	} else {
		table = m.decoder.embedTokens.Weight
		tied := false
		tensor.Scope(func() { tied = m.head.EffectiveWeight() == table })
		if changes["tie_word_embeddings"] = tied; tied {
			delete(own, "lm_head.weight")
		}
	}
	changes["dtype"], changes["torch_dtype"] = table.DType().String(), table.DType().String()
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return err
	}
	err := writeWeights(filepath.Join(folder, weightsFile), toFile(m.Config.Type, m.source.prefix, own))
	if err == nil && m.decoder != nil {
		err = writeJSON(filepath.Join(folder, generationFile), m.source.generation, map[string]any{"eos_token_id": m.Config.EndTokens})
	}
	if err != nil {
		return err
	}
	return writeJSON(filepath.Join(folder, configFile), m.source.config, changes)
}

// plainWeights returns the model's tensors, with a float weight and a bias for each Linear and nothing else.
func (m *Model) plainWeights() recipes {
	own := recipes{}
	for name, t := range nn.State(m) {
		if !strings.Contains(name, ".lora_") && !strings.HasSuffix(name, ".weight_scales") {
			own[name] = func() *tensor.Tensor { return t }
		}
	}
	for name, layer := range nn.Modules(m) {
		if l, ok := layer.(*nn.Linear); ok {
			own[name+".weight"] = l.EffectiveWeight
		}
	}
	return own
}

// writeWeights makes each tensor twice, since the file starts with all the shapes.
func writeWeights(path string, file recipes) error {
	var entries []arrayfile.Entry
	for name, recipe := range file {
		write := func(w io.Writer) (err error) {
			tensor.Scope(func() { err = engine.WriteTo("Save", w, recipe()) })
			return err
		}
		tensor.Scope(func() {
			t := recipe()
			entries = append(entries, arrayfile.Entry{Name: name, DType: arrayfile.DType(t.DType()), Shape: t.Shape(), Write: write})
		})
	}
	return arrayfile.WriteSafetensors(path, entries, map[string]string{"format": "pt"})
}

// writeJSON writes an object with changes. Its other fields keep their text.
func writeJSON(path string, old []byte, changes map[string]any) error {
	fields := map[string]any{}
	d := json.NewDecoder(bytes.NewReader(old))
	if d.UseNumber(); old != nil {
		if err := d.Decode(&fields); err != nil {
			return err
		}
	}
	for name, value := range fields {
		if _, changed := changes[name]; !changed {
			changes[name] = value
		}
	}
	return atomicfile.Write(path, func(w io.Writer) error {
		e := json.NewEncoder(w)
		e.SetIndent("", "  ")
		return e.Encode(changes)
	})
}
