"""What a test needs from outside. Without it the test is skipped, or in CI fails."""

import importlib
import os
from pathlib import Path
from typing import Any, NoReturn

import densefold as df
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
