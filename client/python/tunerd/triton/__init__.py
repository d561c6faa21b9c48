"""`triton.autotune`, with its searches and results shared through a daemon.

Any other name is Triton's own, so `import tunerd.triton as triton` works too.
"""

from typing import Any

import triton

from .autotuner import Autotuner, autotune
from .check import Check, VariantsDisagree
from .sharing import LocalTuningWarning, configure

__all__ = ["Autotuner", "Check", "LocalTuningWarning", "VariantsDisagree", "autotune", "configure"]


def __getattr__(name: str) -> Any:
    return getattr(triton, name)
