#!/usr/bin/env python3
"""Runs or tunes the examples through tunectl, and holds them to their NumPy references.

examples/library.py check --device cuda:0 --type f16
examples/library.py tune attention_paged  --trials 30
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from references import EXAMPLES, Array, Shape, Tensors

HERE = Path(__file__).resolve().parent
# Types that .npy lacks travel as float32.
CARRIERS = {"f16": np.float16, "f64": np.float64}

# Of an output's largest magnitude.
TOLERANCES = {"f16": 2e-3, "bf16": 2e-2}
ROUNDED_TOLERANCE, PLAIN_TOLERANCE = 5e-3, 1e-5


def tunectl(*arguments: object, capture: bool = False) -> bytes:
    built = HERE.parent / "build" / "tunectl"
    program = os.environ.get("TUNECTL", str(built) if built.exists() else "tunectl")
    done = subprocess.run([program, *map(str, arguments)], capture_output=capture, check=False)
    if done.returncode:
        sys.stderr.buffer.write(done.stderr or b"")
        sys.exit(f"library.py: this failed: tunectl {' '.join(map(str, arguments[:2]))}")
    return done.stdout


def parse_shape(text: str) -> Shape:
    return {name: int(value) for name, value in (pair.split("=") for pair in text.split(","))}


class Problem:
    """One example on one shape, with its inputs saved in a folder."""

    def __init__(self, name: str, shape: str, element: str, folder: Path) -> None:
        self.name, self.example, self.folder = name, EXAMPLES[name], folder
        self.file = HERE / f"{name}.tile"
        self.shape = parse_shape(shape)
        self.inputs = self.example.data(self.shape)
        types = self.example.types
        self.element = element if element in types else types[0]
        self.instance = ["--shape", shape] + [f"--type=E={self.element}"] * (len(types) > 1)
        self.options = list(self.instance)
        for key, value in self.example.args.items():
            self.options += ["--arg", f"{key}={value}"]
        for key, data in self.inputs.items():
            if data.dtype == np.float32 and key not in self.example.wide:
                self.inputs[key] = data.astype(CARRIERS.get(self.element, np.float32))
            np.save(folder / f"{key}.npy", self.inputs[key])
            self.options += ["--in", f"{key}={folder / key}.npy"]

    def expected(self) -> Tensors:
        exact = {
            k: v.astype(np.float64) if v.dtype.kind == "f" else v for k, v in self.inputs.items()
        }
        return self.example.reference(**exact, **self.example.args)

    def compare(self, key: str, found: Array, wanted: Array) -> None:
        usual = ROUNDED_TOLERANCE if self.example.rounds else PLAIN_TOLERANCE
        tolerance = max(TOLERANCES.get(self.element, 0), usual) if wanted.dtype.kind == "f" else 0
        error = np.abs(found.astype(np.float64) - wanted).max()
        if not error <= tolerance * np.abs(wanted).max():
            sys.exit(f"library.py: {self.name}: {key} is off its reference by up to {error:.3g}")

    def tune(self, *options: str, capture: bool = False) -> bytes:
        return tunectl("tune", self.file, *self.options, *options, capture=capture)

    def compile(self, target: str) -> None:
        tunectl(
            "compile", self.file, *self.instance, "--target", target, "-o", self.folder / "code"
        )

    def check(self, *options: str) -> None:
        """Runs the tuned variant if there is one, else the default."""
        expected = self.expected()
        outputs = ",".join(f"{key}={self.folder / key}.out.npy" for key in expected)
        tunectl("run", self.file, *self.options, "--out", outputs, *options)
        for key, wanted in expected.items():
            self.compare(key, np.load(f"{self.folder / key}.out.npy"), wanted)
        print(f"{self.name} ({self.element}) agrees with NumPy", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument(
        "action",
        choices=["check", "tune", "compile"],
        help="run once; tune, then run the winner; or compile for --target",
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help="all examples, if none is named")
    parser.add_argument("--device", help="as for tunectl")
    parser.add_argument("--target", default="host", help="as for tunectl")
    parser.add_argument("--type", default="f32", help="for the examples that take it")
    parser.add_argument("--small", action="store_true", help="tune on the shape that `check` uses")
    parser.add_argument("--trials", type=int, help="as for tunectl")
    wanted = parser.parse_intermixed_args()
    for name in set(wanted.names) - set(EXAMPLES):
        parser.error(f"there is no example {name!r}; they are: {', '.join(EXAMPLES)}")
    device = ["--device", wanted.device] if wanted.device else []
    for name in wanted.names or EXAMPLES:
        example = EXAMPLES[name]
        shape = example.typical if wanted.action == "tune" and not wanted.small else example.small
        with tempfile.TemporaryDirectory() as folder:
            problem = Problem(name, shape, wanted.type, Path(folder))
            if wanted.action == "compile":
                problem.compile(wanted.target)
                continue
            if wanted.action == "tune":
                problem.tune(*device, *([f"--trials={wanted.trials}"] if wanted.trials else []))
            problem.check(*device)


if __name__ == "__main__":
    main()
