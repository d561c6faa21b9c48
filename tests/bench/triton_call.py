"""What a call with a known key costs under tunerd's autotuner, beside Triton's own.

The kernel below both is a real `triton.jit` function whose launch does nothing, so that what is
left is the autotuners' own work.
"""

import math
import sys
import tempfile
import timeit
import warnings
from collections.abc import Callable
from typing import Any

import triton
import triton.language as tl
from servers import Daemon
from tensors import WITH_TORCH, tensor

import tunerd.triton

ROUNDS, CALLS = 40, 1000


def copy(x: Any, y: Any, M: int, BLOCK: tl.constexpr) -> None:
    pass


def matmul(
    x: Any, y: Any, z: Any, M: int, N: int, K: int, a: int, b: int, c: int, BLOCK: tl.constexpr
) -> None:
    pass


def added_us(function: Any, key: list[str], *args: Any, **kwargs: Any) -> tuple[float, float]:
    """The microseconds that Triton's autotuner and ours add, each at its best of many rounds."""
    kernel = triton.jit(function)
    kernel.run = lambda *args, **kwargs: None
    configs = [triton.Config({"BLOCK": block}) for block in (32, 64)]
    theirs, ours = (
        autotune(configs, key, do_bench=lambda launch, quantiles: [1.0] * 3)(kernel)
        for autotune in (triton.autotune, tunerd.triton.autotune)
    )
    calls: list[Callable[[], None]] = [
        lambda: kernel[1,](*args, **kwargs, BLOCK=32),
        lambda: theirs[1,](*args, **kwargs),
        lambda: ours[1,](*args, **kwargs),
    ]
    best = [math.inf] * len(calls)
    for _ in range(ROUNDS):
        for i, call in enumerate(calls):
            best[i] = min(best[i], timeit.timeit(call, number=CALLS) / CALLS * 1e6)
    return best[1] - best[0], best[2] - best[0]


def main() -> int:
    warnings.simplefilter("error", tunerd.triton.LocalTuningWarning)
    x, sizes = tensor([0]), {"M": 512, "N": 512, "K": 512, "a": 512, "b": 512, "c": 512}
    with tempfile.TemporaryDirectory() as folder, Daemon(folder, "--devices", "none") as daemon:
        tunerd.triton.configure(tunerd.Client(daemon.url))
        cases = {
            "3 arguments": added_us(copy, ["M"], x, x, 512),
            "9 arguments": added_us(matmul, list("MNK"), x, x, x, *sizes.values()),
            "9 keywords": added_us(matmul, list("MNK"), x=x, y=x, z=x, **sizes),
        }
    print(f"Triton {triton.__version__}, on {'PyTorch' if WITH_TORCH else 'stand-in'} tensors")
    for name, (theirs, ours) in cases.items():
        verdict = "met" if ours <= theirs else "MISSED"
        print(
            f"{name:12} Triton adds {theirs:.2f} us, tunerd {ours:.2f} us: "
            f"ratio {theirs / ours:.2f}, target 1.00 {verdict}"
        )
    return any(ours > theirs for theirs, ours in cases.values())


if __name__ == "__main__":
    sys.exit(main())
