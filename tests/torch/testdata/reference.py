"""Computes PyTorch's answer to each case in a folder that the Go tests have filled.

cases.json lists the cases. Case i has its inputs in inputs.safetensors as "i.0", "i.1" and so on,
which its expression calls a, b, c and d. Its model, if it has one, is m, and is in model-i.
"""

import json
import math
import sys
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel


class Block(nn.Module):  # type: ignore[misc]
    """A transformer block as people write their own."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.mlp_up, self.mlp_down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def forward(self, x: Tensor) -> Any:
        batch, length, width = x.shape
        q, k, v = self.qkv(self.norm1(x)).view(batch, length, 3, self.heads, -1).permute(2, 0, 3, 1, 4)
        mixed = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.out(mixed.transpose(1, 2).reshape(batch, length, width))
        return x + self.mlp_down(F.gelu(self.mlp_up(self.norm2(x))))


class GPT(nn.Module):  # type: ignore[misc]
    """A language model with a buffer, and a head that shares the embedding's weight."""

    def __init__(self, vocabulary: int, context: int, width: int) -> None:
        super().__init__()
        self.wte = nn.Embedding(vocabulary, width)
        self.register_buffer("position", torch.zeros(context, width))
        self.blocks = nn.Sequential(Block(width, 2), Block(width, 2))
        self.head = nn.Linear(width, vocabulary, bias=False)
        self.head.weight = self.wte.weight

    def forward(self, ids: Tensor) -> Any:
        return self.head(self.blocks(self.wte(ids) + self.position))


def train(
    m: Any,
    x: Tensor,
    y: Tensor,
    optimizer: Any,
    clip: Callable[[Any], Any] | None = None,
    schedule: Callable[[Any], Any] | None = None,
    parts: int = 1,
) -> Tensor:
    """Takes eight steps, and returns their losses."""
    scheduler = schedule(optimizer) if schedule else None
    losses = []
    for _ in range(8):
        optimizer.zero_grad()
        shares: Any = [
            F.cross_entropy(m(xs), ys) / parts for xs, ys in zip(x.chunk(parts), y.chunk(parts), strict=True)
        ]
        for share in shares:
            share.backward()
        losses.append(torch.stack(shares).sum().detach())
        if clip:
            clip(m.parameters())
        optimizer.step()
        if scheduler:
            scheduler.step()
    return torch.stack(losses)


def packed(m: Any, x: Tensor, lengths: Tensor) -> list[Tensor]:
    """Runs a recurrent layer over a padded batch, and returns its outputs and last states."""
    y, state = m(nn.utils.rnn.pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False))
    y, _ = nn.utils.rnn.pad_packed_sequence(y, batch_first=True, total_length=x.shape[1])
    return [y, *state] if isinstance(state, tuple) else [y, state]


def cast(dtype: str, f: Callable[[], Any]) -> Any:
    """Calls f under autocast."""
    with torch.autocast("cpu", getattr(torch, dtype)):
        return f()


def stored(t: Tensor, index: Any, value: Any) -> Tensor:
    """Returns a copy of t after t[index] = value."""
    t = t.clone()
    t[index] = value
    return t


def by_row(f: Callable[[Tensor], Tensor], t: Tensor) -> Tensor:
    """Applies f to what is not NaN in each row."""
    return torch.stack([f(row[~row.isnan()]) for row in t])


def mix(tensors: Sequence[Tensor]) -> Any:
    """Sums the elements with fixed weights, as the Go side does."""
    return sum(
        (t * torch.tensor([math.cos(k + 0.7 * i) for i in range(t.numel())]).reshape(t.shape)).sum()
        for k, t in enumerate(tensors)
    )


def gradients(of: Sequence[Tensor], wrt: Sequence[Tensor], again: bool) -> Sequence[Tensor]:
    total = mix(of)
    if not total.requires_grad:
        return [torch.zeros_like(t) for t in wrt]
    return list(torch.autograd.grad(total, wrt, create_graph=again, materialize_grads=True))


def answer(case: dict[str, Any], inputs: list[Tensor], folder: Path, index: int) -> dict[str, Tensor]:
    names: dict[str, Any] = globals() | dict(zip("abcd", inputs, strict=False))
    wrt = {str(i): t.requires_grad_() for i, t in enumerate(inputs) if case["Watch"][i]}
    if case["Model"]:
        m = names["m"] = eval(case["Model"], names).to(getattr(torch, case["DType"]))
        m.load_state_dict(load_file(folder / f"model-{index}"), strict=True)
        wrt |= dict(m.named_parameters())
    result = eval(case["Python"], names)
    outputs = [result] if isinstance(result, Tensor) else list(result)
    found = {f"result.{i}": t for i, t in enumerate(outputs)}
    if case["Model"]:
        save_file({name: t.clone() for name, t in m.state_dict().items()}, folder / f"after-{index}")
    floats = [t for t in outputs if t.is_floating_point()]
    if case["Order"] > 0 and wrt and floats:
        wrt = dict(sorted(wrt.items()))
        first = gradients(floats, list(wrt.values()), case["Order"] > 1)
        found |= {f"gradient.{name}": g for name, g in zip(wrt, first, strict=True)}
        if case["Order"] > 1:
            second = gradients(first, list(wrt.values()), False)
            found |= {f"second.{name}": g for name, g in zip(wrt, second, strict=True)}
    return found


def main(folder: Path) -> None:
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    given = load_file(folder / "inputs.safetensors")
    answers, errors = {}, {}
    for index, case in enumerate(json.loads((folder / "cases.json").read_text())):
        inputs = [given[f"{index}.{i}"] for i in range(len(case["Watch"]))]
        try:
            with sdpa_kernel(SDPBackend.MATH):  # the others have no second derivative
                found = answer(case, inputs, folder, index)
        except Exception as error:  # the Go side decides whether a refusal is a failure
            errors[str(index)] = f"{type(error).__name__}: {error}"
            continue
        for name, t in found.items():
            answers[f"{index}.{name}"] = torch.empty(t.shape, dtype=t.dtype).copy_(t.detach())
    save_file(answers, folder / "answers.safetensors", metadata=errors)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
