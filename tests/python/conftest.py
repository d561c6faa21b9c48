import importlib.util
import os
import tempfile

import pytest
from servers import Daemon

import tunerd

for name in list(os.environ):
    is_ours = name.startswith("TUNERD_") and not name.startswith("TUNERD_TEST_")
    if is_ours or name.startswith("TRITON_") or name.lower().endswith("_proxy"):
        del os.environ[name]
os.environ["TRITON_INTERPRET"] = "1"
if not importlib.util.find_spec("triton"):
    collect_ignore_glob = ["test_triton*.py"]


@pytest.fixture(scope="session")
def daemon():
    with tempfile.TemporaryDirectory() as folder, Daemon(folder, "--devices", "cpu") as started:
        yield started


@pytest.fixture
def own_daemon(tmp_path):
    """For a test that kills it."""
    with Daemon(tmp_path, "--devices", "none") as started:
        yield started


@pytest.fixture
def client(daemon):
    return tunerd.Client(daemon.url)


@pytest.fixture
def jobs(request, client, monkeypatch):
    """Points the adapter at the daemon, with a device of the test's own. Lists that one's jobs."""
    from tunerd.triton import configure, device

    named = device.Device(request.node.name, "", None)
    monkeypatch.setattr(device, "current", lambda: named)
    configure(client)
    return lambda: [job for job in client.items("/v1/jobs") if job["device"] == named.model]


def pytest_terminal_summary(terminalreporter):
    """The line that ./dev counts, as Criterion writes it."""
    passed, failed, broken = (
        len(terminalreporter.stats.get(kind, ())) for kind in ("passed", "failed", "error")
    )
    terminalreporter.write_line(f"Synthesis: Passing: {passed} | Failing: {failed + broken}")
