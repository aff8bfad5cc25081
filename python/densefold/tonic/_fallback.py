"""The names that we leave to tonic, which is imported only when one is asked for."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any


def from_tonic(module: str, name: str) -> Any:
    if name.startswith("_"):  # Tools probe every module for these.
        raise AttributeError(f"module 'densefold.{module}' has no attribute {name!r}")
    if find_spec("tonic") is None:
        raise AttributeError(
            f"densefold.{module} has no {name} of its own, and tonic, whose {name} it would give, "
            "is not installed: pip install tonic"
        )
    return getattr(import_module(module), name)


def names_in_tonic(module: str) -> list[str]:
    if find_spec("tonic") is None:
        return []
    return [name for name in vars(import_module(module)) if not name.startswith("_")]
