"""Checks a kernel's variants against each other.

Processes that share a search have different data, so each finds its own reference: the output
that most of a few variants agree on.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import Error

Outputs = dict[str, NDArray[Any]]
# Launches a configuration, calls its second argument before the hooks undo the launch, and says
# whether the configuration could run.
Launch = Callable[[Any, Callable[[], None]], bool]

_VOTERS = 5
# Every element type holds it, and unlike a NaN it survives `0 * output`.
_POISON = 112
# A product of float32 tiles is computed in tf32 by default.
_RTOL = {"float64": 1e-7, "float32": 5e-3, "float16": 1e-2, "bfloat16": 4e-2}
_RTOL_NARROWER = 0.3


class VariantsDisagree(Error):
    """No output has a majority, so no variant can be trusted."""


@dataclass(frozen=True)
class Check:
    """The arguments that the kernel writes, and how far variants may differ in them.

    `rtol` follows the element type, and `atol` is `rtol` times the output's root mean square.
    Integers must be equal unless one of the two is given.
    """

    outputs: Sequence[str]
    rtol: float | None = None
    atol: float | None = None


class Checker:
    """Serves one call of a kernel. The tensors that `read` names are inputs too."""

    def __init__(
        self,
        check: Check,
        arguments: Mapping[str, Any],
        read: Collection[str],
        configs: Sequence[Any],
        launch: Launch,
    ) -> None:
        self._check, self._configs, self._launch = check, configs, launch
        self._tensors = {
            name: _tensor_of(name, arguments[name])
            for name in check.outputs
            if arguments.get(name) is not None
        }
        self._saved = {name: tensor.clone() for name, tensor in self._tensors.items()}
        # An output that is also passed under another name is an input.
        addresses = [value.data_ptr() for value in arguments.values() if hasattr(value, "data_ptr")]
        self._only_written = [
            tensor
            for name, tensor in self._tensors.items()
            if name not in read and addresses.count(tensor.data_ptr()) <= 1
        ]
        self._reference: Outputs | None = None

    def fault(self, config: Any) -> str | None:
        """How the configuration's output is wrong, if it is. Timing finds those that cannot run."""
        outputs = self._outputs_of(config)
        if outputs is None:
            return None
        if self._reference is None:
            self._reference = self._vote()
        return self._difference(outputs, self._reference)

    def restore(self) -> None:
        for name, tensor in self._tensors.items():
            tensor.copy_(self._saved[name])

    def _outputs_of(self, config: Any) -> Outputs | None:
        self.restore()
        for tensor in self._only_written:
            tensor.fill_(_POISON)
        outputs: Outputs = {}

        def capture() -> None:
            outputs.update({name: _to_host(tensor) for name, tensor in self._tensors.items()})

        try:
            return outputs if self._launch(config, capture) else None
        finally:
            self.restore()

    def _vote(self) -> Outputs:
        """The voters lie far apart in the list, since neighbours tend to share a fault."""
        count = len(self._configs)
        spread = [i * (count - 1) // (_VOTERS - 1) for i in range(_VOTERS)]
        camps: list[Outputs] = []
        votes: list[int] = []
        for index in dict.fromkeys([*spread, *range(count)]):
            if (outputs := self._outputs_of(self._configs[index])) is None:
                continue
            agreeing = (i for i, camp in enumerate(camps) if not self._difference(outputs, camp))
            if (joined := next(agreeing, None)) is None:
                camps.append(outputs)
                votes.append(1)
            else:
                votes[joined] += 1
            if 2 * max(votes) > _VOTERS or sum(votes) == _VOTERS:
                break
        if 2 * max(votes) <= sum(votes):
            raise VariantsDisagree(
                f"{sum(votes)} variants give {len(camps)} different outputs, and none has a "
                f"majority: {self._difference(camps[1], camps[0])}"
            )
        return camps[votes.index(max(votes))]

    def _difference(self, outputs: Outputs, reference: Outputs) -> str | None:
        for name, wanted in reference.items():
            found = outputs[name]
            wrong = ~self._is_close(found, wanted, str(self._tensors[name].dtype))
            if wrong.any():
                at = tuple(int(i) for i in np.unravel_index(wrong.argmax(), wrong.shape))
                return (
                    f"{name} differs in {wrong.sum()} of {wrong.size} elements; "
                    f"at {list(at)} it has {found[at]} for {wanted[at]}"
                )
        return None

    def _is_close(self, found: NDArray[Any], wanted: NDArray[Any], dtype: str) -> NDArray[Any]:
        rtol, atol = self._check.rtol, self._check.atol
        if wanted.dtype.kind != "f":
            if rtol is None and atol is None:
                return np.asarray(found == wanted)
            return np.asarray(np.isclose(found, wanted, rtol or 0, atol or 0))
        if rtol is None:
            rtol = _RTOL.get(dtype.removeprefix("torch."), _RTOL_NARROWER)
        if atol is None:
            written = wanted[np.isfinite(wanted) & (wanted != _POISON)].astype(np.float64)
            atol = rtol * float(np.sqrt(np.mean(written**2))) if written.size else 0
        return np.asarray(np.isclose(found, wanted, rtol, atol, equal_nan=True))


def _tensor_of(name: str, argument: Any) -> Any:
    tensor = getattr(argument, "base", argument)  # of a descriptor, or of a reinterpreted tensor
    if not hasattr(tensor, "data_ptr"):
        raise TypeError(f"check names {name}, which is not a tensor")
    return tensor.detach()


def _to_host(tensor: Any) -> NDArray[Any]:
    tensor = tensor.cpu()
    if tensor.is_floating_point() and tensor.element_size() < 4:
        tensor = tensor.float()
    return np.array(tensor.numpy())
