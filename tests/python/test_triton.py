"""The adapter keeps the promises of triton.autotune."""

import functools
import math

import numpy as np
import pytest
import triton
import triton.language as tl
from kernels import BLOCKS, Timer, Tuned, configs, double, grid, increment
from servers import Gateway
from tensors import WITH_TORCH, tensor
from triton.runtime.errors import OutOfResources

import tunerd.triton
from tunerd.triton import Check, VariantsDisagree, autotune, device

pytestmark = pytest.mark.usefixtures("jobs")


def test_a_miss_times_each_configuration_and_a_hit_none(jobs):
    first, second = Tuned(), Tuned(Timer(best=16))
    assert (first(), second()) == (64, 64)
    assert (sorted(first.timed), second.timed) == (list(BLOCKS), [])
    assert second.kernel.best_config is second.kernel.configs[2]
    (job,) = jobs()
    assert job["shape"] == {"n": 40, "x.dtype": "float32", "out.dtype": "float32"}
    assert triton.__version__ in job["result"]["environment"]


def test_a_hit_costs_one_request_and_a_repeated_call_none(daemon):
    Tuned()()
    with Gateway(daemon.url) as gateway:
        tunerd.triton.configure(tunerd.Client(gateway.url))
        tuned = Tuned()
        assert [tuned() for _ in range(3)] == [64] * 3
        assert len(gateway.requests) == 1


def test_it_chooses_and_keys_as_triton_does():
    ours, timer = Tuned(), Timer()
    theirs = triton.autotune(configs(), ["n"], do_bench=timer)(double)
    for n in (8, 9):
        ours(n)
        theirs[timer.grid](tensor(range(n)), tensor(range(n)), n)
    assert ours.kernel.cache == theirs.cache
    assert ours.kernel.configs_timings == theirs.configs_timings
    ours.kernel[grid](n=9, out=tensor(range(9)), x=tensor(range(9)))
    assert len(ours.kernel.cache) == 2


def test_the_module_stands_in_for_triton_with_no_benchmark_given(jobs):
    kernel = tunerd.triton.autotune([tunerd.triton.Config({"BLOCK": b}) for b in (8, 16)], ["n"])
    out = tensor(np.zeros(4))
    kernel(double)[grid](tensor(range(4)), out, 4)
    assert out.numpy().tolist() == [0, 2, 4, 6] and jobs()[0]["counts"] == {"ok": 2}


def other_timer(launch, quantiles, time_ms=1):
    launch()
    return time_ms


def test_every_part_of_the_key_counts(jobs, monkeypatch):
    def tune_all():
        two = configs((32, 64))
        Tuned(variants=two)(8), Tuned(variants=two)(9), Tuned(variants=two)(8, "float16")
        Tuned(variants=two, check=["out"])(8)
        for timer in (other_timer, functools.partial(other_timer, time_ms=2)):
            Tuned(variants=two, do_bench=timer)(8)
        with monkeypatch.context() as patch:
            patch.setattr(triton, "__version__", "0.0")
            Tuned(variants=two)(8)

    for _ in range(2):
        tune_all()
        assert len(jobs()) == 7


def test_two_models_in_one_process_keep_their_own_winners(monkeypatch):
    monkeypatch.setattr(device, "has_several_models", lambda: True)
    best = {"large": 128, "small": 16}
    tuned = Tuned(Timer(time_of=lambda block: 1 + abs(block - best[device.current().model])))
    for model in [*best, *best]:
        monkeypatch.setattr(device, "current", lambda model=model: device.Device(model, "", None))
        assert tuned() == best[model]
    assert len(tuned.timed) == 8


def test_an_edited_list_times_only_what_is_new_and_the_old_winner():
    assert Tuned()() == 64
    reordered = Tuned(variants=configs(BLOCKS[::-1]))
    assert (reordered(), reordered.timed) == (64, [])
    longer = Tuned(variants=configs((*BLOCKS, 256)))
    assert (longer(), sorted(longer.timed)) == (64, [64, 256])
    assert Tuned(variants=configs((16, 32, 128)))() == 32


def test_pruned_configurations_are_neither_timed_nor_served(jobs):
    def small(variants, named_args, **kwargs):
        return [config for config in variants if config.kwargs["BLOCK"] < named_args["n"]]

    by_model = {"perf_model": lambda BLOCK, **_: abs(BLOCK - 16), "top_k": 3}
    for is_first in (True, False):
        assert Tuned()() == 64
        early = Tuned(prune_configs_by={"early_config_prune": small})
        assert (early(), sorted(early.timed)) == (32, [16, 32] * is_first)
        modelled = Tuned(prune_configs_by=by_model)
        assert (modelled(), sorted(modelled.timed)) == (64, [16, 32, 64] * is_first)
    assert early(20) == 16 and early.timed == [] and len(jobs()) == 3


def test_a_long_list_is_searched_whole_or_within_its_budget(jobs):
    variants = [triton.Config({"BLOCK": 64}, num_stages=stages) for stages in range(110)]
    Tuned(variants=variants, do_bench=lambda launch, quantiles: 1)(8)
    Tuned(variants=variants, do_bench=lambda launch, quantiles: 1, trials=5)(9)
    assert [job["counts"] for job in jobs()] == [{"ok": 5}, {"ok": 110}]


def test_a_budget_in_which_nothing_works_gives_way_to_the_whole_list(jobs):
    timer = Timer()
    timer.time_of = lambda block: float("inf") if block == timer.timed[0] else block
    assert Tuned(timer, trials=1)() == min(timer.timed[1:])
    assert [job["state"] for job in jobs()] == ["done", "failed"]
    assert len(timer.timed) == 4


@pytest.mark.parametrize("check", [None, ["x", "total"]])
def test_an_in_place_kernel_is_applied_once_on_a_miss_and_on_a_hit(check):
    for timed in (4, 0):
        options = {"restore_value": ["x"], "reset_to_zero": ["total"], "check": check}
        tuned = Tuned(
            variants=configs(faults={64: 5} if check else {}), kernel=increment, **options
        )
        x, total = tensor(range(40)), tensor([999])
        tuned.kernel[tuned.timer.grid](x, total, 40)
        assert x.numpy().tolist() == list(range(1, 41)) and total.numpy()[0] == sum(range(40))
        assert len(tuned.timed) == max(timed - bool(check), 0)


def test_hooks_are_called_as_triton_calls_them():
    def trace(decorator):
        calls, timer = [], Timer()

        def own(args):
            calls.append(("config", args["BLOCK"], args["n"]))

        decorator(
            [triton.Config({"BLOCK": block}, pre_hook=own) for block in (32, 64)],
            ["n"],
            pre_hook=lambda args, reset_only=False: calls.append((args["BLOCK"], reset_only)),
            post_hook=lambda args, exception: calls.append((args["BLOCK"], exception)),
            do_bench=timer,
        )(double)[timer.grid](tensor(range(8)), tensor(range(8)), n=8)
        return calls

    theirs = trace(triton.autotune)
    assert len(theirs) == 8 and trace(autotune) == theirs
    assert trace(autotune) == theirs[-2:]


def test_heuristics_stack_below_and_above():
    variants = [triton.Config({"BLOCK": block}) for block in BLOCKS]
    below = triton.heuristics({"FAULT": lambda args: args["BLOCK"] % 16})(double)
    assert Tuned(variants=variants, kernel=below)() == 64
    tuned = Tuned(Timer(best=32), variants)
    above = triton.heuristics({"n": lambda args: args["x"].shape[0]})(tuned.kernel)
    out = tensor(np.zeros(5))
    above[tuned.timer.grid](tensor(range(5)), out)
    assert out.numpy().tolist() == [0, 2, 4, 6, 8] and tuned.timer.block == 32


def test_values_that_json_lacks_lead_back_to_their_own_configuration():
    odd = [None, "None", 2, 2.5, True, 1, math.inf, (1, 2), tl.float16, 2**70, "a\0b", "x" * 5000]
    for timed in (len(odd), 0):
        variants = [triton.Config({"BLOCK": 8 << i, "ODD": v}) for i, v in enumerate(odd)]
        tuned = Tuned(Timer(best=16), variants)
        assert tuned() == 16 and len(tuned.timed) == timed


def test_configurations_that_differ_only_in_their_hooks_stay_apart():
    for _ in range(2):
        seen = []
        variants = [
            triton.Config({"BLOCK": 64}, pre_hook=lambda _, i=i, seen=seen: seen.append(i))
            for i in range(3)
        ]
        tuned = Tuned(Timer(time_of=lambda _, seen=seen: (5, 1, 9)[seen[-1]]), variants)
        tuned()
        assert tuned.kernel.best_config is variants[1]


def test_one_that_does_not_fit_loses_and_says_why(jobs, client):
    def time_of(block):
        if block == 64:
            raise OutOfResources(99, 10, "shared memory")
        return math.inf if block == 32 else block

    assert Tuned(Timer(time_of=time_of))() == 16
    trials = {trial["config"]["BLOCK"]: trial for trial in client.trials(jobs()[0]["id"])}
    assert trials[64]["status"] == "compile_error" and "shared memory" in trials[64]["reason"]
    assert trials[32]["status"] == "crashed"


def test_if_none_can_be_timed_the_first_is_launched_and_nothing_is_kept(jobs):
    assert Tuned(Timer(time_of=lambda _: math.inf), configs((32, 16)))() == 32
    assert [job["state"] for job in jobs()] == ["failed"]


def test_the_listener_and_the_printout_tell_a_hit_from_a_miss(capsys):
    heard = []
    with triton.knobs.autotuning.scope():
        triton.knobs.autotuning.print = True
        triton.knobs.autotuning.listener = lambda cache_hit, fn, **_: heard.append((cache_hit, fn))
        Tuned()(), Tuned()()
    assert heard == [(False, double), (True, double)]
    miss, hit = capsys.readouterr().out.splitlines()
    assert "tuned in" in miss and "from the cache: BLOCK: 64" in hit


def test_mistakes_are_named():
    with pytest.raises(ValueError, match="check names .'uot'"):
        Tuned(check=["uot"])
    with pytest.raises(TypeError, match="n, which is not a tensor"):
        Tuned(check=["n"])()
    with pytest.raises(ValueError, match="BLOCK: both given in the call and tuned"):
        Tuned().kernel[grid](tensor([1]), tensor([1]), 1, BLOCK=8)


@pytest.mark.parametrize("wrong", [16, 128])
@pytest.mark.parametrize(("fault", "dtype"), [(1, "float32"), (3, "float16"), (3, "int32")])
def test_a_wrong_variant_is_outvoted_though_it_is_the_fastest(jobs, client, wrong, fault, dtype):
    tuned = Tuned(Timer(best=wrong), configs(faults={wrong: fault}), check=["out"])
    # The output holds the right answer already, which must not cover for one that writes half.
    assert tuned(dtype=dtype, out=2 * np.arange(40)) != wrong
    (bad,) = [trial for trial in client.trials(jobs()[0]["id"]) if trial["status"] != "ok"]
    assert (bad["config"]["BLOCK"], bad["status"]) == (wrong, "wrong")
    assert "out differs in" in bad["reason"]


def test_an_output_that_is_also_the_input_is_checked_on_its_own_data(jobs):
    # On the marker, 112, this error would pass for rounding.
    tuned = Tuned(variants=configs(faults={64: 0.5}), check=["out"])
    x = tensor(range(8))
    tuned.kernel[tuned.timer.grid](x, x, 8)
    assert x.numpy().tolist() == list(range(0, 16, 2))
    assert jobs()[0]["counts"] == {"ok": 3, "wrong": 1}


def test_one_against_one_is_undecided_and_leaves_the_output_alone(jobs):
    tuned, out = Tuned(variants=configs((16, 32), {32: 3}), check="out"), tensor([7] * 8)
    with pytest.raises(VariantsDisagree, match="none has a majority"):
        tuned.kernel[grid](tensor(range(8)), out, 8)
    assert out.numpy().tolist() == [7] * 8 and jobs()[0]["result"] is None


@pytest.mark.parametrize(("check", "ok"), [(Check(["out"]), 4), (Check(["out"], 0, 1e-4), 3)])
def test_rounding_passes_unless_the_tolerance_is_tighter(jobs, check, ok):
    Tuned(variants=configs(faults={16: 0.001}), check=check)()
    assert jobs()[0]["counts"]["ok"] == ok


if WITH_TORCH:

    def test_a_strided_bfloat16_output_that_wants_gradients_is_checked(jobs):
        import torch

        @triton.jit
        def scatter(x, out, n, BLOCK: tl.constexpr, FAULT: tl.constexpr):
            at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
            tl.store(out + 2 * at, tl.load(x + at, mask=at < n) + FAULT, mask=at < n)

        tuned = Tuned(variants=configs(faults={64: 3}), kernel=scatter, check=["out"])
        whole = torch.zeros(16, dtype=torch.bfloat16, requires_grad=True)
        with torch.no_grad():
            tuned.kernel[tuned.timer.grid](torch.arange(8.0), whole[::2], 8)
        assert whole.tolist() == [value for i in range(8) for value in (i, 0)]
        assert jobs()[0]["counts"] == {"ok": 3, "wrong": 1}
