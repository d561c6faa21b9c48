"""Real daemons whose one device is scripted: a trial waits, and then runs a tiny kernel."""

import json
import os
import re
import shutil
import subprocess
import urllib.request
from collections.abc import Sequence
from pathlib import Path

from harness import ADMIN_TOKEN, BUILD, KERNEL, Api, Json, until

CLASS = "mock"


def install(folder: Path) -> None:
    """The daemon starts the worker that lies beside it."""
    shutil.copy(BUILD / "tunerd", folder)
    shutil.copy(BUILD / "tests/unit/tuner/mock-worker", folder / "tunerd-worker")


def request(size: int, trials: int) -> Json:
    return {
        "source": KERNEL,
        "device": CLASS,
        "shape": {"N": size},
        "strategy": "random",
        "budget": {"trials": trials},
    }


class Node:
    def __init__(
        self,
        folder: Path,
        name: str,
        flags: Sequence[str],
        wait_ms: int,
        prefix: Sequence[str] = (),
    ) -> None:
        self.name, self.log = name, folder / f"{name}.log"
        self.command = [*prefix, str(folder / "tunerd"), "--node-name", name, *flags]
        self.variables = os.environ | {
            "TUNERD_ADMIN_TOKEN": ADMIN_TOKEN,
            "TUNERD_SANDBOX_VARIABLES": "MOCK_SCRIPT",
            "MOCK_SCRIPT": json.dumps({"*": {"ms": 1, "wait_ms": wait_ms}}),
        }
        self.start()

    def start(self) -> None:
        with self.log.open("a") as log:
            self.process = subprocess.Popen(self.command, stderr=log, env=self.variables)

    def api(self) -> Api:
        found = until(self.name, lambda: re.findall(r"listening on (\S+)\n", self.log.read_text()))
        return Api(found[-1])

    def queries(self) -> int:
        asking = urllib.request.Request(
            self.api().url + "/metrics", headers={"Authorization": f"Bearer {ADMIN_TOKEN}"}
        )
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(asking) as reply:
            (count,) = re.findall(r"^tunerd_store_queries_total (.*)", reply.read().decode(), re.M)
        return int(float(count))
