"""The command on a GPU: the street recording gives the tensors that it gives on the CPU."""

import json
import subprocess
import time

import densefold as df
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import data_path, program, require_gpu

VOXEL = ["voxel", "--bins", "5"]


@pytest.fixture
def street():
    require_gpu()
    return data_path("recordings/gen41_dense.evt3.raw")


def densefold(*arguments):
    return subprocess.run([program(), *arguments], stdout=subprocess.PIPE, check=True).stdout


def expect_as_cpu(folder, arguments, backend):
    """Returns the name of the backend that did the work."""
    densefold(*arguments, "--backend", "cpu", "-o", folder / "cpu.npy")
    report = densefold(*arguments, "--backend", backend, "-o", folder / "gpu.npy", "--report")
    expected = np.load(folder / "cpu.npy")
    assert expected.any()
    assert_array_equal(np.load(folder / "gpu.npy"), expected, strict=True)
    return json.loads(report)["backend"]


def test_voxel(street, tmp_path):
    assert expect_as_cpu(tmp_path, [*VOXEL, street], "cuda") == "cuda"


def test_rvts_histograms_of_denoised_windows(street, tmp_path):
    flags = ["--convention", "rvt", "--halve", "--window", "5ms", "--denoise", "1ms"]
    assert expect_as_cpu(tmp_path, ["histogram", street, *flags], "cuda") == "cuda"


def test_a_runner(street, tmp_path):
    assert "cuda" in expect_as_cpu(tmp_path, [*VOXEL, street], "runner:cuda")


def test_serve(street, tmp_path):
    socket = tmp_path / "socket"
    with subprocess.Popen([program(), "serve", "--socket", socket, "--backend", "cuda"]) as server:
        try:
            while not socket.exists() and server.poll() is None:
                time.sleep(0.05)
            assert "cuda" in expect_as_cpu(tmp_path, [*VOXEL, street], f"unix:{socket}")
        finally:
            server.terminate()
    assert server.returncode == 0


@pytest.mark.parametrize("operation", ["voxel", "fold"])
def test_bench(street, operation):
    """It checks its own results against the reference."""
    small = ["--size", "20000", "--sensor", "128x72"] if operation == "voxel" else []
    flags = ["--backend", "cuda", "--data", "host,pinned,device", "--warmup", "0", "--iters", "1"]
    results = json.loads(densefold("bench", operation, *small, *flags, "--json"))["results"]
    assert [(each["ran_on"], each["failures"]) for each in results] == [("cuda", 0)] * 3


def test_preprocess(street, tmp_path):
    flags = ["--representation", "frames", "--window", "5ms", "--format", "npy"]
    densefold("preprocess", street, "-o", tmp_path / "made", *flags, "--backend", "cuda")
    (made,) = (tmp_path / "made").rglob("data.npy")
    expected = df.frames(df.read(street), window_us=5000, backend="cpu")
    assert_array_equal(np.load(made), expected, strict=True)
