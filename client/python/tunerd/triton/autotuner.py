"""Triton's autotuner, with the choice for a new key made through the daemon."""

import functools
import inspect
import os
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import triton
from triton.runtime import autotuner

from . import device, naming, sharing
from .bench import Bench, wall_clock
from .check import Check

# Triton keeps a call's arguments in the autotuner while it prunes and times, and two threads that
# timed at once would disturb each other. A call with a known key does not take the lock.
_tuning = threading.RLock()


def _renew_lock() -> None:
    global _tuning
    _tuning = threading.RLock()


os.register_at_fork(after_in_child=_renew_lock)

_dtype_text = functools.cache(str)


class Autotuner(autotuner.Autotuner):  # type: ignore[misc]
    """`cache`, `best_config`, `configs_timings` and `bench_time` are as in Triton."""

    def __init__(
        self,
        *args: Any,
        check: Check | Sequence[str] | None = None,
        trials: int | None = None,
        **options: Any,
    ) -> None:
        super().__init__(*args, **options)
        self.check = _read_check(check, self.arg_names)
        if trials is not None and trials < 1:
            raise ValueError(f"trials must be at least 1, not {trials}")
        self.trials = trials
        self._timer = options.get("do_bench")
        self._method = [
            *(options.get(name) or None for name in ("warmup", "rep", "use_cuda_graph")),
            self.check and [sorted(self.check.outputs), self.check.rtol, self.check.atol],
        ]
        if self._timer is None and device.is_interpreting():
            self.do_bench = wall_clock
        parameters = inspect.signature(self.base_fn).parameters
        self._defaults = {n: p.default for n, p in parameters.items() if p.default is not p.empty}
        # Older releases of Triton pass over a name in `key` that is no argument.
        self._key_places = [(self.arg_names.index(n), n) for n in self.keys if n in self.arg_names]
        self._has_several_models = False

    def run(self, *args: Any, **kwargs: Any) -> Any:
        if len(self.configs) > 1:
            config = self.cache.get(self._key_of(args, kwargs))
            if config is None:
                config = self._choose(args, kwargs)
        else:
            config = self.configs[0]
        self.best_config = config
        if config.pre_hook is not None:
            config.pre_hook(self._named(args, kwargs) | config.all_kwargs())
        return self.fn.run(*args, **kwargs, **config.all_kwargs())

    def warmup(self, *args: Any, **kwargs: Any) -> Any:
        with _tuning:
            return super().warmup(*args, **kwargs)

    def _named(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        return dict(zip(self.arg_names, args, strict=False), **kwargs)

    def _key_of(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> tuple[Any, ...]:
        """Triton's key, whatever the order of the keywords, and with the GPU if that can differ."""
        count = len(args)
        key = [
            args[place] if place < count else kwargs.get(name, self._defaults.get(name))
            for place, name in self._key_places
        ]
        argument: Any
        for argument in (*args, *map(kwargs.get, self.arg_names[count:])):
            if hasattr(argument, "dtype"):
                key.append(_dtype_text(argument.dtype))
        if self._has_several_models:
            key.append(device.current().model)
        return tuple(key)

    def _choose(self, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        with _tuning:
            self._has_several_models = device.has_several_models()
            key = self._key_of(args, kwargs)
            if key in self.cache:
                return self.cache[key]
            self.nargs: dict[str, Any] | None = self._named(args, {})
            try:
                configs = naming.label_configs(self.prune_configs(kwargs))
            finally:
                self.nargs = None
            if len(configs) == 1:
                (config,) = configs.values()
            else:
                config = self._tune(key, args, kwargs, configs)
            self.cache[key] = config
            return config

    def _tune(
        self, key: Any, args: Sequence[Any], kwargs: dict[str, Any], configs: dict[str, Any]
    ) -> Any:
        if conflicts := {name for c in configs.values() for name in c.kwargs if name in kwargs}:
            raise ValueError(f"{', '.join(sorted(conflicts))}: both given in the call and tuned")
        started = time.monotonic()
        arguments = self._named(args, kwargs)
        bench = Bench(self, args, kwargs, configs)
        try:
            answer = sharing.solve(self._problem(arguments, configs), bench.measure)
            if answer is None:
                fastest = min(configs, key=lambda label: list(bench.measure(label).times_ms))
                answer = sharing.Answer(fastest, bench.outcomes[fastest].times_ms[0], cached=False)
        finally:
            bench.restore()
        config = configs[answer.label]
        # Also after a hit: what the first call computes must not depend on who did the timing.
        self.pre_hook(arguments | config.all_kwargs(), reset_only=True)
        self.bench_time = time.monotonic() - started
        self.configs_timings = {config: [answer.time_ms] * 3} | {
            configs[label]: list(outcome.times_ms) for label, outcome in bench.outcomes.items()
        }
        self._announce(key, config, answer.cached)
        return config

    def _problem(self, arguments: dict[str, Any], configs: dict[str, Any]) -> sharing.Problem:
        """Whatever makes times incomparable goes into the workload, so each keeps its own result.

        So does what was pruned, which may depend on more than the key.
        """
        gpu = device.current()
        timer = self._timer and naming.function_version(self._timer)
        environment = device.environment(gpu)
        pruned = sorted(naming.label_configs(self.configs).keys() - configs.keys())
        given = {name: value for name, value in arguments.items() if name in self.arg_names}
        return sharing.Problem(
            name=self.base_fn.__name__,
            version=naming.kernel_version(self.fn),
            device=gpu.model,
            environment=environment,
            workload=f"triton-{naming.digest(environment, timer, self._method, pruned)}",
            shape=naming.shape_of(self.keys, self._defaults | given),
            labels=list(configs),
            trials=self.trials if self.trials and self.trials < len(configs) else None,
        )

    def _announce(self, key: Any, config: Any, cached: bool) -> None:
        knobs = getattr(getattr(triton, "knobs", None), "autotuning", None)
        if knobs.print if knobs else os.getenv("TRITON_PRINT_AUTOTUNING") == "1":
            how = "from the cache" if cached else f"tuned in {self.bench_time:.2f} s"
            print(f"tunerd: {self.base_fn.__name__} with the key {key}, {how}: {config}")
        if listener := getattr(knobs, "listener", None):
            listener(
                fn=naming.innermost(self.fn),
                key=key,
                best_config=config,
                configs_timings=self.configs_timings,
                duration=None if cached else self.bench_time,
                cache_hit=cached,
            )


def _read_check(check: Check | Sequence[str] | None, arg_names: Sequence[str]) -> Check | None:
    if not check:
        return None
    if isinstance(check, bool):
        raise TypeError('check takes the names of the outputs, as in check=["out"]')
    check = check if isinstance(check, Check) else Check(check)
    names = [check.outputs] if isinstance(check.outputs, str) else list(check.outputs)
    if not names or not set(names) <= set(arg_names):
        raise ValueError(f"check names {names}, and the kernel's arguments are {list(arg_names)}")
    return Check(names, check.rtol, check.atol)


def autotune(
    configs: Sequence[Any],
    key: Sequence[str],
    prune_configs_by: Mapping[str, Any] | None = None,
    reset_to_zero: Sequence[str] | None = None,
    restore_value: Sequence[str] | None = None,
    pre_hook: Callable[..., object] | None = None,
    post_hook: Callable[..., object] | None = None,
    warmup: int | None = None,
    rep: int | None = None,
    use_cuda_graph: bool = False,
    do_bench: Callable[..., Any] | None = None,
    cache_results: bool = False,
    *,
    check: Check | Sequence[str] | None = None,
    trials: int | None = None,
) -> Callable[[Any], Autotuner]:
    """As `triton.autotune`. The daemon keeps the results, so `cache_results` changes nothing.

    `check` names the outputs in which variants must agree. `trials` has a shared search try only
    so many configurations.
    """

    def decorate(kernel: Any) -> Autotuner:
        return Autotuner(
            kernel,
            kernel.arg_names,
            configs,
            key,
            reset_to_zero,
            restore_value,
            pre_hook=pre_hook,
            post_hook=post_hook,
            prune_configs_by=prune_configs_by,
            warmup=warmup,
            rep=rep,
            use_cuda_graph=use_cuda_graph,
            do_bench=do_bench,
            check=check,
            trials=trials,
        )

    return decorate
