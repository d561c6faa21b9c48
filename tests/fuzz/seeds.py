"""Writes the inputs from which a fuzzer starts: seeds.py NAME FOLDER."""

import io
import sys
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]


def examples(*patterns: str) -> list[bytes]:
    return [path.read_bytes() for each in patterns for path in (ROOT / "examples").rglob(each)]


def source() -> list[bytes]:
    return examples("*.tile") + [path.read_bytes() for path in ROOT.glob("tests/bundle/*.tile")]


def records() -> list[bytes]:
    return [
        b"amdgpu.target<gfx942> @a {features = [sramecc, -xnack], subgroup_size = 64}\n",
        b'amdgpu.target<gfx11-generic> @b {codegen_format = "llvmir", index_bitwidth = 64}\n',
        b"amdgpu.target<gfx1250-a0> @c\namdgpu.target<gfx90a> @d",
    ]


def npy() -> list[bytes]:
    files = []
    for kind in ("<f2", ">f4", "<f8", "i1", "<u2", ">i4", "<i8", "?"):
        for version, transposed in (((1, 0), False), ((2, 0), True), ((3, 0), False)):
            file = io.BytesIO()
            array = np.arange(6).reshape(2, 3).astype(kind)
            np.lib.format.write_array(file, array.T if transposed else array, version)
            files.append(file.getvalue())
    return files


if __name__ == "__main__":
    for number, seed in enumerate(globals()[sys.argv[1]]()):
        Path(sys.argv[2], f"seed-{number}").write_bytes(seed)
