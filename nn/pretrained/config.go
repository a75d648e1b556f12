package pretrained

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/gradbook/gradbook/nn"
)

const (
	maxSize   = 1 << 24 // of an axis of a weight
	maxLayers = 1 << 12
)

// A spec is what config.json says, over the defaults of its type.
type spec struct {
	Type          string `json:"model_type"`
	Architectures []string

	Vocabulary int     `json:"vocab_size"`
	Width      int     `json:"hidden_size"`
	Inner      int     `json:"intermediate_size"`
	Layers     int     `json:"num_hidden_layers"`
	Heads      int     `json:"num_attention_heads"`
	Groups     int     `json:"num_key_value_heads"`
	HeadWidth  int     `json:"head_dim"`
	Context    int     `json:"max_position_embeddings"`
	TokenTypes int     `json:"type_vocab_size"`
	Activation string  `json:"hidden_act"`
	RMSEpsilon float64 `json:"rms_norm_eps"`
	Epsilon    float64 `json:"layer_norm_eps"`
	Spread     float64 `json:"initializer_range"`
	Tied       bool    `json:"tie_word_embeddings"`
	End        idList  `json:"eos_token_id"`

	AttentionBias bool `json:"attention_bias"`
	MLPBias       bool `json:"mlp_bias"`

	Window     *int     `json:"sliding_window"`
	UseWindow  bool     `json:"use_sliding_window"`
	FullLayers int      `json:"max_window_layers"`
	LayerTypes []string `json:"layer_types"`

	Theta       float64   `json:"rope_theta"`
	Rotary      float64   `json:"partial_rotary_factor"`
	RopeScaling *ropeSpec `json:"rope_scaling"`
	Rope        *ropeSpec `json:"rope_parameters"`

	gpt2Spec

	Positions      string `json:"position_embedding_type"`
	IsDecoder      bool   `json:"is_decoder"`
	IsCausal       *bool  `json:"is_causal"`
	CrossAttention bool   `json:"add_cross_attention"`
	Quantization   any    `json:"quantization_config"`
	PerLayer       any    `json:"per_layer_config"`
}

// gpt2Spec has GPT-2's own names.
type gpt2Spec struct {
	NEmbd              int     `json:"n_embd"`
	NInner             int     `json:"n_inner"`
	NLayer             int     `json:"n_layer"`
	NHead              int     `json:"n_head"`
	NPositions         int     `json:"n_positions"`
	ActivationFunction string  `json:"activation_function"`
	LayerNormEpsilon   float64 `json:"layer_norm_epsilon"`
	ScaleByWidth       bool    `json:"scale_attn_weights"`
	ScaleByLayer       bool    `json:"scale_attn_by_inverse_layer_idx"`
}

// An idList is written as a list, or as one number.
type idList []int

func (l *idList) UnmarshalJSON(b []byte) error {
	if !bytes.HasPrefix(b, []byte("[")) && string(b) != "null" {
		b = slices.Concat([]byte("["), b, []byte("]"))
	}
	return json.Unmarshal(b, (*[]int)(l))
}

// defaults returns what transformers assumes where a file is silent, apart from most sizes.
func defaults(kind string) (s spec, known bool) {
	s = spec{Activation: "silu", RMSEpsilon: 1e-6, Spread: 0.02, Theta: 10_000, Rotary: 1, Context: 32_768, FullLayers: 28, Positions: "absolute"}
	switch kind {
	case "llama":
		s.Context, s.End = 2048, idList{2}
	case "mistral":
		s.Groups, s.Window, s.Context, s.End = 8, new(4096), 131_072, idList{2}
	case "qwen2":
		s.Window = new(4096)
	case "qwen3":
		s.Window, s.HeadWidth = new(4096), 128
	case "gpt2":
		s.Tied, s.End = true, idList{50256}
		s.gpt2Spec = gpt2Spec{NPositions: 1024, ActivationFunction: "gelu_new", LayerNormEpsilon: 1e-5, ScaleByWidth: true}
	case "bert":
		s.Activation, s.Epsilon, s.Context, s.TokenTypes = "gelu", 1e-12, 512, 2
	default:
		return s, false
	}
	return s, true
}

func parseSpec(text []byte) (*spec, error) {
	var head struct {
		Type string `json:"model_type"`
	}
	if err := json.Unmarshal(text, &head); err != nil {
		return nil, fmt.Errorf("it is cut short or is no JSON object: %w", err)
	}
	s, known := defaults(head.Type)
	if !known {
		return nil, fmt.Errorf("the model_type %q is not supported; those that are: llama, mistral, qwen2, qwen3, gpt2 and bert", head.Type)
	}
	if err := json.Unmarshal(text, &s); err != nil {
		return nil, err
	}
	if s.Type == "gpt2" {
		s.Width, s.Layers, s.Heads, s.Context = cmp.Or(s.Width, s.NEmbd), cmp.Or(s.Layers, s.NLayer), cmp.Or(s.Heads, s.NHead), s.NPositions
		s.Inner, s.Activation, s.Epsilon = cmp.Or(s.NInner, 4*s.Width), s.ActivationFunction, s.LayerNormEpsilon
	}
	if !s.rotary() {
		s.Groups, s.HeadWidth = 0, 0
	}
	s.Groups, s.HeadWidth = cmp.Or(s.Groups, s.Heads), cmp.Or(s.HeadWidth, s.Width/max(s.Heads, 1))
	return &s, s.check()
}

func (s *spec) rotary() bool { return s.Type != "gpt2" && s.Type != "bert" }

// check lists the sizes that make no sense, and the settings that would change the result unheeded.
func (s *spec) check() error {
	var errs []error
	refuse := func(is bool, format string, args ...any) {
		if is {
			errs = append(errs, fmt.Errorf(format+" is not supported", args...))
		}
	}
	for _, size := range []struct {
		name    string
		n, most int
	}{
		{"vocab_size", s.Vocabulary, maxSize}, {"hidden_size", s.Width, maxSize}, {"intermediate_size", s.Inner, maxSize},
		{"num_hidden_layers", s.Layers, maxLayers}, {"num_attention_heads", s.Heads, maxLayers}, {"num_key_value_heads", s.Groups, maxLayers},
		{"head_dim", s.HeadWidth, maxLayers}, {"max_position_embeddings", s.Context, 1 << 30},
	} {
		if size.n < 1 || size.n > size.most {
			return fmt.Errorf("%s is %d, and must be from 1 to %d", size.name, size.n, size.most)
		}
	}
	refuse(s.Heads%s.Groups != 0, "num_key_value_heads %d with num_attention_heads %d", s.Groups, s.Heads)
	refuse(s.rotary() && s.HeadWidth%2 != 0 || !s.rotary() && s.Width%s.Heads != 0, "a width of %d in %d heads", s.Width, s.Heads)
	refuse(s.activation() == nil, "the activation %q", s.Activation)
	refuse(!(s.epsilon() > 0), "a norm's epsilon of %v", s.epsilon())
	refuse(s.Window != nil && *s.Window < 1 && (s.Type == "mistral" || s.UseWindow), "a sliding_window below 1")
	refuse(s.Quantization != nil, "quantization_config (load the float weights, and call nn.Quantize)")
	refuse(s.PerLayer != nil, "per_layer_config")
	refuse(s.CrossAttention, "add_cross_attention")
	refuse(s.Type == "bert" && s.IsDecoder, "is_decoder")
	refuse(s.Type == "bert" && s.TokenTypes < 1, "type_vocab_size %d", s.TokenTypes)
	refuse(s.Type == "bert" && s.Positions != "absolute", "position_embedding_type %q", s.Positions)
	refuse(s.IsCausal != nil && *s.IsCausal == (s.Type == "bert"), "is_causal %v", s.Type == "bert")
	refuse(s.LayerTypes != nil && (len(s.LayerTypes) != s.Layers || s.Type == "mistral"), "this list of layer_types")
	for _, kind := range slices.Compact(slices.Sorted(slices.Values(s.LayerTypes))) {
		refuse(kind != "full_attention" && (kind != "sliding_attention" || !strings.HasPrefix(s.Type, "qwen")), "the layer type %q", kind)
	}
	for _, name := range s.Architectures {
		refuse(s.Type != "bert" && !strings.HasSuffix(name, "ForCausalLM") && !strings.HasSuffix(name, "Model"), "the architecture %s", name)
	}
	if s.rotary() {
		_, _, err := s.frequencies()
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func (s *spec) epsilon() float64 {
	if s.rotary() {
		return s.RMSEpsilon
	}
	return s.Epsilon
}

func (s *spec) activation() nn.Module {
	switch s.Activation {
	case "silu", "swish":
		return nn.SiLU{}
	case "gelu", "gelu_python":
		return nn.GELU{}
	case "gelu_new", "gelu_fast", "gelu_pytorch_tanh":
		return nn.GELU{Tanh: true}
	case "relu":
		return nn.ReLU{}
	}
	return nil
}

// window returns how many keys a query of a layer sees, or 0 for all.
func (s *spec) window(layer int) int {
	slides := s.Type == "mistral"
	if strings.HasPrefix(s.Type, "qwen") && s.UseWindow {
		slides = s.LayerTypes == nil && layer >= s.FullLayers || s.LayerTypes != nil && s.LayerTypes[layer] == "sliding_attention"
	}
	if !slides || s.Window == nil {
		return 0
	}
	return *s.Window
}

// scale returns the factor of a layer's attention scores.
func (s *spec) scale(layer int) float64 {
	scale := 1.0
	if s.Type != "gpt2" || s.ScaleByWidth {
		scale /= math.Sqrt(float64(s.HeadWidth))
	}
	if s.Type == "gpt2" && s.ScaleByLayer {
		scale /= float64(layer + 1)
	}
	return scale
}
