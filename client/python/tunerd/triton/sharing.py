"""One search between all the processes that have the same problem, and what to do without it."""

import contextlib
import json
import math
import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from ..client import Client
from ..documents import Document, Scalar
from ..errors import ApiError, Error, JobCancelled, JobFailed, Unreachable
from ..search import Failure, Search
from .naming import label

_TIMEOUT_SECONDS = 5
_MOST_RESTARTS = 16


class LocalTuningWarning(RuntimeWarning):
    """The daemon cannot be used, so this process tunes alone and may choose unlike the others."""


@dataclass
class Settings:
    client: Client | None = None
    trial_seconds: float = 300
    retry_seconds: float = 60
    away_until: float = -math.inf
    has_warned: bool = False


settings = Settings()


def configure(
    client: Client | None = None, *, trial_seconds: float = 300, retry_seconds: float = 60
) -> None:
    """Sets how this process reaches the daemon; by default, as the environment says.

    A trial whose process has vanished goes to another after `trial_seconds`. A daemon that was
    away is left alone for `retry_seconds`.
    """
    vars(settings).update(vars(Settings(client, trial_seconds, retry_seconds)))


@dataclass(frozen=True)
class Outcome:
    """A configuration's median time and other quantiles, or why it has none."""

    times_ms: Sequence[float] = (math.inf,) * 3
    status: Failure = "crashed"
    reason: str | None = None


@dataclass(frozen=True)
class Problem:
    name: str
    version: str
    device: str
    environment: str
    workload: str
    shape: dict[str, Scalar]
    labels: Sequence[str]
    trials: int | None


@dataclass(frozen=True)
class Answer:
    label: str
    time_ms: float
    cached: bool


class _Unusable(Exception):
    """Keeps the daemon's errors apart from any that measuring raises."""


def solve(problem: Problem, measure: Callable[[str], Outcome]) -> Answer | None:
    """The answer that all processes get, or None if this one must find its own."""
    if time.monotonic() < settings.away_until:
        return None
    try:
        client = settings.client or Client(timeout=_TIMEOUT_SECONDS)
    except ValueError as error:
        _warn(error)
        return None
    try:
        return _SharedSearch(client, problem, measure).solve()
    except _Unusable as unusable:
        cause = unusable.args[0]
    if isinstance(cause, Unreachable):
        settings.away_until = time.monotonic() + settings.retry_seconds
    elif answer := _look_up(client, problem):
        return answer
    _warn(cause)
    return None


def _warn(cause: Exception) -> None:
    if not settings.has_warned:
        settings.has_warned = True
        message = f"tunerd: {cause}. Triton kernels are tuned locally meanwhile."
        warnings.warn(message, LocalTuningWarning, stacklevel=2)


def _stored(client: Client, problem: Problem, kernel: str) -> Document | None:
    result = client.best(
        kernel,
        problem.shape,
        device=problem.device,
        workload=problem.workload,
        environment=problem.environment,
    )
    return dict(result) if result else None


def _look_up(client: Client, problem: Problem) -> Answer | None:
    """A token that may only read, or a node that cannot write, still has the cache."""
    with contextlib.suppress(Error):
        result = _stored(client, problem, problem.name)
        is_ours = result and result.get("version") == problem.version
        if result and is_ours and label(result["config"]) in problem.labels:
            return Answer(label(result["config"]), result["time_ms"], cached=True)
    return None


class _SharedSearch:
    def __init__(self, client: Client, problem: Problem, measure: Callable[[str], Outcome]) -> None:
        self._client, self._problem, self._measure = client, problem, measure
        self._known: dict[str, float] = {}
        self._is_measuring = False

    def solve(self) -> Answer:
        try:
            for _ in range(_MOST_RESTARTS):
                if answer := self._join():
                    return answer
            raise Error(f"the search for {self._problem.name} is cancelled again and again")
        except Error as error:
            if self._is_measuring:
                raise
            raise _Unusable(error) from None

    def _join(self) -> Answer | None:
        """None if another job is needed, as when this one was cancelled or a failover lost it."""
        problem = self._problem
        search = self._client.search(
            problem.name,
            problem.shape,
            # Sorted, so that a list that was made from a set is the same in every process.
            configs=map(json.loads, sorted(problem.labels)),
            version=problem.version,
            device=problem.device,
            environment=problem.environment,
            workload=problem.workload,
            strategy="auto" if problem.trials else "exhaustive",
            budget={"trials": problem.trials, "trial_seconds": settings.trial_seconds},
        )
        try:
            if not search.job["cached"]:
                self._recall_earlier_search(search.job["kernel"])
                self._work_on(search)
            result = search.result()
        except JobCancelled:
            self._recall(search.job["id"])
            return None
        except JobFailed:
            if problem.trials:  # those that the budget left out may work
                self._problem = replace(problem, trials=None)
                return None
            # As in Triton, launching the first configuration then raises the real error.
            return Answer(problem.labels[0], math.inf, cached=False)
        except ApiError as error:
            if error.status != 404 or self._is_measuring:
                raise
            return None
        return Answer(self._ours(result["config"]), result["time_ms"], search.job["cached"])

    def _recall_earlier_search(self, kernel: str) -> None:
        """After an edit of the list, only the new configurations and the old winner are timed."""
        result = _stored(self._client, self._problem, kernel)
        if result and result.get("job") and result.get("environment") == self._problem.environment:
            with contextlib.suppress(ApiError):  # the store keeps a result for longer than its job
                self._recall(result["job"], but=label(result["config"]))

    def _recall(self, job_id: str, but: str | None = None) -> None:
        for trial in self._client.trials(job_id):
            if trial["status"] == "ok" and label(trial["config"]) != but:
                self._known[label(trial["config"])] = trial["time_ms"]

    def _work_on(self, search: Search) -> None:
        for trial in search:
            name = self._ours(trial.config)
            if name in self._known:
                search.tell(trial, self._known[name])
                continue
            try:
                self._is_measuring = True
                outcome = self._measure(name)
                self._is_measuring = False
            except BaseException:
                # The cause may be this process's alone, so it is no verdict on the configuration.
                # The others start again, with the times so far, and need not wait for this trial.
                with contextlib.suppress(Error):
                    search.cancel()
                raise
            if outcome.reason is None:
                search.tell(trial, outcome.times_ms[0])
            else:
                search.fail(trial, outcome.reason, outcome.status)

    def _ours(self, config: dict[str, Scalar]) -> str:
        if (name := label(config)) not in self._problem.labels:
            raise Error(f"the daemon names a configuration that the kernel lacks: {name}")
        return name
