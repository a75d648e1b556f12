"""The benchmark's workloads as a PyTorch or NumPy user would write them.

    peer.py torch|numpy DEVICE

It answers the requests that contestant.go describes, one line at a time. A training
step is forward, loss, backward and Adam, on a fixed random batch that is already on
the device.
"""

import os
import sys
import time
from collections.abc import Callable
from itertools import pairwise
from typing import Any

VOCABULARY = 65

Step = Callable[[], object]


class Torch:
    def __init__(self, device: str) -> None:
        import torch

        self.torch: Any = torch
        self.device = device.replace("metal", "mps")

    def describe(self) -> str:
        return f"PyTorch {self.torch.__version__}, {self.torch.get_num_threads()} threads"

    def wait(self) -> None:
        if self.device != "cpu":
            getattr(self.torch, self.device.partition(":")[0]).synchronize()

    def prepare(self, name: str, scale: int) -> Step:
        torch, nn = self.torch, self.torch.nn
        if name.startswith("matmul"):
            n = int(name.removeprefix("matmul"))
            a, b = torch.randn(n * scale, n, device=self.device), torch.randn(n, n, device=self.device)
            return lambda: a @ b
        if name.startswith("chain"):
            a, b = torch.randn(2, scale << 22, device=self.device)
            return lambda: ((a * b + 1).tanh() * a).sum()
        if name == "tiny":
            return self.classifier(self.dense(2, 32, 32, 2), torch.randn(32 * scale, 2), 2)
        if name == "mlp":
            return self.classifier(self.dense(784, 256, 256, 10), torch.randn(128 * scale, 784), 10)
        if name == "lenet":
            layers = [nn.Conv2d(1, 6, 5, padding=2), nn.ReLU(), nn.MaxPool2d(2)]
            layers += [nn.Conv2d(6, 16, 5), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(), *self.dense(400, 120, 84, 10)]
            return self.classifier(layers, torch.randn(128 * scale, 1, 28, 28), 10)
        if name == "gpt-small":
            return self.gpt(torch.float32, 4, 4, 128, 64, 12 * scale)
        return self.gpt({"gpt": torch.float32, "gpt-bf16": torch.bfloat16}[name], 6, 6, 384, 256, 64 * scale)

    def dense(self, *widths: int) -> list[Any]:
        layers = []
        for fan_in, fan_out in pairwise(widths):
            layers += [self.torch.nn.Linear(fan_in, fan_out), self.torch.nn.ReLU()]
        return layers[:-1]

    def classifier(self, layers: list[Any], x: Any, classes: int) -> Step:
        model, x = self.torch.nn.Sequential(*layers), x.to(self.device)
        return self.training(model, lambda: model(x), classes, len(x))

    def gpt(self, dtype: Any, depth: int, heads: int, width: int, context: int, batch: int) -> Step:
        nn, functional = self.torch.nn, self.torch.nn.functional
        token, position = nn.Embedding(VOCABULARY, width), nn.Embedding(context, width)
        norm, head = nn.LayerNorm(width), nn.Linear(width, VOCABULARY)
        sizes = [(width, 3 * width), (width, width), (width, 4 * width), (4 * width, width)]
        blocks = [[nn.LayerNorm(width), nn.LayerNorm(width), *(nn.Linear(*s) for s in sizes)] for _ in range(depth)]
        ids = self.torch.randint(VOCABULARY, (batch, context), device=self.device)

        def forward() -> Any:
            x = token(ids) + position.weight
            for norm1, norm2, qkv, out, up, down in blocks:
                q, k, v = qkv(norm1(x)).view(batch, context, 3, heads, -1).permute(2, 0, 3, 1, 4)
                mixed = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
                x = x + out(mixed.transpose(1, 2).reshape(batch, context, width))
                x = x + down(functional.gelu(up(norm2(x))))
            return head(norm(x)).flatten(0, 1)

        model = nn.ModuleList([token, position, *map(nn.ModuleList, blocks), norm, head]).to(dtype)
        return self.training(model, forward, VOCABULARY, batch * context)

    def training(self, model: Any, forward: Step, classes: int, rows: int) -> Step:
        model.to(self.device)
        y = self.torch.randint(classes, (rows,), device=self.device)
        optimizer = self.torch.optim.Adam(model.parameters(), 1e-3, fused=True)
        cross_entropy = self.torch.nn.functional.cross_entropy

        def step() -> None:
            optimizer.zero_grad()
            cross_entropy(forward(), y).backward()
            optimizer.step()

        return step


class NumPy:
    def __init__(self) -> None:
        import numpy

        self.numpy: Any = numpy

    def describe(self) -> str:
        """Names the BLAS that is loaded, which conda chooses after NumPy is built."""
        text = str(self.numpy.show_config(mode="dicts")["Build Dependencies"]["blas"]["name"])
        if os.path.exists("/proc/self/maps"):
            with open("/proc/self/maps") as maps:
                files = {os.path.basename(line.split()[-1]) for line in maps}
            text = min((f for f in files if "openblas" in f or "mkl_rt" in f), default=text)
        return f"NumPy {self.numpy.__version__} with {text}"

    def wait(self) -> None:
        pass

    def prepare(self, name: str, scale: int) -> Step:
        n, random = int(name.removeprefix("matmul")), self.numpy.random.default_rng(0)
        a, b = (random.standard_normal((rows, n), dtype="float32") for rows in (n * scale, n))
        return lambda: a @ b


def main() -> None:
    peer = Torch(sys.argv[2]) if sys.argv[1] == "torch" else NumPy()
    print(peer.describe(), flush=True)
    step: Step = peer.wait
    for line in sys.stdin:
        request, name, number, warmup = line.split()
        for _ in range(int(warmup)):
            step()
        peer.wait()
        start = time.perf_counter()
        if request == "prepare":
            step = peer.prepare(name, int(number))
        else:
            for _ in range(int(number)):
                step()
        peer.wait()
        print(time.perf_counter() - start, flush=True)


if __name__ == "__main__":
    main()
