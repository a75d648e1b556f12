"""The twin of testdata/loops.go, for CPython."""

import functools
import math
import os
import time
from collections.abc import Callable
from pathlib import Path

text = Path(os.environ["TEXT"]).read_text()


def fib(n: int) -> int:
    return n if n < 2 else fib(n - 1) + fib(n - 2)


def total() -> int:
    result = 0
    for i in range(5_000_000):
        result += i * i % 7
    return result


def words() -> int:
    counts: dict[str, int] = {}
    for _ in range(3):
        for word in text.split():
            word = word.lower()
            counts[word] = counts.get(word, 0) + 1
    return len(counts)


def pairs() -> int:
    counts: dict[tuple[str, str], int] = {}
    for i in range(1, len(text)):
        pair = text[i - 1], text[i]
        counts[pair] = counts.get(pair, 0) + 1
    return len(counts)


def encode() -> int:
    index: dict[str, int] = {}
    ids = []
    for letter in text:
        if letter not in index:
            index[letter] = len(index)
        ids.append(index[letter])
    return ids[-2]


class Cart:
    def __init__(self) -> None:
        self.x = self.speed = self.angle = self.spin = 0.0

    def push(self, force: float) -> bool:
        cos, sin = math.cos(self.angle), math.sin(self.angle)
        base = (force + 0.05 * self.spin * self.spin * sin) / 1.1
        turn = (9.8 * sin - cos * base) / (0.5 * (4 / 3 - 0.1 * cos * cos / 1.1))
        self.x += 0.02 * self.speed
        self.speed += 0.02 * (base - 0.05 * turn * cos / 1.1)
        self.angle += 0.02 * self.spin
        self.spin += 0.02 * turn
        return abs(self.angle) > 0.2


def cartpole() -> int:
    cart, falls = Cart(), 0
    for i in range(300_000):
        if cart.push(float(i % 2 * 20 - 10)):
            cart, falls = Cart(), falls + 1
    return falls


def compare(a: int, b: int) -> int:
    return (a > b) - (a < b)


def sortfunc() -> int:
    xs = [i * i * 7919 % 1_000_003 for i in range(100_000)]
    xs.sort(key=functools.cmp_to_key(compare))
    return xs[50_000]


def edit() -> int:
    a, b = text[:1000], text[1000:2000]
    above = [0] * (len(b) + 1)
    for i in range(len(a)):
        row = [i + 1] + [0] * len(b)
        for j in range(len(b)):
            row[j + 1] = min(above[j + 1] + 1, row[j] + 1, above[j] + (a[i] != b[j]))
        above = row
    return above[-1]


LOOPS: dict[str, Callable[[], int]] = dict(
    fib=lambda: fib(28),
    sum=total,
    words=words,
    pairs=pairs,
    encode=encode,
    cartpole=cartpole,
    sortfunc=sortfunc,
    edit=edit,
)
for name, loop in LOOPS.items():
    start = time.perf_counter()
    checksum = loop()
    print(f"{name} {(time.perf_counter() - start) * 1e3:.2f} {checksum}")
