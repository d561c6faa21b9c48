"""What can go wrong with a request. Each error survives pickling, so it can leave a worker."""

from .documents import Document


class Error(Exception):
    """The base of this package's errors."""


class Unreachable(Error):
    """No address led to a daemon that answered."""


class ApiError(Error):
    """The daemon refused a request. Programs should go by `code`, which is stable."""

    def __init__(self, status: int, problem: Document, retry_after: float | None = None) -> None:
        super().__init__(status, problem, retry_after)
        self.status = status
        self.problem = problem
        self.retry_after = retry_after
        self.code: str = problem["code"]
        self.diagnostics: list[Document] = problem.get("diagnostics") or []

    def __str__(self) -> str:
        return str(self.problem.get("detail", self.code))


class JobFailed(Error):
    """A job ended without a result."""

    def __init__(self, job: Document) -> None:
        super().__init__(job)
        self.job = job

    def __str__(self) -> str:
        detail = (self.job.get("error") or {}).get("detail") or f"it is {self.job['state']}"
        return f"job {self.job['id']} has no result: {detail}"


class JobCancelled(JobFailed):
    """Someone cancelled the job."""
