"""Puts densefold's `Bitmap` and folds into an installed LMCache."""

import functools
import importlib
import inspect
import re
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from .. import _core
from .._core import Bitmap
from .._errors import Error, warn
from . import _operations

OLDEST_KNOWN, NEWEST_KNOWN = (0, 4, 4), (0, 5, 7)
NATIVE_MODULES = ("lmcache.lmcache_native", "lmcache.native_storage_ops")
FOLD_MODULE = "lmcache.v1.distributed.bitmap_ops.fold"
LAYOUTS = ("chunk_major", "group_major")

# What is replaced, and the parameters that the original must have.
PARAMETERS = {
    "fold": "found num_chunks num_ranks group_windows",
    "unfold": "hit_length num_chunks num_ranks group_windows",
    "fold_unfold": "found num_chunks group_windows",
    "fold_unfold_ranked": "found num_chunks num_ranks group_windows",
    "fold_grouped": "rows windows",
    "unfold_grouped": "hit_length num_chunks windows",
    "fold_unfold_grouped": "rows windows",
    "all_grouped": "rows",
    "highest_set_bit": "servable",
    "unfold_range": "prefix_len window",
    "merge_bitmaps": "bitmaps num_keys",
    "select_retained": "found num_keys",
}
OPTIONAL_PARAMETERS = {"fold_unfold_grouped": "optional", "select_retained": "policy"}
FUNCTIONS = {name: getattr(_operations, name, None) or getattr(_core, name) for name in PARAMETERS}
KERNELS = {
    "fold": _core.native_fold,
    "unfold": _core.native_unfold,
    "fold_grouped": _core.native_fold_grouped,
    "unfold_grouped": _core.native_unfold_grouped,
}


class InstallError(Error, RuntimeError):
    """`install()` came too late, or cannot stand in for this LMCache. Nothing was changed."""

    __module__ = "densefold.lmcache"


@dataclass(frozen=True)
class Installation:
    """What `install()` found and did."""

    version: str
    native_module: str
    layout: str | None
    """The layout of the flat functions, if there are any: "chunk_major" or "group_major"."""
    replaced: tuple[str, ...]
    """The full name of each attribute that is now densefold's."""


@dataclass(frozen=True)
class Swap:
    name: str
    theirs: Any
    ours: Any

    def ours_in(self, layout: str | None) -> Any:
        if layout == "group_major" and "group_windows" in PARAMETERS.get(self.name, ""):
            return functools.update_wrapper(functools.partial(self.ours, layout=layout), self.ours)
        return self.ours


_lock = threading.Lock()


def install() -> Installation:
    """Replaces LMCache's `Bitmap` and fold functions with densefold's, in this process.

    Call it before importing the parts of LMCache that use them. Each function is first tried beside
    its original, which also shows the flat layout of that version. Raises `InstallError` if the
    call is too late or a function differs, and warns of an unknown version that passes the trial.
    A second call does nothing.
    """
    with _lock:
        return _install_once()


@functools.cache
def _install_once() -> Installation:
    version = str(getattr(importlib.import_module("lmcache"), "__version__", "unknown"))
    native = next(filter(None, map(_import_if_present, NATIVE_MODULES)), None)
    if native is None or not hasattr(native, "Bitmap"):
        raise InstallError(f"LMCache {version} has no Bitmap in {' or '.join(NATIVE_MODULES)}")

    swaps = [Swap("Bitmap", native.Bitmap, Bitmap), *_swaps_in(native, KERNELS)]
    swaps += _swaps_in(sys.modules.get(FOLD_MODULE), FUNCTIONS)
    _refuse_if_late(native, swaps)
    if FOLD_MODULE not in sys.modules:
        swaps += _swaps_in(_import_if_present(FOLD_MODULE), FUNCTIONS)

    if obstacle := next(_obstacles(native, swaps), None):
        raise InstallError(f"densefold cannot stand in for LMCache {version}: {obstacle}")
    layout = _find_layout(version, native.Bitmap, swaps)

    # Warnings may be errors, so they come before the first change.
    if not OLDEST_KNOWN <= tuple(map(int, re.findall(r"\d+", version)[:3])) <= NEWEST_KNOWN:
        warn(
            f"densefold does not know LMCache {version}; its functions agreed with densefold's in "
            "a short trial, and are replaced",
            RuntimeWarning,
        )
    holders = list(_holders(swaps))
    if outsiders := sorted({module for module, _, _ in holders if not _is_lmcache(module)}):
        warn(
            f"install() is too late for {', '.join(outsiders)}: what they imported from LMCache "
            "stays LMCache's, and does not mix with densefold's Bitmap",
            RuntimeWarning,
        )

    ours = {id(swap): swap.ours_in(layout) for swap in swaps}
    replaced = []
    for module, attribute, swap in holders:
        if _is_lmcache(module):
            setattr(sys.modules[module], attribute, ours[id(swap)])
            replaced.append(f"{module}.{attribute}")
    return Installation(version, native.__name__, layout, tuple(sorted(replaced)))


def _import_if_present(name: str) -> ModuleType | None:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as missing:
        if missing.name and f"{name}.".startswith(f"{missing.name}."):
            return None
        raise


def _swaps_in(module: ModuleType | None, ours: Mapping[str, Any]) -> list[Swap]:
    """Only what this version has is replaced, so that its tests for features stay true."""
    return [Swap(name, getattr(module, name), ours[name]) for name in ours if hasattr(module, name)]


def _is_lmcache(module: str) -> bool:
    return module.partition(".")[0] == "lmcache"


def _holders(swaps: list[Swap]) -> Iterator[tuple[str, str, Swap]]:
    """Each module and attribute that is bound to an original."""
    by_identity = {id(swap.theirs): swap for swap in swaps}
    for name, module in list(sys.modules.items()):
        if issubclass(type(module), ModuleType):
            # Ordinary attribute access would make a lazy module load.
            for attribute, value in list(object.__getattribute__(module, "__dict__").items()):
                if id(value) in by_identity:
                    yield name, attribute, by_identity[id(value)]


def _refuse_if_late(native: ModuleType, swaps: list[Swap]) -> None:
    """A caller that is already imported may hold LMCache's bitmaps, which ours do not mix with."""
    callers = {module for module, _, _ in _holders(swaps) if _is_lmcache(module)}
    callers -= {*NATIVE_MODULES, native.__name__, FOLD_MODULE, FOLD_MODULE.rpartition(".")[0]}
    if callers:
        raise InstallError(
            f"install() comes too late: call it before importing {', '.join(sorted(callers))}"
        )


def _obstacles(native: ModuleType, swaps: list[Swap]) -> Iterator[str]:
    """What this LMCache has that would break with densefold's Bitmap."""
    for name, member in vars(native.Bitmap).items():
        is_private = name.startswith("_") and not name.endswith("__")
        is_behaviour = inspect.isroutine(member) or isinstance(member, property)
        if is_behaviour and not is_private and not hasattr(Bitmap, name):
            yield f"its Bitmap has the member {name}"

    originals = {id(swap.theirs) for swap in swaps}
    for name, member in vars(native).items():
        if id(member) not in originals and any(map(_mentions_bitmap, _routines_of(member))):
            yield f"{native.__name__}.{name} takes or returns LMCache's own Bitmap"

    for swap in swaps:
        if inspect.isfunction(swap.theirs):
            names = list(inspect.signature(swap.theirs).parameters)
            required = PARAMETERS[swap.name].split()
            if names not in (required, [*required, OPTIONAL_PARAMETERS.get(swap.name)]):
                yield f"its {swap.name} has the parameters {', '.join(names)}"


def _routines_of(member: Any) -> list[Any]:
    if not isinstance(member, type):
        return [member] if callable(member) else []
    attributes = [getattr(member, name, None) for name in vars(member)]
    return [getattr(each, "fget", each) for each in attributes]


def _mentions_bitmap(routine: Any) -> bool:
    """pybind11 puts each signature on a line of the docstring."""
    lines = str(getattr(routine, "__doc__", "")).splitlines()
    return any(" -> " in line and re.search(r"\bBitmap\b", line) for line in lines)


def _find_layout(version: str, their_bitmap: type, swaps: list[Swap]) -> str | None:
    """The layout in which every function gives what its original does."""
    functions = [swap for swap in swaps if swap.name in PARAMETERS]
    expected = [_outcome(swap.theirs, swap.name, their_bitmap) for swap in functions]
    # A light installation has wrappers without kernels. Those cannot be compared, so skip them.
    trials = [pair for pair in zip(functions, expected, strict=True) if pair[1] is not ImportError]

    def differing(layout: str) -> list[str]:
        return [s.name for s, got in trials if _outcome(s.ours_in(layout), s.name, Bitmap) != got]

    layout = min(LAYOUTS, key=lambda layout: len(differing(layout)))
    if names := differing(layout):
        raise InstallError(
            f"densefold cannot stand in for LMCache {version}: its {names[0]} gives other results"
        )
    is_flat = any("group_windows" in PARAMETERS[swap.name] for swap in functions)
    return layout if is_flat else None


def _outcome(function: Callable[..., Any], name: str, bitmap_type: type) -> Any:
    """What a function gives for a request whose answer differs in each layout."""

    def bitmap(text: str) -> Any:
        made = bitmap_type(len(text))
        for index, bit in enumerate(text):
            if bit == "1":
                made.set(index)
        return made

    found = bitmap("11110111" + "11111111" + "11011110")
    rows = [bitmap("111110"), bitmap("101101")]
    arguments = {"found": found, "servable": found, "rows": rows, "bitmaps": rows}
    arguments |= {"num_chunks": 6, "num_ranks": 2, "num_keys": 24}
    arguments |= {"hit_length": 4, "prefix_len": 4, "window": 3}
    arguments |= {"group_windows": [2, -1], "windows": [-1, 2]}
    try:
        return repr(function(*(arguments[each] for each in PARAMETERS[name].split())))
    except Exception as failure:
        return type(failure)
