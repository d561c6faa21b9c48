"""Times the configurations of a kernel on the arguments of one call, under its hooks."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from triton.compiler.errors import CompileTimeAssertionFailure
from triton.runtime import errors

from . import device
from .check import Checker
from .sharing import Outcome, settings

_QUANTILES = (0.5, 0.2, 0.8)
# What rules one configuration out, as in Triton. Any other exception ends the call.
_CANNOT_RUN = (
    CompileTimeAssertionFailure,
    errors.OutOfResources,
    getattr(errors, "PTXASError", errors.OutOfResources),
)


def wall_clock(call: Callable[[], None], quantiles: Sequence[float]) -> list[float]:
    """For the interpreter, where Triton's own benchmark would look for a GPU."""
    times_ms = []
    for _ in range(3):
        start = time.perf_counter()
        call()
        times_ms.append((time.perf_counter() - start) * 1e3)
    return [float(np.quantile(times_ms, quantile)) for quantile in quantiles]


class Bench:
    def __init__(
        self, tuner: Any, args: Sequence[Any], kwargs: Mapping[str, Any], configs: Mapping[str, Any]
    ) -> None:
        self._tuner, self._args, self._kwargs, self._configs = tuner, args, kwargs, configs
        self._arguments = dict(zip(tuner.arg_names, args, strict=False), **kwargs)
        self._checker: Checker | None = None
        self.outcomes: dict[str, Outcome] = {}

    def measure(self, label: str) -> Outcome:
        """Measures a configuration the first time that it is asked for."""
        if label not in self.outcomes:
            with device.timing_alone(device.current(), settings.trial_seconds / 2):
                self.outcomes[label] = self._judge(self._configs[label])
        return self.outcomes[label]

    def restore(self) -> None:
        if self._checker:
            self._checker.restore()

    def _judge(self, config: Any) -> Outcome:
        if self._tuner.check and (fault := self._start_checker().fault(config)):
            return Outcome(status="wrong", reason=fault)
        try:
            timed = self._tuner.do_bench(self._launcher(config), quantiles=_QUANTILES)
        except _CANNOT_RUN as error:
            return Outcome(status="compile_error", reason=f"{type(error).__name__}: {error}")
        times_ms = np.asarray(timed, dtype=float).ravel().tolist()
        if not 0 <= times_ms[0] < math.inf:
            return Outcome(reason=f"do_bench gave {timed}")
        return Outcome(times_ms)

    def _start_checker(self) -> Checker:
        if not self._checker:
            tuner = self._tuner
            # A hook of the user's own may restore any tensor, so any may be an input.
            read = tuner.check.outputs if tuner.user_defined_pre_hook else tuner.restore_value
            configs = list(self._configs.values())
            self._checker = Checker(tuner.check, self._arguments, read, configs, self._try)
        return self._checker

    def _try(self, config: Any, inspect: Callable[[], None]) -> bool:
        try:
            self._launcher(config, inspect)()
        except _CANNOT_RUN:
            return False
        return True

    def _launcher(
        self, config: Any, inspect: Callable[[], None] | None = None
    ) -> Callable[[], None]:
        tuner = self._tuner
        kwargs = {**self._kwargs, **config.all_kwargs()}
        arguments = self._arguments | kwargs

        def launch() -> None:
            if config.pre_hook:
                config.pre_hook(arguments)
            tuner.pre_hook(arguments)
            try:
                tuner.fn.run(*self._args, **kwargs)
                if inspect:
                    inspect()
            except Exception as error:
                tuner.post_hook(arguments, exception=error)
                raise
            tuner.post_hook(arguments, exception=None)

        return launch
