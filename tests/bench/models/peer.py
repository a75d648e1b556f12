"""The peers of main.go. Each line of stdin names a function and its arguments, and is answered in seconds."""

import functools
import json
import struct
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

THREADS = int(sys.argv[1])


@functools.cache
def language_model(folder: str) -> Any:
    import torch
    import transformers

    torch.set_num_threads(THREADS)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.bfloat16)
    run = functools.partial(model.generate, torch.tensor([[1]]), do_sample=False)
    run(max_new_tokens=2)
    return run


def generate(folder: str, tokens: int) -> float:
    run = language_model(folder)
    start = time.perf_counter()
    assert run(max_new_tokens=tokens).numel() == 1 + tokens
    return (time.perf_counter() - start) / tokens


def network(path: str, inputs: str) -> float:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = THREADS, 3
    session, feed = onnxruntime.InferenceSession(path, options), dict(np.load(inputs))
    best, end = 1e9, time.perf_counter() + 1
    while (start := time.perf_counter()) < end:
        session.run(None, feed)
        best = min(best, time.perf_counter() - start)
    return best


def gguf(folder: str, bits: int) -> float:
    """Writes model.gguf with random Q8_0 or Q4_0 weights, of the shape in config.json and with no vocabulary."""
    c = json.loads(Path(folder, "config.json").read_text())
    width, inner, head = c["hidden_size"], c["intermediate_size"], c["head_dim"]
    queries, keys = head * c["num_attention_heads"], head * c["num_key_value_heads"]
    settings = {
        "general.architecture": "qwen3",
        "tokenizer.ggml.model": "none",
        "qwen3.vocab_size": c["vocab_size"],
        "qwen3.context_length": c["max_position_embeddings"],
        "qwen3.embedding_length": width,
        "qwen3.feed_forward_length": inner,
        "qwen3.block_count": c["num_hidden_layers"],
        "qwen3.attention.head_count": c["num_attention_heads"],
        "qwen3.attention.head_count_kv": c["num_key_value_heads"],
        "qwen3.attention.key_length": head,
        "qwen3.attention.value_length": head,
        "qwen3.attention.layer_norm_rms_epsilon": 1e-6,
    }
    block = {"attn_norm": [width], "ffn_norm": [width], "attn_q_norm": [head], "attn_k_norm": [head]}
    block |= {"attn_q": [width, queries], "attn_k": [width, keys], "attn_v": [width, keys]}
    block |= {"attn_output": [queries, width], "ffn_gate": [width, inner], "ffn_up": [width, inner]}
    block |= {"ffn_down": [inner, width]}
    shapes = {"token_embd": [width, c["vocab_size"]], "output_norm": [width]}
    shapes |= {f"blk.{i}.{name}": shape for i in range(c["num_hidden_layers"]) for name, shape in block.items()}

    def text(s: str) -> bytes:
        return struct.pack("<Q", len(s)) + s.encode()

    header = b"GGUF" + struct.pack("<IQQ", 3, len(shapes), len(settings))
    for key, v in settings.items():
        if isinstance(v, str):
            header += text(key) + struct.pack("<I", 8) + text(v)
        else:
            header += text(key) + (struct.pack("<II", 4, v) if isinstance(v, int) else struct.pack("<If", 6, v))
    random, contents, offset = np.random.default_rng(0), [], 0
    for name, shape in shapes.items():
        kind, content = 0, np.ones(shape[0], "f4").view("u1")
        if len(shape) == 2:  # blocks of a float16 scale and 32 codes
            kind = {8: 8, 4: 2}[bits]
            content = random.integers(0, 256, (shape[0] * shape[1] // 32, 2 + 4 * bits), "u1")
            content[:, :2] = np.array([0.05 / 2**bits], "f2").view("u1")
        header += text(name + ".weight") + struct.pack(f"<I{len(shape)}QIQ", len(shape), *shape, kind, offset)
        contents.append(content)
        offset += content.size  # a multiple of the alignment, 32
    with Path(folder, "model.gguf").open("wb") as f:
        f.writelines([header, bytes(-len(header) % 32), *(content.data for content in contents)])
    return 0


for line in sys.stdin:
    function, *arguments = json.loads(line)
    print(globals()[function](*arguments), flush=True)
