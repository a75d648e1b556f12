package pretrained

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gradbook/gradbook/internal/engine/enginetest"
	"github.com/gradbook/gradbook/internal/system/hub/hubtest"
	"github.com/gradbook/gradbook/nn"
	"github.com/gradbook/gradbook/nn/onnx"
	"github.com/gradbook/gradbook/tensor"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

const (
	sizes   = `"vocab_size": 50, "hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4, "initializer_range": 0.3`
	mistral = `{"model_type": "mistral", "num_key_value_heads": 2, "sliding_window": 6, "eos_token_id": null, ` + sizes + `}`
	gpt2    = `{"model_type": "gpt2", "n_positions": 8, ` + sizes + `}`
	bert    = `{"model_type": "bert", ` + sizes + `}`
)

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got %v, want %q", err, part)
	}
}

func caught(f func()) error {
	_, err := attempt("", func() (any, error) { f(); return nil, nil })
	return err
}

func TestSavedModelsLoadWithinTheirSize(t *testing.T) {
	ids := tensor.Of([][]int{{1, 2, 3}})
	for _, config := range []string{mistral, gpt2, bert} {
		dir, m := t.TempDir(), must(New(config, As(tensor.BFloat16)))
		must(0, m.Save(dir))
		before, state := tensor.Memory().Live, must(tensor.DefaultGenerator().MarshalBinary())
		tensor.ResetPeak()
		back := must(Load(dir))
		if peak, size := tensor.Memory().Peak-before, int64(2*nn.CountParams(m)); peak > size*12/10 {
			t.Errorf("%v: loading %d bytes took %d", m, size, peak)
		}
		if !slices.Equal(state, must(tensor.DefaultGenerator().MarshalBinary())) {
			t.Errorf("%v: loading drew random numbers", m)
		}
		if y := back.Forward(ids); y.DType() != tensor.BFloat16 || !y.Equal(m.Forward(ids)) || nn.CountParams(back) != nn.CountParams(m) {
			t.Errorf("%v came back as another model", m)
		}
		if d := must(Load(dir, As(tensor.Float64))).Hidden(ids).DType(); d != tensor.Float64 {
			t.Errorf("%v: As gives %v", m, d)
		}
	}
}

func TestLoadFromHub(t *testing.T) {
	dir, m := t.TempDir(), must(New(mistral))
	m.Config.EndTokens = []int{7, 8}
	must(0, m.Save(dir))
	must(0, os.Rename(filepath.Join(dir, weightsFile), filepath.Join(dir, "one.safetensors")))
	files := map[string]any{}
	for name := range nn.State(m) {
		files[name] = "one.safetensors"
	}
	must(0, writeJSON(filepath.Join(dir, indexFile), nil, map[string]any{"weight_map": files}))
	h := hubtest.Start(t, os.DirFS(dir))
	for _, cached := range []bool{false, true} {
		back := must(Load(hubtest.Model))
		if requests := h.Requests(); !back.head.Weight.Equal(m.head.Weight) || !slices.Equal(back.Config.EndTokens, []int{7, 8}) || cached != (requests == "") {
			t.Errorf("got %+v after\n%s", back.Config, requests)
		}
	}
	files["lm_head.weight"] = "../../blobs/x"
	must(0, writeJSON(filepath.Join(dir, indexFile), nil, map[string]any{"weight_map": files}))
	_, err := Load(dir)
	wantError(t, err, "outside")
}

func TestRefusals(t *testing.T) {
	dir := t.TempDir()
	must(0, must(New(mistral)).Save(dir))
	before := tensor.Memory().Live
	for change, want := range map[string]string{
		`"model_type": "mamba"`:                            `"mamba"`,
		`"architectures": ["MistralForQuestionAnswering"]`: "MistralForQuestionAnswering",
		`"rope_scaling": {"type": "dynamic", "factor": 2}`: `"dynamic"`,
		`"rope_scaling": {"rope_type": "linear"}`:          "factor 0",
		`"partial_rotary_factor": 0.5`:                     "partial_rotary_factor",
		`"hidden_act": "xielu"`:                            `"xielu"`,
		`"quantization_config": {"bits": 4}`:               "quantization_config",
		`"is_causal": false`:                               "is_causal",
		`"num_hidden_layers": 1000000000`:                  "num_hidden_layers",
		`"num_hidden_layers": 3`:                           "model.layers.2.self_attn.q_proj.weight is missing",
		`"num_hidden_layers": 1`:                           "model.layers.1.input_layernorm.weight has no place",
		`"vocab_size": 16000000`:                           "float32[50 32], and should be floats of shape [16000000 32]",
		`"vocab_size": `:                                   "no JSON",
	} {
		must(0, os.WriteFile(filepath.Join(dir, configFile), []byte(strings.TrimSuffix(mistral, "}")+", "+change+"}"), 0o600))
		_, err := Load(dir)
		wantError(t, err, want)
	}
	if after := tensor.Memory().Live; after > before {
		t.Errorf("the failures left %d bytes", after-before)
	}
	must(0, os.WriteFile(filepath.Join(dir, configFile), []byte(mistral), 0o600))
	must(0, os.Remove(filepath.Join(dir, weightsFile)))
	_, err := Load(dir)
	wantError(t, err, "pytorch_model.bin")

	m := must(New(gpt2))
	wantError(t, caught(func() { m.Forward(tensor.Arange(3)) }), "[batch length]")
	wantError(t, caught(func() { m.Forward(tensor.Arange(9).Unsqueeze(0)) }), "positions for 8")
	wantError(t, caught(func() { m.Forward(tensor.Of([][]int{{50}})) }), "from 0 to 49")
	wantError(t, caught(func() { m.Generate(nil, 1) }), "needs a token")
	wantError(t, caught(func() { m.Generate([]int{1}, 1, As(tensor.Float32)) }), "does not apply")
	wantError(t, caught(func() { must(New(bert)).Generate([]int{1}, 1) }), "encoder")
	m.head.Weight.Assign(math.NaN())
	wantError(t, caught(func() { _ = slices.Collect(m.Generate([]int{1}, 1)) }), "NaN")
}

func TestGenerateIsForwardAgainAndAgain(t *testing.T) {
	for config, n := range map[string][2]int{mistral: {stride + 3, 5}, gpt2: {5, 4}} {
		m, ids := must(New(config)), tensor.RandInt(50, n[0]).Ints()
		before := tensor.Memory().Live
		got := slices.Collect(m.Generate(ids, 5))
		for range m.Generate(ids[:2], math.MaxInt) {
			break
		}
		if after := tensor.Memory().Live; after > before || len(got) != n[1] {
			t.Fatalf("%v gives %v, and leaves %d bytes", m, got, after-before)
		}
		want := m.Forward(tensor.Of([][]int{slices.Concat(ids, got[:len(got)-1])})).At(0).ArgMax(1).Ints()[len(ids)-1:]
		if !slices.Equal(got, want) {
			t.Errorf("%v gives %v, want %v", m, got, want)
		}
		if stopped := slices.Collect(m.Generate(ids, 5, StopAt(got[1]))); !slices.Equal(stopped, got[:slices.Index(got, got[1])+1]) {
			t.Errorf("%v stops as %v in %v", m, stopped, got)
		}
	}
}

func TestEveryDeviceGivesTheSame(t *testing.T) {
	enginetest.Each(t, func(t *testing.T) {
		device := tensor.Zeros().Device()
		must(0, tensor.Use("cpu"))
		for _, config := range []string{mistral, gpt2, bert} {
			m, ids := must(New(config)), tensor.Of([][]int{{1, 2, 3, 4, 5, 6, 7, 8}})
			nn.Quantize(m, 8)
			nn.LoRA(m, 2)
			run := func(ids *tensor.Tensor) (y *tensor.Tensor, tokens []int) {
				if tensor.Seed(1); m.decoder != nil {
					tokens = slices.Collect(m.Generate([]int{1, 2}, 7, TopK(3), RepetitionPenalty(2)))
				}
				return m.Run(ids, Mask(ids.Lt(8))).To("cpu"), tokens
			}
			want, wantTokens := run(ids)
			nn.To(m, device)
			if got, tokens := run(ids.To(device)); !got.AllClose(want, 1e-3, 1e-3) || !slices.Equal(tokens, wantTokens) {
				t.Errorf("%v gives %v and %v, want %v and %v", m, got, tokens, want, wantTokens)
			}
		}
	})
}

func TestExportWithAFreeLength(t *testing.T) {
	for _, config := range []string{strings.Replace(mistral, `"sliding_window": 6`, `"sliding_window": null`, 1), gpt2, bert} {
		m, path, ids := must(New(config)), filepath.Join(t.TempDir(), "m.onnx"), tensor.RandInt(50, 3, 7)
		must(0, onnx.Export(path, m, tensor.RandInt(50, 1, 4), onnx.FreeAxes(0, 1)))
		if !must(onnx.Load(path)).Forward(ids).AllClose(m.Forward(ids), 1e-3, 1e-3) {
			t.Errorf("%v gives other outputs once it is exported", m)
		}
	}
}

func TestSaveExpandsOneLayerAtATime(t *testing.T) {
	m := must(New(strings.Replace(mistral, `"num_hidden_layers": 2`, `"num_hidden_layers": 16`, 1)))
	size := int64(4 * nn.CountParams(m))
	nn.Quantize(m, 4)
	nn.LoRA(m, 1)
	before := tensor.Memory().Live
	tensor.ResetPeak()
	if must(0, m.Save(t.TempDir())); tensor.Memory().Peak-before > size/3 {
		t.Errorf("saving %d bytes took %d", size, tensor.Memory().Peak-before)
	}
}

func TestSampling(t *testing.T) {
	logits := tensor.Of([]float32{0.1, 0.4, 0, 0.2, 0.3}).Log()
	for _, c := range []struct {
		opts []Option
		want []float64
	}{
		{[]Option{Temperature(1)}, []float64{1, 4, 0, 2, 3}},
		{[]Option{Temperature(0.5)}, []float64{1, 16, 0, 4, 9}},
		{[]Option{Temperature(0), TopK(3)}, []float64{0, 1, 0, 0, 0}},
		{[]Option{TopK(2)}, []float64{0, 4, 0, 0, 3}},
		{[]Option{TopK(math.MaxInt)}, []float64{1, 4, 0, 2, 3}},
		{[]Option{TopP(0.75)}, []float64{0, 4, 0, 2, 3}},
		{[]Option{TopP(0.75), TopK(3)}, []float64{0, 4, 0, 0, 3}},
	} {
		tensor.Seed(1)
		s, counts := settingsOf("", c.opts, "Temperature", "TopK", "TopP"), make([]float64, 5)
		for range 2000 {
			tensor.Scope(func() { counts[s.pick(logits, nil)]++ })
		}
		got, want := tensor.Of(counts).Div(2000), tensor.Of(c.want)
		if !got.AllClose(want.Div(want.Sum()), 0, 0.04) || !got.Eq(0).Equal(want.Eq(0)) {
			t.Errorf("%+v draws %v, want the odds %v", s, counts, c.want)
		}
	}
}

// FuzzConfig wants no panic, from a config or from the model that it describes.
func FuzzConfig(f *testing.F) {
	for _, config := range []string{mistral, gpt2, bert, `{"model_type": "qwen3", "head_dim": 4, "rope_scaling": {"type": "yarn", "factor": 2}, ` + sizes + `}`} {
		f.Add(config)
	}
	f.Fuzz(func(t *testing.T, config string) {
		tensor.SetMemoryLimit(64 << 20)
		defer tensor.SetMemoryLimit(0)
		if m, err := New(config); err == nil {
			_ = caught(func() { m.Forward(tensor.Of([][]int{{0}})) })
		}
	})
}
