"""Each example as one would write it in PyTorch.

A peer takes the kernel's inputs as tensors. It may prepare what a model would prepare once, such
as the layout of its weights, and gives the call to time.
"""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

Call = Callable[[], Tensor]


def gemm(A: Tensor, B: Tensor, C: Tensor, alpha: float, beta: float) -> Call:
    return lambda: torch.addmm(C, A, B, alpha=alpha, beta=beta)


def gemm_tensorcore(A: Tensor, B: Tensor) -> Call:
    return lambda: (A.float() @ B.float()).half()


def gemm_batched(A: Tensor, B: Tensor) -> Call:
    out = A @ B
    return lambda: torch.bmm(A, B, out=out)


def gemm_split_k(A: Tensor, B: Tensor, C: Tensor) -> Call:
    return lambda: torch.addmm(C, A, B)


def linear(X: Tensor, W: Tensor, bias: Tensor) -> Call:
    return lambda: F.gelu(F.linear(X, W, bias), approximate="tanh")


def gemm_i8(X: Tensor, W: Tensor, scale: Tensor) -> Call:
    return lambda: (torch._int_mm(X, W.T) * scale).round_().clamp_(-128, 127).to(torch.int8)


def gemm_f8(X: Tensor, W: Tensor, x_scale: Tensor, w_scale: Tensor) -> Call:
    x, w = X.to(torch.float8_e4m3fn), W.to(torch.float8_e4m3fn)
    return lambda: (x.float() @ w.float().T).mul_(x_scale).mul_(w_scale).bfloat16()


def gemv_int4(W: Tensor, scales: Tensor, x: Tensor) -> Call:
    nibbles = torch.cat([W & 15, W >> 4], -1).reshape(len(W), -1).int()
    packed = torch._convert_weight_to_int4pack_for_cpu(nibbles, 1)
    scales_and_zeros = torch.cat([scales, torch.zeros_like(scales)], -1).transpose(0, 1)
    table, row = scales_and_zeros.contiguous().bfloat16(), x.reshape(1, -1).bfloat16()
    return lambda: torch._weight_int4pack_mm_for_cpu(row, packed, 128, table)[0]


def gemm_grouped(X: Tensor, W: Tensor, offsets: Tensor) -> Call:
    out, ends = torch.empty(len(X), W.shape[1]), offsets.tolist()

    def call() -> Tensor:
        for expert, weights in enumerate(W):
            rows = slice(ends[expert], ends[expert + 1])
            torch.mm(X[rows], weights.T, out=out[rows])
        return out

    return call


def attention(Q: Tensor, K: Tensor, V: Tensor, scale: float) -> Call:
    q, k, v = Q[None], K[None], V[None]
    return lambda: F.scaled_dot_product_attention(q, k, v, is_causal=True, scale=scale)[0]


def attention_gqa(Q: Tensor, K: Tensor, V: Tensor) -> Call:
    return lambda: F.scaled_dot_product_attention(Q, K, V, is_causal=True, enable_gqa=True)


def attention_paged(Q: Tensor, K: Tensor, V: Tensor, table: Tensor, lengths: Tensor) -> Call:
    out = torch.zeros_like(Q)
    heads, page, depth = K.shape[1:]

    def call() -> Tensor:
        for b, length in enumerate(lengths.tolist()):
            if length > 0:
                pages = table[b, : -(-length // page)]
                k, v = (c[pages].transpose(0, 1).reshape(1, heads, -1, depth) for c in (K, V))
                out[b] = F.scaled_dot_product_attention(
                    Q[b, None], k[:, :, :length], v[:, :, :length]
                )
        return out

    return call


def softmax(X: Tensor) -> Call:
    out = torch.empty_like(X)
    return lambda: torch.softmax(X, 1, out=out)


def rms_norm(X: Tensor, gain: Tensor, epsilon: float) -> Call:
    return lambda: F.rms_norm(X, gain.shape, gain, epsilon)


def layer_norm(X: Tensor, gain: Tensor, bias: Tensor, epsilon: float) -> Call:
    return lambda: F.layer_norm(X, gain.shape, gain, bias, epsilon)


def swiglu(gate: Tensor, up: Tensor) -> Call:
    return lambda: F.silu(gate).mul_(up)


def rotary(X: Tensor, positions: Tensor, cosines: Tensor, sines: Tensor) -> Call:
    out = torch.empty_like(X)

    def call() -> Tensor:
        c, s = cosines[positions, None], sines[positions, None]
        torch.mul(X[:, :, 0], c, out=out[:, :, 0]).addcmul_(X[:, :, 1], s, value=-1)
        torch.mul(X[:, :, 1], c, out=out[:, :, 1]).addcmul_(X[:, :, 0], s)
        return out

    return call


def cross_entropy(logits: Tensor, labels: Tensor) -> Call:
    wide = labels.long()
    return lambda: F.cross_entropy(logits, wide, ignore_index=-1, reduction="none")


def prefix_sum(X: Tensor) -> Call:
    out = torch.empty_like(X)
    return lambda: torch.cumsum(X, 1, out=out)


def histogram(values: Tensor, counts: Tensor) -> Call:
    return lambda: counts + torch.bincount(values, minlength=len(counts))[: len(counts)]


def conv2d(X: Tensor, filters: Tensor) -> Call:
    images = X.permute(0, 3, 1, 2)
    weights = filters.permute(3, 2, 0, 1).contiguous(memory_format=torch.channels_last)
    return lambda: F.conv2d(images, weights, padding="same").permute(0, 2, 3, 1)
