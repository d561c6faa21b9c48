"""Compiles kernels for AMD's GPUs with Triton, which needs no GPU for that.

    triton_amd.py FOLDER NAME...

NAME is as in sum-gfx1100, or gemm-fp16-32-gfx942, where the factors' type is Triton's or `xf32`,
and 32 is the side of the matrix instruction. Each becomes FOLDER/NAME.hsaco and FOLDER/NAME.ll,
whose first line gives the dynamic LDS that a launch needs: `; lds_bytes 4096`.
"""

import os
import sys
from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton_ptx import source_of, total

PRODUCTS = {"i8": "i32", "fp64": "fp64"}


@triton.jit
def gemm(a: tl.tensor, b: tl.tensor, c: tl.tensor, k: tl.tensor, precision: tl.constexpr) -> None:
    """C[32, 64] = A[32, k] B[64, k]^T, for a multiple of 64 as k."""
    rows, columns = tl.arange(0, 32)[:, None], tl.arange(0, 64)[None, :]
    sums = tl.zeros((32, 64), c.dtype.element_ty)
    for start in range(0, k, 64):
        depths = start + tl.arange(0, 64)
        left = tl.load(a + rows * k + depths[None, :])
        right = tl.load(b + columns * k + depths[:, None])
        sums = tl.dot(left, right, sums, input_precision=precision, out_dtype=c.dtype.element_ty)
    tl.store(c + rows * 64 + columns, sums)


def write_kernel(folder: Path, name: str) -> None:
    *words, processor = name.split("-")
    options = {"num_warps": 2, "num_stages": 1}
    if words == ["sum"]:
        source = source_of(total, ["*fp32", "*fp32", "i32"], [256], aligned=2)
    else:
        factor, precision = ("fp32", "tf32") if words[1] == "xf32" else (words[1], "ieee")
        types = [f"*{factor}", f"*{factor}", f"*{PRODUCTS.get(factor, 'fp32')}", "i32"]
        source = source_of(gemm, types, [precision], aligned=len(types))
        options["matrix_instr_nonkdim"] = int(words[2])
    target = GPUTarget("hip", processor, 64 if processor.startswith("gfx9") else 32)
    compiled = triton.compile(source, target=target, options=options)
    heading = f"; lds_bytes {compiled.metadata.shared}\n"
    # This flag has LLVM verify what it reads, but Triton's has newer operands for gfx1250's WMMA.
    code = compiled.asm["llir"].replace("Debug Info Version", "Unused")
    (folder / f"{name}.ll").write_text(heading + code)
    (folder / f"{name}.hsaco").write_bytes(compiled.asm["hsaco"])


def main() -> None:
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    os.environ["TRITON_DISABLE_LINE_INFO"] = "1"
    for name in sys.argv[2:]:
        write_kernel(Path(sys.argv[1]), name)


if __name__ == "__main__":
    main()
