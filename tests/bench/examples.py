"""Tunes each example on the CPU, and times its exported library beside PyTorch and NumPy.

    examples.py [NAME...]

It needs examples/ on PYTHONPATH, and starts a daemon of its own. See docs/benchmarks.md.
"""

import ctypes
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import example_peers
import numpy as np
import torch
from library import Problem, tunectl
from references import EXAMPLES

LEAST_RATIO = 0.8
TRIALS = os.environ.get("TUNERD_BENCH_TRIALS", "40")
ROUNDS, ROUND_SECONDS, PAUSE_SECONDS = 4, 0.12, 0.2
TYPES = {
    "f32": torch.float32,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f8e4m3": torch.float8_e4m3fn,
    "i8": torch.int8,
    "u8": torch.uint8,
    "i32": torch.int32,
}


def build(problem: Problem) -> tuple[Any, list[dict[str, Any]]]:
    """Gives the tuned function, and its parameters."""
    job = json.loads(problem.tune("--device=cpu", f"--trials={TRIALS}", "--json", capture=True))
    folder = problem.folder / "library"
    tunectl("export", problem.file, "--device=cpu", "--format=c", "-o", folder, capture=True)
    subprocess.run(
        "cc -O2 -fopenmp -fPIC -shared *.c *.o -lm -o lib.so", shell=True, cwd=folder, check=True
    )
    function = getattr(ctypes.CDLL(str(folder / "lib.so")), problem.name)
    return function, job["result"]["launch"]["params"]


def bind(problem: Problem) -> Callable[[], object]:
    """Gives the call of the tuned library, once it has agreed with the reference."""
    function, params = build(problem)
    tensors: dict[str, torch.Tensor] = {}
    arguments: list[object] = []
    for param in params:
        name = param["name"]
        if param["kind"] == "dim":
            arguments.append(ctypes.c_int64(problem.shape[name]))
        elif param["kind"] == "scalar":
            arguments.append(ctypes.c_float(problem.example.args[name]))
        else:
            data = problem.inputs.get(name)
            if data is None:
                data = np.zeros([problem.shape.get(extent, extent) for extent in param["extents"]])
            tensors[name] = torch.tensor(data).to(TYPES[param["type"]])
            arguments.append(ctypes.c_void_p(tensors[name].data_ptr()))
    if function(*arguments) != 0:
        sys.exit(f"{problem.name}: the library refuses its own shape")
    for name, wanted in problem.expected().items():
        problem.compare(name, tensors[name].double().numpy(), wanted)
    return lambda: (function(*arguments), tensors)


def peers_of(problem: Problem) -> list[Callable[[], object]]:
    """PyTorch's call, once it has agreed with the reference, and NumPy's."""
    args = problem.example.args
    tensors = {name: torch.tensor(data) for name, data in problem.inputs.items()}
    with_torch = getattr(example_peers, problem.name)(**tensors, **args)
    (wanted,) = problem.expected().values()
    if np.abs(with_torch().double().numpy() - wanted).max() > 0.02 * np.abs(wanted).max():
        sys.exit(f"{problem.name}: PyTorch computes something else")
    # NumPy has no quick product of float16.
    arrays = {
        k: v.astype(np.float32) if v.dtype == np.float16 else v for k, v in problem.inputs.items()
    }
    return [with_torch, lambda: problem.example.reference(**arrays, **args)]


def race(calls: list[Callable[[], object]]) -> list[float]:
    """Each one's least milliseconds. The pauses let the other sides' threads fall asleep."""
    least = [float("inf")] * len(calls)
    for _ in range(ROUNDS):
        for side, call in enumerate(calls):
            time.sleep(PAUSE_SECONDS)
            end = time.perf_counter() + ROUND_SECONDS
            while (began := time.perf_counter()) < end:
                call()
                least[side] = min(least[side], 1000 * (time.perf_counter() - began))
    return least


def measure(names: list[str]) -> bool:
    """Gives whether any missed the target."""
    print(f"{'':16} {'tunerd':>9} {'PyTorch':>9} {'NumPy':>9}  ratio  (milliseconds)")
    missed = False
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            problem = Problem(name, EXAMPLES[name].typical, "f32", Path(folder))
            ours, *theirs = race([bind(problem), *peers_of(problem)])
        ratio = min(theirs) / ours
        missed |= ratio < LEAST_RATIO
        verdict = "  MISSED" if ratio < LEAST_RATIO else ""
        print(
            f"{name:16} {ours:9.2f} {theirs[0]:9.2f} {theirs[1]:9.2f} {ratio:6.2f}{verdict}",
            flush=True,
        )
    return missed


def main() -> None:
    with tempfile.TemporaryDirectory() as state:
        os.environ.pop("TUNERD_URL", None)
        os.environ.update(XDG_STATE_HOME=state, XDG_RUNTIME_DIR=state)
        try:
            missed = measure(sys.argv[1:] or list(EXAMPLES))
        finally:
            tunectl("stop", capture=True)
    sys.exit(missed)


if __name__ == "__main__":
    main()
