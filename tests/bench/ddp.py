"""Prints the mean seconds of a step of gpt-small under DistributedDataParallel on gloo.

ddp.py RANKS
"""

import importlib
import os
import sys
import tempfile
import time
from typing import Any

peer: Any = importlib.import_module("peer")  # which ranks.go writes beside this file


def run(rank: int, size: int, store: str) -> None:
    side = peer.Torch("cpu")
    torch, training = side.torch, side.training
    torch.set_num_threads(1)
    torch.distributed.init_process_group("gloo", init_method="file://" + store, rank=rank, world_size=size)

    def distributed(model: Any, forward: Any, classes: int, rows: int) -> Any:
        module = side.function(lambda _: forward(), model)
        wrapped = torch.nn.parallel.DistributedDataParallel(module, gradient_as_bucket_view=True)
        return training(wrapped, lambda: wrapped(None), classes, rows)

    if size > 1:
        side.training = distributed
    step = side.prepare("gpt-small", 1)
    for _ in range(5):
        step()
    torch.distributed.barrier()
    start = time.perf_counter()
    for _ in range(40):
        step()
    if rank == 0:
        print((time.perf_counter() - start) / 40)
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    os.environ["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
    ranks = int(sys.argv[1])
    with tempfile.TemporaryDirectory() as folder:
        spawn = peer.Torch("cpu").torch.multiprocessing.spawn
        spawn(run, (ranks, os.path.join(folder, "store")), ranks)
