"""cluster.py SEED SECONDS [SABOTAGE]: five nodes and their clients, under faults drawn from a seed.

Each node has a network namespace with one link to the database and one to the clients, so a node
that is cut off can still be asked. Triggers in the database note who writes what, as a witness
that does not depend on the daemon. A sabotage breaks one promise on purpose, and then the exit
status is 0 only if the check of that promise fails. It runs as root in namespaces of its own,
under tests/support/with-postgres."""

import http.client
import json
import random
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import ADMIN_TOKEN, Json, run, sql, until
from scripted import CLASS, Node, install, request

NODES, CLIENTS, LEASE_SECONDS, TRIALS, WAIT_MS = 5, 4, 2, 12, 400
SIZES = range(64, 76)
KEYS = [{"kernel": "twice", "device": CLASS, "shape": {"N": size}} for size in SIZES]

WITNESS = """
CREATE TABLE public.writes (job text, what text, writer text, holder text, state text);
CREATE FUNCTION public.note_trial() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
  INSERT INTO public.writes SELECT id, 'trial', 'mock@n' || split_part(host(inet_client_addr()),
    '.', 3), holder, state FROM tunerd.jobs WHERE id = NEW.job;
  RETURN NULL; END $$;
CREATE FUNCTION public.note_end() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
  INSERT INTO public.writes VALUES (NEW.id, NEW.state, 'mock@n' ||
    split_part(host(inet_client_addr()), '.', 3), OLD.holder, OLD.state);
  RETURN NULL; END $$;
CREATE TRIGGER witness AFTER INSERT ON tunerd.trials FOR EACH ROW
  EXECUTE FUNCTION public.note_trial();
CREATE TRIGGER witness AFTER UPDATE OF state ON tunerd.jobs FOR EACH ROW
  WHEN (NEW.ended_ms IS NOT NULL) EXECUTE FUNCTION public.note_end();
"""
# A job that is queued again forgets its leases, so the next holder gets the old one's token.
REUSE_TOKENS = """
CREATE FUNCTION public.forget() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
  NEW.last_token = 0; RETURN NEW; END $$;
CREATE TRIGGER sabotage BEFORE UPDATE ON tunerd.jobs FOR EACH ROW WHEN (NEW.state = 'queued')
  EXECUTE FUNCTION public.forget();
"""
# As after a failover to a replica that lags.
LOSE_RESULT = """
DELETE FROM tunerd.results WHERE revision = (SELECT max(revision) FROM tunerd.results
  WHERE job IN ({}))
"""
SABOTAGES = {"fencing": "only a job's holder writes to it", "loss": "no result is lost"}


class Database:
    def __init__(self) -> None:
        self.folder = Path(sql("SHOW data_directory"))
        with (self.folder / "pg_hba.conf").open("a") as rules:
            rules.write("host all all 10.1.0.0/16 trust\n")
        self.stop("fast")
        self.start()

    def control(self, *words: str) -> None:
        owner = self.folder.stat()
        command = ["pg_ctl", "-D", "data", "-l", "log", "-w", *words]
        subprocess.run(
            command,
            cwd=self.folder.parent,
            user=owner.st_uid,
            group=owner.st_gid,
            stdout=subprocess.DEVNULL,
            check=True,
        )

    def start(self) -> None:
        self.control("start", "-o", f"-h 0.0.0.0 -k {self.folder.parent} -c max_connections=400")

    def stop(self, mode: str) -> None:
        self.control("stop", "-m", mode)


class Host:
    """Node N is 10.1.N.2 to the database and 10.2.N.2 to the clients."""

    def __init__(self, folder: Path, number: int) -> None:
        self.number = number
        self.namespace = subprocess.Popen(["unshare", "--net", "sleep", "infinity"])
        own = Path("/proc/self/ns/net").readlink()
        until("a namespace", lambda: Path(f"/proc/{self.namespace.pid}/ns/net").readlink() != own)
        inside = ["nsenter", "--net", "--target", str(self.namespace.pid)]
        for net, name in (1, "store"), (2, "api"):
            link = f"{name}{number}"
            run(
                *f"ip link add {link} type veth peer name {name} netns {self.namespace.pid}".split()
            )
            for where, device, last in ([], link, 1), (inside, name, 2):
                run(*where, "ip", "address", "add", f"10.{net}.{number}.{last}/24", "dev", device)
                run(*where, "ip", "link", "set", device, "up")
        flags = (
            f"--store postgresql://postgres@10.1.{number}.1/postgres --devices {CLASS} "
            f"--listen 10.2.{number}.2:7150 --lease {LEASE_SECONDS}"
        )
        self.node = Node(folder, f"n{number}", flags.split(), WAIT_MS, inside)

    def call(self, method: str, path: str, body: Json | None = None) -> tuple[int, Json]:
        """The status is 0 if no answer comes."""
        connection = http.client.HTTPConnection(f"10.2.{self.number}.2", 7150, timeout=3)
        try:
            headers = {"Authorization": f"Bearer {ADMIN_TOKEN}"}
            connection.request(method, path, json.dumps(body) if body else None, headers)
            reply = connection.getresponse()
            return reply.status, json.load(reply)
        except (OSError, http.client.HTTPException):
            return 0, {}
        finally:
            connection.close()

    def insist(self, method: str, path: str, body: Json | None = None) -> Json:
        def answer() -> Json | None:
            status, document = self.call(method, path, body)
            return None if status in (0, 503) else document

        return until(f"n{self.number} to answer {path}", answer)

    def end(self, number: int, seconds: float) -> None:
        self.node.process.send_signal(number)
        self.node.process.wait()
        time.sleep(seconds)
        self.node.start()

    def kill(self, seconds: float) -> None:
        self.end(signal.SIGKILL, seconds)

    def terminate(self, seconds: float) -> None:
        self.end(signal.SIGTERM, seconds)

    def pause(self, seconds: float) -> None:
        self.node.process.send_signal(signal.SIGSTOP)
        time.sleep(seconds)
        self.node.process.send_signal(signal.SIGCONT)

    def cut(self, seconds: float) -> None:
        run("ip", "link", "set", f"store{self.number}", "down")
        time.sleep(seconds)
        run("ip", "link", "set", f"store{self.number}", "up")

    def deafen(self, seconds: float) -> None:
        """What it sends arrives, and no answer does: a commit happens without its knowing."""
        run("ip", "route", "add", "blackhole", f"10.1.{self.number}.2")
        time.sleep(seconds)
        run("ip", "route", "delete", "blackhole", f"10.1.{self.number}.2")

    def revive(self) -> None:
        """As a supervisor would: a daemon does not start while its store is away."""
        if self.node.process.poll() == 1 and "as the store" in self.node.log.read_text()[-1000:]:
            self.node.start()


def gist(result: Json | None) -> str:
    members = "revision", "job", "config", "schedule", "time_ms", "artifact"
    return json.dumps(result and [result[member] for member in members], sort_keys=True)


class History:
    """All that clients were told."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.endings: dict[str, set[tuple[str, str]]] = {}
        self.results: dict[str, Json] = {}
        self.answers: dict[int, set[tuple[str, ...]]] = {}
        self.statuses: Counter[int] = Counter()

    def note_job(self, job: Json) -> None:
        with self.lock:
            endings = self.endings.setdefault(job["id"], set())
            if job["ended_at"]:
                endings.add((job["state"], job["ended_at"]))
            if job["result"]:
                self.results.setdefault(gist(job["result"]), job["result"])

    def note_batch(self, batch: Json) -> None:
        with self.lock:
            answer = tuple(map(gist, batch["items"]))
            self.answers.setdefault(batch["revision"], set()).add(answer)
            self.results.update({gist(item): item for item in batch["items"] if item})

    def pending(self) -> list[str]:
        with self.lock:
            return [job for job, endings in self.endings.items() if not endings]


def act(rng: random.Random, host: Host, history: History) -> None:
    pending, chance = history.pending(), rng.random()
    if chance < 0.3:
        revisions = list(history.answers)
        as_of = rng.choice(revisions[-5:]) if revisions and rng.random() < 0.6 else None
        status, reply = host.call("POST", "/v1/best", {"keys": KEYS, "as_of": as_of})
    elif len(pending) < NODES - 1:
        body = request(rng.choice(SIZES), TRIALS) | {"force": rng.random() < 0.7}
        status, reply = host.call("POST", "/v1/jobs", body)
    elif chance < 0.31:
        status, reply = host.call("DELETE", f"/v1/jobs/{rng.choice(pending)}")
    else:
        status, reply = host.call("GET", f"/v1/jobs/{rng.choice(pending)}?wait=0.3")
    with history.lock:
        history.statuses[status] += 1
    if status in (200, 202):
        (history.note_batch if "items" in reply else history.note_job)(reply)


def repeat(step: Callable[[], None], deadline: float, rest: Callable[[], float]) -> None:
    while time.monotonic() + (seconds := rest()) < deadline:
        time.sleep(seconds)
        step()


class Storm:
    """Each node, each client and the database draws from a stream of its own."""

    def __init__(self, seed: int, seconds: float, sabotage: str | None) -> None:
        self.seed, self.sabotage = seed, sabotage
        self.deadline = time.monotonic() + seconds
        self.faults: list[str] = []

    def use(self, number: int, hosts: list[Host], history: History) -> None:
        rng = random.Random(f"{self.seed} client {number}")
        repeat(lambda: act(rng, rng.choice(hosts), history), self.deadline, lambda: 0.1)

    def trouble_host(self, host: Host) -> None:
        rng = random.Random(f"{self.seed} node {host.number}")
        faults = [host.kill, host.terminate, host.pause, host.cut, host.deafen]
        turn = iter(range(host.number, sys.maxsize))

        def strike() -> None:
            host.revive()
            fault = host.pause if self.sabotage == "fencing" else faults[next(turn) % len(faults)]
            self.faults.append(fault.__name__)
            fault(rng.uniform(0.2, 3) * LEASE_SECONDS)

        repeat(strike, self.deadline, lambda: rng.uniform(4, 16))

    def trouble_database(self, database: Database) -> None:
        rng = random.Random(f"{self.seed} database")

        def strike() -> None:
            self.faults.append("restart")
            database.stop(rng.choice(["immediate", "immediate", "fast"]))
            time.sleep(rng.uniform(0, 2) * LEASE_SECONDS)
            database.start()

        if not self.sabotage:
            repeat(strike, self.deadline, lambda: rng.uniform(12, 25))


def settle(hosts: list[Host], history: History) -> None:
    """Once the faults have stopped, the fleet must be whole again by itself, and finish."""

    def is_whole() -> bool:
        for host in hosts:
            host.revive()
            assert host.node.process.poll() is None, host.node.log.read_text()[-2000:]
        lists = [host.call("GET", "/v1/devices")[1].get("items", []) for host in hosts]
        return all([device["state"] for device in items] == ["idle"] * NODES for items in lists)

    until("every node to see five idle devices", is_whole, 120)
    for job in list(history.endings):
        for host in hosts:
            history.note_job(host.insist("GET", f"/v1/jobs/{job}"))


def look_up(host: Host, result: Json, as_of: int | str = "") -> str:
    key = f"kernel=twice&device={CLASS}&shape=N={result['shape']['N']}&as_of={as_of}"
    found = host.insist("GET", f"/v1/best?{key}")
    return gist(found) if "config" in found else found["detail"]


def judge(hosts: list[Host], history: History) -> dict[str, Sequence[object]]:
    """What speaks against each promise."""
    newest = hosts[0].insist("POST", "/v1/best", {"keys": []})["revision"]
    for host in hosts:
        history.note_batch(host.insist("POST", "/v1/best", {"keys": KEYS}))
        for revision in range(newest + 1):
            history.note_batch(host.insist("POST", "/v1/best", {"keys": KEYS, "as_of": revision}))
    latest = {look_up(host, result) for result in history.results.values() for host in hosts}
    outdated = latest.difference(*history.answers[newest])
    ends = "SELECT count(*) FROM public.writes WHERE job = id AND what != 'trial'"
    results = "SELECT count(*) FROM tunerd.results WHERE job = id"
    return {
        "every job ends exactly once": [
            *(item for item in history.endings.items() if len(item[1]) != 1),
            *sql(f"SELECT id FROM tunerd.jobs WHERE ({ends}) != 1 OR ({results}) > 1").split(),
        ],
        "no job fails, and none runs a trial too many": sql(
            "SELECT id, state, error FROM tunerd.jobs WHERE state = 'failed' OR state = 'done' AND "
            f"(SELECT count(*) FROM tunerd.trials WHERE job = id AND status = 'ok') != {TRIALS}"
        ).splitlines(),
        SABOTAGES["fencing"]: [
            *sql(
                "SELECT * FROM public.writes WHERE what != 'cancelled' "
                "AND (writer != holder OR state != 'running')"
            ).split()
        ],
        SABOTAGES["loss"]: [
            (known, host.node.name)
            for known, result in history.results.items()
            for host in hosts
            if look_up(host, result, result["revision"]) != known
        ],
        "all nodes give one answer as of one revision": [
            *(revision for revision, answers in history.answers.items() if len(answers) != 1),
            *outdated,
        ],
        "a refusal is a 503": [code for code in history.statuses if code not in (0, 200, 202, 503)],
    }


def weather(
    folder: Path, hosts: list[Host], seed: int, seconds: float, sabotage: str | None
) -> int:
    database, history = Database(), History()
    install(folder)
    hosts.extend(Host(folder, number) for number in range(1, NODES + 1))
    for host in hosts:
        host.node.api()
    sql(WITNESS + (REUSE_TOKENS if sabotage == "fencing" else ""))
    storm = Storm(seed, seconds, sabotage)
    with ThreadPoolExecutor(NODES + CLIENTS + 1) as pool:
        threads = [pool.submit(storm.trouble_database, database)]
        threads += [pool.submit(storm.trouble_host, host) for host in hosts]
        threads += [pool.submit(storm.use, number, hosts, history) for number in range(CLIENTS)]
    for thread in threads:
        thread.result()
    settle(hosts, history)
    if sabotage == "loss":
        sql(LOSE_RESULT.format(", ".join(f"'{job}'" for job in history.endings)))
        database.stop("immediate")
        database.start()
        settle(hosts, history)

    logs = "".join(host.node.log.read_text() for host in hosts)
    resumed = len(re.findall(r"from trial [1-9]", logs))
    print(
        f"seed {seed}: {dict(Counter(storm.faults))}; {len(history.endings)} jobs, "
        f"{len(history.results)} results, {logs.count('is lost')} nodes lost, {resumed} jobs "
        f"resumed, {logs.count('taken over')} holders fenced; statuses {dict(history.statuses)}"
    )
    verdicts = judge(hosts, history)
    verdicts["some job went on from stored trials"] = [] if resumed else ["none did"]
    for promise, against in verdicts.items():
        print(f"  {promise}:", f"BROKEN by {against[:3]}" if against else "held", flush=True)
    return int(not verdicts[SABOTAGES[sabotage]] if sabotage else any(verdicts.values()))


def main(seed: str, seconds: str, sabotage: str | None = None) -> int:
    hosts: list[Host] = []
    status = 1
    with tempfile.TemporaryDirectory() as folder:
        try:
            status = weather(Path(folder), hosts, int(seed), float(seconds), sabotage)
        finally:
            for host in hosts:
                for process in host.node.process, host.namespace:
                    process.kill()
                    process.wait()
                if status:
                    print(
                        f"--- {host.node.name}",
                        *host.node.log.read_text().splitlines()[-15:],
                        sep="\n",
                    )
    return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
