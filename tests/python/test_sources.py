"""C, CUDA C and HIP sources."""

import json
import subprocess

import pytest
from servers import BUILD

import tunerd

SHIFT = """#include <stddef.h>
#include "parts/step.h"
//@autotune(STEP in [1, 2])
//@kernel shift(x: tensor<f32>[N], y: tensor<f32>[N], N: i32)
void shift(const float *x, float *y, int N) {
    for (int i = 0; i < N; i++)
        y[i] = step(x[i]);
}
"""
HEADERS = {
    "parts/step.h": '#pragma once\n#include "../base.h"\n#include <far.h>\n'
    "static float step(float x) { return x + BASE + FAR + EXTRA; }\n",
    "base.h": '#pragma once\n  #  include "parts/step.h"\n#define BASE 1\n',
    "elsewhere/far.h": "#define FAR 10\n",
}


@pytest.fixture
def folder(tmp_path):
    for path, text in HEADERS.items():
        (tmp_path / path).parent.mkdir(exist_ok=True)
        (tmp_path / path).write_text(text)
    return tmp_path


@pytest.mark.parametrize(("suffix", "language"), [("c", "c"), ("CU", "cuda"), ("hip", "hip")])
def test_a_file_brings_its_language_and_its_headers(folder, suffix, language):
    (file := folder / f"shift.{suffix}").write_text(SHIFT)
    source = tunerd.Source.read(file, include=[folder / "elsewhere"])
    assert source.language == language
    assert sorted(source.files) == ["base.h", "far.h", "parts/step.h"]


def test_tunectl_gives_the_same_id(folder, daemon, client):
    """The headers lie above the source, one has two names, and one is only in a comment."""
    (file := folder / "src/shift.c").parent.mkdir()
    (folder / "src/unused.h").write_text("int unused;")
    includes = '#include "../elsewhere/far.h"\n/*\n#include "unused.h" */\n'
    file.write_text(includes + SHIFT.replace("parts/", "../parts/"), newline="\r\n")
    source = tunerd.Source.read(file, include=[folder / "elsewhere"], options=["-DEXTRA=1"])
    assert len(source.files) == 4
    flags = ["-I", folder / "elsewhere", "-DEXTRA=1", "--json", "--server", daemon.url]
    checked = json.loads(subprocess.check_output([BUILD / "tunectl", "check", file, *flags]))
    assert client.request("POST", "/v1/check", source.members())["items"][0]["id"] == checked["id"]
