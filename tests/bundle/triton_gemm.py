"""The f16 GEMM as Triton's users write it, with a few tiles for its own autotuner to try."""

# Triton takes an annotation for the type of a kernel's parameter, so most have none.
# ruff: noqa: ANN001
import torch
import triton
import triton.language as tl

# Rows, columns, depth, warps and stages. Triton passes over those that do not fit the GPU.
TILES = [(128, 256, 64, 8, 3), (128, 128, 64, 4, 3), (128, 128, 32, 4, 4), (128, 128, 32, 8, 3)]


@triton.autotune(
    configs=[
        triton.Config({"tile_m": m, "tile_n": n, "tile_k": k}, num_warps=warps, num_stages=stages)
        for m, n, k, warps, stages in TILES
    ],
    key=["n", "k"],
)
@triton.jit
def gemm(  # type: ignore[no-untyped-def]
    a,
    b,
    c,
    n,
    k,
    tile_m: tl.constexpr,
    tile_n: tl.constexpr,
    tile_k: tl.constexpr,
) -> None:
    row = tl.program_id(0) * tile_m + tl.arange(0, tile_m)[:, None]
    column = tl.program_id(1) * tile_n + tl.arange(0, tile_n)[None, :]
    left = a + row * k + tl.arange(0, tile_k)[None, :]
    right = b + tl.arange(0, tile_k)[:, None] * n + column
    product = tl.zeros((tile_m, tile_n), tl.float32)
    for _ in range(0, k, tile_k):
        product = tl.dot(tl.load(left), tl.load(right), product)
        left += tile_k
        right += tile_k * n
    tl.store(c + row * n + column, product.to(tl.float16))


def multiply(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    """For sides that every tile divides."""
    (m, k), n = a.shape, b.shape[1]
    c = a.new_empty((m, n))
    gemm[lambda tile: (m // tile["tile_m"], n // tile["tile_n"])](a, b, c, n, k)
    return c
