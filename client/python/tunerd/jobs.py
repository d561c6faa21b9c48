"""Following a job to its end, and reading lists."""

import math
import time
from collections.abc import Iterator
from urllib.parse import quote, urlencode

from .documents import Document, Result, given
from .errors import JobCancelled, JobFailed
from .transport import Transport


def job_path(job_id: str) -> str:
    return f"/v1/jobs/{quote(job_id, safe='')}"


def has_ended(job: Document) -> bool:
    return job["state"] not in ("queued", "running")


def await_result(transport: Transport, job: Document, timeout: float | None = None) -> Result:
    """Polls in short waits, since silence for longer is how a hung daemon shows."""
    deadline = time.monotonic() + (math.inf if timeout is None else timeout)
    while not has_ended(job):
        wait = min(transport.timeout, deadline - time.monotonic())
        if wait <= 0:
            raise TimeoutError(f"job {job['id']} is still {job['state']} after {timeout} s")
        job = transport.call("GET", f"{job_path(job['id'])}?wait={wait:.3f}", wait=wait)
    if job["state"] != "done":
        raise (JobCancelled if job["state"] == "cancelled" else JobFailed)(job)
    result: Result = job["result"]
    return result


def list_items(transport: Transport, path: str, **query: object) -> Iterator[Document]:
    after = None
    while True:
        parameters = urlencode(given(**query, after=after), quote_via=quote)
        page = transport.call("GET", f"{path}?{parameters}" if parameters else path)
        yield from page["items"]
        if (after := page.get("next")) is None:
            return
