"""Runs the samples of the README and of docs/. tests/manual has those in C++."""

import os
import platform
import re
import subprocess
import sys
from pathlib import Path

import densefold as df
import numpy as np
import pytest
from data_sets import PROGRAM, h5py, save
from samples import random_events
from support import ROOT, data_path, peer
from test_replay import GEMMA_3_27B, saved

PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]

# A local cluster stands in for Slurm.
JOB_QUEUE = """
from distributed import LocalCluster

class SLURMCluster(LocalCluster):
    def __init__(self, *, cores, processes, memory, walltime):
        super().__init__(n_workers=1, processes=False, dashboard_address=None)

    def scale(self, n=None, jobs=None):
        super().scale(1 if n is None else n)
"""
TRAINING = """
import os, time, densefold as df
while not os.path.exists(os.environ["DENSEFOLD_BACKEND"].removeprefix("unix:")):
    time.sleep(0.01)
df.frames(df.read("street.raw"), bins=1)
assert df.last_report().backend.startswith("remote:")
"""

with_files = pytest.mark.usefixtures("files_that_the_samples_name")


def samples(page: Path, language: str) -> list[str]:
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def pages_with(language: str) -> pytest.MarkDecorator:
    chosen = [page for page in PAGES if samples(page, language)]
    return pytest.mark.parametrize("page", chosen, ids=lambda page: page.name)


@pytest.fixture
def files_that_the_samples_name(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{PROGRAM.parent}:{Path(sys.executable).parent}", prepend=":")
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(tmp_path))
    Path("street.raw").symlink_to(data_path("recordings/gen41_dense.evt3.raw"))
    Path("drive.mcap").symlink_to(data_path("more-recordings/events_2.mcap"))
    Path("conversation_trace.jsonl").symlink_to(data_path("fold/conversation_trace.jsonl"))
    Path("dask_jobqueue.py").write_text(JOB_QUEUE)
    saved(GEMMA_3_27B, tmp_path)
    Path("train.py").write_text(TRAINING)

    events = random_events(2000)
    events["t"] = np.arange(2000) * 100
    ends = [100_000, 200_000]
    for name in "gen4.h5", "gen4/train/a_td.h5", "drives/monday/a.h5", "gestures/train/wave/a.h5":
        save(Path(name), events)
    np.save("timestamps_us.npy", ends)
    np.save("boxes.npy", np.array([(t, 4, 4, 9, 9) for t in ends], [(n, "i8") for n in "txywh"]))
    for folder, times in [("", "ends"), ("dsec/train/a/events/left", "../../disparity/timestamps")]:
        save(Path(folder, "events.h5"), events)
        with h5py.File(Path(folder, "rectify_map.h5"), "w") as file:
            file["rectify_map"] = np.ones((24, 32, 2), np.float32)
        Path(folder, times).parent.mkdir(exist_ok=True)
        np.savetxt(Path(folder, f"{times}.txt"), ends, "%d")
    t, x, y, p = (events[name] for name in "txyp")
    with h5py.File("mvsec.hdf5", "w") as file:
        for side in "left", "right":
            file[f"davis/{side}/events"] = np.stack([x, y, t / 1e6, 2.0 * p - 1], axis=1)
    with h5py.File("a.h5", "w") as file:
        file["data/table"] = np.stack([y, x, x, p, t], axis=1)
        file.update({"cam/when": t * 1000, "cam/u": x, "cam/v": y, "cam/s": p})


def run(*command: object, **environment: str) -> str:
    words = list(map(str, command))
    return subprocess.check_output(words, env=os.environ | environment, text=True, timeout=300)


@with_files
@pages_with("python")
def test_python(page: Path) -> None:
    if page.name in ("README.md", "guide.md"):  # A newcomer tries these on the demo's recording.
        Path("street.raw").unlink()
        run("densefold_demo", ".")
    for module in "torch", "polars", "distributed":
        peer(module)
    strict = "import warnings, densefold; warnings.simplefilter('error', densefold.DataWarning)"
    # That data set has no labels, which is worth a warning.
    start = "" if page.name == "preprocess.md" else strict
    run(sys.executable, "-c", "\n".join([start, *samples(page, "python")]))


@with_files
@pages_with("sh")
def test_shell(page: Path) -> None:
    script = "".join(samples(page, "sh"))
    if not any(each.name == "cuda" and each.available for each in df.backends()):
        script = script.replace("--backend cuda", "--backend cpu").replace("pinned,device", "host")
    run("bash", "-ec", f"trap 'jobs -p | xargs -r kill' EXIT\n{script}")


@with_files
@pages_with("console")
def test_what_a_command_prints(page: Path) -> None:
    def untimed(text: str) -> list[str]:
        return re.sub(r"[\d.]+ [nu]s", "", text).split()

    for sample in samples(page, "console"):
        command, _, printed = sample.removeprefix("$ ").partition("\n")
        assert untimed(run("bash", "-ec", command)) == untimed(printed)


@with_files
def test_the_trace() -> None:
    Path("trace.jsonl").write_text(*samples(ROOT / "docs/replay.md", "json"))
    assert '"blocks":3' in run("densefold", "replay", "trace.jsonl", "--json")


@with_files
def test_the_runners_manifest() -> None:
    (manifest,) = samples(ROOT / "docs/remote.md", "toml")
    Path("bin").mkdir()
    Path("bin/my-runner").symlink_to(PROGRAM)
    Path("runner.toml").write_text(manifest.replace("x86_64", platform.machine()))
    listed = run("densefold", "backends", DENSEFOLD_RUNNER_DIR=str(Path.cwd()))
    assert re.search(r"runner:mine@1\.2\.0 +available", listed)


def test_no_sample_is_left_out() -> None:
    """But for "sh setup", which installs or builds, or measures for minutes."""
    run_here = {"python", "sh", "console", "sh setup", "text"}
    one_each = {"README.md": ["cpp", "cmake"], "replay.md": ["json"], "remote.md": ["toml"]}
    compiled = (ROOT / "tests/manual/samples_test.cpp").read_text()
    for page in PAGES:
        languages = re.findall(r"^```(.*)", page.read_text(), re.MULTILINE)[::2]
        for language in one_each.get(page.name, []):
            languages.remove(language)
        for number in range(1, languages.count("cpp") + 1):
            assert f'#include "{page.stem}_{number}.inc"' in compiled
        assert set(languages) - {"cpp"} <= run_here, page.name


def test_the_guide_is_short_and_all_of_it_runs() -> None:
    guide = ROOT / "docs/guide.md"
    assert len(guide.read_text().split()) < 4000
    assert set(re.findall(r"^```(.+)", guide.read_text(), re.MULTILINE)) == {"python", "sh"}


def test_the_options_are_current() -> None:
    written = run(sys.executable, ROOT / "tests/manual/write_options.py", PROGRAM)
    assert (ROOT / "docs/options.md").read_text() == written, "CONTRIBUTING.md has the command"


def test_the_readme_lists_every_page() -> None:
    table = (ROOT / "README.md").read_text().partition("## Documentation")[2]
    assert set(re.findall(r"\(docs/(.+?)\)", table)) == {p.name for p in ROOT.glob("docs/*.md")}


def test_links_lead_somewhere() -> None:
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            linked = page.parent / target if target else page
            assert linked.exists(), (page.name, target)
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE) if anchor else []
            names = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
            assert not anchor or anchor in names, (page.name, target, anchor)
