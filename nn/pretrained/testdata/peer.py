"""The reference for peer_test.go, in one process, since importing transformers is slow.

`peer.py DIR` first makes small random models in DIR/NAME, each with its results in want.safetensors, and
prints a line. Then it reads folders from stdin, loads each, and saves its results there as got.safetensors.
"""

import json
import sys
from pathlib import Path
from typing import Any

import torch
import transformers as hf
from safetensors.torch import load_file, save_file

SIZES = {"vocab_size": 97, "hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4}
GROUPED = SIZES | {"num_key_value_heads": 2, "eos_token_id": None}
GPT2 = {"vocab_size": 97, "n_embd": 32, "n_layer": 2, "n_head": 4, "n_positions": 40, "eos_token_id": None}
STRETCH = {"factor": 4.0, "original_max_position_embeddings": 64, "rope_theta": 500.0}
LLAMA3 = STRETCH | {"rope_type": "llama3", "low_freq_factor": 1.0, "high_freq_factor": 4.0}
MODELS: dict[str, tuple[str, dict[str, Any]]] = {
    "llama": ("LlamaForCausalLM", SIZES | {"attention_bias": True, "mlp_bias": True, "eos_token_id": None}),
    "llama3-sharded": ("LlamaForCausalLM", GROUPED | {"rope_parameters": LLAMA3, "head_dim": 16}),
    "llama3-old": ("LlamaForCausalLM", GROUPED | {"rope_parameters": LLAMA3, "tie_word_embeddings": True}),
    "llama-linear": ("LlamaForCausalLM", GROUPED | {"rope_parameters": {"rope_type": "linear", "factor": 2.0}}),
    "llama-ends": ("LlamaForCausalLM", GROUPED | {"eos_token_id": list(range(0, 97, 5))}),
    "mistral": ("MistralForCausalLM", GROUPED | {"sliding_window": 5, "rms_norm_eps": 0.01}),
    "mistral-sharded": ("MistralForCausalLM", GROUPED | {"sliding_window": None, "num_key_value_heads": 1}),
    "qwen2": ("Qwen2ForCausalLM", GROUPED | {"use_sliding_window": True, "sliding_window": 4, "max_window_layers": 1}),
    "qwen2-sharded": ("Qwen2ForCausalLM", GROUPED | {"rope_parameters": STRETCH | {"rope_type": "yarn"}}),
    "qwen3": ("Qwen3ForCausalLM", GROUPED | {"head_dim": 16, "tie_word_embeddings": True}),
    "qwen3-sharded": ("Qwen3ForCausalLM", GROUPED | {"head_dim": 8, "attention_bias": True}),
    "qwen3-bfloat16": ("Qwen3ForCausalLM", GROUPED | {"head_dim": 8}),
    "gpt2-old": ("GPT2LMHeadModel", GPT2),
    "gpt2-sharded": ("GPT2LMHeadModel", GPT2 | {"scale_attn_by_inverse_layer_idx": True, "n_inner": 64}),
    "bert": ("BertModel", SIZES),
    "bert-old": ("BertForMaskedLM", SIZES | {"hidden_act": "relu"}),
    "bert-sharded": ("BertForSequenceClassification", SIZES),
}
IDS = torch.arange(24).mul(37).remainder(97).reshape(2, 12)
MASK = (torch.arange(12) < torch.tensor([[12], [7]])).long()


def age(folder: Path) -> None:
    """Rewrites a model as earlier versions of transformers saved it."""
    config, weights = json.loads((folder / "config.json").read_text()), load_file(folder / "model.safetensors")
    if rope := config.pop("rope_parameters", None):
        config |= {"rope_theta": rope.pop("rope_theta"), "rope_scaling": rope}
        weights["lm_head.weight"] = weights["model.embed_tokens.weight"].clone()
        weights["model.layers.0.self_attn.rotary_emb.inv_freq"] = torch.ones(4)
    elif config["model_type"] == "gpt2":
        weights = {k.removeprefix("transformer."): v for k, v in weights.items()} | {"h.0.attn.bias": torch.ones(1)}
    else:
        weights = {k.replace("Norm.weight", "Norm.gamma"): v for k, v in weights.items()}
    (folder / "config.json").write_text(json.dumps(config))
    save_file({k: v.clone() for k, v in weights.items()}, folder / "model.safetensors")


def results(model: Any) -> dict[str, Any]:
    if model.config.model_type == "bert":
        masked = model.base_model(IDS, attention_mask=MASK, token_type_ids=IDS % 2)[0]
        found = {"output": model.base_model(IDS)[0], "masked": masked}
    else:
        found = {"output": model(IDS).logits, "masked": model(IDS, attention_mask=MASK.flip(1)).logits}
        for name, penalty in ("greedy", 1.0), ("penalised", 1.5):
            made = model.generate(IDS[:1], attention_mask=MASK[:1], max_new_tokens=20, repetition_penalty=penalty)
            found[name] = made[0, 12:]
    return {name: t.contiguous() for name, t in (found | {"ids": IDS, "mask": MASK}).items()}


def main(root: Path) -> None:
    hf.logging.set_verbosity_error()
    hf.logging.disable_progress_bar()
    torch.manual_seed(0)
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    for name, (architecture, settings) in MODELS.items():
        kind = getattr(hf, architecture)
        model = kind(kind.config_class(**json.loads(json.dumps(settings)))).eval()
        for p in model.parameters():
            p.add_(torch.randn_like(p), alpha=0.2)
        if name.endswith("bfloat16"):
            model = model.bfloat16()
        model.save_pretrained(root / name, max_shard_size="20KB" if name.endswith("sharded") else "1GB")
        if name.endswith("old"):
            age(root / name)
        save_file(results(model), root / name / "want.safetensors")
    print("made", flush=True)
    for line in sys.stdin:
        folder = Path(line.strip())
        kind = getattr(hf, json.loads((folder / "config.json").read_text())["architectures"][0])
        model, report = kind.from_pretrained(folder, output_loading_info=True)
        assert not any(report.values()), (folder, report)
        save_file(results(model), folder / "got.safetensors")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
