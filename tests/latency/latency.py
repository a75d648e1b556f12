"""Times gradbook and ipykernel in turns. Arguments: launches, and cells for each launch."""

import statistics
import subprocess
import sys
import time
from collections import defaultdict
from importlib.metadata import version

from jupyter_client.blocking.client import BlockingKernelClient
from jupyter_client.manager import KernelManager

KERNELS = {"gradbook": "gradbook", "ipykernel": "python3"}
PATIENCE = 60
THINKING = 0.02  # between cells, as no person sends one the instant that the last has ended


def round_trip(client: BlockingKernelClient, n: int) -> float:
    """Returns the seconds from sending a cell until its result, reply and idle status have all come."""
    start = time.perf_counter()
    request, result = client.execute(f"{n} + 1"), None
    while True:
        message = client.get_iopub_msg(timeout=PATIENCE)
        if message["parent_header"].get("msg_id") != request:
            continue
        if message["msg_type"] == "execute_result":
            result = message["content"]["data"]["text/plain"]
        if message["content"].get("execution_state") == "idle":
            break
    while client.get_shell_msg(timeout=PATIENCE)["parent_header"]["msg_id"] != request:
        pass
    elapsed = time.perf_counter() - start
    assert result == str(n + 1), result
    return elapsed


def session(kernel: str, cells: int) -> dict[str, list[float]]:
    manager = KernelManager(kernel_name=kernel)
    start = time.perf_counter()
    manager.start_kernel(stderr=subprocess.DEVNULL)
    client = manager.blocking_client()
    try:
        client.start_channels()
        client.wait_for_ready(timeout=PATIENCE)
        round_trip(client, 0)
        times = {"launch to first result": [time.perf_counter() - start]}
        times["round trip, back to back"] = [round_trip(client, n) for n in range(cells)]
        times["round trip, after a pause"] = []
        for n in range(cells):
            time.sleep(THINKING)
            times["round trip, after a pause"].append(round_trip(client, n))
        return times
    finally:
        client.stop_channels()
        manager.shutdown_kernel()


def main() -> None:
    launches, cells = map(int, sys.argv[1:])
    samples: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for _ in range(launches):
        for label, kernel in KERNELS.items():
            for measure, times in session(kernel, cells).items():
                samples[measure][label] += times
    print(f"Medians in ms, of {launches} launches with {cells} cells each; ipykernel {version('ipykernel')}")
    print(f"{'':28}{'gradbook':>10}{'ipykernel':>11}{'ratio':>8}")
    for measure, by_kernel in samples.items():
        ours, theirs = (1000 * statistics.median(by_kernel[label]) for label in KERNELS)
        print(f"{measure:28}{ours:10.2f}{theirs:11.2f}{ours / theirs:8.2f}")


if __name__ == "__main__":
    main()
