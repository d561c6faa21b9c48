"""Has a real API server take the Helm chart, and runs each container's command as a process."""

import base64
import json
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from subprocess import Popen
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

from harness import (
    ADMIN_TOKEN,
    BUILD,
    PASSWORD,
    ROOT,
    STAND_IN_DRIVERS,
    Api,
    Json,
    attempt,
    make_store,
    passed,
    run,
    running,
    sql,
    until,
)
from kube_server import create, start_api_server

CHART = ROOT / "deploy/kubernetes/tunerd"
CLASS = "cuda-emulated-20b0-sm80-4sm-2g"
EMULATED = {"nvidia.com/gpu": "sm_80", "amd.com/gpu": "gfx942"}
KINDS = "deployments,services,poddisruptionbudgets,horizontalpodautoscalers,scaledobjects"


def configurations(url: str) -> dict[str, Json]:
    """By the name of the release."""
    least = {
        "store": {"url": url, "password": {"secret": "keys"}},
        "adminToken": {"secret": "keys"},
    }
    return {
        "tunerd": least,
        "keda": least
        | {
            "keda": {"token": {"secret": "scaler"}},
            "pools": {"a100": {"class": CLASS, "scaling": {"scaler": "keda", "max": 16}}},
        },
        "a-release-with-a-name-as-long-as-helm-allows-it-to-be": {
            "image": {"tag": 20260105},
            "imagePullSecrets": [{"name": "registry"}],
            "store": {"urlFrom": {"secret": "keys"}},
            "adminToken": {"secret": "keys"},
            "tls": {"secret": "certificate"},
            "service": {"type": "LoadBalancer", "port": 443, "annotations": {"a": "b"}},
            "common": {
                "settings": {"tune-misses": False, "max-blob-size": 2_000_000_000, "slice": 0.5},
                "env": [{"name": "PGSSLROOTCERT", "value": "/etc/database/ca.crt"}],
                "podLabels": {"team": "kernels"},
                "podAnnotations": {"a": "b"},
            },
            "front": {"replicas": 3, "settings": {"lookup-memory": "2G"}},
            "pools": {
                "sixteen-letters0": {
                    "class": CLASS,
                    "gpu": {"count": 2},
                    "scaling": {"scaler": "hpa"},
                    "nodeSelector": {"nvidia.com/gpu.product": "A100"},
                    "tolerations": [{"key": "spot", "operator": "Exists"}],
                },
                "mi300": {
                    "gpu": {"resource": "amd.com/gpu"},
                    "image": {"repository": "tunerd-rocm"},
                    "podSecurityContext": {"supplementalGroups": [44, 109]},
                    "volumes": [{"name": "shm", "emptyDir": {"medium": "Memory"}}],
                    "volumeMounts": [{"name": "shm", "mountPath": "/dev/shm"}],
                },
                "cpu": {"gpu": {"count": 0}, "replicas": 0, "resources": {"limits": {"cpu": "8"}}},
            },
        },
    }


def fetch(*what: str) -> Json:
    return dict(json.loads(run("kubectl", "get", *what, "--output=json")))


def make_secret(name: str, contents: dict[str, str]) -> None:
    create(
        {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": contents}
    )


def read_secret(name: str, key: str) -> str:
    return base64.b64decode(fetch("secret", name)["data"][key]).decode()


def make_namespace(url: str) -> None:
    run("kubectl", "create", "namespace", "tuning")
    run("kubectl", "label", "namespace", "tuning", "pod-security.kubernetes.io/enforce=restricted")
    run("kubectl", "config", "set-context", "--current", "--namespace=tuning")
    whole = url.replace("@", ":" + "".join(f"%{ord(c):02X}" for c in PASSWORD) + "@")
    make_secret("keys", {"password": PASSWORD, "token": ADMIN_TOKEN, "uri": whole})
    request = "req -x509 -newkey rsa:2048 -nodes -keyout tls.key -out tls.crt -subj /CN=tunerd"
    run("openssl", *request.split(), "-addext", "subjectAltName=IP:127.0.0.1")
    make_secret("certificate", {name: Path(name).read_text() for name in ("tls.crt", "tls.key")})


def install(release: str, values: Json) -> list[Json]:
    """Gives the objects as the server has stored them."""
    options = [CHART, "--values=-", "--namespace=tuning"]
    text = json.dumps(values)
    run("helm", "lint", "--strict", "--kube-version=1.34.0", *options, text=text)
    manifests = run("helm", "template", "--kube-version=1.34.0", release, *options, text=text)
    strictly = ["kubectl", "apply", "--dry-run=server", "--validate=strict", "--warnings-as-errors"]
    count = len(run(*strictly, "-f", "-", text=manifests).splitlines())
    for field in ("readinessProbe", "cooldownPeriod"):
        if field in manifests:
            refusal = attempt(*strictly, "-f", "-", text=manifests.replace(field, field + "x"))
            assert refusal.returncode and field + "x" in refusal.stderr, refusal
    run("helm", "install", release, *options, text=text)
    run("helm", "upgrade", release, *options, "--set=image.pullPolicy=Always", text=text)
    passed(f"{release}: {count} objects are accepted strictly, installed and upgraded")
    return list(fetch(KINDS, f"--selector=app.kubernetes.io/instance={release}")["items"])


def of_kind(objects: list[Json], kind: str) -> dict[str, Json]:
    return {item["metadata"]["name"]: item["spec"] for item in objects if item["kind"] == kind}


def check_references(objects: list[Json]) -> None:
    deployments = of_kind(objects, "Deployment")
    for name, deployment in deployments.items():
        # Pod security judges only pods.
        pod = {"apiVersion": "v1", "kind": "Pod", "spec": deployment["template"]["spec"]}
        create(pod | {"metadata": {"name": name}}, "--dry-run=server", "--warnings-as-errors")
    for service in of_kind(objects, "Service").values():
        chosen = [
            name
            for name, deployment in deployments.items()
            if service["selector"].items() <= deployment["template"]["metadata"]["labels"].items()
        ]
        assert len(chosen) == 1 and chosen[0].endswith("-front"), chosen
    scalers = of_kind(objects, "ScaledObject") | of_kind(objects, "HorizontalPodAutoscaler")
    assert all(scaler["scaleTargetRef"]["name"] in deployments for scaler in scalers.values())


def environment_of(name: str, container: Json, root: Path) -> dict[str, str]:
    gpus = [
        arch
        for resource, arch in EMULATED.items()
        for _ in range(int(container["resources"]["limits"].get(resource, 0)))
    ]
    env = {"PATH": os.defpath, "LD_LIBRARY_PATH": STAND_IN_DRIVERS, "EMULATED_GPUS": ",".join(gpus)}
    for variable in container["env"]:
        match variable:
            case {"valueFrom": {"secretKeyRef": {"name": secret, "key": key}}}:
                env[variable["name"]] = read_secret(secret, key)
            case {"valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}:
                env[variable["name"]] = name
            case _:
                env[variable["name"]] = re.sub("^/", f"{root}/", variable["value"])
    return env


def mount_volumes(pod: Json, root: Path) -> None:
    volumes = {volume["name"]: volume for volume in pod["volumes"]}
    for mount in pod["containers"][0]["volumeMounts"]:
        folder = root / mount["mountPath"].lstrip("/")
        folder.mkdir(parents=True)
        for source in volumes[mount["name"]].get("projected", {}).get("sources", []):
            for item in source["secret"]["items"]:
                (folder / item["path"]).write_text(
                    read_secret(source["secret"]["name"], item["key"])
                )


def address_of(daemon: Popen[bytes], log: Path) -> str:
    """Its URL, from the colon on."""

    def look() -> re.Match[str] | None:
        assert daemon.poll() is None, "the daemon has not started"
        return re.search(r"listening on \w+(://[0-9.:]+)", log.read_text())

    return until("the daemon", look)[1]


@contextmanager
def as_process(name: str, deployment: Json) -> Iterator[Api]:
    """Runs the command with the pod's variables and secrets, no privileges, and a free port."""
    pod, root = deployment["template"]["spec"], Path(mkdtemp(dir=Path.cwd()))
    (container,) = pod["containers"]
    mount_volumes(pod, root)
    name += "-7d9c6b5f48-x2x4z"
    env = environment_of(name, container, root)
    flags = [
        re.sub(r"\$\((\w+)\)", lambda found: env[found[1]], flag) for flag in container["args"]
    ]
    flags = [flag.replace("=/", f"={root}/") for flag in flags]
    assert f"--listen=0.0.0.0:{container['ports'][0]['containerPort']}" in flags
    powerless = [
        "setpriv",
        "--no-new-privs",
        *(["--bounding-set=-all"] if os.geteuid() == 0 else []),
    ]
    log = root / "log"
    with running(
        log, *powerless, BUILD / "tunerd", *flags, "--listen=127.0.0.1:0", env=env
    ) as process:
        address = address_of(process, log)
        for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
            request = container[probe]["httpGet"]
            url = request["scheme"].lower() + address
            Api(url, "", Path("tls.crt")).ask(request["path"])
        api = Api(url, certificate=Path("tls.crt"))
        devices = api.ask("/v1/devices")
        own = [device for device in devices["items"] if device["local"]]
        assert devices["node"] == name and devices["sandbox"]["gap"] is None, devices
        assert (
            ",".join(d["arch"].split(":")[0] for d in own if d["backend"] != "cpu")
            == env["EMULATED_GPUS"]
        )
        yield api
    assert process.returncode == 0
    assert "no such setting" not in log.read_text() and PASSWORD not in log.read_text()


def check_keda(objects: list[Json]) -> None:
    """Asks what KEDA would ask, as a pool comes from no pods and works."""
    deployments = of_kind(objects, "Deployment")
    ((pool, scaler),) = of_kind(objects, "ScaledObject").items()
    (trigger,) = scaler["triggers"]
    service, path = trigger["metadata"]["url"].removeprefix("http://").split(".tuning.svc:7150")
    assert service in of_kind(objects, "Service")
    (source,) = fetch("triggerauthentication", trigger["authenticationRef"]["name"])["spec"][
        "secretTargetRef"
    ]

    with as_process("front", deployments["keda-tunerd-front"]) as front:
        make_secret(
            "scaler", {"token": front.ask("/v1/tokens", {"name": "keda", "role": "read"})["token"]}
        )
        keda = Api(front.url, read_secret(source["name"], source["key"]))

        def depth() -> object:
            value: Any = keda.ask(path)
            for step in trigger["metadata"]["valueLocation"].split("."):
                value = value[int(step) if step.isdigit() else step]
            return value

        assert depth() == 0
        jobs = [front.submit(CLASS, size, trials=2) for size in (100, 200)]
        assert depth() == 2
        with as_process(pool, deployments[pool]):
            for job in jobs:
                front.finished(job)
        assert depth() == 0
        passed("KEDA's query gives 0, then 2 with no pool, then 0 once the pool's command has run")
        check_outage(front)


def check_outage(front: Api) -> None:
    lookup = f"/v1/best?kernel=twice&shape=N=100&device={CLASS}"
    front.ask(lookup)
    sql("ALTER DATABASE tunerd ALLOW_CONNECTIONS false")
    sql("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = 'tunerd'")
    until("readiness to fail", lambda: front.call("/readyz")[0] == 503)
    assert front.call("/healthz")[0] == front.call(lookup)[0] == 200
    sql("ALTER DATABASE tunerd ALLOW_CONNECTIONS true")
    until("readiness to return", lambda: front.call("/readyz")[0] == 200)
    passed("without its database a front node is alive, not ready, and answers lookups")


def check_refusals(values: Json) -> None:
    mistakes = {
        "store.url=": "either store.url or store.urlFrom",
        "store.url=/var/store.db": "must start with postgresql://",
        "store.url=postgresql://me:hidden@db/tunerd": "has a password",
        "adminToken.secret=": "adminToken.secret must name",
        "keda.token.secret=": "keda.token.secret must name",
        "pools.a100.class=": "whose queue to scale on",
        "pools.a100.scaling.min=17": "above its max",
        "pools.a100.nodeSelecter.a=b": "nodeSelecter",
        "pools.H100.replicas=1": "H100",
        "front.settings.admin-token=hidden": "the chart decides the setting admin-token",
    }
    for mistake, cause in mistakes.items():
        options = ["--kube-version=1.34.0", "--values=-", "--set", mistake]
        refusal = attempt("helm", "template", CHART, *options, text=json.dumps(values))
        assert refusal.returncode and cause in refusal.stderr, refusal
        assert "hidden" not in refusal.stderr
    passed(f"{len(mistakes)} wrong values are refused with their causes")


def main(stack: ExitStack, folder: Path) -> None:
    os.chdir(folder)
    url = make_store()
    start_api_server(stack, folder)
    make_namespace(url)
    releases = {name: install(name, values) for name, values in configurations(url).items()}
    for objects in releases.values():
        check_references(objects)
        for name, deployment in of_kind(objects, "Deployment").items():
            with as_process(name, deployment):
                passed(f"{name}: a restricted namespace admits the pod, and its command serves")
    check_keda(releases["keda"])
    check_refusals(configurations(url)["keda"])
    run("helm", "uninstall", *releases)
    assert fetch(KINDS)["items"] == []


if __name__ == "__main__":
    with TemporaryDirectory(prefix="tunerd-chart-") as name, ExitStack() as programs:
        main(programs, Path(name))
