"""NumPy arrays as the daemon's blobs, and what they say about a kernel's shape."""

import io
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .documents import Document
from .transport import Transport

# An array, a number to fill the tensor with, or a description such as {"uniform": [-1, 1]}.
Tensor = ArrayLike | Mapping[str, Any]

_TYPES = {
    "bool": "bool",
    "bfloat16": "bf16",
    **{f"float{bits}": f"f{bits}" for bits in (16, 32, 64)},
    **{f"int{bits}": f"i{bits}" for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": f"u{bits}" for bits in (8, 16, 32, 64)},
}


def describe_tensors(transport: Transport, tensors: Mapping[str, Tensor] | None) -> Document | None:
    """Uploads the arrays, and gives a request's `inputs` or `expect`."""
    if not tensors:
        return None
    return {name: _describe(transport, name, tensor) for name, tensor in tensors.items()}


def _is_array(tensor: Tensor) -> bool:
    return not isinstance(tensor, Mapping | int | float | np.generic)


def _describe(transport: Transport, name: str, tensor: Any) -> Document:
    if not _is_array(tensor):
        return dict(tensor) if isinstance(tensor, Mapping) else {"fill": tensor}
    array = np.asarray(tensor, order="C")
    # The narrow floats of ml_dtypes have no code in a .npy file.
    if array.dtype.name.startswith(("bfloat", "float8")):
        array = array.astype(np.float32)
    if array.dtype.name not in _TYPES:
        raise TypeError(f"{name} has the dtype {array.dtype}, which no kernel takes")
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, np.lib.format.header_data_from_array_1_0(array))
    body = (header.getvalue(), array.reshape(-1).view(np.uint8).data)
    blob = transport.send_for_document("POST", "/v1/blobs", body, "application/octet-stream")
    return {"blob": blob["sha256"]}


def download(transport: Transport, sha256: str) -> NDArray[Any]:
    array: NDArray[Any] = np.load(io.BytesIO(transport.fetch(f"/v1/blobs/{sha256}")))
    return array


def infer(kernel: Document, tensors: Mapping[str, Tensor]) -> tuple[Document, Document]:
    """The dimensions and type parameters that the arrays settle. The daemon finds any conflict."""
    shape: Document = {}
    types: Document = {}
    for param in kernel.get("params", ()):
        tensor = tensors.get(param["name"], 0)
        if not _is_array(tensor):
            continue
        array, extents = np.asarray(tensor), param.get("extents", ())
        if array.ndim != len(extents):
            raise ValueError(
                f"{param['name']} has {len(extents)} dimensions, and its array has {array.ndim}"
            )
        for extent, size in zip(extents, array.shape, strict=True):
            if extent in kernel["dims"]:
                shape.setdefault(extent, size)
        if _TYPES.get(array.dtype.name) in kernel.get("types", {}).get(param["type"], ()):
            types.setdefault(param["type"], _TYPES[array.dtype.name])
    return shape, types
