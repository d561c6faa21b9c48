"""usage: api.py TUNERD

First makes a good request of every kind, and checks that each answer has only described members.
Then Schemathesis makes up requests, good and bad, into which api_hooks.py mixes parts of those.
"""

import json
import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
from pathlib import Path

import jsonschema_rs

HERE = Path(__file__).resolve().parent
CHECKS = (
    "not_a_server_error,status_code_conformance,content_type_conformance,"
    "response_headers_conformance,response_schema_conformance,unsupported_method"
)
TILE = """
@autotune(T in [16, 32])
@cluster(T in [64, 128])
kernel twice<E in [f32, f64]>(X: tensor<E>[N], Y: tensor<E>[N]) {
  let at = ctx.block.x * T
  Y[at :+ T] = X[at :+ T] * 2.0
}
"""
C = """
#include "by.h"
//@autotune(STEP in [1, 2])
//@kernel raise_all(x: tensor<f32>[N], N: i32)
void raise_all(float *x, int N) { for (int i = 0; i < N; i++) x[i] += BY; }
"""


def closed(schema):
    """The same, but an object with named members may have no others."""
    if isinstance(schema, list):
        return [closed(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    extra = {"additionalProperties": False} if "properties" in schema else {}
    return extra | {name: closed(value) for name, value in schema.items()}


class Tour:
    def __init__(self, url, token):
        self.url, self.token = url, token
        self.description = json.loads(self.send("GET", "/v1/openapi.json")[1])
        self.good, self.faults = {}, []

    def send(self, method, target, body=None):
        data = json.dumps(body).encode() if isinstance(body, dict) else body
        headers = {"Authorization": f"Bearer {self.token}"}
        request = urllib.request.Request(self.url + target, data, headers, method=method)
        try:
            with urllib.request.urlopen(request) as reply:
                return reply.status, reply.read()
        except urllib.error.HTTPError as error:
            return error.code, error.read()

    def check(self, label, schema, document):
        whole = closed({**schema, "components": self.description["components"]})
        for error in jsonschema_rs.Draft202012Validator(whole).iter_errors(document):
            self.faults.append(f"{label} {error.instance_path}: {error.message[-400:]}")

    def __call__(self, label, body=None, part="", query=""):
        method, path = label.split()
        operation = self.description["paths"][path][method.lower()]
        target = "/".join(part if word.startswith("{") else word for word in path.split("/"))
        status, text = self.send(method, f"{target}?{query}", body)
        assert str(status) in operation["responses"], (label, status, text)
        if isinstance(body, dict):
            self.check(
                label, operation["requestBody"]["content"]["application/json"]["schema"], body
            )
        example = {"body": body if isinstance(body, dict) else None, "part": part, "query": query}
        self.good.setdefault(label, []).append(example)
        content = operation["responses"][str(status)]["content"].get("application/json")
        if not content:
            return text
        self.check(label, content["schema"], json.loads(text))
        return json.loads(text)


def visit_tuning(call):
    problem = {"shape": {"N": 256}, "types": {"E": "f32"}}
    kernel = call("POST /v1/kernels", {"source": TILE})["id"]
    call("POST /v1/check", {"source": TILE})
    named = {"kernel": kernel, **problem}
    foreign = {"source": C, "language": "c", "files": {"by.h": "#define BY 3"}, "shape": {"N": 8}}
    for request in (named, foreign):
        job = call("POST /v1/jobs", {**request, "budget": {"trials": 2}}, query="wait=300")
        assert job["state"] == "done", job
        call("GET /v1/kernels/{id}", part=job["kernel"])
        for view in ("", "/trials", "/events", "/explanation"):
            call("GET /v1/jobs/{id}" + view, part=job["id"])
        call("DELETE /v1/jobs/{id}", part=job["id"])
        call("GET /v1/blobs/{sha256}", part=job["result"]["artifact"])
        call("POST /v1/compile", request)
        call("POST /v1/runs", request)
    for types in ("f32", "f64"):
        near = {
            "kernel": kernel,
            "shape": {"N": 512},
            "types": {"E": types},
            "budget": {"trials": 1},
        }
        call("POST /v1/jobs", near, query="match=nearest")
    call("GET /v1/best", query="kernel=twice&shape=N=64&types=E=f32&match=nearest")
    call("POST /v1/best", {"keys": [named, {**named, "shape": {"N": 1}}]})
    sides = {"baseline": {}, "candidate": {"config": {"T": 32}}, "budget": {"seconds": 1}}
    call("POST /v1/comparisons", named | sides)
    plan = named | {
        "devices": 2,
        "memory_bytes": 1 << 20,
        "link_bytes_per_second": 1e9,
        "times": [],
    }
    while piece := call("POST /v1/plans", plan)["needs"]:
        plan = plan | {"times": [*plan["times"], {"shape": piece, "time_ms": 1.0}]}


def visit_clients_results(call):
    request = {"language": "external", "name": "mine", "space": {"T": [1, 2]}, "shape": {"N": 4}}
    for answer in ({"samples_ms": [1, 2, 3]}, {"error": "no"}):
        job = call("POST /v1/jobs", request | {"force": True})["id"]
        trials = call("POST /v1/jobs/{id}/ask", {"count": 2}, job)["trials"]
        call(
            "POST /v1/jobs/{id}/tell", {"results": [{"id": t["id"], **answer} for t in trials]}, job
        )
        call("GET /v1/jobs/{id}/trials", part=job)
    lines = [
        {"kernel": {"name": "theirs", "language": "external", "version": "1"}},
        {"result": {"device": "A", "shape": {}, "config": {"T": 1}, "time_ms": 1}, "format": "f"},
    ]
    call("POST /v1/imports", "\n".join(map(json.dumps, lines)).encode())


def visit_the_rest(call):
    call("POST /v1/blobs", b"bytes")
    call("GET /v1/targets/{name}", part="gfx942")
    call("POST /v1/targets/check", {"source": "amdgpu.target<gfx942> @mine"})
    call("GET /web/{file}", part="main.js")
    call("POST /v1/devices/{id}/drain", part="cpu")
    call("POST /v1/devices/{id}/resume", part="cpu")
    token = call("POST /v1/tokens", {"name": "a", "role": "read", "expires_in": 60})
    call("DELETE /v1/tokens/{id}", part=token["id"])
    for path, operations in call.description["paths"].items():
        if "get" in operations and f"GET {path}" not in call.good:
            call(f"GET {path}")


def run_schemathesis(tour, folder):
    (folder / "good.json").write_text(json.dumps(tour.good))
    command = [
        *(Path(sys.executable).with_name("schemathesis"), "run", f"{tour.url}/v1/openapi.json"),
        *("--header", f"Authorization: Bearer {tour.token}", "--checks", CHECKS, "--seed", "1"),
        *("--max-examples", os.environ.get("TUNERD_TEST_SCALE", "50"), "--request-timeout", "120"),
        # A drained device would rightly answer 503 from then on.
        *("--exclude-operation-id", "post_drain", "--phases", "coverage,fuzzing"),
    ]
    hooks = {"SCHEMATHESIS_HOOKS": str(HERE / "api_hooks.py"), "PYTHONDONTWRITEBYTECODE": "1"}
    return subprocess.run(command, cwd=folder, env=os.environ | hooks, check=False).returncode


def await_daemon(url, token):
    for _ in range(600):
        try:
            return Tour(url, token)
        except urllib.error.URLError:
            time.sleep(0.1)
    sys.exit("the daemon did not start")


def main():
    token = secrets.token_hex(32)
    with socket.create_server(("127.0.0.1", 0)) as spare:
        address = f"127.0.0.1:{spare.getsockname()[1]}"
    with tempfile.TemporaryDirectory() as folder:
        daemon = subprocess.Popen(
            [sys.argv[1], "--listen", address, "--store", f"{folder}/s.db", "--log-level", "error"],
            env=os.environ | {"TUNERD_ADMIN_TOKEN": token},
        )
        try:
            tour = await_daemon(f"http://{address}", token)
            for visit in (visit_tuning, visit_clients_results, visit_the_rest):
                visit(tour)
            if tour.faults:
                sys.exit("\n".join(sorted(set(tour.faults))))
            status = run_schemathesis(tour, Path(folder))
        finally:
            daemon.terminate()
            daemon.wait()
    sys.exit(status or daemon.returncode)


main()
