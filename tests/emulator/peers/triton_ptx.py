"""Compiles kernels with Triton, which needs no GPU for that, and writes their PTX.

    triton_ptx.py FOLDER NAME...

NAME is `sum`, `attention` (for sm_90), or a GEMM as in gemm-f16-128x128x32-sm_80. In place of
`gemm`, `tma` reads and writes through tensor descriptors, `tmat` also takes B transposed, and
`split` is `tmat` with producer and consumer warps. Each becomes FOLDER/NAME.ptx, whose first line
gives the dynamic shared memory that a launch needs: `// shared_bytes 32768`.
"""

import re
import sys
from collections.abc import Sequence
from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

GEMM_NAME = re.compile(r"(gemm|tma|tmat|split)-(\w+)-(\d+)x(\d+)x(\d+)-sm_(\d+)")
# Triton's names for the factors and for the product.
TYPES = {
    "f16": ("fp16", "fp32"),
    "bf16": ("bf16", "fp32"),
    "tf32": ("fp32", "fp32"),
    "e4m3": ("fp8e4nv", "fp32"),
    "e5m2": ("fp8e5", "fp32"),
    "i8": ("i8", "i32"),
}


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
def gemm_tma(
    a: tl.tensor_descriptor,
    b: tl.tensor_descriptor,
    c: tl.tensor_descriptor,
    k: tl.tensor,
    transposed: tl.constexpr,
    split: tl.constexpr,
) -> None:
    """The same for any sides. The tile is that of the descriptors."""
    row = tl.program_id(0) * c.block_shape[0]
    column = tl.program_id(1) * c.block_shape[1]
    sums = tl.zeros(c.block_shape, c.dtype)
    for depth in tl.range(0, k, a.block_shape[1], warp_specialize=split):
        left = a.load([row, depth])
        right = b.load([column, depth]).T if transposed else b.load([depth, column])
        sums = tl.dot(left, right, sums, out_dtype=c.dtype)
    c.store([row, column], sums)


@triton.jit
def attention(
    q: tl.tensor_descriptor,
    k: tl.tensor_descriptor,
    v: tl.tensor_descriptor,
    out: tl.tensor_descriptor,
    length: tl.tensor,
) -> None:
    """softmax(Q K' / 16) V in base 2, for a length that the tile divides."""
    row = tl.program_id(0) * q.block_shape[0]
    queries = q.load([row, 0])
    peak = tl.full((q.block_shape[0],), float("-inf"), tl.float32)
    mass = tl.zeros((q.block_shape[0],), tl.float32)
    sums = tl.zeros(out.block_shape, tl.float32)
    for start in range(0, length, k.block_shape[0]):
        scores = tl.dot(queries, k.load([start, 0]).T) / 16
        higher = tl.maximum(peak, tl.max(scores, 1))
        weights = tl.exp2(scores - higher[:, None])
        decay = tl.exp2(peak - higher)
        mass = mass * decay + tl.sum(weights, 1)
        sums = tl.dot(weights.to(tl.float16), v.load([start, 0]), sums * decay[:, None])
        peak = higher
    out.store([row, 0], sums / mass[:, None])


@triton.jit
def total(values: tl.tensor, result: tl.tensor, count: tl.tensor, tile: tl.constexpr) -> None:
    """Adds `count` values to the result."""
    sums = tl.zeros((tile,), tl.float32)
    for start in range(tl.program_id(0) * tile, count, tl.num_programs(0) * tile):
        places = start + tl.arange(0, tile)
        sums += tl.load(values + places, mask=places < count, other=0.0)
    tl.atomic_add(result, tl.sum(sums))


def source_of(
    kernel: triton.JITFunction, types: list[str], constants: Sequence[int | str], aligned: int
) -> ASTSource:
    """Parameters have these types, then these values. The first `aligned` are multiples of 16."""
    names = kernel.arg_names
    return ASTSource(
        kernel,
        signature=dict(zip(names, types + ["constexpr"] * len(constants), strict=True)),
        constexprs=dict(zip(names[len(types) :], constants, strict=True)),
        attrs={(index,): [["tt.divisibility", 16]] for index in range(aligned)},
    )


def compile_ptx(
    kernel: triton.JITFunction,
    types: list[str],
    constants: list[int],
    aligned: int,
    sm: int,
    warps: int,
) -> str:
    source = source_of(kernel, types, constants, aligned)
    options = {"num_warps": warps, "num_stages": 3}
    compiled = triton.compile(source, target=GPUTarget("cuda", sm, 32), options=options)
    return f"// shared_bytes {compiled.metadata.shared}\n{compiled.asm['ptx']}"


def descriptor(element: str, rows: int, columns: int) -> str:
    return f"tensordesc<{element}[{rows}, {columns}]>"


def ptx_for(name: str) -> str:
    if name == "sum":
        return compile_ptx(total, ["*fp32", "*fp32", "i32"], [256], aligned=2, sm=80, warps=4)
    if name == "attention":
        types = [descriptor(element, 64, 64) for element in ("fp16", "fp16", "fp16", "fp32")]
        return compile_ptx(attention, [*types, "i32"], [], aligned=0, sm=90, warps=4)
    match = GEMM_NAME.fullmatch(name)
    if not match or match[2] not in TYPES:
        sys.exit(f"triton_ptx.py: unknown kernel {name}")
    factor, product = TYPES[match[2]]
    m, n, k, sm = map(int, match.groups()[2:])
    transposed, split = match[1] != "tma", match[1] == "split"
    warps = 8 if m * n >= 128 * 128 and not split else 4
    if match[1] == "gemm":
        types = [f"*{factor}", f"*{factor}", f"*{product}", "i32", "i32"]
        return compile_ptx(gemm, types, [m, n, k], aligned=len(types), sm=sm, warps=warps)
    right = descriptor(factor, n, k) if transposed else descriptor(factor, k, n)
    types = [descriptor(factor, m, k), right, descriptor(product, m, n), "i32"]
    return compile_ptx(gemm_tma, types, [transposed, split], aligned=0, sm=sm, warps=warps)


def main() -> None:
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    for name in sys.argv[2:]:
        Path(sys.argv[1], f"{name}.ptx").write_text(ptx_for(name))


if __name__ == "__main__":
    main()
