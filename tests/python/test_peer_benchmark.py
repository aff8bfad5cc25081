"""bench/peers, at toy sizes."""

import argparse
import dataclasses
import importlib
import json
import os
import subprocess
import sys
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pytest
from support import ROOT, data_path, peer

TOOL = ROOT / "bench/peers"
TOY = argparse.Namespace(sample=None, recording=None, events=5000, seconds=0)


@pytest.fixture
def tool(monkeypatch: pytest.MonkeyPatch) -> Any:
    monkeypatch.syspath_prepend(TOOL)
    names = ("comparison", "contest", "environment", "event_sources")
    return SimpleNamespace(**{name: importlib.import_module(name) for name in names})


def workload(tool: Any, name: str) -> Any:
    return next(work for work in tool.comparison.WORKLOADS if work.name == name)


def run_tool(*flags: Any) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, TOOL, "--no-install", *flags]
    return subprocess.run(command, capture_output=True, text=True)


def test_a_run_and_its_redrawing(tmp_path: Path) -> None:
    peer("matplotlib")
    first, second = tmp_path / "first", tmp_path / "second"
    recording = data_path("recordings/nmnist.bin")
    choice = ["--workloads", "stream/frames", "fold/16x8", "--contenders", "*-cpu", "*-lmcache"]
    size = ["--recording", recording, "--events", "1e4", "--seconds", "0"]
    done = run_tool(*choice, *size, "--output", first)
    assert done.returncode == 0, done.stderr

    frames, fold = json.loads((first / "peers.json").read_text())["workloads"]
    assert (frames["count"], fold["count"]) == (10_000, 16 * 8 * 8)
    for [entry] in (frames["entries"], fold["entries"]):
        assert (entry["status"], entry["finding"]) == ("timed", "exact")
    assert "| densefold cpu |" in done.stdout
    assert str(recording.parent) not in (first / "peers.json").read_text()

    assert run_tool("--redraw", first / "peers.json", "--output", second).returncode == 0
    for name in ("peers.json", "peers.md", "peers.png"):
        assert (second / name).read_bytes() == (first / name).read_bytes()


def test_the_managed_engine_needs_its_flag() -> None:
    assert "evlib-gpu" not in run_tool("--list").stdout
    assert "evlib-gpu" in run_tool("--list", "--risk-managed").stdout
    assert run_tool("--list", "--contenders", "evlib-gpu").returncode == 2


@pytest.mark.parametrize(
    "name",
    [
        *("sample/voxel_grid", "sample/frames", "sample/time_surfaces"),
        *("model/rvt_halved", "model/hats", "filter/denoise", "filter/time_reversal"),
        *("fold/16x8", "fold/16x8-rows"),
    ],
)
def test_contenders_agree_with_the_definition(tool: Any, name: str) -> None:
    work = workload(tool, name)
    job = work.make(TOY)
    for contender in work.contenders:
        # evlib is too large to install for this.
        if contender.start is None and "evlib" not in contender.packages:
            for module in contender.imports:
                peer(module)
            result = contender.to_array(contender.prepare(job.input)())
            is_right, finding = tool.contest.compare(result, job, contender.name)
            assert is_right, (contender.name, finding)


@pytest.mark.parametrize(
    "name", ["aedat2", "aedat3", "nmnist", "npz-stored", "npz-deflated", "text"]
)
def test_readers_give_what_was_written(tool: Any, name: str) -> None:
    work = workload(tool, f"read/{name}")
    job = work.make(argparse.Namespace(recording=None, events=25_001))
    for contender in work.contenders:
        if contender.name in ("densefold", "numpy", "polars"):
            result = contender.to_array(contender.prepare(job.input)())
            assert tool.contest.compare(result, job, contender.name) == (True, "exact")


def test_a_trace_is_replayed_for_every_contender(tool: Any, tmp_path: Path) -> None:
    requests = [list(range(12)), [], [*range(10), 20]]
    trace = tmp_path / "trace.jsonl"
    trace.write_text("".join(json.dumps({"hash_ids": ids}) + "\n" for ids in requests))
    work = workload(tool, "fold/traffic")
    job = work.make(argparse.Namespace(trace=trace))
    assert job.expected[2 + 12 * 64] == 10
    for contender in work.contenders:
        peer(contender.imports[0])
        result = contender.to_array(contender.prepare(job.input)())
        assert tool.contest.compare(result, job, contender.name) == (True, "exact")


def test_only_a_right_result_is_timed(tool: Any, monkeypatch: pytest.MonkeyPatch) -> None:
    def contender(name: str, function: Any, **options: Any) -> Any:
        return tool.contest.Contender(name, name, partial(partial, function), **options)

    contenders = [
        contender("right", np.arange),
        contender("wrong", np.ones),
        contender("raises", len),
        contender("dies", os._exit),
        contender("absent", np.arange, imports=["absent"]),
        contender("broken", np.arange, imports=["absent"], packages=["broken"]),
    ]
    job = tool.contest.Job(3, np.arange(3), count=3, description="")
    work = tool.contest.Workload("toy/toy", "", "events", lambda _: job, contenders)
    monkeypatch.setattr(tool.environment, "failed_installs", lambda: {"broken": "no wheel"})
    ballast = np.ones(2**28, np.uint8)
    entries = tool.comparison.run_workload(work, TOY, {})["entries"]

    assert [(entry["status"], entry["finding"]) for entry in entries] == [
        ("timed", "exact"),
        ("wrong", "2 of 3 values differ"),
        ("failed", "TypeError: object of type 'int' has no len()"),
        ("failed", "its process ended with status 3."),
        ("unavailable", "cannot import absent: No module named 'absent'"),
        ("would not install", "broken: no wheel"),
    ]
    assert 0 < entries[0]["peak_bytes"] < ballast.nbytes  # Its own, and not its parent's.


def test_comparing(tool: Any) -> None:
    job = tool.contest.Job(None, np.array([0.0, 1000.0]), 2, "", tolerance=1e-9)
    lenient = dataclasses.replace(job, leeway={"quirky": tool.contest.Leeway(1, "a quirk")})

    def passes(values: list[float], job: Any = job, name: str = "quirky") -> Any:
        return tool.contest.compare(np.array(values), job, name)[0]

    assert passes([1e-10, 1000 + 1e-7])
    assert not any(map(passes, ([1e-8, 1000], [np.nan, 1000], [0])))
    assert passes([1, 1000], lenient)
    assert not passes([2**60 + 1], tool.contest.Job(None, np.array([2**60]), 1, ""))
    assert not passes([1, 1], lenient)
    assert not passes([1, 1000], lenient, "another")


def test_nmnist_is_read_as_tonic_reads_it(tool: Any) -> None:
    path = data_path("recordings/nmnist.bin")
    events, *sensor, _ = tool.event_sources.sample(path)
    assert sensor == [34, 34]
    assert np.array_equal(events, peer("tonic.io").read_mnist_file(str(path), events.dtype))
