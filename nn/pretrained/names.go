package pretrained

import (
	"slices"
	"strings"

	"github.com/gradbook/gradbook/tensor"
)

type tensors = map[string]*tensor.Tensor

// gpt2Names pairs the parts of GPT-2's names with the decoder's. Its files hold the weights of
// Linear layers transposed, and those for queries, keys and values side by side.
var gpt2Names = [...][2]string{
	{".wte.", ".embed_tokens."}, {".wpe.", ".embed_positions."}, {".h.", ".layers."}, {".ln_f.", ".norm."},
	{".ln_1.", ".input_layernorm."}, {".ln_2.", ".post_attention_layernorm."},
	{".attn.c_attn.", ".self_attn.q_proj."}, {".attn.c_proj.", ".self_attn.o_proj."},
	{".mlp.c_fc.", ".mlp.up_proj."}, {".mlp.c_proj.", ".mlp.down_proj."},
}

func translate(name string, from, to int) string {
	for _, pair := range gpt2Names {
		name = strings.Replace(name, pair[from], pair[to], 1)
	}
	return name
}

// computed reports whether an old file's tensor is one that the model has no need to store.
func computed(name string) bool {
	return slices.ContainsFunc([]string{".rotary_emb.inv_freq", ".attn.bias", ".attn.masked_bias", "embeddings.position_ids"},
		func(end string) bool { return strings.HasSuffix(name, end) })
}

// fromFile gives a file's tensors the model's names and layouts. It holds two copies of one tensor at most.
func fromFile(kind string, file tensors) tensors {
	own := tensors{}
	for name, t := range file {
		switch {
		case computed(name):
		case kind == "bert":
			old := strings.NewReplacer("LayerNorm.gamma", "LayerNorm.weight", "LayerNorm.beta", "LayerNorm.bias")
			own[old.Replace(strings.TrimPrefix(name, "bert."))] = t
		case strings.HasPrefix(name, "lm_head."):
			own[name] = t
		case kind == "gpt2":
			fromGPT2(own, translate("model."+strings.TrimPrefix(name, "transformer."), 0, 1), t)
		default:
			own["model."+strings.TrimPrefix(name, "model.")] = t
		}
	}
	return own
}

func fromGPT2(own tensors, name string, t *tensor.Tensor) {
	if !strings.Contains(name, "_proj.") || t.Rank() == 0 {
		own[name] = t
		return
	}
	defer t.Release()
	parts := 1
	if strings.Contains(name, "q_proj") && t.Dim(-1)%3 == 0 {
		parts = 3
	}
	for i, letter := range "qkv"[:parts] {
		n := t.Dim(-1) / parts
		own[strings.Replace(name, "q_proj", string(letter)+"_proj", 1)] = tensor.Scoped(func() *tensor.Tensor { return t.Slice(-1, i*n, (i+1)*n).T().Copy() })
	}
}

// recipes make tensors on demand, so that a quantised model never needs room for all its floats.
type recipes = map[string]func() *tensor.Tensor

// toFile undoes fromFile. BERT's body gets the prefix that it came with.
func toFile(kind, prefix string, own recipes) recipes {
	file := recipes{}
	for name, recipe := range own {
		switch part, _, _ := strings.Cut(name, "."); {
		case kind == "bert" && (part == "embeddings" || part == "encoder" || part == "pooler"):
			file[prefix+name] = recipe
		case kind != "gpt2" || part != "model":
			file[name] = recipe
		case !strings.Contains(name, "k_proj") && !strings.Contains(name, "v_proj"):
			file["transformer"+strings.TrimPrefix(translate(name, 1, 0), "model")] = func() *tensor.Tensor { return toGPT2(own, name) }
		}
	}
	return file
}

func toGPT2(own recipes, name string) *tensor.Tensor {
	t := own[name]()
	if before, after, found := strings.Cut(name, "q_proj"); found {
		t = tensor.Concat(0, t, own[before+"k_proj"+after](), own[before+"v_proj"+after]())
	}
	if strings.Contains(name, "_proj.") {
		return t.T()
	}
	return t
}
