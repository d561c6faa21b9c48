"""How the jobs of a fleet grow with its nodes, and what each costs the database.

It runs under tests/support/with-postgres. All nodes and the server share this machine, so trials
wait long enough for the processors not to be the limit."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count, pairwise
from pathlib import Path

from harness import Api, sql, until
from scripted import CLASS, Node, install, request

NODES, JOBS_PER_NODE, TRIALS, WAIT_MS = 32, 3, 6, 1500
IDLE_SECONDS, LOOKUPS = 25, 1000
STORE = os.environ["TUNERD_TEST_POSTGRES"] + "postgres"
sizes = count(64)
missed: list[str] = []


def target(is_met: bool, line: str) -> None:
    print(f"  {line}: {'met' if is_met else 'MISSED'}", flush=True)
    missed.extend([] if is_met else [line])


def server_seconds() -> float:
    """Processor time of the server's processes, those that have ended included."""
    pid = (Path(sql("SHOW data_directory")) / "postmaster.pid").read_text().split()[0]
    ticks = 0
    for process in [pid, *Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]:
        try:
            fields = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()
        except OSError:
            continue
        ticks += sum(map(int, fields[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


class Meter:
    """What the nodes ask and the server does from now on, less the cost of reading that."""

    def __init__(self, nodes: list[Node]) -> None:
        self.nodes = nodes
        # The least, since a node's chores may fall between two readings.
        readings = [nodes[0].queries() for _ in range(5)]
        self.own = min(after - before for before, after in pairwise(readings)) * len(nodes)
        self.queries, self.server, self.began = self.count(), server_seconds(), time.monotonic()

    def count(self) -> int:
        return sum(node.queries() for node in self.nodes)

    def read(self) -> tuple[int, float, float]:
        """Statements, the server's processor seconds, and seconds."""
        seconds, server = time.monotonic() - self.began, server_seconds() - self.server
        return self.count() - self.queries - self.own, server, seconds


@contextmanager
def overheard() -> Iterator[list[str]]:
    """Gives, on leaving, a line for each notification."""
    pipe = subprocess.PIPE
    with subprocess.Popen(["psql", "-XAtq", STORE], stdin=pipe, stdout=pipe, text=True) as psql:
        assert psql.stdin and psql.stdout
        print("LISTEN tunerd; SELECT 1;", file=psql.stdin, flush=True)
        psql.stdout.readline()
        lines: list[str] = []
        yield lines
        lines += [
            line for line in psql.communicate("SELECT 1;")[0].splitlines() if "payload" in line
        ]


def run_jobs(front: Api, jobs: int, trials: int = TRIALS) -> None:
    queued = [front.ask("/v1/jobs", request(next(sizes), trials))["id"] for _ in range(jobs)]
    for job in queued:
        assert front.finished(f"/v1/jobs/{job}")["counts"]["ok"] == trials


def await_idle(devices: int) -> None:
    until("idle devices", lambda: sql("SELECT count(*) FROM tunerd.idlers") == str(devices))


def measure_rate(nodes: list[Node]) -> float:
    """Jobs a second, from the first request to the last answer."""
    front, devices = nodes[0].api(), len(nodes) - 1
    await_idle(devices)
    run_jobs(front, devices, 1)
    await_idle(devices)
    jobs, meter = JOBS_PER_NODE * devices, Meter(nodes)
    with overheard() as notifications:
        run_jobs(front, jobs)
        queries, server, seconds = meter.read()
    print(
        f"Nodes: {devices:2}; {jobs} jobs in {seconds:.1f} s; for each, {queries / jobs:.0f} "
        f"statements, {len(notifications) / jobs:.1f} notifications and "
        f"{server / jobs * 1e3:.0f} ms of the server's processor",
        flush=True,
    )
    return jobs / seconds


def measure_idleness(nodes: list[Node]) -> None:
    await_idle(NODES)
    # A node closes a connection that it has not used for 10 to 20 seconds.
    meter = Meter(nodes)
    time.sleep(IDLE_SECONDS)
    connections = int(sql("SELECT count(*) - 1 FROM pg_stat_activity WHERE datname = 'postgres'"))
    queries, server, seconds = meter.read()
    print(
        f"An idle node: {queries / seconds / len(nodes):.2f} statements and "
        f"{server / seconds / len(nodes) * 1e3:.2f} ms of the server's processor a second, and "
        f"{connections / len(nodes):.1f} connections"
    )
    with overheard() as notifications:
        run_jobs(nodes[0].api(), 1, 1)
    calls = [line for line in notifications if " called " in line]
    woken = sum(1 if "@" in call else NODES for call in calls)
    target(woken == 1, f"a new job wakes {woken} of {NODES} idle nodes; the target is 1")


def measure_lookups(folder: Path) -> None:
    """On a node whose first heartbeat is far off, so that every statement counts."""
    node = Node(folder, "reader", flags("none") + ["--lease", "3600"], 0)
    try:
        api, path = node.api(), f"/v1/best?kernel=twice&device={CLASS}&shape=N=64"
        api.ask(path)
        time.sleep(2)  # for the chores of its start
        meter = Meter([node])
        for _ in range(LOOKUPS):
            api.ask(path)
        queries = meter.read()[0]
        target(queries == 0, f"{LOOKUPS} hot lookups cost {queries} statements; the target is 0")
    finally:
        node.process.terminate()
        node.process.wait()


def flags(devices: str) -> list[str]:
    return ["--store", STORE, "--listen", "127.0.0.1:0", "--devices", devices]


def measure(folder: Path, nodes: list[Node]) -> None:
    print(f"A job has {TRIALS} trials, and each load of a variant waits {WAIT_MS} ms.")
    install(folder)
    nodes.append(Node(folder, "front", flags("none"), 0))
    rates = []
    for devices in 1, NODES:
        while len(nodes) <= devices:
            nodes.append(Node(folder, f"node{len(nodes)}", flags(CLASS), WAIT_MS))
        rates.append(measure_rate(nodes))
    ratio = rates[1] / rates[0]
    target(
        ratio >= 0.85 * NODES,
        f"{NODES} nodes finish {ratio:.1f} times the jobs of one, which is "
        f"{ratio / NODES:.2f} x {NODES}; the target is 0.85",
    )
    measure_idleness(nodes)
    measure_lookups(folder)


def main() -> int:
    nodes: list[Node] = []
    with tempfile.TemporaryDirectory() as folder:
        try:
            measure(Path(folder), nodes)
        finally:
            for node in nodes:
                node.process.terminate()
            for node in nodes:
                node.process.wait()
    return len(missed)


if __name__ == "__main__":
    sys.exit(main())
