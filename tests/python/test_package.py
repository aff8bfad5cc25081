"""The package as it is shipped: its stubs, and the files of a wheel."""

import os
import re
import subprocess
import sys
from pathlib import Path

import densefold as df
from installed_package import check_credits
from support import ROOT, missing, peer


def run(*command: object, **environment: str) -> str:
    return subprocess.check_output(list(map(str, command)), env=os.environ | environment, text=True)


def test_the_stubs_are_those_of_the_module(tmp_path: Path) -> None:
    peer("nanobind")
    options = ["-q", "-m", "densefold._core", "-p", ROOT / "python/stub-patterns.txt"]
    run(sys.executable, "-m", "nanobind.stubgen", *options, "-O", tmp_path)
    stubs = (ROOT / "python/densefold/_core.pyi").read_text()
    assert stubs == (tmp_path / "_core.pyi").read_text(), "build the target densefold_python_stubs"


def test_an_installed_package_stands_alone(tmp_path: Path) -> None:
    build = os.environ.get("DENSEFOLD_BUILD_DIR") or missing("DENSEFOLD_BUILD_DIR")
    run("cmake", "--install", build, "--component", "python", "--prefix", tmp_path / "first")
    site = (tmp_path / "first").rename(tmp_path / "moved")
    for binary in (*site.glob("densefold/_core*.so"), site / "densefold/bin/densefold"):
        needed = re.findall(r"(\S+) => (\S+)", run("ldd", binary))
        outside = {name.partition(".")[0] for name, place in needed if str(site) not in place}
        assert "libc" in outside and outside <= {"libc", "libm", "libgcc_s", "libstdc++"}
        assert "RUNPATH" not in run("readelf", "--dynamic", binary)

    check_credits(site / "densefold")
    assert "Wenzel Jakob" in (site / "densefold/licenses/nanobind.txt").read_text()

    where = run(sys.executable, "-c", "import densefold as d; print(d._core)", PYTHONPATH=str(site))
    assert str(site) in where
    command = ROOT / "python/scripts/command.py"
    version = run(sys.executable, command, "--version", PYTHONPATH=str(site))
    assert version == f"densefold {df.__version__}\n"
