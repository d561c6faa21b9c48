"""A client for the tunerd autotuning service. `tunerd.triton` has the adapter for Triton."""

from ._version import __version__
from .client import Client, Run
from .documents import Document, Result, Scalar
from .errors import ApiError, Error, JobCancelled, JobFailed, Unreachable
from .search import Search, Trial
from .source import Source

__all__ = [
    "ApiError",
    "Client",
    "Document",
    "Error",
    "JobCancelled",
    "JobFailed",
    "Result",
    "Run",
    "Scalar",
    "Search",
    "Source",
    "Trial",
    "Unreachable",
    "__version__",
]
