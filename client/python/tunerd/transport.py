"""HTTP to whichever of several daemons answers.

Each request has a connection of its own, so threads and forked children share no socket and need
no lock. A failover may send a request twice, which only a forced job or a new token would show.
"""

import contextlib
import http.client
import json
import math
import os
import re
import ssl
import time
from collections.abc import Sequence
from typing import Any

from ._version import __version__
from .address import Address, parse_addresses
from .documents import Document, encode
from .errors import ApiError, Unreachable

DEFAULT_URL = "http://127.0.0.1:7150"

Body = Sequence[bytes | memoryview]


class Transport:
    def __init__(
        self,
        url: str | Sequence[str] | None,
        token: str | None,
        ca_file: str | os.PathLike[str] | None,
        timeout: float,
    ) -> None:
        if not 0 < timeout < math.inf:
            raise ValueError(f"timeout must be a positive number of seconds, not {timeout}")
        if url is None:
            url = os.environ.get("TUNERD_URL") or DEFAULT_URL
        self.addresses = parse_addresses(url if isinstance(url, str) else ",".join(url))
        self.timeout = timeout
        self._token = _word("token", os.environ.get("TUNERD_TOKEN", "") if token is None else token)
        self._project = _word("project", os.environ.get("TUNERD_PROJECT", ""))
        self._ca_file = ca_file or os.environ.get("TUNERD_CA_FILE") or None
        self._tls: ssl.SSLContext | None = None
        self._preferred = 0

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_tls": None}

    def call(self, method: str, path: str, body: object = None, wait: float = 0) -> Document:
        """Sends JSON and gives JSON. The daemon may work for `wait` seconds before it answers."""
        parts = [] if body is None else [encode(body)]
        return self.send_for_document(method, path, parts, "application/json", wait)

    def send_for_document(
        self, method: str, path: str, body: Body, body_type: str, wait: float = 0
    ) -> Document:
        reply: Document = self._send(method, path, body, body_type, wait, wants_json=True)
        return reply

    def fetch(self, path: str) -> bytes:
        reply: bytes = self._send("GET", path, [], "", 0, wants_json=False)
        return reply

    def _send(
        self, method: str, path: str, body: Body, body_type: str, wait: float, wants_json: bool
    ) -> Any:
        """Tries each address, from the one that last served. A 503 is waited out for a while."""
        deadline = time.monotonic() + self.timeout
        count = len(self.addresses)
        while True:
            causes, busy, first = [], None, self._preferred
            for index in (i % count for i in range(first, first + count)):
                address = self.addresses[index]
                try:
                    response, data = self._exchange(address, method, path, body, body_type, wait)
                    if response.status != 503:
                        self._preferred = index
                    return _interpret(response, data, wants_json)
                except ApiError as error:
                    if error.status != 503:
                        raise
                    busy = error
                except (OSError, http.client.HTTPException, UnicodeError) as error:
                    causes.append(f"{address.shown}: {_cause(error)}")
            if not busy:
                raise Unreachable(f"cannot reach a daemon at {'; nor at '.join(causes)}")
            if busy.retry_after is None or time.monotonic() + busy.retry_after >= deadline:
                raise busy
            time.sleep(max(busy.retry_after, 0.05))

    def _exchange(
        self, address: Address, method: str, path: str, body: Body, body_type: str, wait: float
    ) -> tuple[http.client.HTTPResponse, bytes]:
        route = address.route(self.timeout, self._tls_context)
        headers = route.headers | {"User-Agent": f"tunerd-python/{__version__}"}
        if self._token:
            headers["Authorization"] = f"Bearer {self._token}"
        if self._project:
            headers["Tunerd-Project"] = self._project
        if body:
            headers |= {"Content-Type": body_type, "Content-Length": str(sum(map(len, body)))}
        with contextlib.closing(route.connection) as connection:
            connection.connect()
            # The daemon refuses a body that is too large before reading it, and says why.
            with contextlib.suppress(BrokenPipeError, ConnectionResetError, ssl.SSLEOFError):
                connection.request(method, route.prefix + path, body or None, headers)
            connection.sock.settimeout(self.timeout + wait)
            with connection.getresponse() as response:
                return response, response.read()

    def _tls_context(self) -> ssl.SSLContext:
        if not self._tls:
            try:
                self._tls = ssl.create_default_context(cafile=self._ca_file)
            except OSError as error:
                raise OSError(f"cannot use the CA file {self._ca_file}: {_cause(error)}") from None
        return self._tls


def _word(what: str, text: str) -> str:
    if re.search(r"[^!-~]", text.strip()):
        raise ValueError(f"the {what} has a space or a character that is not printable ASCII")
    return text.strip()


def _cause(error: Exception) -> str:
    if isinstance(error, TimeoutError):
        return "it does not answer"
    if isinstance(error, http.client.BadStatusLine) and not isinstance(error, OSError):
        return "it does not speak HTTP"
    return getattr(error, "strerror", None) or str(error) or type(error).__name__


def _interpret(response: http.client.HTTPResponse, data: bytes, wants_json: bool) -> Any:
    """What is not tunerd's answer counts as no answer: a gateway's 404 is not a cache miss."""
    succeeded = 200 <= response.status < 300
    if succeeded and not wants_json:
        return data
    try:
        document = {} if response.status == 204 else json.loads(data)
    except ValueError:
        document = None
    if not isinstance(document, dict) or not (succeeded or isinstance(document.get("code"), str)):
        raise http.client.HTTPException(f"it answers HTTP {response.status}, not as tunerd does")
    if succeeded:
        return document
    delay = response.getheader("Retry-After", "")
    raise ApiError(response.status, document, float(delay) if delay.isdecimal() else None)
