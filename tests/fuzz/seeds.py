"""Writes the inputs from which a fuzzer starts: seeds.py NAME FOLDER."""

import gzip
import io
import json
import sys
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]


def examples(*patterns: str) -> list[bytes]:
    return [path.read_bytes() for each in patterns for path in (ROOT / "examples").rglob(each)]


def source() -> list[bytes]:
    return examples("*.tile") + [path.read_bytes() for path in ROOT.glob("tests/bundle/*.tile")]


def foreign() -> list[bytes]:
    header = examples("gemm_tile.h")[0][:600]
    openings = {
        "*.cu": b"cuda gemm_tile.h -Iinc/.. -DPAD=1 --use_fast_math\n",
        "*.hip": b"hip inc/gemm_tile.h -I inc -UPAD -fno-fast-math\n",
        "gemm.c": b"c ./a/b.h -std=c11 -DMIN(a,b)=a -mavx2\n",
    }
    return [
        opening + text + b"\f" + header
        for pattern, opening in openings.items()
        for text in examples(pattern)
    ]


def records() -> list[bytes]:
    return [
        b"amdgpu.target<gfx942> @a {features = [sramecc, -xnack], subgroup_size = 64}\n",
        b'amdgpu.target<gfx11-generic> @b {codegen_format = "llvmir", index_bitwidth = 64}\n',
        b"amdgpu.target<gfx1250-a0> @c\namdgpu.target<gfx90a> @d",
    ]


def query() -> list[bytes]:
    return [
        b"M=512,N=64,n=-3,on=true\n\nT=8\ncold\nsparse",
        b'M=1e3, N=200.0 ,layout="(1,2)",p=0.5\nE=f16',
    ]


def shapes() -> list[bytes]:
    tables = [
        "M,N,n,on,E\n1,2,-3,true,f16\n",
        'Shapes\r\n\r\nlayer;m;N\r\n"a;""b";4096;200,0\r\n',
        "sep=\t\nM\tN\n1e3\t1,024\n",
    ]
    return [table.encode(kind) for table in tables for kind in ("utf-8", "utf-8-sig", "utf-16")]


def imports() -> list[bytes]:
    cache = {
        "device_name": "lab",
        "kernel_name": "k",
        "problem_size": [8, 4],
        "tune_params_keys": ["T", "U"],
        "tune_params": {"T": [1, 2], "U": ["a"]},
        "objective": "time",
        "cache": {
            "1,a": {"T": 1, "U": "a", "time": 0.5, "times": [0.4, 0.6]},
            "2,a": {"T": 2, "U": "a", "time": "RuntimeFailedConfig"},
        },
    }
    trial = {
        "configuration": {"T": 1},
        "times": {"runtimes": [0.4, 0.6]},
        "invalidity": "correct",
        "correctness": 1,
        "measurements": [{"name": "time", "value": 0.5, "unit": "ms"}],
        "objectives": ["time"],
    }
    t4 = {"schema_version": "1.0.0", "metadata": {"timeunit": "milliseconds"}, "results": [trial]}
    kernel = {"id": "a" * 64, "name": "k", "language": "external", "version": "1"}
    key = {"kernel": kernel["id"], "name": "k", "device": "lab", "shape": {"N": 8}}
    result = key | {"config": {"T": 1}, "time_ms": 0.5}
    lock = {"format": "tunerd-lock", "version": 1, "kernels": [kernel], "results": [result]}
    files = [json.dumps(each).encode() for each in (cache, t4, lock)]
    return [*files, files[0][:-40], gzip.compress(files[1], mtime=0)]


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
