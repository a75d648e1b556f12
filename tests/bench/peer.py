"""The benchmark's workloads as a PyTorch or NumPy user would write them.

    peer.py torch|numpy DEVICE true|false

The last argument says whether to count CPU time. It answers the
requests that contestant.go describes.
A training step is forward, loss, backward and Adam, on a fixed random batch that is
already on the device.
"""

import json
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

    def names(self) -> dict[str, Any]:
        """What the sweep's code may use."""
        nn = self.torch.nn
        return {
            "torch": self.torch,
            "nn": nn,
            "F": nn.functional,
            "device": self.device,
            "Function": self.function,
            "First": lambda layer: self.function(lambda x: layer(x)[0], layer),
        }

    def function(self, forward: Callable[[Any], Any], *layers: Any) -> Any:
        """Returns a module that runs forward and owns the layers."""
        module = self.torch.nn.ModuleList(layers)
        module.forward = forward
        return module

    def prepare(self, name: str, scale: int) -> Step:
        torch, nn = self.torch, self.torch.nn
        if name.startswith("matmul"):
            n = int(name.removeprefix("matmul"))
            a, b = torch.randn(n * scale, n, device=self.device), torch.randn(n, n, device=self.device)
            return lambda: a @ b
        if name.startswith(("svd", "solve")):
            n, dtype = 512 if name.startswith("svd") else 1024, torch.float64 if "f64" in name else torch.float32
            a, b = (torch.randn(*shape, device=self.device, dtype=dtype) for shape in ((scale, n, n), (n, 1)))
            return lambda: torch.linalg.svd(a, full_matrices=False) if n == 512 else torch.linalg.solve(a, b)
        if name.startswith("chain"):
            a, b = torch.randn(2, scale << 22, device=self.device)
            return lambda: ((a * b + 1).tanh() * a).sum()
        if name in ("formula", "waves", "decode", "resnet", "mobilenet", "lstm"):
            step: Step = getattr(self, name)(scale)
            return step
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

    def formula(self, scale: int) -> Step:
        """A norm and an activation written out by hand, with their gradients."""
        w = self.torch.randn(512, device=self.device, requires_grad=True)
        x = self.torch.randn(2048 * scale, 512, device=self.device, requires_grad=True)

        def loss() -> Any:
            h = x * (x.square().mean(-1, keepdim=True) + 1e-5).rsqrt() * w
            h = h * h.sigmoid()
            return h.square().mean()

        return lambda: [gradient.sum() for gradient in self.torch.autograd.grad(loss(), [w, x])]

    def waves(self, scale: int) -> Step:
        x = self.torch.randn(scale << 21, device=self.device, dtype=self.torch.float64)
        return lambda: (x.sin() * x.cos()).sum()

    def decode(self, scale: int) -> Step:
        torch, nn = self.torch, self.torch.nn
        model = nn.Sequential(*(nn.Linear(1024, 1024, bias=False) for _ in range(48))).to(self.device, torch.bfloat16)
        x = torch.randn(scale, 1024, device=self.device, dtype=torch.bfloat16)
        step: Step = torch.no_grad()(lambda: model(x))
        return step

    def normed(self, fan_in: int, fan_out: int, kernel: int, stride: int, groups: int = 1) -> list[Any]:
        nn = self.torch.nn
        conv = nn.Conv2d(fan_in, fan_out, kernel, stride, kernel // 2, groups=groups, bias=False)
        return [conv, nn.BatchNorm2d(fan_out)]

    def residual(self, fan_in: int, fan_out: int, stride: int) -> Any:
        nn = self.torch.nn
        body = nn.Sequential(*self.normed(fan_in, fan_out, 3, stride), nn.ReLU(), *self.normed(fan_out, fan_out, 3, 1))
        skip = nn.Identity() if fan_in == fan_out else nn.Conv2d(fan_in, fan_out, 1, stride, bias=False)
        return self.function(lambda x: (body(x) + skip(x)).relu(), body, skip)

    def resnet(self, scale: int) -> Step:
        nn = self.torch.nn
        layers = [nn.Conv2d(3, 16, 3, 1, 1), self.residual(16, 16, 1), self.residual(16, 32, 2)]
        layers += [self.residual(32, 64, 2), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, 10)]
        return self.classifier(layers, self.torch.randn(64 * scale, 3, 32, 32), 10)

    def mobilenet(self, scale: int) -> Step:
        nn = self.torch.nn
        layers = [nn.Conv2d(3, 32, 3, 2, 1)]
        for fan_in, fan_out, stride in (32, 64, 1), (64, 128, 2), (128, 128, 1):
            layers += [*self.normed(fan_in, fan_in, 3, stride, fan_in), nn.ReLU()]
            layers += [*self.normed(fan_in, fan_out, 1, 1), nn.ReLU()]
        layers += [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(128, 10)]
        return self.classifier(layers, self.torch.randn(32 * scale, 3, 64, 64), 10)

    def lstm(self, scale: int) -> Step:
        nn = self.torch.nn
        token, lstm, head = nn.Embedding(VOCABULARY, 64), nn.LSTM(64, 256, batch_first=True), nn.Linear(256, VOCABULARY)
        ids = self.torch.randint(VOCABULARY, (32 * scale, 64), device=self.device)
        model = nn.ModuleList([token, lstm, head])
        return self.training(model, lambda: head(lstm(token(ids))[0]).flatten(0, 1), VOCABULARY, ids.numel())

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

    def names(self) -> dict[str, Any]:
        return {}

    def prepare(self, name: str, scale: int) -> Step:
        n, random = int(name.removeprefix("matmul")), self.numpy.random.default_rng(0)
        a, b = (random.standard_normal((rows, n), dtype="float32") for rows in (n * scale, n))
        return lambda: a @ b


def answer(request: dict[str, Any], names: dict[str, Any], clock: Callable[[], float]) -> float:
    """Returns the least seconds that a step took."""
    exec(request["setup"], names)
    if request["steps"] == 0:
        return 0
    exec(f"def repeat(steps):\n for _ in range(steps): {request['step']}\n peer.wait()", names)
    began, steps, times = time.perf_counter(), request["steps"], list[float]()
    names["repeat"](request["warmup"])
    while not times or time.perf_counter() - began < max(request["budget"], 0.1 if steps <= 4 else 0):
        start = clock()
        names["repeat"](steps)
        times.append((clock() - start) / steps)
        steps *= 2
    return min(times)


def main() -> None:
    peer = Torch(sys.argv[2]) if sys.argv[1] == "torch" else NumPy()
    clock = time.process_time if sys.argv[3] == "true" else time.perf_counter
    print(peer.describe(), flush=True)
    names: dict[str, Any] = {}
    for line in sys.stdin:
        request = json.loads(line)
        if request["reset"]:
            names = {"peer": peer, **peer.names()}
        try:
            print(json.dumps({"seconds": answer(request, names, clock)}), flush=True)
        except RuntimeError as error:
            print(json.dumps({"failure": str(error)}), flush=True)


if __name__ == "__main__":
    main()
