"""A daemon's address, spelt as for tunectl, and how to connect to it."""

import base64
import http.client
import ipaddress
import os
import re
import socket
import ssl
import urllib.request
from collections.abc import Callable
from dataclasses import dataclass, field
from urllib.parse import SplitResult, unquote, urlsplit

_LONGEST_SOCKET_PATH = 107


@dataclass(frozen=True)
class Route:
    """A connection that is yet to be opened, and what its requests must start with and carry."""

    connection: http.client.HTTPConnection
    prefix: str
    headers: dict[str, str]


@dataclass(frozen=True)
class Address:
    shown: str  # without a password
    url: SplitResult = field(repr=False)
    socket_path: str | None = None

    def route(self, timeout: float, tls: Callable[[], ssl.SSLContext]) -> Route:
        if self.socket_path:
            return Route(_UnixConnection(self.socket_path, timeout), "", {})
        url, proxy = self.url, _proxy_for(self.url)
        host, port = _endpoint(proxy or url)
        prefix, headers = url.path.rstrip("/"), _credentials("Authorization", url)
        proxy_headers = _credentials("Proxy-Authorization", proxy) if proxy else {}
        if url.scheme == "https":
            secure = http.client.HTTPSConnection(host, port, timeout=timeout, context=tls())
            if proxy:
                secure.set_tunnel(*_endpoint(url), proxy_headers)
            return Route(secure, prefix, headers)
        plain = http.client.HTTPConnection(host, port, timeout=timeout)
        return Route(plain, self.shown if proxy else prefix, headers | proxy_headers)


def parse_addresses(text: str) -> list[Address]:
    """Reads addresses between commas. Raises ValueError, which quotes no password."""
    addresses = [_parse(part.strip()) for part in text.split(",") if part.strip()]
    if not addresses:
        raise ValueError("the list of daemons' addresses is empty")
    return addresses


def _parse(text: str) -> Address:
    if text.startswith("unix:"):
        path = text.removeprefix("unix://" if text.startswith("unix:///") else "unix:")
        if not 0 < len(os.fsencode(path)) <= _LONGEST_SOCKET_PATH:
            raise ValueError(
                f"the path of a Unix socket has 1 to {_LONGEST_SOCKET_PATH} bytes: {text}"
            )
        return Address(text, urlsplit("http://localhost"), path)
    try:
        url = _split(text)
        if url.scheme not in ("http", "https") or re.search(r"[^!-~]|[?#]", text):
            raise ValueError
    except ValueError:
        shown = text.rpartition("@")[2]
        raise ValueError(
            f"{shown!r} is not a daemon's address; write http://HOST:PORT or unix:PATH"
        ) from None
    shown = f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path.rstrip('/')}"
    return Address(shown, url)


def _split(text: str) -> SplitResult:
    url = urlsplit(text if "://" in text else f"http://{text}")
    if not url.hostname or url.port == 0:
        raise ValueError("no host, or no port")
    return url


def _endpoint(url: SplitResult) -> tuple[str, int]:
    return url.hostname or "", url.port or (443 if url.scheme == "https" else 80)


def _credentials(header: str, url: SplitResult) -> dict[str, str]:
    if not url.username:
        return {}
    pair = f"{unquote(url.username)}:{unquote(url.password or '')}"
    return {header: f"Basic {base64.b64encode(pair.encode()).decode()}"}


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _proxy_for(url: SplitResult) -> SplitResult | None:
    host, port = _endpoint(url)
    proxies = urllib.request.getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or _is_loopback(host) or urllib.request.proxy_bypass(f"{host}:{port}"):
        return None
    try:
        if (parsed := _split(proxy)).scheme == "http":
            return parsed
    except ValueError:
        pass
    raise OSError("the proxy that the environment names is not http://HOST:PORT")


class _UnixConnection(http.client.HTTPConnection):
    def __init__(self, path: str, timeout: float) -> None:
        super().__init__("localhost", timeout=timeout)
        self._path = path

    def connect(self) -> None:
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.settimeout(self.timeout)
        self.sock.connect(self._path)
