"""Addresses, credentials and failover."""

import pickle
import subprocess
import tempfile

import pytest
from servers import Daemon, Gateway, dead_address

import tunerd

BUSY = (503, {"Retry-After": "0"}, b'{"code": "store_busy", "detail": "the store is busy"}')


def answers(client):
    return "items" in client.request("GET", "/v1/devices")


def test_addresses_are_spelt_as_for_tunectl(daemon, monkeypatch):
    bare = daemon.url.removeprefix("http://")
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        socket = f"{folder}/a socket"
        with Daemon(folder, "--devices", "none", "--listen", f"unix:{socket}"):
            for url in (bare, f"{daemon.url}/", f" {bare} ,", f"unix:{socket}", f"unix://{socket}"):
                monkeypatch.setenv("TUNERD_URL", url)
                assert answers(tunerd.Client())
    monkeypatch.setenv("TUNERD_URL", "")
    assert repr(tunerd.Client()) == "Client('http://127.0.0.1:7150')"


@pytest.mark.parametrize(
    "url",
    [",", "/run/x", "ftp://a", "a:b", "a b", "a/?x", "unix:", "unix:" + "x" * 108, "u:secret@a:b"],
)
def test_a_wrong_address_is_refused(url):
    with pytest.raises(ValueError, match="address|Unix socket") as raised:
        tunerd.Client(url)
    assert "secret" not in str(raised.value)


def test_the_token_and_the_prefix_are_sent(daemon, monkeypatch):
    monkeypatch.setenv("TUNERD_TOKEN", "secret\r\n")
    with Gateway(daemon.url) as gateway:
        assert answers(tunerd.Client(f"{gateway.url}/tunerd/"))
        assert answers(tunerd.Client(gateway.url, token=""))
    sent = [(path, headers["Authorization"]) for path, headers in gateway.requests]
    assert sent == [("/tunerd/v1/devices", "Bearer secret"), ("/v1/devices", None)]
    with pytest.raises(ValueError, match="token"):
        tunerd.Client(daemon.url, token="a\r\nX-Other: b")


def test_the_project_is_sent_as_tunectl_sends_it(daemon, monkeypatch):
    monkeypatch.setenv("TUNERD_PROJECT", "default")
    with Gateway(daemon.url) as gateway:
        assert answers(tunerd.Client(gateway.url))
    assert [headers["Tunerd-Project"] for _, headers in gateway.requests] == ["default"]


def test_a_proxy_is_used_except_for_loopback(daemon, monkeypatch):
    with Gateway(daemon.url) as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        assert answers(tunerd.Client(daemon.url))
        monkeypatch.setattr("tunerd.address._is_loopback", lambda host: False)
        assert answers(tunerd.Client(daemon.url))
    assert [path for path, _ in proxy.requests] == [f"{daemon.url}/v1/devices"]


def test_https_trusts_only_the_given_authority_and_carries_the_token(tmp_path, monkeypatch):
    certificate, key = tmp_path / "certificate", tmp_path / "key"
    command = "openssl req -x509 -nodes -newkey ed25519 -subj /CN=t -addext subjectAltName=IP:"
    files = ["-out", certificate, "-keyout", key]
    subprocess.run([*f"{command}127.0.0.1".split(), *files], check=True, capture_output=True)
    flags = ["--devices", "none", "--tls-cert", certificate, "--tls-key", key]
    token = "a-token-of-this-test-alone"
    with Daemon(tmp_path, *flags, env={"TUNERD_ADMIN_TOKEN": token}) as daemon:
        with pytest.raises(tunerd.Unreachable, match="certificate verify failed"):
            answers(tunerd.Client(daemon.url))
        with pytest.raises(tunerd.Unreachable, match="cannot use the CA file .*key"):
            answers(tunerd.Client(daemon.url, ca_file=key))
        monkeypatch.setenv("TUNERD_CA_FILE", str(certificate))
        client = tunerd.Client(daemon.url, token=token)
        assert answers(client) and answers(pickle.loads(pickle.dumps(client)))
        with pytest.raises(tunerd.ApiError) as raised:
            answers(tunerd.Client(daemon.url))
        assert raised.value.status == 401
        with pytest.raises(tunerd.Unreachable, match="mismatch"):
            answers(tunerd.Client(daemon.url.replace("127.0.0.1", "localhost")))


@pytest.mark.parametrize(
    "fault",
    [BUSY, (502, {}, b""), (404, {}, b"<html>"), (200, {"Content-Length": 99}, b'{"items": [')],
    ids=["busy", "gateway", "foreign", "torn"],
)
def test_it_fails_over_and_stays_with_the_one_that_answers(daemon, fault):
    with dead_address() as dead, Gateway(daemon.url, [fault]) as sick:
        client = tunerd.Client(f"{dead},{sick.url},{daemon.url}")
        assert answers(client) and answers(client) and len(sick.requests) == 1


def test_it_fails_over_from_a_frozen_daemon(own_daemon, daemon):
    own_daemon.freeze()
    assert answers(tunerd.Client([own_daemon.url, daemon.url], timeout=1))


def test_a_refusal_is_final_but_a_503_is_waited_out(daemon):
    with Gateway(daemon.url, [BUSY, BUSY]) as gateway:
        assert answers(tunerd.Client(gateway.url))
        gateway.script = [(503, {"Retry-After": "3600"}, BUSY[2]), (429, BUSY[1], BUSY[2])]
        with pytest.raises(tunerd.ApiError, match="the store is busy") as raised:
            answers(tunerd.Client(gateway.url))
        assert raised.value.retry_after == 3600
        with pytest.raises(tunerd.ApiError):
            answers(tunerd.Client([gateway.url, daemon.url]))


def test_each_failed_address_is_named_without_its_password(tmp_path):
    with dead_address() as dead, pytest.raises(tunerd.Unreachable) as raised:
        answers(tunerd.Client([f"http://me:secret@{dead}", f"unix:{tmp_path}/s"]))
    assert f"http://{dead}: Connection refused" in str(raised.value)
    assert "/s: No such file" in str(raised.value) and "secret" not in str(raised.value)
