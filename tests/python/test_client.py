"""The client's calls, against a real daemon."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from servers import Daemon

import tunerd

SCALE = """
@autotune(STEP in [16, 32])
kernel scale<E in [f16, f32]>(X: tensor<E>[M, N], Y: tensor<E>[M, N], by: f32) {
  Y[ctx.block.x :+ 1, ctx.block.y * STEP :+ STEP] =
      X[ctx.block.x :+ 1, ctx.block.y * STEP :+ STEP] * by
}
"""
X = np.arange(6 * 20, dtype=np.float32).reshape(6, 20)


def test_the_package_has_the_daemons_version(client):
    assert client.request("GET", "/healthz")["version"] == tunerd.__version__


def test_tune_takes_the_shape_from_arrays_and_best_finds_the_result(client, tmp_path):
    file, key = tmp_path / "scale.tile", {"types": {"E": "f32"}}
    file.write_bytes(b"\xef\xbb\xbf" + SCALE.replace("\n", "\r\n").encode())
    assert client.best(file, {"M": 6, "N": 20}, **key) is None
    request = {"inputs": {"X": X}, "args": {"by": np.float32(3)}, "budget": {"trials": 1}}
    result = client.tune(SCALE, expect={"Y": 3 * X}, **request)
    assert result["shape"] == {"M": 6, "N": 20} and result["verified"]
    for kernel in (file, str(file), SCALE, tunerd.Source(SCALE), "scale", result["kernel"]):
        assert client.best(kernel, {"N": np.int64(20), "M": 6}, **key)["job"] == result["job"]
    assert client.best("scale", {"M": 7, "N": 20}, **key) is None
    assert client.best("scale", {"M": 7, "N": 20}, nearest=True, **key)["match"] == "nearest"
    assert client.best("scale", result["shape"], as_of=result["revision"] - 1, **key) is None
    assert client.submit("scale", expect={"Y": 3 * X}, **request)["cached"]
    with pytest.raises(tunerd.JobFailed, match="where expect has"):
        client.tune(SCALE, expect={"Y": 4 * X}, **request)


@pytest.mark.parametrize(
    "x", [X, X.T, X[::2, ::-3], X.astype(">f4"), X.astype("f2")], ids=lambda x: x.dtype.str
)
def test_run_takes_arrays_in_any_layout(client, x):
    run = client.run(SCALE, {"X": x}, args={"by": 2}, device="interp", config={"STEP": 32})
    np.testing.assert_array_equal(run["Y"], 2 * x)
    assert run["Y"].dtype.name == x.dtype.name and run.config == {"STEP": 32}


def test_a_number_fills_a_tensor(client):
    problem = {"shape": {"M": 1, "N": 3}, "types": {"E": "f32"}, "device": "interp"}
    assert client.run(SCALE, {"X": 1.5}, **problem)["Y"].tolist() == [[1.5] * 3]


def test_mistakes_are_named(client):
    with pytest.raises(tunerd.ApiError) as raised:
        client.tune(SCALE.replace("* by", "* bye"), {"M": 1, "N": 1})
    error = pickle.loads(pickle.dumps(raised.value))
    assert (error.status, error.code, error.diagnostics[0]["line"]) == (422, "compile_error", 5)
    with pytest.raises(tunerd.ApiError, match="budgett"):
        client.tune(SCALE, inputs={"X": X}, budgett={})
    with pytest.raises(ValueError, match="X has 2 dimensions, and its array has 1"):
        client.run(SCALE, {"X": X[0]})
    with pytest.raises(TypeError, match="X has the dtype complex64"):
        client.run(SCALE, {"X": X.astype("c8")})
    with pytest.raises(ValueError, match="scale, other; pick one"):
        client.best(SCALE + SCALE.replace("scale", "other"))
    with pytest.raises(FileNotFoundError):
        client.best("absent.cu")


def test_an_array_past_the_limit_is_refused_with_the_reason(tmp_path):
    with Daemon(tmp_path, "--devices", "none", "--max-blob-size", "1K") as daemon:
        with pytest.raises(tunerd.ApiError) as raised:
            tunerd.Client(daemon.url).run(SCALE, {"X": np.zeros((2048, 4096), "f4")})
        assert raised.value.code == "too_large"


def test_threads_share_a_search_and_the_next_finds_it_cached(client):
    measured = []

    def measure(config):
        measured.append((config["B"], config["order"]))
        if config["B"] == 8:
            raise RuntimeError("too wide \0 \udc80")
        return np.array([1, 1.1, 0.9]) * (9 - config["B"]) * (1 + (config["order"] == "col"))

    def search(_=None):
        space = {"B": np.arange(1, 9), "order": ("col", "row")}
        return client.search("a/b & ü", {"M": 8}, space=space, require=["M % B == 0"], device="x")

    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda joined: joined.run(measure), pool.map(search, range(3))))
    assert [result["config"] for result in results] == [{"B": 4, "order": "row"}] * 3
    assert len(measured) == len(set(measured)) == 8
    assert search().job["cached"] and list(search()) == []
    assert client.best("a/b & ü", {"M": 8}, device="x")["time_ms"] == 5
    trials = list(client.items(f"/v1/jobs/{results[0]['job']}/trials", limit=3))
    assert len(trials) == 8 and sum("too wide" in (t["reason"] or "") for t in trials) == 2


def test_a_search_ends_without_a_result_in_three_ways(client):
    search = client.search("hopeless", configs=[{"B": 1}, {"B": 2}])
    with pytest.raises(TimeoutError, match=search.job["id"]):
        client.wait(search.job["id"], timeout=0.01)
    with pytest.raises(tunerd.JobFailed, match="not finite"):
        search.run(lambda config: float("inf"))
    search = client.search("hopeless", configs=[{"B": 1}, {"B": 2}])
    search.cancel()
    with pytest.raises(tunerd.JobCancelled):
        search.result()


def test_one_result_cannot_be_asked_of_all_devices(client):
    with pytest.raises(ValueError, match="several jobs"):
        client.tune("any", device="all")
