"""Writes the references of peer_test.go into a folder.

Each image file NAME has Pillow's reading of it beside it, in NAME.npy. The file resize.npz
holds inputs of torch.nn.functional.interpolate, its results and their gradients.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageOps

rng = np.random.default_rng(0)
folder = Path(sys.argv[1])


def picture(mode: str) -> Image.Image:
    coarse = Image.fromarray(rng.integers(0, 256, (6, 9, 4), dtype=np.uint8))
    bands = [band.resize((45, 31), Image.Resampling.BICUBIC) for band in coarse.split()]
    return Image.merge("RGBA", bands) if mode == "RGBA" else Image.merge("RGB", bands[:3]).convert(mode)


def save(name: str, image: Image.Image, mode: str, **options: Any) -> None:
    image.save(folder / name, **options)
    back = ImageOps.exif_transpose(Image.open(folder / name))
    levels = np.asarray(back, "f4") / 65535 if mode == "I;16" else np.asarray(back.convert(mode), "f4") / 255
    np.save(folder / f"{name}.npy", np.atleast_3d(levels).transpose(2, 0, 1))


for mode, read_as in {"1": "L", "L": "L", "P": "RGB", "RGB": "RGB", "RGBA": "RGBA"}.items():
    save(f"exact-{mode}.png", picture(mode), read_as)
save("exact-LA.png", picture("RGBA").convert("LA"), "RGBA")
save("exact-16.png", Image.fromarray(rng.integers(0, 65536, (5, 7), dtype=np.uint16)), "I;16")
save("exact-clear.png", picture("P"), "RGBA", transparency=bytes(range(256)))
save("exact-frames.gif", picture("P"), "RGB", save_all=True, append_images=[picture("P")])
save("exact-lossless.webp", picture("RGBA"), "RGBA", lossless=True, exact=True)
save("lossy.webp", picture("RGB"), "RGB")
save("lossy-alpha.webp", picture("RGBA"), "RGBA")
save("grey.jpg", picture("L"), "L")
save("cmyk.jpg", picture("CMYK"), "RGB")
save("progressive.jpg", picture("RGB"), "RGB", progressive=True)
for subsampling in range(3):
    save(f"chroma-{subsampling}.jpg", picture("RGB"), "RGB", subsampling=subsampling)
for orientation in range(1, 9):
    exif = Image.Exif()
    exif[0x0112] = orientation
    save(f"turned-{orientation}.jpg", picture("RGB"), "RGB", exif=exif)
save("exact-turned.png", picture("RGB"), "RGB", exif=exif)
save("exact-turned.webp", picture("RGB"), "RGB", exif=exif, lossless=True)

arrays: dict[str, Any] = {}
styles: dict[str, dict[str, Any]] = {
    "smooth": {"mode": "bilinear", "antialias": True},
    "aliased": {"mode": "bilinear"},
    "nearest": {"mode": "nearest"},
}
sizes = [
    (7, 9, 3, 4),
    (5, 4, 13, 11),
    (97, 10, 5, 23),
    (6, 6, 6, 2),
    (1, 8, 4, 2),
    (26, 14, 22, 46),
    (400, 300, 37, 41),
]
for i, (h, w, height, width) in enumerate(sizes):
    for style, options in styles.items():
        x = torch.rand(2, 3, h, w, requires_grad=True)
        y = torch.nn.functional.interpolate(x, (height, width), **options)
        (gradient,) = torch.autograd.grad(y.square().sum(), x)
        for part, value in {"x": x, "y": y, "gradient": gradient}.items():
            arrays[f"{part} {style} {i}"] = value.detach().numpy()
np.savez(folder / "resize.npz", **arrays)
