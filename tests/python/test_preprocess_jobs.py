"""Jobs that fail, are killed, are run again, share a folder, or run on a cluster."""

import os
import re
import resource
import signal
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import densefold as df
import pytest
from data_sets import command, contents, save, save_slow_set, start, stop_while_writing
from densefold import _cluster
from samples import EVT2_HEADER, evt2_words, random_events
from support import ROOT, peer

FRAMES = ["--representation", "frames", "--window", "1ms"]


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def slow_set(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return save_slow_set(tmp_path_factory.mktemp("in"))


@pytest.fixture(scope="module")
def clean_run(slow_set: Path, tmp_path_factory: pytest.TempPathFactory) -> Any:
    folder = tmp_path_factory.mktemp("clean")
    command(slow_set, "-o", folder, *FRAMES)
    return contents(folder)


@pytest.fixture(scope="module")
def client() -> Iterator[Any]:
    distributed = peer("distributed")
    sizes = {"n_workers": 2, "threads_per_worker": 1}
    quiet = {"dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with distributed.LocalCluster(**sizes, **quiet) as cluster, cluster.get_client() as client:
        yield client


def test_bad_files_are_reported_and_the_rest_go_on() -> None:
    events = random_events(600_000)
    save(Path("in/good.h5"), events[:3000])
    save(Path("in/no-sensor.h5"), events[:3000], sensor=None)
    Path("in/empty.raw").touch()
    os.mkfifo("in/pipe.raw")
    events["t"][500_000:] -= 100_000
    Path("in/jumps.raw").write_bytes(EVT2_HEADER + evt2_words(events))
    printed = command("in", "in/absent.raw", "-o", "out", *FRAMES, status=1)
    for phrase in "1 written", "5 failed", "is empty", "--sensor", "--time-jump", "not a file":
        assert phrase in printed
    assert [path.name for path in Path("out").iterdir()] == ["good"]

    with pytest.warns(df.DataWarning) as caught:
        outcomes = df.preprocess("in", "out", df.frames, window_us=1000)
    assert [each.status for each in outcomes] == ["failed", "skipped", "failed", "failed", "failed"]
    assert len(caught) == 4 and "is empty" in outcomes[0].reason


def test_repairs_and_cuts_are_told() -> None:
    events = random_events(3000)
    events["x"][5] = 99
    Path("a.raw").write_bytes(EVT2_HEADER + evt2_words(events)[:-1])
    printed = command("a.raw", "-o", "out", *FRAMES)
    assert "dropped 1 event outside the 32x24 sensor" in printed and "cut short" in printed


def test_other_results_are_overwritten_only_on_request() -> None:
    source = save(Path("a.h5"), random_events(3000))
    job = [source, "-o", "out", *FRAMES]
    command(*job)
    before = contents(Path("out"))
    other = command(*job[:-1], "2ms", status=1)
    assert "--window: 1000.0 there, 2000.0 here" in other and "--overwrite" in other
    assert "another input" in command(
        save(Path("b/a.h5"), random_events(3000, 1)), *job[1:], status=1
    )
    assert "1 skipped" in command(source.rename("b/a.h5"), *job[1:], "--overwrite")
    assert contents(Path("out")) == before

    command("b/a.h5", *job[1:], "--format", "npy", "--overwrite")
    assert Path("out/a/data.npy").exists() and not Path("out/a/data.h5").exists()
    Path("out/a/notes.txt").write_text("mine")
    assert "never overwritten" in command("b/a.h5", *job[1:], "--overwrite", status=1)
    assert Path("out/a/notes.txt").exists()


def test_damaged_results_are_made_again() -> None:
    job = [save(Path("a.h5"), random_events(3000)), "-o", "out", *FRAMES]
    command(*job)
    before = contents(Path("out"))
    os.truncate("out/a/data.h5", 100)
    assert "1 written" in command(*job)
    Path("out/a/densefold.json").write_text("[]")
    assert "without a readable densefold.json" in command(*job, status=1)
    command(*job, "--overwrite")
    assert contents(Path("out")) == before


@pytest.mark.parametrize("flags", [["--threads", 1], ["--threads", 3], ["--format", "npy"]])
def test_a_full_disk_leaves_nothing(flags: list[object]) -> None:
    save(Path("a.h5"), random_events(300_000))

    def limit() -> None:
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    printed = command("a.h5", "-o", "out", *FRAMES, *flags, status=1, preexec_fn=limit)
    assert re.search(r"cannot write \S+/out/a/data\.\w+: File too large", printed)
    assert contents(Path("out")) == {}


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM])
def test_a_killed_job_resumes(slow_set: Path, clean_run: Any, stop: int) -> None:
    out = Path("out").absolute()
    job = [slow_set, "-o", out, *FRAMES]
    process = start(*job, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    stop_while_writing([process.pid], out)
    process.send_signal(stop)
    process.communicate()
    assert process.returncode == -stop

    shown = {name: each for name, each in contents(out).items() if not name.startswith(".")}
    finished = {name for name in shown if "/" not in name}
    assert shown == {name: each for name, each in clean_run.items() if name[0] in finished}
    assert (shown == contents(out)) == (stop != signal.SIGKILL)
    assert f"{len(finished)} skipped" in command(*job)
    assert contents(out) == clean_run


@pytest.mark.parametrize("fate", ["died: Segmentation fault", "no progress for 0.5 s"])
def test_a_crash_or_a_stall_fails_one_recording(slow_set: Path, clean_run: Any, fate: str) -> None:
    out = Path("out").absolute()
    job = [slow_set, "-o", out, *FRAMES]
    process = start(*job, "--stall-timeout", "500ms" if "progress" in fate else "60s")
    worker = stop_while_writing([process.pid], out)
    if "died" in fate:
        worker.rlimit(resource.RLIMIT_CORE, (0, 0))
        worker.send_signal(signal.SIGSEGV)
        worker.resume()
    printed = "".join(process.communicate())
    assert process.returncode == 1 and fate in printed and "4 written" in printed
    assert not any(out.glob(".*"))
    command(*job)
    assert contents(out) == clean_run


def test_two_jobs_whose_locks_do_not_meet(slow_set: Path, clean_run: Any) -> None:
    out = Path("out").absolute()
    first = start(slow_set, "-o", out, *FRAMES)
    worker = stop_while_writing([first.pid], out)
    for lock in out.glob(".densefold-*/lock"):
        lock.unlink()  # The second job then takes its own, as on another machine.
    command(slow_set, "-o", out, *FRAMES)
    worker.resume()
    assert "failed" not in first.communicate()[0] and first.returncode == 0
    assert contents(out) == clean_run


def test_ctrl_c_in_python(slow_set: Path) -> None:
    out = Path("out").absolute()
    code = "import densefold as df, signal, sys; signal.signal(2, signal.default_int_handler);"
    code += "df.preprocess(*sys.argv[1:], df.frames, window_us=100)"
    process = subprocess.Popen([sys.executable, "-c", code, slow_set, out], stderr=subprocess.PIPE)
    stop_while_writing([process.pid], out)
    process.send_signal(signal.SIGINT)
    assert b"KeyboardInterrupt" in process.communicate()[1]
    assert not any(out.glob(".*")) and not (out / "4").exists()


def test_two_jobs_share_the_work(slow_set: Path, clean_run: Any) -> None:
    out = Path("out").absolute()
    first = start(slow_set, "-o", out, *FRAMES)
    worker = stop_while_writing([first.pid], out)
    second = start(slow_set, "-o", out, *FRAMES)
    lines = [second.stdout.readline() for _ in range(4)]
    assert second.poll() is None, "it waits for the recording that the first has"
    worker.resume()
    printed = "".join([*lines, second.stdout.read(), first.stdout.read()])
    assert (first.wait(), second.wait()) == (0, 0)
    assert printed.count(": written") == printed.count(": skipped") == 5
    assert contents(out) == clean_run


def test_the_command_on_a_cluster(client: Any, slow_set: Path, clean_run: Any) -> None:
    words = [sys.executable, ROOT / "python/scripts/command.py", "preprocess", slow_set]
    words += [slow_set / "absent.h5", "-o", "out", *FRAMES, "--scheduler", client.scheduler.address]
    done = subprocess.run(words, capture_output=True, text=True)
    assert done.returncode == 1 and "absent.h5" in done.stderr
    assert "5 written" in done.stdout and "1 failed" in done.stdout
    assert contents(Path("out")) == clean_run


def test_a_cluster_that_loses_a_worker(client: Any, slow_set: Path, clean_run: Any) -> None:
    out = Path("out").absolute()
    pids = list(client.run(os.getpid).values())
    with ThreadPoolExecutor() as threads:
        job = threads.submit(df.preprocess, slow_set, out, df.frames, window_us=1000, client=client)
        os.kill(stop_while_writing(pids, out).ppid(), signal.SIGKILL)
        assert [each.status in ("written", "skipped") for each in job.result()] == [True] * 5
    assert contents(out) == clean_run


def test_the_largest_go_first(capsys: pytest.CaptureFixture[str]) -> None:
    for name, count in ("a", 1000), ("b", 3000), ("c", 2000):
        save(Path(f"in/{name}.h5"), random_events(count))
    df.preprocess("in", "out", df.frames, bins=1)
    lines = capsys.readouterr().err.splitlines()
    assert [line[:8] for line in lines] == ["[1/3] b:", "[2/3] c:", "[3/3] a:", "3 record"]


def test_workers_take_the_gpus_in_turn(monkeypatch: pytest.MonkeyPatch) -> None:
    detail = "cuda:0 NVIDIA H100, 80 GiB; cuda:1 NVIDIA H100, 80 GiB"
    monkeypatch.setattr(_cluster, "backends", lambda: [df.BackendInfo("cuda", True, detail)])
    monkeypatch.setattr(_cluster, "_count_gpus", _cluster._count_gpus.__wrapped__)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", f"test-{os.getpid()}")
    monkeypatch.delenv("DENSEFOLD_BACKEND", raising=False)
    take_place, places = _cluster._place_on_machine.__wrapped__, []

    def as_a_new_worker() -> Any:
        places.append(take_place())
        return places[-1]

    monkeypatch.setattr(_cluster, "_place_on_machine", as_a_new_worker)
    chosen = [_cluster.worker_backend(name) for name in (None, "cuda", "cpu", "cuda:1", None)]
    assert chosen == ["cuda:0", "cuda:1", "cpu", "cuda:1", "cuda:0"]
    places[1][1].close()
    assert _cluster.worker_backend(None) == "cuda:1"
