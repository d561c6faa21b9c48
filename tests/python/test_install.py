"""pip installs the package. This needs the package index, so only ./dev soak runs it."""

import os
import subprocess
import sys

import pytest
from servers import IS_SOAKING, ROOT

PROGRAM = """
import importlib.metadata, importlib.resources, sys, tunerd
assert tunerd.__file__.startswith(sys.prefix)
assert importlib.resources.files("tunerd").joinpath("py.typed").is_file()
assert importlib.resources.files("tunerd").joinpath("triton/autotuner.py").is_file()
print(*sorted({d.name for d in importlib.metadata.distributions()} - {"pip", "setuptools"}))
search = tunerd.Client().search(sys.argv[1], space={"B": [1, 2]})
print(search.run(lambda config: 1 / config["B"])["config"])
"""


@pytest.mark.skipif(not IS_SOAKING, reason="it downloads packages")
@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_it_installs_with_numpy_alone(daemon, tmp_path, origin):
    environment = os.environ | {"TUNERD_URL": daemon.url, "PYTHONPATH": ""}

    def run(*command):
        return subprocess.check_output(command, env=environment, cwd=tmp_path, text=True)

    pip = [sys.executable, "-m", "pip"]
    if origin == "wheel":
        run(*pip, "wheel", "--no-deps", ROOT / "client/python")
        (package,) = tmp_path.glob("tunerd-*-py3-none-any.whl")
    else:
        package = f"git+file://{ROOT}#subdirectory=client/python"
    run(sys.executable, "-m", "venv", "--without-pip", "venv")
    python = tmp_path / "venv/bin/python"
    run(*pip, "--python", python, "install", "--no-compile", package)
    assert run(python, "-c", PROGRAM, origin).splitlines() == ["numpy tunerd", "{'B': 2}"]
