"""Processes and threads that share a search, and a daemon that lets them down."""

import json
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from kernels import BLOCKS, Timer, Tuned, configs
from servers import IS_SOAKING, Daemon, Gateway, dead_address

import tunerd.triton
from tunerd.triton import LocalTuningWarning, configure, device

pytestmark = pytest.mark.usefixtures("jobs")
forking = multiprocessing.get_context("fork")


def start(work, *args):
    """Runs `work` in a child. What this gives waits for its answer."""
    receiver, sender = forking.Pipe(duplex=False)
    child = forking.Process(target=lambda: sender.send(work(*args)), daemon=True)
    child.start()
    sender.close()

    def answer():
        assert receiver.poll(120)
        try:
            return receiver.recv()
        finally:
            child.join()

    return answer


def test_eight_processes_time_each_configuration_once_and_agree(jobs):
    blocks = [2 << i for i in range(12)]
    all_are_timing = forking.Barrier(8)

    def rank(number):
        def time_of(block):
            if len(tuned.timed) == 1:
                all_are_timing.wait(100)
            # Alone, each would choose another.
            return 1 + abs(blocks.index(block) - number)

        tuned = Tuned(Timer(time_of=time_of), configs(blocks))
        return tuned(4), tuned.timed

    chosen, timed = zip(*[wait() for wait in [start(rank, n) for n in range(8)]], strict=True)
    (job,) = jobs()
    assert set(chosen) == {job["result"]["config"]["BLOCK"]}
    assert all(timed) and sorted(sum(timed, [])) == blocks


RANK = """
import json, kernels
variants = kernels.configs([int(block) for block in {str(2 << i) for i in range(12)}])
tuned = kernels.Tuned(variants=variants, check=["out"])
print(json.dumps([tuned(4), tuned.timed]))
"""


@pytest.mark.skipif(not IS_SOAKING, reason="each process imports Triton")
def test_eight_programs_with_their_own_hash_seeds_agree(own_daemon):
    environment = os.environ | {"TUNERD_URL": own_daemon.url, "PYTHONHASHSEED": "random"}
    command = [sys.executable, "-B", "-W", "error::RuntimeWarning", "-c", RANK]
    ranks = [subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) for _ in range(8)]
    chosen, timed = zip(*[json.loads(rank.communicate()[0]) for rank in ranks], strict=True)
    assert set(chosen) == {64} and sorted(sum(timed, [])) == [2 << i for i in range(12)]


class Recorder:
    """Stands below the autotuner, since Triton's interpreter cannot run on two threads."""

    def __init__(self, kernel):
        self.fn, self.arg_names, self.seen = kernel, kernel.arg_names, threading.local()

    def run(self, x, out, n, BLOCK, **_):
        self.seen.call = n, BLOCK
        time.sleep(0.001)
        return self.seen.call


def test_threads_tune_each_key_once_with_their_own_arguments():
    recorder, timed = Recorder(Tuned().kernel.fn), []

    def do_bench(launch, quantiles):
        launch()
        timed.append(recorder.seen.call)
        return 1 + abs(recorder.seen.call[0] - recorder.seen.call[1])

    keep = {"early_config_prune": lambda variants, args, **_: variants[: 3 + (args["n"] > 64)]}
    kernel = Tuned(kernel=recorder, do_bench=do_bench, prune_configs_by=keep).kernel
    with ThreadPoolExecutor(8) as pool:
        calls = list(pool.map(lambda n: kernel[1,](None, None, n), BLOCKS * 4))
    assert calls == [(n, n) for n in BLOCKS * 4]
    assert len(timed) == len(set(timed)) == 3 + 3 + 3 + 4


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded:DeprecationWarning")
def test_a_child_forked_while_a_thread_tunes_can_tune():
    is_timing, may_go_on = threading.Event(), threading.Event()

    def time_of(block):
        is_timing.set()
        may_go_on.wait(100)
        return block

    with ThreadPoolExecutor(1) as pool:
        parent = pool.submit(Tuned(Timer(time_of=time_of)))
        is_timing.wait(100)
        child = start(Tuned(), 8)()
        may_go_on.set()
        assert (parent.result(), child) == (16, 64)


def test_the_trial_of_a_killed_process_goes_to_another(client):
    configure(client, trial_seconds=0.3)
    with pytest.raises(EOFError):
        start(Tuned(Timer(time_of=lambda _: os.kill(os.getpid(), signal.SIGKILL))))()
    survivor = Tuned()
    assert (survivor(), sorted(survivor.timed)) == (64, list(BLOCKS))


def test_an_error_in_one_process_neither_stalls_the_others_nor_costs_the_winner(jobs):
    both_are_timing = forking.Barrier(2)

    def unlucky():
        def time_of(block):
            if len(tuned.timed) == 1:
                return 1000
            both_are_timing.wait(100)
            raise MemoryError

        tuned = Tuned(Timer(time_of=time_of))
        with pytest.raises(MemoryError):
            tuned()
        return tuned.timed

    def time_of(block):
        if len(lucky.timed) == 1:
            both_are_timing.wait(100)
        return block

    answer, lucky = start(unlucky), Tuned(Timer(time_of=time_of))
    while not (jobs() and jobs()[0]["counts"]):
        time.sleep(0.01)
    chosen = lucky()
    told, dropped = answer()
    assert sorted(lucky.timed) == sorted(set(BLOCKS) - {told}) and dropped in lucky.timed
    assert chosen == min(lucky.timed)
    assert [job["state"] for job in jobs()] == ["done", "cancelled"]


def tunes_alone_with_one_warning(tuned, cause):
    with pytest.warns(LocalTuningWarning, match=cause) as warned:
        assert (tuned(), tuned(8), Tuned()()) == (64, 64, 64)
    assert len(warned) == 1 and sorted(tuned.timed) == sorted(BLOCKS * 2)


def test_with_no_daemon_it_warns_once_and_tunes_alone(monkeypatch):
    configure()
    with dead_address() as address:
        monkeypatch.setenv("TUNERD_URL", address)
        tunes_alone_with_one_warning(Tuned(), f"{address}: Connection refused")


def test_a_mistyped_address_does_not_stop_the_program(monkeypatch):
    configure()
    monkeypatch.setenv("TUNERD_URL", "ftp://127.0.0.1")
    tunes_alone_with_one_warning(Tuned(), "not a daemon's address")


@pytest.mark.parametrize(("fault", "cause"), [("kill", "refused"), ("freeze", "does not answer")])
def test_a_daemon_lost_in_mid_search_costs_no_second_timing(own_daemon, fault, cause):
    def time_of(block):
        if len(tuned.timed) == 2:
            getattr(own_daemon, fault)()
            client._transport.timeout = 0.2
        return 1 + abs(block - 64)

    client, tuned = tunerd.Client(own_daemon.url), Tuned(Timer(time_of=time_of))
    configure(client)
    tunes_alone_with_one_warning(tuned, cause)


def test_a_daemon_that_was_away_is_left_alone_and_then_tried_again(daemon, jobs):
    for retry_seconds, shared in ((60, 0), (0, 1)):
        with Gateway(daemon.url, [(502, {}, b"")]) as gateway:
            configure(tunerd.Client(gateway.url), retry_seconds=retry_seconds)
            with pytest.warns(LocalTuningWarning):
                Tuned()()
            assert Tuned()() == 64 and len(jobs()) == shared


@pytest.mark.parametrize("status", [429, 503])
def test_the_cache_still_answers_if_jobs_are_refused(daemon, status):
    Tuned()()
    with Gateway(daemon.url, [(status, {}, b'{"code": "no", "detail": "not now"}')]) as gateway:
        configure(tunerd.Client(gateway.url))
        tuned = Tuned(Timer(best=16))
        assert (tuned(), tuned.timed) == (64, [])


def test_a_search_moves_to_the_next_daemon(own_daemon, daemon, jobs):
    def time_of(block):
        if len(tuned.timed) == 2:
            own_daemon.kill()
        return 1 + abs(block - 64)

    configure(tunerd.Client([own_daemon.url, daemon.url]))
    tuned = Tuned(Timer(time_of=time_of))
    assert (tuned(), sorted(tuned.timed)) == (64, list(BLOCKS))
    assert jobs()[0]["counts"] == {"ok": 4}


def test_processes_on_one_gpu_take_turns_to_time(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr(device, "current", lambda: device.Device("one-gpu", "", "GPU-1"))
    all_are_ready = forking.Barrier(3)

    def time_of(block):
        (tmp_path / "timing").mkdir()
        time.sleep(0.02)
        (tmp_path / "timing").rmdir()
        return block

    def rank(n):
        all_are_ready.wait(100)
        return Tuned(Timer(time_of=time_of))(n)

    assert [wait() for wait in [start(rank, n) for n in (4, 5, 6)]] == [16] * 3


def test_a_token_that_may_only_read_gets_its_projects_results(tmp_path):
    admin = "a-token-of-this-test-alone"
    with Daemon(tmp_path, "--devices", "none", env={"TUNERD_ADMIN_TOKEN": admin}) as daemon:
        configure(client := tunerd.Client(daemon.url, token=admin))
        Tuned()()
        reader = client.request("POST", "/v1/tokens", {"name": "reader", "role": "read"})
        configure(tunerd.Client(daemon.url, token=reader["token"]))
        tuned = Tuned(Timer(best=16))
        assert (tuned(), tuned.timed) == (64, [])
        with pytest.warns(LocalTuningWarning, match="tune"):
            assert tuned(8) == 16
