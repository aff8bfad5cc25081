"""The names that we leave to tonic, which is imported only when one is asked for."""

import sys
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import Any


class TonicModules(MetaPathFinder, Loader):
    """Makes `densefold.tonic.NAME` another name of the module `tonic.NAME`, at any depth."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        inner = name.removeprefix("densefold.tonic.")
        if inner in (name, "collation", "transforms") or inner.startswith("_"):
            return None
        if find_spec("tonic") is None:
            raise ModuleNotFoundError(not_installed("tonic", inner), name="tonic")
        return ModuleSpec(name, self) if find_spec(f"tonic.{inner}") else None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(module.__name__.removeprefix("densefold."))


def not_installed(module: str, name: str) -> str:
    return (
        f"densefold.{module} has no {name} of its own, and tonic, whose {name} it would give, "
        "is not installed: pip install tonic"
    )


def from_tonic(module: str, name: str) -> Any:
    # Tools probe every module for names with an underscore, which must not import tonic.
    if name.startswith("_") and name not in ("__version__", "__all__"):
        raise AttributeError(f"module 'densefold.{module}' has no attribute {name!r}")
    if find_spec("tonic") is None:
        raise AttributeError(not_installed(module, name))
    return getattr(import_module(module), name)


def names_in_tonic(module: str) -> list[str]:
    if find_spec("tonic") is None:
        return []
    return [name for name in vars(import_module(module)) if not name.startswith("_")]
