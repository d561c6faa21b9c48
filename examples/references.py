"""What each example computes, in NumPy, and data to try it on.

A reference takes the kernel's inputs by name, and gives the tensors that it writes. It computes in
the type of its inputs, so it serves both as a check, on float64, and as a peer, on float32.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Tensors = dict[str, Any]
Shape = dict[str, int]

rng = np.random.default_rng(0)


def floats(*extents: int) -> Array:
    """Sixteenths in [-1, 1], which every float type holds exactly."""
    return (rng.integers(-16, 17, extents) / 16).astype(np.float32)


def integers(low: int, high: int, *extents: int, dtype: type = np.int32) -> Array:
    return rng.integers(low, high, extents).astype(dtype)


def softmax_of(scores: Array) -> Array:
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    weights /= weights.sum(-1, keepdims=True)
    return np.asarray(weights)


def causal(q: Array, k: Array, v: Array, scale: float) -> Array:
    later = np.triu(np.full((q.shape[-2],) * 2, -np.inf, q.dtype), 1)
    return np.asarray(softmax_of(q @ k.swapaxes(-1, -2) * scale + later) @ v)


def gemm(A: Array, B: Array, C: Array, alpha: float, beta: float) -> Tensors:
    return {"C": alpha * (A @ B) + beta * C}


def product(A: Array, B: Array) -> Tensors:
    return {"C": A @ B}


def gemm_split_k(A: Array, B: Array, C: Array) -> Tensors:
    return {"C": C + A @ B}


def linear(X: Array, W: Array, bias: Array) -> Tensors:
    x = X @ W.T + bias
    return {"Y": 0.5 * x * (1 + np.tanh(0.7978845608 * (x + 0.044715 * x * x * x)))}


def gemm_i8(X: Array, W: Array, scale: Array) -> Tensors:
    sums = X.astype(scale.dtype) @ W.T.astype(scale.dtype)
    return {"Y": np.rint(sums * scale).clip(-128, 127).astype(np.int8)}


def gemm_f8(X: Array, W: Array, x_scale: Array, w_scale: Array) -> Tensors:
    return {"Y": X @ W.T * x_scale * w_scale}


def gemv_int4(W: Array, scales: Array, x: Array) -> Tensors:
    weights = (np.concatenate([W & 15, W >> 4], -1).astype(x.dtype) - 8) * scales
    return {"y": weights.reshape(len(W), -1) @ x.ravel()}


def gemm_grouped(X: Array, W: Array, offsets: Array) -> Tensors:
    parts = np.split(X, offsets[1:-1])
    return {"Y": np.concatenate([rows @ own.T for rows, own in zip(parts, W, strict=True)])}


def attention(Q: Array, K: Array, V: Array, scale: float) -> Tensors:
    return {"O": causal(Q, K, V, scale)}


def attention_gqa(Q: Array, K: Array, V: Array) -> Tensors:
    groups = Q.reshape(*K.shape[:2], -1, *Q.shape[2:])
    return {"O": causal(groups, K[:, :, None], V[:, :, None], Q.shape[-1] ** -0.5).reshape(Q.shape)}


def attention_paged(Q: Array, K: Array, V: Array, table: Array, lengths: Array) -> Tensors:
    out = np.zeros_like(Q)
    heads, page, depth = K.shape[1:]
    for b in np.flatnonzero(lengths):
        pages = table[b, : -(-lengths[b] // page)]
        keys, values = (
            cache[pages].swapaxes(0, 1).reshape(heads, -1, depth)[:, : lengths[b]]
            for cache in (K, V)
        )
        out[b] = softmax_of(Q[b] @ keys.swapaxes(1, 2) * depth**-0.5) @ values
    return {"O": out}


def softmax(X: Array) -> Tensors:
    return {"Y": softmax_of(X)}


def rms_norm(X: Array, gain: Array, epsilon: float) -> Tensors:
    return {"Y": X / np.sqrt((X * X).mean(1, keepdims=True) + epsilon) * gain}


def layer_norm(X: Array, gain: Array, bias: Array, epsilon: float) -> Tensors:
    return {"Y": rms_norm(X - X.mean(1, keepdims=True), gain, epsilon)["Y"] + bias}


def swiglu(gate: Array, up: Array) -> Tensors:
    return {"out": gate / (1 + np.exp(-gate)) * up}


def rotary(X: Array, positions: Array, cosines: Array, sines: Array) -> Tensors:
    c, s = cosines[positions, None], sines[positions, None]
    first, second = X[:, :, 0], X[:, :, 1]
    return {"Y": np.stack([first * c - second * s, second * c + first * s], 2)}


def cross_entropy(logits: Array, labels: Array) -> Tensors:
    largest = logits.max(1)
    spread = np.log(np.exp(logits - largest[:, None]).sum(1))
    return {"loss": (largest + spread - logits[np.arange(len(labels)), labels]) * (labels >= 0)}


def prefix_sum(X: Array) -> Tensors:
    return {"Y": X.cumsum(1)}


def histogram(values: Array, counts: Array) -> Tensors:
    return {"counts": counts + np.bincount(values, minlength=len(counts))[: len(counts)]}


def conv2d(X: Array, filters: Array) -> Tensors:
    r, s = filters.shape[:2]
    padded = np.pad(X, [(0, 0), (r // 2, (r - 1) // 2), (s // 2, (s - 1) // 2), (0, 0)])
    patches = np.lib.stride_tricks.sliding_window_view(padded, (r, s), (1, 2))
    return {"Y": np.tensordot(patches, filters, ([4, 5, 3], [0, 1, 2]))}


def paged_data(s: Shape) -> Tensors:
    cache = s["PAGES"], s["H"], s["PAGE"], s["D"]
    table = rng.permutation(s["PAGES"])[: s["B"] * s["SLOTS"]].reshape(s["B"], -1)
    lengths = np.linspace(0, s["SLOTS"] * s["PAGE"] - 3, s["B"])
    return {
        "Q": floats(s["B"], s["H"], s["G"], s["D"]),
        "K": floats(*cache),
        "V": floats(*cache),
        "table": table.astype(np.int32),
        "lengths": lengths.astype(np.int32),
    }


def grouped_data(s: Shape) -> Tensors:
    ends = np.sort(rng.integers(0, s["M"], s["EXPERTS"] - 1))
    return {
        "X": floats(s["M"], s["K"]),
        "W": floats(s["EXPERTS"], s["N"], s["K"]),
        "offsets": np.r_[0, ends, s["M"]].astype(np.int32),
    }


def rotary_data(s: Shape) -> Tensors:
    angles = np.outer(np.arange(s["P"]), 1e4 ** -(np.arange(s["HALF"]) / s["HALF"]))
    return {
        "X": floats(s["T"], s["H"], 2, s["HALF"]),
        "positions": integers(0, s["P"], s["T"]),
        "cosines": np.cos(angles).astype(np.float32),
        "sines": np.sin(angles).astype(np.float32),
    }


def gemm_i8_data(s: Shape) -> Tensors:
    """The scales are powers of two, so that no rounding but the last can differ."""
    return {
        "X": integers(-128, 128, s["M"], s["K"], dtype=np.int8),
        "W": integers(-128, 128, s["N"], s["K"], dtype=np.int8),
        "scale": (2.0 ** integers(-12, -8, s["N"])).astype(np.float32),
    }


def filled(
    others: Callable[[Shape], Tensors] | None = None, **axes: str
) -> Callable[[Shape], Tensors]:
    """Floats for each tensor, whose extents are given as in `A="M K"`, and the others' data."""

    def make(s: Shape) -> Tensors:
        tensors = {
            name: floats(*(s[word] if word in s else int(word) for word in words.split()))
            for name, words in axes.items()
        }
        return tensors | (others(s) if others else {})

    return make


@dataclass(frozen=True)
class Example:
    reference: Callable[..., Tensors]
    data: Callable[[Shape], Tensors]
    small: str  # a shape with ragged edges, for checks
    typical: str  # one from a model, for tuning
    args: dict[str, float] = field(default_factory=dict)
    types: tuple[str, ...] = ("f32", "f16", "bf16")  # of its float inputs; `E`, if several
    wide: tuple[str, ...] = ()  # inputs that are f32 whatever that type is
    rounds: bool = False  # it is under @tensorcore, or writes a narrow float


F32 = ("f32",)
NORMED = {"epsilon": 1e-5}

EXAMPLES = {
    "gemm": Example(
        gemm,
        filled(A="M K", B="K N", C="M N"),
        "M=37,N=70,K=45",
        "M=1024,N=1024,K=1024",
        {"alpha": 0.5, "beta": -1.0},
        types=F32,
    ),
    "gemm_tensorcore": Example(
        product,
        filled(A="M K", B="K N"),
        "M=128,N=256,K=64",
        "M=512,N=512,K=512",
        types=("f16",),
        rounds=True,
    ),
    "linear": Example(
        linear,
        filled(X="M K", W="N K", bias="N"),
        "M=70,N=72,K=88",
        "M=512,N=3072,K=768",
        rounds=True,
    ),
    "gemm_batched": Example(
        product,
        filled(A="BATCH M K", B="BATCH K N"),
        "BATCH=2,M=70,N=24,K=40",
        "BATCH=32,M=256,N=256,K=64",
        rounds=True,
    ),
    "gemm_split_k": Example(
        gemm_split_k,
        filled(A="M K", B="K N", C="M N"),
        "M=20,N=70,K=200",
        "M=64,N=64,K=65536",
        wide=("C",),
        rounds=True,
    ),
    "gemm_i8": Example(gemm_i8, gemm_i8_data, "M=70,N=48,K=144", "M=512,N=1024,K=1024", types=F32),
    "gemm_f8": Example(
        gemm_f8,
        filled(X="M K", W="N K", x_scale="M 1", w_scale="N"),
        "M=70,N=48,K=144",
        "M=512,N=1024,K=1024",
        types=F32,
        rounds=True,
    ),
    "gemv_int4": Example(
        gemv_int4,
        filled(
            lambda s: {"W": integers(0, 256, s["N"], s["GROUPS"], 64, dtype=np.uint8)},
            scales="N GROUPS 1",
            x="GROUPS 128",
        ),
        "N=19,GROUPS=5",
        "N=4096,GROUPS=32",
        types=F32,
    ),
    "gemm_grouped": Example(
        gemm_grouped,
        grouped_data,
        "M=150,N=40,K=56,EXPERTS=3",
        "M=2048,N=1024,K=512,EXPERTS=8",
        rounds=True,
    ),
    "attention": Example(
        attention,
        filled(Q="H L D", K="H L D", V="H L D"),
        "H=2,L=75,D=16",
        "H=8,L=1024,D=64",
        {"scale": 0.125},
        types=F32,
    ),
    "attention_gqa": Example(
        attention_gqa,
        filled(Q="B HQ L D", K="B HK L D", V="B HK L D"),
        "B=1,HQ=4,HK=2,L=75,D=32",
        "B=1,HQ=8,HK=2,L=1024,D=64",
        rounds=True,
    ),
    "attention_paged": Example(
        attention_paged,
        paged_data,
        "B=3,H=2,G=4,D=32,PAGE=32,SLOTS=2,PAGES=7",
        "B=16,H=8,G=4,D=128,PAGE=64,SLOTS=16,PAGES=256",
    ),
    "softmax": Example(softmax, filled(X="M N"), "M=5,N=300", "M=1024,N=4096", types=F32),
    "rms_norm": Example(rms_norm, filled(X="M N", gain="N"), "M=5,N=200", "M=4096,N=1024", NORMED),
    "layer_norm": Example(
        layer_norm,
        filled(X="M N", gain="N", bias="N"),
        "M=5,N=50",
        "M=4096,N=768",
        NORMED,
        types=F32,
    ),
    "swiglu": Example(swiglu, filled(gate="N", up="N"), "N=700", "N=4000000", types=F32),
    "rotary": Example(
        rotary,
        rotary_data,
        "T=5,H=6,HALF=24,P=50",
        "T=2048,H=32,HALF=64,P=4096",
        wide=("cosines", "sines"),
    ),
    "cross_entropy": Example(
        cross_entropy,
        filled(
            lambda s: {"labels": np.r_[-1, integers(0, s["V"], s["M"] - 1)].astype(np.int32)},
            logits="M V",
        ),
        "M=4,V=2500",
        "M=256,V=32000",
    ),
    "prefix_sum": Example(
        prefix_sum, filled(X="M N"), "M=5,N=700", "M=512,N=8192", types=("f32", "f64")
    ),
    "histogram": Example(
        histogram,
        lambda s: {
            "values": integers(0, s["BINS"] + 2, s["N"]),
            "counts": integers(0, 9, s["BINS"]),
        },
        "N=13001,BINS=50,PARTS=3",
        "N=4000000,BINS=256,PARTS=128",
        types=F32,
    ),
    "conv2d": Example(
        conv2d,
        filled(X="B H W C", filters="R S C F"),
        "B=1,H=9,W=11,C=40,R=3,S=2,F=24",
        "B=4,H=56,W=56,C=64,R=3,S=3,F=64",
        rounds=True,
    ),
}
