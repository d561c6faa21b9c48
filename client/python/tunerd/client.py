"""The daemon's API for Python programs."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from numpy.typing import NDArray

from .arrays import Tensor, describe_tensors, download, infer
from .documents import Document, Result, Scalar, given
from .jobs import await_result, job_path, list_items
from .search import Search
from .source import LANGUAGES, Source
from .transport import Transport

# A source, a file of one, a tile source's text, or the name or id of a kernel that the daemon has.
Kernel = Source | os.PathLike[str] | str
Values = Mapping[str, Scalar]

_COMPILE_SECONDS = 120
_RUN_SECONDS = 60


@dataclass(frozen=True)
class Run:
    """One run of a kernel. `run["C"]` is `run.outputs["C"]`, and `document` the API's answer."""

    outputs: dict[str, NDArray[Any]]
    config: dict[str, Scalar]
    time_ms: float | None
    printed: str
    document: Document

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self.outputs[name]


class Client:
    """Talks to a daemon, or to the first of several that answers.

    `url`, `token` and `ca_file` default to TUNERD_URL, TUNERD_TOKEN and TUNERD_CA_FILE. A daemon
    that is silent for `timeout` seconds past its time counts as away. A client may be shared by
    threads, inherited by a fork and pickled. Keywords that a method does not name go into its
    request as they are.
    """

    def __init__(
        self,
        url: str | Sequence[str] | None = None,
        *,
        token: str | None = None,
        ca_file: str | os.PathLike[str] | None = None,
        timeout: float = 30,
    ) -> None:
        self._transport = Transport(url, token, ca_file, timeout)

    def __repr__(self) -> str:
        return f"Client({','.join(address.shown for address in self._transport.addresses)!r})"

    def tune(
        self,
        kernel: Kernel,
        shape: Values | None = None,
        *,
        inputs: Mapping[str, Tensor] | None = None,
        expect: Mapping[str, Tensor] | None = None,
        timeout: float | None = None,
        **request: Any,
    ) -> Result:
        """The best configuration, from the cache or from a job, which outlives a TimeoutError."""
        if request.get("device") == "all":
            raise ValueError('device="all" makes several jobs: submit(), and wait() for its items')
        job = self.submit(kernel, shape, inputs=inputs, expect=expect, **request)
        return self.wait(job, timeout)

    def submit(
        self,
        kernel: Kernel,
        shape: Values | None = None,
        *,
        inputs: Mapping[str, Tensor] | None = None,
        expect: Mapping[str, Tensor] | None = None,
        **request: Any,
    ) -> Document:
        """As `tune`, but gives the job at once."""
        body = self._problem(kernel, shape, {**(expect or {}), **(inputs or {})}, request)
        body |= given(
            inputs=describe_tensors(self._transport, inputs),
            expect=describe_tensors(self._transport, expect),
        )
        return self._transport.call("POST", "/v1/jobs", body)

    def wait(self, job: Document | str, timeout: float | None = None) -> Result:
        """The result of a job, or of the job with that id. Raises JobFailed if it has none."""
        if isinstance(job, str):
            job = self._transport.call("GET", job_path(job))
        return await_result(self._transport, job, timeout)

    def best(
        self,
        kernel: Kernel,
        shape: Values | None = None,
        *,
        nearest: bool = False,
        as_of: int | None = None,
        **key: Any,
    ) -> Result | None:
        """The stored result, or None. It never tunes."""
        members = _kernel_members(kernel, key)
        name = members.get("kernel") or self._describe(members)["id"]
        key = given(kernel=name, shape=dict(shape or {}), **key)
        body = given(keys=[key], match="nearest" if nearest else None, as_of=as_of)
        result: Result | None = self._transport.call("POST", "/v1/best", body)["items"][0]
        return result

    def run(
        self,
        kernel: Kernel,
        inputs: Mapping[str, Tensor] | None = None,
        *,
        shape: Values | None = None,
        **request: Any,
    ) -> Run:
        """Runs the kernel once, and fetches what it wrote. The caller's arrays do not change."""
        body = self._problem(kernel, shape, inputs or {}, request)
        body |= given(inputs=describe_tensors(self._transport, inputs))
        # It may wait for the device for as long as it may then run.
        wait = _COMPILE_SECONDS + 2 * (body.get("seconds") or _RUN_SECONDS)
        run = self._transport.call("POST", "/v1/runs", body, wait)
        outputs = {
            name: download(self._transport, output["blob"])
            for name, output in run["outputs"].items()
        }
        return Run(outputs, run["config"], run.get("time_ms"), run.get("printed") or "", run)

    def search(
        self,
        name: str,
        shape: Values | None = None,
        *,
        space: Mapping[str, Iterable[Scalar]] | None = None,
        configs: Iterable[Values] | None = None,
        **request: Any,
    ) -> Search:
        """Starts or joins a job that its clients measure. A cached one has no trials to give."""
        body = given(language="external", name=name, shape=dict(shape or {}), **request)
        if space is not None:
            body["space"] = {
                name: values if isinstance(values, str) else list(values)
                for name, values in space.items()
            }
        if configs is not None:
            body["configs"] = [dict(config) for config in configs]
        return Search(self._transport, self._transport.call("POST", "/v1/jobs", body))

    def trials(self, job_id: str) -> list[Document]:
        return list(self.items(f"{job_path(job_id)}/trials", limit=1000))

    def items(self, path: str, **query: object) -> Iterator[Document]:
        """All of a list, such as "/v1/devices" or "/v1/results", page after page."""
        return list_items(self._transport, path, **query)

    def request(self, method: str, path: str, body: object = None, wait: float = 0) -> Document:
        """Any route that takes and gives JSON, and answers within `wait` seconds."""
        return self._transport.call(method, path, body, wait)

    def _describe(self, members: Document) -> Document:
        if "kernel" in members:
            return self.request("GET", f"/v1/kernels/{quote(members['kernel'], safe='')}")
        kernels: list[Document] = self.request("POST", "/v1/check", members)["items"]
        if len(kernels) != 1:
            names = ", ".join(kernel["name"] for kernel in kernels)
            raise ValueError(f"the source has the kernels {names}; pick one with name=")
        return kernels[0]

    def _problem(
        self, kernel: Kernel, shape: Values | None, tensors: Mapping[str, Tensor], request: Document
    ) -> Document:
        members = _kernel_members(kernel, request)
        dims, types = infer(self._describe(members), tensors) if tensors else ({}, {})
        types |= request.pop("types", None) or {}
        return given(**members, shape=dims | dict(shape or {}), types=types or None, **request)


def _kernel_members(kernel: Kernel, request: Document) -> Document:
    """Takes the members that belong to a source out of `request`."""
    if isinstance(kernel, str) and "{" in kernel:
        kernel = Source(kernel)
    if isinstance(kernel, str) and not kernel.lower().endswith(tuple(LANGUAGES)):
        return {"kernel": kernel}
    source = kernel if isinstance(kernel, Source) else Source.read(kernel)
    overrides = {name: request.pop(name, None) for name in ("name", "language", "files", "options")}
    return source.members() | given(**overrides)
