"""Holds our files to the real Kernel Tuner. Usage: kernel_tuner_replay.py TUNECTL"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import jsonschema
import kernel_tuner
from kernel_tuner import file_utils, util

GEMM = Path(__file__).parents[2] / "examples/gemm.tile"
Json = Any


def tunectl(*words: object) -> list[Json]:
    command = [sys.argv[1], *map(str, words), "--json"]
    out = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return [json.loads(line) for line in out.splitlines()]


def measure_as_a_client(folder: Path) -> Json:
    """A space with values of every kind, a constraint and failures."""
    space = {"block": [32, 64, 128], "kind": ["a,b", "c"], "rate": [1e-5, 0.5], "on": [False, True]}
    request = {"language": "external", "name": "mixed", "shape": {"N": 9}, "space": space}
    request |= {"require": ["block != 128 || on"], "strategy": "exhaustive"}
    (folder / "request.json").write_text(json.dumps(request))
    job = tunectl("submit", folder / "request.json")[0]["id"]
    while trials := tunectl("ask", job)[0]["trials"]:
        number, config = trials[0]["id"], trials[0]["config"]
        if config["block"] == 32:
            tunectl("tell", job, "--trial", number, "--error", "too small")
        else:
            tunectl("tell", job, "--trial", number, "--time-ms", 3 - number / 100)
    return tunectl("job", job)[0]["result"]


def replay(cache: Path) -> tuple[Json, list[Json], Json]:
    head = json.loads(cache.read_text())
    space = {name: head["tune_params"][name] for name in head["tune_params_keys"]}
    size = head["problem_size"]
    results, env = kernel_tuner.tune_kernel(
        head["kernel_name"], "", size, [], space, cache=str(cache), simulation_mode=True, quiet=True
    )
    return space, results, env["best_config"]


def check(result: Json, folder: Path) -> None:
    name, winner = result["name"], result["config"]
    cache, ours, theirs = (folder / f"{name}.{kind}.json" for kind in ("cache", "ours", "theirs"))
    tunectl("export", result["kernel"], "--format", "kernel-tuner", "-o", cache)
    tunectl("export", result["kernel"], "--format", "t4", "-o", ours)
    jsonschema.validate(json.loads(ours.read_text()), file_utils.output_file_schema("results")[1])

    space, results, best = replay(cache)
    assert {key: best[key] for key in space} == winner, (best, winner)
    assert best["time"] == result["time_ms"]

    # Kernel Tuner opens the cache to resume, adds a faster entry, and is interrupted.
    util.read_cache(str(cache), open_cache=True)
    faster = winner | {next(iter(space)): 999}
    util.store_cache("new", faster | {"time": best["time"] / 2}, str(cache), {})
    assert tunectl("import", cache)[0]["items"][0]["config"] == faster

    timed = [entry for entry in results if "__error__" not in entry]
    file_utils.store_output_file(str(theirs), timed, space)
    assert tunectl("import", theirs)[0]["items"][0]["config"] == winner
    print(f"{name}: Kernel Tuner replays {len(results)} configurations and finds {winner}")


with tempfile.TemporaryDirectory() as temporary:
    os.environ.pop("TUNERD_URL", None)
    os.environ["XDG_STATE_HOME"] = os.environ["XDG_RUNTIME_DIR"] = temporary
    try:
        tuned = tunectl("tune", GEMM, "--device", "cpu", "--shape", "M=64,N=64,K=64", "--trials", 8)
        check(tuned[0]["result"], Path(temporary))
        check(measure_as_a_client(Path(temporary)), Path(temporary))
    finally:
        tunectl("stop")
