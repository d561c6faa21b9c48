"""Triton kernels, and a benchmark whose times are scripted."""

import numpy as np
import triton
import triton.language as tl
from tensors import tensor

import tunerd.triton

BLOCKS = (16, 32, 64, 128)


@triton.jit
def double(x, out, n, BLOCK: tl.constexpr, FAULT: tl.constexpr = 0):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    value = 2 * tl.load(x + at, mask=at < n)
    if FAULT == 1:
        tl.store(out + at, value, mask=at < n // 2)
    else:
        tl.store(out + at, value + FAULT, mask=at < n)


@triton.jit
def increment(x, total, n, BLOCK: tl.constexpr, FAULT: tl.constexpr = 0):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    value = tl.load(x + at, mask=at < n, other=0)
    tl.store(x + at, value + 1 + FAULT, mask=at < n)
    tl.atomic_add(total, tl.sum(value))


def grid(meta):
    return (triton.cdiv(meta["n"], meta["BLOCK"]),)


def configs(blocks=BLOCKS, faults=None):
    faults = faults or {}
    return [triton.Config({"BLOCK": block, "FAULT": faults.get(block, 0)}) for block in blocks]


class Timer:
    """Launches once. A block's time is its distance from `best`, or what `time_of` says."""

    def __init__(self, best=64, time_of=None):
        self.time_of = time_of or (lambda block: 1 + abs(block - best))
        self.timed, self.block = [], None

    def grid(self, meta):
        self.block = meta["BLOCK"]
        return grid(meta)

    def __call__(self, launch, quantiles):
        launch()
        self.timed.append(self.block)
        return [self.time_of(self.block)] * len(quantiles)


class Tuned:
    """`double` as a process that has just started sees it."""

    def __init__(self, timer=None, variants=None, kernel=double, **options):
        self.timer = timer or Timer()
        self.timed = self.timer.timed
        options = {"do_bench": self.timer} | options
        self.kernel = tunerd.triton.autotune(variants or configs(), ["n"], **options)(kernel)

    def __call__(self, n=40, dtype="float32", out=None):
        """Checks the output, and gives the block that made it."""
        x, out = tensor(np.arange(n), dtype), tensor(np.zeros(n) if out is None else out, dtype)
        self.kernel[self.timer.grid](x, out, n)
        np.testing.assert_array_equal(out.numpy(), 2 * np.arange(n))
        return self.timer.block
