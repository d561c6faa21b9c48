"""Has a real Slurm start, preempt and replace tuning nodes. slurm.sh gives it its namespaces."""

import os
import socket
import time
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import (
    ADMIN_TOKEN,
    BUILD,
    PASSWORD,
    ROOT,
    STAND_IN_DRIVERS,
    Api,
    attempt,
    make_store,
    passed,
    run,
    running,
    until,
)

DEPLOY = ROOT / "deploy/slurm"
SMALL = ["--cpus-per-task=1", "--mem=100M"]
front = Api("http://127.0.0.1:7150")

SLURM_CONF = """
ClusterName=test
SlurmctldHost=box(127.0.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1,bf_interval=1
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
GresTypes=gpu
NodeName=box NodeAddr=127.0.0.1 CPUs=16 RealMemory=65536 Gres=gpu:2
PartitionName=spare Nodes=box Default=YES PriorityTier=1
PartitionName=urgent Nodes=box PriorityTier=2 PreemptMode=OFF
"""


def start_slurm(stack: ExitStack, folder: Path) -> None:
    socket.sethostname("box")
    run("ip", "link", "set", "lo", "up")
    # With no address but 127.0.0.1, glibc resolves no names.
    run("ip", "address", "add", "127.0.0.2/8", "dev", "lo")
    (folder / "slurm.conf").write_text(SLURM_CONF.format(folder=folder))
    (folder / "gres.conf").write_text("Name=gpu File=/dev/null\nName=gpu File=/dev/zero\n")
    os.environ["SLURM_CONF"] = str(folder / "slurm.conf")
    run("mungekey", "--keyfile", folder / "munge.key")
    files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
    munged = ["munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *files]
    stack.enter_context(running(folder / "munged.log", *munged))
    until("munged", (folder / "munge.socket").exists)
    for daemon in ("slurmctld", "slurmd"):
        stack.enter_context(running(folder / f"{daemon}.log", daemon, "-D"))
    until("Slurm", lambda: "idle" in attempt("sinfo", "--noheader", "--format=%T").stdout)


def state(job: str) -> str:
    return run("squeue", "--noheader", "--states=all", "--format=%T", "--jobs", job).strip()


def await_state(wanted: str, *jobs: str) -> None:
    until(f"{jobs} to be {wanted}", lambda: all(state(job) == wanted for job in jobs))


def log_of(job: str) -> str:
    return "".join(path.read_text() for path in Path().glob(f"tunerd*-{job}.log"))


def start_node(*flags: str, options: tuple[str, ...] = ()) -> str:
    script = DEPLOY / "node.sbatch"
    return run("sbatch", "--parsable", *SMALL, *options, script, "node.conf", *flags).strip()


def take_gpus(count: int) -> str:
    """Submits a job that preempts."""
    options = ["--partition=urgent", f"--gres=gpu:{count}", "--output=/dev/null"]
    job = run("sbatch", "--parsable", *options, "--wrap", "sleep 600").strip()
    await_state("RUNNING", job)
    return job


def scale_command(gpu: str, *options: str, config: str = "node.conf") -> list[object]:
    return [
        DEPLOY / "scale",
        "--class",
        gpu,
        "--config",
        config,
        "--idle=1",
        *options,
        "--",
        *SMALL,
    ]


def scale(gpu: str, *options: str, verb: str = "submitted") -> list[str]:
    lines = [line.split() for line in run(*scale_command(gpu, *options)).splitlines()]
    assert all(words[0] == verb for words in lines), lines
    return [words[1] for words in lines]


def check_first_nodes() -> str:
    """Gives the class of the NVIDIA GPUs."""
    nodes = [start_node("--exit-when-idle", "5") for _ in range(2)]
    devices = until(
        "two nodes", lambda: len(found := front.ask("/v1/devices")["items"]) >= 4 and found
    )
    assert isinstance(devices, list)
    assert len({device["uuid"] for device in devices}) == len(devices) == 4, devices
    for node in nodes:
        own = [device["id"] for device in devices if device["node"] == f"box-{node}"]
        assert own == [f"cuda:0@box-{node}", f"hip:0@box-{node}"], devices
    passed("two nodes of one machine each take only the GPU that Slurm gave, of either maker")
    await_state("COMPLETED", *nodes)
    assert all("stopping: idle" in log_of(node) for node in nodes)
    assert [node["name"] for node in front.ask("/v1/nodes")["items"]] == ["front"]
    passed("idle nodes exit with 0, and leave the fleet")

    without = start_node(options=("--gres=none",))
    await_state("FAILED", without)
    assert "there is no device gpu" in log_of(without), log_of(without)
    passed("a node that was given no GPU takes none")
    return str(next(device["class"] for device in devices if device["backend"] == "cuda"))


def check_scaling(gpu: str) -> None:
    assert scale(gpu) == []
    unknown = attempt(*scale_command("cuda-mistyped"))
    assert unknown.returncode == 1 and "no node has had the class" in unknown.stderr, unknown

    hog = take_gpus(2)
    jobs = [front.submit(gpu, size, trials=2) for size in range(100, 105)]
    nodes = scale(gpu, "--max", "4")
    assert len(nodes) == 4 and scale(gpu, "--max", "4") == [], nodes
    assert scale(gpu, "--jobs-per-node", "3", verb="cancelled") == [nodes[3], nodes[2]]
    passed("scale submits what the queue wants, once, and cancels pending nodes beyond that")
    run("scancel", hog)
    for job in jobs:
        front.finished(job)
    await_state("COMPLETED", *nodes[:2])
    assert scale(gpu) == []
    passed("two nodes drain a queue of five jobs, and exit")


def check_preemption(gpu: str, throttled: Path) -> None:
    job = front.submit(gpu, 32768, trials=24)
    (first,) = scale(gpu)
    until("some trials", lambda: len(front.ask(job + "/trials")["items"]) >= 2, pause=0.002)
    # A job waits for a throttled GPU, so it cannot end before it is preempted.
    throttled.touch()
    assert front.ask(job)["holder"] == f"cuda:0@box-{first}"
    began = time.monotonic()
    hog = take_gpus(2)
    assert front.ask(job)["state"] == "queued" and "queued again" in log_of(first), log_of(first)
    assert state(first) == "PREEMPTED"
    before = front.ask(job + "/trials")["items"]
    passed(f"a preempted node hands its job back within {time.monotonic() - began:.1f} s")

    throttled.unlink()
    (second,) = scale(gpu)
    run("scancel", hog)
    assert front.finished(job)["holder"] == f"cuda:0@box-{second}"
    after = front.ask(job + "/trials")["items"]
    assert after[: len(before)] == before and len(after) > len(before), (before, after)
    assert {trial["status"] for trial in after} == {"ok"}, after
    assert f"from trial {len(before)}" in log_of(second), log_of(second)
    await_state("COMPLETED", second)
    passed(f"another node finishes it, from trial {len(before)} of {len(after)}")


def check_requeueing(gpu: str) -> None:
    node = start_node()
    until("the node", lambda: "is listening" in log_of(node))
    hog = take_gpus(2)
    await_state("PENDING", node)
    job = front.submit(gpu, 200, trials=2)
    run("scancel", hog)
    # Slurm refuses to launch a job in the second in which it killed it.
    run("scontrol", "update", f"JobId={node}", "StartTime=now+3")
    assert front.finished(job)["holder"] == f"cuda:0@box-{node}"
    run("scancel", node)
    await_state("CANCELLED", node)
    passed("a node that was submitted by hand is requeued, and comes back under its name")


def check_failing_nodes(gpu: str) -> None:
    front.submit(gpu, 300, trials=2)
    Path("wrong.conf").write_text("stoer = here\n")
    command = scale_command(gpu, config="wrong.conf")
    node = run(*command).split()[1]
    await_state("FAILED", node)
    again = attempt(*command)
    assert (again.returncode, again.stdout) == (1, "") and f"{node} failed" in again.stderr, again
    assert "did you mean store" in log_of(node)
    passed("a node that fails is named, and is not submitted again and again")


def main(stack: ExitStack, folder: Path) -> None:
    os.chdir(folder)
    for name in list(os.environ):
        if name.startswith(("SLURM", "SBATCH", "TUNERD")) and name != "TUNERD_TEST_POSTGRES":
            del os.environ[name]
    os.environ["PATH"] = f"{BUILD}:{os.environ['PATH']}:/usr/sbin"
    start_slurm(stack, folder)

    machine = folder / "machine"
    machine.mkdir()
    Path("password").write_text(PASSWORD + "\n")
    Path("node.conf").write_text(
        f"store = {make_store()}\nstore-password-file = {folder}/password\n"
        f"sandbox-read = {machine}\n"
    )
    flags = ["--config=node.conf", "--devices=none", "--node-name=front"]
    stack.enter_context(
        running(folder / "front.log", "tunerd", *flags, "--admin-token", ADMIN_TOKEN)
    )
    until("the front node", lambda: front.call("/readyz")[0] == 200)
    os.environ.update(
        TUNERD_URL=front.url,
        TUNERD_TOKEN=front.ask("/v1/tokens", {"name": "scale", "role": "read"})["token"],
        LD_LIBRARY_PATH=STAND_IN_DRIVERS,
        EMULATED_GPUS="sm_80,sm_80,gfx942,gfx942",
        EMULATED_THROTTLED=str(machine / "throttled"),
    )

    try:
        gpu = check_first_nodes()
        check_scaling(gpu)
        check_preemption(gpu, machine / "throttled")
        check_requeueing(gpu)
        check_failing_nodes(gpu)
    except Exception:
        for log in sorted(folder.glob("tunerd*.log")):
            print(f"--- {log.name}", *log.read_text().splitlines()[-6:], sep="\n")
        raise
    assert not any(PASSWORD in log.read_text() for log in folder.glob("*.log"))


if __name__ == "__main__":
    with TemporaryDirectory(prefix="tunerd-slurm-") as name, ExitStack() as programs:
        main(programs, Path(name))
