"""Which GPU a kernel is about to run on, and what compiles for it.

Triton knows only the architecture, under which an H100 PCIe, an H200 and a slice of either are
all the same.
"""

import contextlib
import ctypes
import fcntl
import functools
import os
import platform
import re
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import triton

from ..errors import Error
from .naming import digest

# From cuda.h.
_MULTIPROCESSOR_COUNT, _CAPABILITY_MAJOR, _CAPABILITY_MINOR = 16, 75, 76


@dataclass(frozen=True)
class Device:
    model: str  # equal for devices that perform alike
    driver: str
    uuid: str | None


def is_interpreting() -> bool:
    knobs = getattr(triton, "knobs", None)
    return bool(knobs.runtime.interpret) if knobs else os.getenv("TRITON_INTERPRET") == "1"


def current() -> Device:
    if is_interpreting():
        return Device(_slug("interpreter", platform.machine()), "", None)
    index: int = triton.runtime.driver.active.get_current_device()
    return _visible()[index]


def has_several_models() -> bool:
    return not is_interpreting() and len({device.model for device in _visible()}) > 1


def environment(device: Device) -> str:
    """The versions that decide a kernel's speed. Two builds of one version of Triton differ."""
    if is_interpreting():
        return f"triton {triton.__version__}"
    from triton._C.libtriton import get_cache_invalidating_env_vars
    from triton.compiler import compiler
    from triton.runtime import cache

    target = triton.runtime.driver.active.get_current_target()
    build = digest(
        (cache if hasattr(cache, "triton_key") else compiler).triton_key(),
        compiler.make_backend(target).hash(),
        sorted(get_cache_invalidating_env_vars().items()),
    )
    return f"triton {triton.__version__} ({build}), {device.driver}"


@functools.cache
def _visible() -> list[Device]:
    driver = triton.runtime.driver.active
    target = driver.get_current_target()
    if target.backend == "cuda":
        return cuda_devices()
    interface = driver.get_device_interface() if hasattr(driver, "get_device_interface") else None
    if interface is None or not hasattr(interface, "get_device_properties"):
        return [Device(_slug(target.backend, target.arch), target.backend, None)]
    import torch

    version = f"{target.backend} {torch.version.hip or torch.__version__}"
    return [
        torch_device(interface.get_device_properties(index), version)
        for index in range(interface.device_count())
    ]


def cuda_devices() -> list[Device]:
    """Asks the driver, since Triton runs on NVIDIA GPUs without PyTorch. It makes no context."""
    library = ctypes.CDLL("libcuda.so.1")

    def call(function: str, *arguments: Any) -> None:
        if status := library[function](*arguments):
            raise Error(f"{function} failed with CUDA error {status}")

    def ask(function: str, *arguments: int, kind: Any = ctypes.c_int) -> int:
        answer = kind()
        call(function, ctypes.byref(answer), *arguments)
        return int(answer.value)

    def describe(handle: int) -> Device:
        name, uuid = ctypes.create_string_buffer(256), ctypes.create_string_buffer(16)
        call("cuDeviceGetName", name, len(name), handle)
        call("cuDeviceGetUuid_v2", uuid, handle)
        units, major, minor = (
            ask("cuDeviceGetAttribute", attribute, handle)
            for attribute in (_MULTIPROCESSOR_COUNT, _CAPABILITY_MAJOR, _CAPABILITY_MINOR)
        )
        memory = ask("cuDeviceTotalMem_v2", handle, kind=ctypes.c_size_t)
        model = _model(name.value.decode(errors="replace"), f"sm{major}{minor}", units, memory)
        return Device(model, f"cuda {ask('cuDriverGetVersion')}", uuid.raw.hex())

    call("cuInit", 0)
    return [describe(ask("cuDeviceGet", index)) for index in range(ask("cuDeviceGetCount"))]


def torch_device(properties: Any, driver: str, pci: Path = Path("/sys/bus/pci/devices")) -> Device:
    """An AMD GPU's name depends on the container's libdrm, so its PCI id is used if it is known."""
    try:
        place = properties.pci_domain_id, properties.pci_bus_id, properties.pci_device_id
        folder = pci / "{:04x}:{:02x}:{:02x}.0".format(*place)
        ids = [int((folder / file).read_text(), 16) for file in ("vendor", "device")]
        name = "pci {:04x} {:04x}".format(*ids)
    except (AttributeError, OSError, ValueError):
        name = properties.name
    arch = getattr(properties, "gcnArchName", "")
    units = getattr(properties, "multi_processor_count", 0)
    uuid = getattr(properties, "uuid", None)
    return Device(_model(name, arch, units, properties.total_memory), driver, uuid and str(uuid))


def _model(name: str, arch: str, units: int, memory_bytes: int) -> str:
    return _slug(name, arch.partition(":")[0], f"{units}u", f"{round(memory_bytes / 2**30)}g")


def _slug(*words: object) -> str:
    return "-".join(re.findall("[a-z0-9]+", " ".join(map(str, words)).lower()))


_held: set[tuple[int, str]] = set()


@contextlib.contextmanager
def timing_alone(device: Device, patience: float) -> Iterator[None]:
    """Takes turns with this machine's other tuning processes, which would distort the times.

    It goes ahead without the lock after `patience` seconds, or if the file cannot be had.
    """
    holder = (os.getpid(), device.uuid or "")
    with contextlib.ExitStack() as stack:
        if device.uuid and holder not in _held:  # a hook may launch another tuned kernel
            _held.add(holder)
            stack.callback(_held.discard, holder)
            with contextlib.suppress(OSError):
                descriptor = _open_lock(device.uuid)
                stack.callback(os.close, descriptor)
                _lock(descriptor, time.monotonic() + patience)
                # Closing is not enough once a child has inherited the descriptor.
                stack.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)
        yield


def _open_lock(uuid: str) -> int:
    path = os.path.join(tempfile.gettempdir(), f"tunerd-gpu-{_slug(uuid)}.lock")
    flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
    try:
        return os.open(path, flags)  # O_CREAT is refused on another user's file in /tmp
    except FileNotFoundError:
        return os.open(path, flags | os.O_CREAT, 0o644)


def _lock(descriptor: int, deadline: float) -> None:
    while True:
        try:
            return fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if time.monotonic() >= deadline:
                raise
            time.sleep(0.01)
