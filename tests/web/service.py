"""A real tunerd on a temporary store, with a token and one emulated GPU."""

import http.client
import json
import os
import re
import secrets
import subprocess
import time
from pathlib import Path

from browser import Json


class Service:
    token = secrets.token_hex(24)

    def __init__(self, folder: Path, *flags: str) -> None:
        """The flags can override the store."""
        build = Path(os.environ["TUNERD_TEST_BUILD"])
        folder.mkdir(exist_ok=True)
        self.project = ""  # for which requests are made, if not the token's own
        env = {name: value for name, value in os.environ.items() if not name.startswith("TUNERD_")}
        env.pop("CUDA_VISIBLE_DEVICES", None)
        env |= {"LD_LIBRARY_PATH": str(build / "emulator"), "EMULATED_GPUS": "sm_80"}
        flags = ("--listen", "127.0.0.1:0", "--store", str(folder / "store.db"), *flags)
        log = folder / "log"
        with log.open("w") as out:
            self.process = subprocess.Popen(
                [build / "tunerd", *flags],
                env=env | {"TUNERD_ADMIN_TOKEN": self.token},
                stderr=out,
            )
        while not (found := re.search(r"http://127\.0\.0\.1:(\d+)\D", log.read_text())):
            assert self.process.poll() is None, log.read_text()
            time.sleep(0.02)
        self.port = int(found[1])
        self.url = f"http://127.0.0.1:{self.port}/"

    def close(self) -> None:
        if self.process.returncode is None:
            self.process.terminate()
            assert self.process.wait() == 0

    def fetch(self, path: str, body: object, headers: dict[str, str]) -> tuple[int, Json, bytes]:
        """POSTs if there is a body. Gives the status, the headers and the bytes."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port)
        method, text = ("GET", None) if body is None else ("POST", json.dumps(body))
        connection.request(method, path, text, headers)
        reply = connection.getresponse()
        answer = reply.status, reply.headers, reply.read()
        connection.close()
        return answer

    def call(self, path: str, body: object = None, expect: tuple[int, ...] = (200, 202)) -> Json:
        headers = {"Authorization": f"Bearer {self.token}", "Tunerd-Project": self.project}
        status, _, data = self.fetch(path, body, headers)
        assert status in expect, data
        return json.loads(data)

    def begin(self, name: str, size: int, space: object) -> str:
        """Submits a job that the client measures."""
        request: Json = {"language": "external", "name": name, "device": name, "shape": {"N": size}}
        request |= {"space": space, "strategy": "exhaustive", "force": True}
        return str(self.call("/v1/jobs", request)["id"])

    def answer(self, job: str, count: int, failure: str = "") -> None:
        """A trial takes the product of its numbers in milliseconds; the longest one fails."""
        results = []
        for trial in self.call(f"/v1/jobs/{job}/ask", {"count": count})["trials"]:
            ms = trial["config"]["A"] * trial["config"].get("B", 1)
            results.append(
                {"id": trial["id"]} | ({"error": failure} if ms == 9 else {"time_ms": ms})
            )
        self.call(f"/v1/jobs/{job}/tell", {"results": results})
