"""The twin of testdata/more.go, for CPython."""

import functools
import heapq
import os
import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path


class Node:
    def eval(self, x: float) -> float:
        return x


class Constant(Node):
    def __init__(self, value: float) -> None:
        self.value = value

    def eval(self, x: float) -> float:
        return self.value


class Sum(Node):
    def __init__(self, a: Node, b: Node) -> None:
        self.a, self.b = a, b

    def eval(self, x: float) -> float:
        return self.a.eval(x) + self.b.eval(x)


class Product(Sum):
    def eval(self, x: float) -> float:
        return self.a.eval(x) * self.b.eval(x)


class Tree:
    def __init__(self, key: int) -> None:
        self.key = key
        self.left: Tree | None = None
        self.right: Tree | None = None


def insert(t: Tree | None, key: int) -> Tree:
    if t is None:
        return Tree(key)
    if key < t.key:
        t.left = insert(t.left, key)
    else:
        t.right = insert(t.right, key)
    return t


def multiples(n: int, of: int) -> Iterator[int]:
    for i in range(n):
        if i % of == 0:
            yield i


def apply(xs: list[int], f: Callable[[int], int]) -> None:
    for i, x in enumerate(xs):
        xs[i] = f(x)


def before(a: int, b: int) -> int:
    return -1 if a < b else 1


def report(name: str, checksum: int) -> None:
    global start
    print(f"{name} {(time.perf_counter() - start) * 1e3:.2f} {checksum}")
    start = time.perf_counter()


text = Path(os.environ["TEXT"]).read_text()
start = time.perf_counter()

composite, primes = [False] * 2_000_000, 0
for i in range(2, len(composite)):
    if not composite[i]:
        primes += 1
        for j in range(i * i, len(composite), i):
            composite[j] = True
report("sieve", primes)

size = 120
a, trace = [[float((i + j) % 7) for j in range(size)] for i in range(size)], 0.0
for i in range(size):
    for j in range(size):
        for k in range(size):
            trace += a[i][k] * a[k][j]
report("matrix", int(trace))

formula = Node()
for i in range(10):
    formula = Sum(Product(formula, Constant(0.5)), Constant(float(i)))
total = 0.0
for i in range(30_000):
    total += formula.eval(float(i))
report("interfaces", int(total))

distance, frontier = {(0, 0): 0}, deque([(0, 0)])
while frontier:
    p = frontier.popleft()
    for dx, dy in ((1, 0), (0, 1), (-1, 0), (0, -1)):
        x, y = step = p[0] + dx, p[1] + dy
        if step not in distance and x >= 0 and y >= 0 and x < 350 and y < 350:
            distance[step] = distance[p] + 1
            frontier.append(step)
report("flood", distance[349, 349])

root = None
for i in range(50_000):
    root = insert(root, i * i * 7919 % 1_000_003)
assert root and root.right
report("tree", root.right.key)

count = 0
for n in multiples(2_000_000, 3):
    count += n & 7
report("iterator", count)

values, shift = [0] * 1000, 3
for _ in range(1000):
    apply(values, lambda v: (v + shift) % 1009)
report("closures", values[0])

out = []
for letter in text:
    if "a" <= letter <= "z":
        letter = chr(97 + (ord(letter) - 97 + 13) % 26)
    out.append(letter)
report("builder", "".join(out).count("r"))

order = [i * i * 7919 % 1_000_003 for i in range(100_000)]
order.sort(key=functools.cmp_to_key(before))
report("sortslice", order[50_000])

pending: list[tuple[int, int]] = []
for i in range(50_000):
    heapq.heappush(pending, (i * i * 7919 % 1_000_003, i))
while pending:
    last = heapq.heappop(pending)[1]
report("heap", last)

jobs: queue.Queue[int | None] = queue.Queue(64)


def produce() -> None:
    for i in range(100_000):
        jobs.put(i)
    jobs.put(None)


threading.Thread(target=produce).start()
received = 0
while (job := jobs.get()) is not None:
    received += job
report("channel", received)
