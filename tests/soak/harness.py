"""What the soaks and the benchmark of a cluster share: processes, PostgreSQL and the API."""

import json
import os
import socket
import ssl
import subprocess
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")
Json = dict[str, Any]

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
STAND_IN_DRIVERS = str(BUILD / "tests/emulator")
PASSWORD = "p@ss/w&rd 100%"
ADMIN_TOKEN = "the-first-token"
KERNEL = """
@autotune(T in [32, 64, 128, 256, 512, 1024], FACTOR in [1, 2, 4, 8])
kernel twice(x: tensor<f32>[N], y: tensor<f32>[N]) {
  let first = ctx.block.x * T * FACTOR
  y[first :+ T * FACTOR] = 2.0 * x[first :+ T * FACTOR]
}
"""


def passed(what: str) -> None:
    print(f"ok: {what}", flush=True)


def attempt(*command: object, text: str = "") -> subprocess.CompletedProcess[str]:
    words = [str(word) for word in command]
    return subprocess.run(words, input=text, capture_output=True, text=True, timeout=120)


def run(*command: object, text: str = "") -> str:
    done = attempt(*command, text=text)
    assert done.returncode == 0, f"{done.args} gave {done.returncode}:\n{done.stderr}"
    return done.stdout


def until(what: str, look: Callable[[], T | None], seconds: float = 90, pause: float = 0.2) -> T:
    deadline = time.monotonic() + seconds
    while not (found := look()):
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(pause)
    return found


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


@contextmanager
def running(
    log: Path, *command: object, env: dict[str, str] | None = None
) -> Iterator[subprocess.Popen[bytes]]:
    """Stops the program on leaving, and shows the end of its log if a check has failed."""
    with log.open("w") as out:
        words = [str(word) for word in command]
        process = subprocess.Popen(words, stdout=out, stderr=out, env=env, cwd=log.parent)
    try:
        yield process
    except Exception:
        print(f"--- {log.name}", *log.read_text().splitlines()[-8:], sep="\n")
        raise
    finally:
        process.terminate()
        try:
            process.wait(10)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


def sql(statement: str) -> str:
    return run("psql", "-XAtq", os.environ["TUNERD_TEST_POSTGRES"], "-c", statement).strip()


def make_store() -> str:
    """The URL of a database that wants PASSWORD, which the URL lacks."""
    sql(f"CREATE ROLE tunerd LOGIN PASSWORD '{PASSWORD}'")
    sql("CREATE DATABASE tunerd OWNER tunerd")
    rules = Path(sql("SHOW hba_file"))
    rules.write_text("local all tunerd scram-sha-256\n" + rules.read_text())
    sql("SELECT pg_reload_conf()")
    # Root without its capabilities reaches the socket only through the folder's group.
    Path(sql("SHOW unix_socket_directories")).chmod(0o750)
    url = os.environ["TUNERD_TEST_POSTGRES"].replace("postgres@", "tunerd@") + "tunerd"
    until("a password to be wanted", lambda: attempt("psql", "-Xw", url, "-c", "").returncode)
    return url


@dataclass
class Api:
    url: str
    token: str = ADMIN_TOKEN
    certificate: Path | None = None

    def call(self, path: str, body: Json | None = None) -> tuple[int, Json]:
        """The status is 0 if nothing listens."""
        headers = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(self.url + path, data, headers)
        context = ssl.create_default_context(cafile=self.certificate) if self.certificate else None
        opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context)
        )
        try:
            with opener.open(request, timeout=100) as reply:
                return reply.status, json.load(reply)
        except urllib.error.HTTPError as refusal:
            return refusal.code, json.load(refusal)
        except urllib.error.URLError:
            return 0, {}

    def ask(self, path: str, body: Json | None = None) -> Json:
        status, document = self.call(path, body)
        assert 200 <= status < 300, (path, status, document)
        return document

    def submit(self, device: str, size: int, trials: int) -> str:
        """Gives the job's path."""
        request = {"source": KERNEL, "device": device, "shape": {"N": size}}
        return "/v1/jobs/" + str(
            self.ask("/v1/jobs", request | {"budget": {"trials": trials}})["id"]
        )

    def finished(self, job: str) -> Json:
        document = self.ask(job + "?wait=90")
        assert document["state"] == "done", document
        return document
