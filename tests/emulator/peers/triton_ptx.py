"""Compiles kernels with Triton, which needs no GPU for that, and writes their PTX.

    triton_ptx.py FOLDER NAME...

NAME is `sum`, or a GEMM as in gemm-f16-128x128x32-sm_80. Each becomes FOLDER/NAME.ptx, whose first
line gives the dynamic shared memory that a launch needs: `// shared_bytes 32768`.
"""

import re
import sys
from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

GEMM_NAME = re.compile(r"gemm-(f16|bf16|i8)-(\d+)x(\d+)x(\d+)-sm_(\d+)")
POINTERS = {"f16": ("*fp16", "*fp32"), "bf16": ("*bf16", "*fp32"), "i8": ("*i8", "*i32")}


@triton.jit
def gemm(
    a: tl.tensor,
    b: tl.tensor,
    c: tl.tensor,
    n: tl.tensor,
    k: tl.tensor,
    tile_m: tl.constexpr,
    tile_n: tl.constexpr,
    tile_k: tl.constexpr,
) -> None:
    """C[m, n] = A[m, k] B[k, n], all row-major, for sides that the tile divides."""
    rows = tl.program_id(0) * tile_m + tl.arange(0, tile_m)
    columns = tl.program_id(1) * tile_n + tl.arange(0, tile_n)
    depths = tl.arange(0, tile_k)
    left = a + rows[:, None] * k + depths[None, :]
    right = b + depths[:, None] * n + columns[None, :]
    sums = tl.zeros((tile_m, tile_n), c.dtype.element_ty)
    for _ in range(0, k, tile_k):
        sums = tl.dot(tl.load(left), tl.load(right), sums, out_dtype=c.dtype.element_ty)
        left += tile_k
        right += tile_k * n
    tl.store(c + rows[:, None] * n + columns[None, :], sums)


@triton.jit
def total(values: tl.tensor, result: tl.tensor, count: tl.tensor, tile: tl.constexpr) -> None:
    """Adds `count` values to the result."""
    sums = tl.zeros((tile,), tl.float32)
    for start in range(tl.program_id(0) * tile, count, tl.num_programs(0) * tile):
        places = start + tl.arange(0, tile)
        sums += tl.load(values + places, mask=places < count, other=0.0)
    tl.atomic_add(result, tl.sum(sums))


def compile_ptx(
    kernel: triton.JITFunction,
    types: list[str],
    constants: list[int],
    aligned: int,
    sm: int,
    warps: int,
) -> str:
    """Parameters have these types, then these values. The first `aligned` are multiples of 16."""
    names = kernel.arg_names
    source = ASTSource(
        kernel,
        signature=dict(zip(names, types + ["constexpr"] * len(constants), strict=True)),
        constexprs=dict(zip(names[len(types) :], constants, strict=True)),
        attrs={(index,): [["tt.divisibility", 16]] for index in range(aligned)},
    )
    options = {"num_warps": warps, "num_stages": 3}
    compiled = triton.compile(source, target=GPUTarget("cuda", sm, 32), options=options)
    return f"// shared_bytes {compiled.metadata.shared}\n{compiled.asm['ptx']}"


def ptx_for(name: str) -> str:
    if name == "sum":
        return compile_ptx(total, ["*fp32", "*fp32", "i32"], [256], aligned=2, sm=80, warps=4)
    match = GEMM_NAME.fullmatch(name)
    if not match:
        sys.exit(f"triton_ptx.py: unknown kernel {name}")
    factor, product = POINTERS[match[1]]
    *tile, sm = map(int, match.groups()[1:])
    warps = 8 if tile[0] * tile[1] >= 128 * 128 else 4
    types = [factor, factor, product, "i32", "i32"]
    return compile_ptx(gemm, types, tile, aligned=len(types), sm=sm, warps=warps)


def main() -> None:
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    for name in sys.argv[2:]:
        Path(sys.argv[1], f"{name}.ptx").write_text(ptx_for(name))


if __name__ == "__main__":
    main()
