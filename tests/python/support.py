"""What a test needs from outside. Without it the test is skipped, or in CI fails."""

import importlib
import os
import subprocess
from pathlib import Path
from typing import Any, NoReturn

import densefold as df
import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]


def missing(what: object) -> NoReturn:
    if os.environ.get("DENSEFOLD_REQUIRE_DATA"):
        pytest.fail(f"{what} is missing, and DENSEFOLD_REQUIRE_DATA is set")
    pytest.skip(f"{what} is missing", allow_module_level=True)


def data_path(name: str) -> Path:
    path = Path(os.environ.get("DENSEFOLD_DATA_DIR", ROOT.parent / "shared/data")) / name
    return path if path.exists() else missing(path)


def peer(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as failure:
        missing(failure.name)


def program() -> Path:
    """The densefold command."""
    return Path(os.environ.get("DENSEFOLD_BUILD_DIR") or missing("the build"), "bin/densefold")


def no_gpu(reason: str) -> NoReturn:
    if os.environ.get("DENSEFOLD_REQUIRE_GPU"):
        pytest.fail(reason)
    pytest.skip(reason)


def require_gpu() -> None:
    cuda = next(each for each in df.backends() if each.name == "cuda")
    if not cuda.available:
        no_gpu(f"no GPU: {cuda.detail}")


def command(*arguments: object, **options: Any) -> subprocess.CompletedProcess[str]:
    """Runs the densefold command, and fails the test if it crashes or hangs."""
    words = [str(each) for each in (program(), *arguments)]
    done = subprocess.run(
        words, capture_output=True, text=True, errors="replace", timeout=60, check=False, **options
    )
    assert done.returncode in (0, 1, 2), done.stderr
    return done


def files_in(folder: str = ".") -> list[str]:
    """All that are in and below the folder, hidden ones too, in order."""
    found = (each for each in Path(folder).rglob("*") if not each.is_dir())
    return sorted(str(each.relative_to(folder)) for each in found)


def random_events(
    count: int, sensor: tuple[int, int] = (32, 32), span_us: int = 10**6, first_us: int = 0
) -> Any:
    """Records, in the order of their times."""
    draw = np.random.default_rng(0).integers
    made = np.zeros(count, [("t", "i8"), ("x", "u2"), ("y", "u2"), ("p", "i1")])
    made["t"] = np.sort(draw(0, span_us, count)) + first_us
    for name, size in zip("xyp", (*sensor, 2), strict=True):
        made[name] = draw(0, size, count)
    return made


def assert_same_events(found: Any, expected: Any) -> None:
    for name in "txyp":
        np.testing.assert_array_equal(found[name], expected[name], name)
