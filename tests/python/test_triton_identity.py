"""What makes two kernels, or two GPUs, the same."""

import ctypes
import multiprocessing
import os
import re
import runpy
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from types import SimpleNamespace

import pytest
import triton
from servers import BUILD, IS_SOAKING
from tensors import WITH_TORCH

import tunerd
from tunerd.triton import device, naming

MODULE = """
import triton
import triton.language as tl

SCALE = tl.constexpr(2)
unused = n = 1

@triton.jit
def helper(x):
    return x * SCALE

@triton.heuristics({"EVEN": lambda args: args["n"] % 2 == 0})
@triton.jit
def kernel(x, n, EVEN: tl.constexpr):
    tl.store(x, helper(n) + 1)
"""


@pytest.mark.parametrize("interpreted", [True, False])
def test_a_kernels_version_follows_its_meaning(tmp_path, interpreted):
    def version(old="", new=""):
        assert old in MODULE
        path = tmp_path / f"{len(os.listdir(tmp_path))}.py"
        path.write_text(MODULE.replace(old, new))
        with triton.knobs.runtime.scope():
            triton.knobs.runtime.interpret = interpreted
            return naming.kernel_version(runpy.run_path(str(path))["kernel"])

    same = [("\nSCALE", "\n\n\nSCALE"), (" + 1)", "+1)  # why"), ("n = 1", "n = 2")]
    other = [("+ 1", "+ 2"), ("x * S", "x + S"), ("constexpr(2)", "constexpr(3)"), ("% 2", "% 4")]
    assert {version(*edit) for edit in same} == {version()}
    assert len({version(), *(version(*edit) for edit in other)}) == 5


def on_the_stand_in_driver():
    os.environ["EMULATED_GPUS"] = "sm_80,sm_80,sm_90"
    ctypes.CDLL(BUILD / "emulator/libcuda.so.1")
    return device.cuda_devices()


def test_nvidia_gpus_are_told_apart_by_the_driver():
    if b"libasan" in (BUILD / "emulator/libcuda.so.1").read_bytes():
        pytest.skip("Python cannot load a driver that was built with the sanitizers")
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as child:
        gpus = child.submit(on_the_stand_in_driver).result()
    assert gpus[0].model == gpus[1].model != gpus[2].model
    assert re.fullmatch(r"emulated-.*-sm90-\d+u-\d+g", gpus[2].model)
    assert len({gpu.uuid for gpu in gpus}) == 3 and re.fullmatch(r"cuda \d{5}", gpus[0].driver)


def test_an_amd_gpu_goes_by_its_part_and_not_by_its_name(tmp_path):
    for bus, part in ((1, "0x74a1\n"), (2, "0x74a5\n")):
        (folder := tmp_path / f"0000:0{bus}:00.0").mkdir()
        (folder / "vendor").write_text("0x1002\n")
        (folder / "device").write_text(part)

    def model(**changes):
        place = {"pci_domain_id": 0, "pci_bus_id": 1, "pci_device_id": 0}
        size = {"multi_processor_count": 304, "total_memory": 192 * 2**30 - 2**24}
        properties = {"name": "MI300X", "gcnArchName": "gfx942:xnack-"} | place | size | changes
        return device.torch_device(SimpleNamespace(**properties), "hip", tmp_path).model

    assert model() == model(name="AMD Radeon Graphics") == "pci-1002-74a1-gfx942-304u-192g"
    assert model(pci_bus_id=2) != model() != model(multi_processor_count=38)
    assert model(pci_bus_id=3) == "mi300x-gfx942-304u-192g"


def test_the_environment_has_the_compilers_settings(monkeypatch):
    target = triton.backends.compiler.GPUTarget("cuda", 90, 32)
    driver = SimpleNamespace(get_current_target=lambda: target)
    monkeypatch.setattr(triton.runtime.driver, "_active", driver)
    monkeypatch.setattr(device, "is_interpreting", lambda: False)
    # The real one hashes hundreds of megabytes.
    build = ["a"]
    monkeypatch.setattr(triton.runtime.cache, "triton_key", lambda: build[0])
    gpu = device.Device("h100", "cuda 12040", None)
    seen = [device.environment(gpu), device.environment(device.Device("h100", "cuda 13000", None))]
    build[0] = "b"
    seen.append(device.environment(gpu))
    monkeypatch.setenv("DISABLE_LLVM_OPT", "1")
    seen.append(device.environment(gpu))
    assert len(set(seen)) == 4 and seen[-1] == device.environment(gpu)


# The stand-in lacks some functions that Triton links to, and cannot run a cubin.
ON_TRITONS_DRIVER = """
import os, sys
sys.setdlopenflags(os.RTLD_LAZY)
import kernels, triton
kernels.double.run = lambda *args, **kwargs: None
tuned = kernels.Tuned(do_bench=lambda launch, quantiles: 1)
for index in (0, 1, 2, 0):
    triton.runtime.driver.active.set_current_device(index)
    tuned.kernel[1,](None, None, 8)
"""


@pytest.mark.skipif(
    not IS_SOAKING or WITH_TORCH, reason="Triton builds its driver, and hashes itself"
)
def test_tritons_own_cuda_driver_leads_to_one_search_for_each_model(own_daemon, tmp_path):
    environment = os.environ | {
        "TRITON_INTERPRET": "0",
        "TRITON_CACHE_DIR": str(tmp_path),
        "TMPDIR": str(tmp_path),
        "TUNERD_URL": own_daemon.url,
        "LD_LIBRARY_PATH": str(BUILD / "emulator"),
        "EMULATED_GPUS": "sm_80,sm_90,sm_80",
    }
    subprocess.run([sys.executable, "-B", "-c", ON_TRITONS_DRIVER], env=environment, check=True)
    hopper, ampere = tunerd.Client(own_daemon.url).items("/v1/jobs")
    assert "-sm90-" in hopper["device"] and "-sm80-" in ampere["device"]
    assert re.fullmatch(r"triton \S+ \(\w+\), cuda \d+", hopper["result"]["environment"])
