"""A Kubernetes API server of our own, on loopback, which knows KEDA's kinds."""

import json
import os
import secrets
from contextlib import ExitStack
from pathlib import Path

from cloudcoil.models.keda.v1alpha1 import ScaledObject, TriggerAuthentication
from harness import Json, attempt, free_port, run, running, until


def create(document: Json, *options: str) -> str:
    return run(
        "kubectl", "create", "--validate=strict", *options, "-f", "-", text=json.dumps(document)
    )


def structural(schema: Json, definitions: Json) -> Json:
    """Turns a model's JSON schema back into the kind that defines a custom resource."""
    if "$ref" in schema:
        return structural(definitions[schema["$ref"].split("/")[-1]], definitions)
    if "anyOf" in schema:
        kinds = [kind for kind in schema["anyOf"] if kind.get("type") != "null"]
        if len(kinds) > 1:
            return {"x-kubernetes-int-or-string": True}
        return structural(kinds[0], definitions)
    result: Json = {
        key: schema[key] for key in ("type", "enum", "required", "maximum") if key in schema
    }
    for key in ("items", "additionalProperties"):
        if isinstance(schema.get(key), dict):
            result[key] = structural(schema[key], definitions)
    if members := schema.get("properties"):
        result["properties"] = {name: structural(members[name], definitions) for name in members}
    return result


def define_keda() -> None:
    for model in (ScaledObject, TriggerAuthentication):
        schema, plural = model.model_json_schema(), model.__name__.lower() + "s"
        spec = structural(schema["properties"]["spec"], schema["$defs"])
        whole = {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}}
        create(
            {
                "apiVersion": "apiextensions.k8s.io/v1",
                "kind": "CustomResourceDefinition",
                "metadata": {"name": f"{plural}.keda.sh"},
                "spec": {
                    "group": "keda.sh",
                    "scope": "Namespaced",
                    "names": {"kind": model.__name__, "plural": plural},
                    "versions": [
                        {"name": "v1alpha1", "served": True, "storage": True, "schema": whole}
                    ],
                },
            }
        )
    run("kubectl", "wait", "--for=condition=Established", "customresourcedefinitions", "--all")


def start_api_server(stack: ExitStack, folder: Path) -> None:
    """Afterwards kubectl and helm speak to it, and to nothing that the user has set up."""
    for name in [name for name in os.environ if name.startswith(("KUBE", "HELM_", "XDG_", "ETCD"))]:
        del os.environ[name]
    os.environ.update(HOME=str(folder), KUBECONFIG=str(folder / "kubeconfig"), no_proxy="127.0.0.1")

    clients, peers = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    etcd = [f"--listen-client-urls={clients}", f"--advertise-client-urls={clients}"]
    etcd += [f"--listen-peer-urls={peers}", f"--initial-advertise-peer-urls={peers}"]
    stack.enter_context(
        running(folder / "etcd.log", "etcd", *etcd, f"--initial-cluster=default={peers}")
    )

    port, token = free_port(), secrets.token_hex()
    (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    run("openssl", "genrsa", "-out", folder / "accounts.key")
    flags = f"""--etcd-servers={clients} --bind-address=127.0.0.1 --advertise-address=127.0.0.1
        --secure-port={port} --cert-dir=certificates --token-auth-file=tokens.csv
        --service-account-key-file=accounts.key --service-account-signing-key-file=accounts.key
        --service-account-issuer=https://127.0.0.1 --service-cluster-ip-range=10.0.0.0/24
        --watch-cache=false --endpoint-reconciler-type=none
        --disable-admission-plugins=ServiceAccount"""
    stack.enter_context(running(folder / "apiserver.log", "kube-apiserver", *flags.split()))

    cluster = {
        "server": f"https://127.0.0.1:{port}",
        "certificate-authority": "certificates/apiserver.crt",
    }
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    (folder / "kubeconfig").write_text(json.dumps(config))
    until("the API server", lambda: attempt("kubectl", "get", "--raw=/readyz").returncode == 0)
    define_keda()
