"""The other end of the round trip in peer_test.go.

`peer.py write DIR` saves arrays with NumPy and safetensors. The Go test loads each file
and saves it again under DIR/back. `peer.py check DIR` compares those with the originals.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file, save_file

Array = np.ndarray[Any, Any]
WIDENED = {"i1": "i4", "i2": "i4", "u2": "i4", "u4": "i8", "u8": "i8"}


def arrays() -> dict[str, Array]:
    """Every numeric dtype, in both byte orders and both memory orders."""
    rng = np.random.default_rng(0)
    made: dict[str, Array] = {"scalar": np.array(1.5), "empty": np.zeros((0, 3), "f4")}
    made["large"] = rng.normal(size=(700, 500))
    for code in ["b1", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8"]:
        base: Array
        if code[0] == "f":
            base = rng.normal(size=(2, 3, 4))
            base.flat[:2] = [np.nan, -np.inf]
        elif code == "b1":
            base = rng.integers(0, 2, (2, 3, 4))
        else:
            info = np.iinfo(code)
            base = rng.integers(info.min, min(info.max, 2**63 - 1), (2, 3, 4), endpoint=True)
        for name, mark in [("little", "<"), ("big", ">")]:
            made[f"{code}-{name}-c"] = base.astype(mark + code)
            made[f"{code}-{name}-f"] = np.asfortranarray(base.astype(mark + code))
    return made


def tensors() -> dict[str, torch.Tensor]:
    torch.manual_seed(0)
    dtypes = [torch.bool, torch.uint8, torch.int32, torch.int64]
    dtypes += [torch.float16, torch.bfloat16, torch.float32, torch.float64]
    made = {f"é.{dtype}": (torch.rand(3, 5) * 100).to(dtype) for dtype in dtypes}
    return made | {"scalar": torch.tensor(2.0), "empty": torch.zeros(2, 0)}


def write(folder: Path) -> None:
    made: dict[str, Any] = arrays()
    for i, (name, array) in enumerate(made.items()):
        with open(folder / f"{name}.npy", "wb") as file:
            np.lib.format.write_array(file, array, version=(1 + i % 3, 0))
    np.savez(folder / "plain.npz", **made)
    np.savez_compressed(folder / "packed.npz", **made)
    save_file(tensors(), folder / "all.safetensors", metadata={"format": "pt"})
    np.save(folder / "pickle-objects.npy", np.array([{}, None]))
    np.savez(folder / "pickle-objects.npz", a=np.ones(1), b=np.array([{}, None]))
    torch.save(tensors(), folder / "pickle-zip.pt")
    torch.save(tensors(), folder / "pickle-old.pt", _use_new_zipfile_serialization=False)


def check(folder: Path) -> None:
    for name, want in arrays().items():
        code = want.dtype.str[1:]
        copies = [np.load(folder / f"{archive}.npz")[name] for archive in ["plain", "packed"]]
        for got in [np.load(folder / f"{name}.npy"), *copies]:
            np.testing.assert_array_equal(got, want.astype(WIDENED.get(code, code)), name, strict=True)
    torch.testing.assert_close(load_file(folder / "all.safetensors"), tensors(), rtol=0, atol=0)


if __name__ == "__main__":
    if sys.argv[1] == "write":
        write(Path(sys.argv[2]))
    else:
        check(Path(sys.argv[2]) / "back")
