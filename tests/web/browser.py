"""One tab of headless Chromium, driven through the DevTools protocol on a pair of pipes."""

import base64
import json
import os
import select
import subprocess
import time
from pathlib import Path
from typing import Any, TypeAlias

Json: TypeAlias = Any

PATIENCE_SECONDS = 30  # only turns a hang into a failure
KEY_CODES = {"Tab": 9, "Enter": 13, "Escape": 27, "End": 35, "Home": 36, "ArrowRight": 39}
KEY_CODES |= {"ArrowUp": 38, "ArrowDown": 40}


class Browser:
    def __init__(self, folder: Path) -> None:
        # Chromium reads descriptor 3 and writes 4. Its sandbox does not start as root.
        command = 'exec chromium-headless-shell "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1'
        flags = ["--remote-debugging-pipe", "--disable-gpu", "--disable-dev-shm-usage"]
        flags += ["--disable-background-networking", "--no-proxy-server", "--hide-scrollbars"]
        flags += [f"--user-data-dir={folder}"] + ["--no-sandbox"] * (os.geteuid() == 0)
        self.process = subprocess.Popen(
            ["sh", "-c", command, "sh", *flags], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        self.pending = b""
        self.last_id = 0
        self.session: dict[str, str] = {}
        self.errors: list[str] = []  # what the console showed
        self.requests: list[str] = []
        target = self.send("Target.createTarget", url="about:blank")
        self.session = self.send("Target.attachToTarget", flatten=True, **target)
        for domain in ("Runtime", "Log", "Network"):
            self.send(f"{domain}.enable")
        self.send("Emulation.setFocusEmulationEnabled", enabled=True)

    def close(self) -> None:
        """Chromium ends when its pipe does."""
        self.process.communicate(timeout=PATIENCE_SECONDS)

    def receive(self) -> Json:
        assert self.process.stdout
        while b"\0" not in self.pending:
            assert select.select([self.process.stdout], [], [], PATIENCE_SECONDS)[0], "no answer"
            more = os.read(self.process.stdout.fileno(), 1 << 20)
            assert more, "chromium-headless-shell has ended, or is not installed"
            self.pending += more
        message, self.pending = self.pending.split(b"\0", 1)
        return json.loads(message)

    def note(self, event: str, data: Json) -> None:
        if event == "Network.requestWillBeSent":
            self.requests.append(data["request"]["url"])
        elif event == "Log.entryAdded" and data["entry"]["level"] == "error":
            self.errors.append(data["entry"]["text"])
        elif event in ("Runtime.exceptionThrown", "Runtime.consoleAPICalled"):
            self.errors.append(json.dumps(data))

    def send(self, method: str, **params: object) -> Json:
        assert self.process.stdin
        self.last_id += 1
        request = {"id": self.last_id, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        self.process.stdin.flush()
        while (message := self.receive()).get("id") != self.last_id:
            self.note(message.get("method"), message.get("params"))
        return message.get("result", {})

    def evaluate(self, expression: str) -> Json:
        """Gives None if it throws, as it does while an element is not there yet."""
        reply = self.send(
            "Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True
        )
        return reply.get("result", {}).get("value")

    def wait(self, expression: str) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not self.evaluate(expression):
            assert time.monotonic() < deadline, f"never true: {expression}\n{self.text('body')}"
            time.sleep(0.03)

    def text(self, selector: str) -> str:
        return self.evaluate(f"{element(selector)}.innerText") or ""

    def wait_for_text(self, text: str, selector: str = "main") -> None:
        self.wait(f"{element(selector)}.innerText.includes({json.dumps(text)})")

    def wait_for_count(self, selector: str, count: int) -> None:
        self.wait(f"document.querySelectorAll({json.dumps(selector)}).length === {count}")

    def focus(self, selector: str) -> None:
        self.wait(f"{element(selector)}.focus() || {element(selector)} === document.activeElement")

    def type(self, selector: str, text: str) -> None:
        self.focus(selector)
        self.evaluate("document.activeElement.select()")
        self.send("Input.insertText", text=text)

    def press(self, *keys: str) -> None:
        for key in keys:
            event = {"key": key, "windowsVirtualKeyCode": KEY_CODES[key]}
            text = "\r" if key == "Enter" else ""
            self.send("Input.dispatchKeyEvent", type="keyDown", text=text, **event)
            self.send("Input.dispatchKeyEvent", type="keyUp", **event)

    def drag(self, selector: str, start: float, end: float) -> None:
        """Down the middle of an element, between those shares of its height."""
        self.evaluate(f"{element(selector)}.scrollIntoView({{block: 'center'}})")
        box = self.evaluate(f"{element(selector)}.getBoundingClientRect().toJSON()")
        for kind, share in (("mousePressed", start), ("mouseMoved", end), ("mouseReleased", end)):
            place = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] * share}
            self.send("Input.dispatchMouseEvent", type=kind, button="left", **place)

    def photograph(self, path: Path) -> None:
        self.evaluate("new Promise((resolve) => setTimeout(resolve, 300))")
        picture = self.send("Page.captureScreenshot")
        path.write_bytes(base64.b64decode(picture["data"]))

    def resize(self, width: int, height: int = 900) -> None:
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.send("Emulation.setDeviceMetricsOverride", **size)

    def prefer(self, scheme: str) -> None:
        feature = {"name": "prefers-color-scheme", "value": scheme}
        self.send("Emulation.setEmulatedMedia", features=[feature])


def element(selector: str) -> str:
    return f"document.querySelector({json.dumps(selector)})"
