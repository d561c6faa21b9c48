"""A real daemon on a temporary store, and a gateway to put before it."""

import contextlib
import http.client
import http.server
import os
import re
import signal
import socket
import subprocess
import threading
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TUNERD_TEST_BUILD", ROOT / "build"))
IS_SOAKING = int(os.environ.get("TUNERD_TEST_SCALE", 1)) > 1


class Daemon:
    def __init__(self, folder, *flags, env=None):
        self.log = Path(folder) / "log"
        command = [BUILD / "tunerd", "--listen", "127.0.0.1:0", "--store", f"{folder}/store.db"]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [*command, *flags], stderr=log, env=os.environ | (env or {})
            )
        deadline = time.monotonic() + 60
        while not (found := re.search(r"listening on (.+)\n", self.log.read_text())):
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise RuntimeError(self.log.read_text())
            time.sleep(0.01)
        self.url = found[1]

    def kill(self):
        self.process.kill()
        self.process.wait()

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)
        os.waitpid(self.process.pid, os.WUNTRACED)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.send_signal(signal.SIGCONT)
        self.process.terminate()
        self.process.wait()


@contextlib.contextmanager
def dead_address():
    """A port that is ours, and where nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


class Gateway(http.server.ThreadingHTTPServer):
    """Passes requests on and notes them. `script` has (status, headers, body) to answer first."""

    def __init__(self, daemon_url, script=()):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.target = daemon_url.removeprefix("http://")
        self.script, self.requests = list(script), []
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.005,)).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Relay(http.server.BaseHTTPRequestHandler):
    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.path, self.headers))
        status, headers, reply = self.server.script.pop(0) if self.server.script else self.ask(body)
        self.send_response(status)
        for name, value in ({"Content-Length": len(reply)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply)

    do_GET = do_POST = do_DELETE = relay

    def ask(self, body):
        with contextlib.closing(http.client.HTTPConnection(self.server.target)) as connection:
            connection.request(self.command, self.path[self.path.index("/v1/") :], body or None)
            response = connection.getresponse()
            return response.status, {}, response.read()

    def log_message(self, *_):
        pass
