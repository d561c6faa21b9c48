"""The API's JSON documents as Python sees them."""

import json
from typing import Any, TypedDict

import numpy as np

Document = dict[str, Any]
Scalar = bool | int | float | str


class Result(TypedDict):
    """The members that every result has. The dictionary holds the API's others too."""

    kernel: str
    name: str
    device: str
    shape: dict[str, Scalar]
    config: dict[str, Scalar]
    time_ms: float
    match: str
    stale: bool
    verified: bool
    revision: int
    job: str
    artifact: str | None
    launch: Document | None


def given(**members: object) -> Document:
    """The members that are not None."""
    return {name: value for name, value in members.items() if value is not None}


def encode(document: object) -> bytes:
    """JSON in which NumPy's scalars and arrays, and ranges, stand for their values."""
    return json.dumps(document, allow_nan=False, default=_plain).encode()


def _plain(value: object) -> object:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, range):
        return list(value)
    raise TypeError(f"a request cannot hold a {type(value).__name__}: {value!r:.100}")
