"""The peers of main.go: `prepare DIR`, or `Pillow|pandas PATH REPEATS`."""

import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image


def prepare(folder: Path) -> None:
    from sklearn.datasets import load_sample_image

    pixels = load_sample_image("china.jpg")
    Image.fromarray(pixels).save(folder / "small.jpg", quality=90)
    tiles = np.tile(np.asarray(Image.fromarray(pixels).resize((2000, 1500))), (2, 2, 1))
    Image.fromarray(tiles).save(folder / "large.jpg", quality=90)


def photograph(path: Path) -> float:
    small = Image.open(path).convert("RGB").resize((224, 224), Image.Resampling.BILINEAR)
    return float((np.asarray(small, np.float32).transpose(2, 0, 1) / 255).mean())


def flights(folder: Path) -> float:
    import pandas as pd

    airports = pd.read_csv(folder / "airports.csv").rename(columns={"iata": "origin"})
    joined = pd.read_parquet(folder / "flights-3m.parquet").merge(airports, on="origin")
    return float(joined.groupby("state", dropna=False)["delay"].mean().sum())


def peak_mib() -> float:
    status = Path("/proc/self/status")
    return int(status.read_text().split("VmHWM:")[1].split()[0]) / 1024 if status.exists() else 0


def measure(run: Callable[[Path], float], path: Path, repeats: int) -> None:
    before = peak_mib()
    if repeats > 1:
        run(path)
    start, cpu = time.perf_counter(), time.process_time()
    answers = [run(path) for _ in range(repeats)]
    print(
        (time.perf_counter() - start) / repeats, (time.process_time() - cpu) / repeats, answers[0], before, peak_mib()
    )


if sys.argv[1] == "prepare":
    prepare(Path(sys.argv[2]))
elif sys.argv[1] == "Pillow":
    measure(photograph, Path(sys.argv[2]), int(sys.argv[3]))
else:
    for module in ["pandas", "pyarrow.parquet", "pyarrow.dataset"]:  # so that no import is timed
        __import__(module)
    measure(flights, Path(sys.argv[2]), int(sys.argv[3]))
