"""Prints the least seconds that one of PyTorch's CPU kernels takes.

torch_peers.py bf16|i8|attention SIZE
"""

import sys
import time
from collections.abc import Callable

import torch

SECONDS = 0.8


def prepare(name: str, size: int) -> Callable[[], object]:
    if name == "attention":
        q, k, v = (2 * torch.rand(1, 1, size, 64) - 1 for _ in range(3))
        return lambda: torch.nn.functional.scaled_dot_product_attention(q, k, v)
    if name == "i8":
        a, b = (torch.randint(-100, 100, (size, size), dtype=torch.int8) for _ in range(2))
        return lambda: torch._int_mm(a, b)
    x, w = ((2 * torch.rand(size, size) - 1).bfloat16() for _ in range(2))
    # The layout that models use.
    return lambda: torch.nn.functional.linear(x, w)


def main() -> None:
    call = prepare(sys.argv[1], int(sys.argv[2]))
    least, end = float("inf"), time.perf_counter() + SECONDS
    while (began := time.perf_counter()) < end:
        call()
        least = min(least, time.perf_counter() - began)
    print(least)


if __name__ == "__main__":
    main()
