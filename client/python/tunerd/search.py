"""A search whose trials this process measures, perhaps beside others."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from .documents import Document, Result, Scalar
from .jobs import await_result, has_ended, job_path
from .transport import Transport

Failure = Literal["crashed", "compile_error", "wrong", "timeout"]


@dataclass(frozen=True)
class Trial:
    id: int
    config: dict[str, Scalar]


class Search:
    """Made by `Client.search`. Iterating gives this process's trials until the job has ended.

    Each trial needs a `tell` or a `fail` before the next is taken: the job cannot end without
    it, and hands it out again after `trial_seconds`.
    """

    def __init__(self, transport: Transport, job: Document) -> None:
        self._transport = transport
        self._path = job_path(job["id"])
        self.job = job

    def __iter__(self) -> Iterator[Trial]:
        wait = self._transport.timeout
        done = has_ended(self.job)
        while not done:
            asked = self._transport.call("POST", f"{self._path}/ask?wait={wait:.3f}", {}, wait)
            done = asked["done"]
            for trial in asked["trials"]:
                yield Trial(trial["id"], trial["config"])

    def tell(self, trial: Trial, time_ms: ArrayLike) -> None:
        """Reports a time, or several samples of it. Infinity and NaN mean that the trial failed."""
        times: list[float] = np.asarray(time_ms, dtype=float).ravel().tolist()
        if not all(map(math.isfinite, times)):
            self.fail(trial, "its time is not finite")
        elif np.ndim(time_ms) == 0:
            self._answer(trial, time_ms=times[0])
        else:
            self._answer(trial, samples_ms=times)

    def fail(self, trial: Trial, reason: str, status: Failure = "crashed") -> None:
        text = reason[:4096].replace("\0", " ").encode(errors="replace").decode()
        self._answer(trial, error=text, status=status)

    def result(self, timeout: float | None = None) -> Result:
        """Waits for the job's end. Raises JobFailed if no trial worked."""
        return await_result(self._transport, self.job, timeout)

    def run(self, measure: Callable[[dict[str, Scalar]], ArrayLike]) -> Result:
        """Tells `measure(config)` for each trial. An exception from it fails that trial."""
        for trial in self:
            try:
                time_ms = measure(trial.config)
            except Exception as error:
                self.fail(trial, f"{type(error).__name__}: {error}")
                continue
            if time_ms is None:
                raise TypeError("measure must return a time in milliseconds, and returned None")
            self.tell(trial, time_ms)
        return self.result()

    def cancel(self) -> None:
        """Ends the job for all who share it."""
        self.job = self._transport.call("DELETE", self._path)

    def _answer(self, trial: Trial, **answer: object) -> None:
        self._transport.call("POST", f"{self._path}/tell", {"results": [{"id": trial.id} | answer]})
