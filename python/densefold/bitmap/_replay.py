"""The hit rate of a trace of requests, as `densefold replay` gives it."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from .. import _core
from .._backend import Backend, engine_for
from .._errors import ArgumentError, warn
from .._options import INT32, INT64, UINT64, flag, real, text, whole
from ._model import _KINDS, Full, Model, _count, _index_of

_Path: TypeAlias = str | os.PathLike[str]
_Sizes: TypeAlias = float | str | Iterable[float | str | None] | None
_Routing: TypeAlias = Literal["round-robin", "full", "exact"]

# In the order of the library's enumerations.
_RETENTIONS = ("vllm", "all")
_ROUTINGS = get_args(_Routing)
_UNLIMITED = UINT64 - 1


@dataclass(frozen=True)
class ReplayPoint:
    """The result of one pass through a trace. Blocks are the trace's.

    Attributes:
        cache_entries: Each worker's cache, if it was given in entries.
        cache_bytes: The same, if it was given in bytes. An unlimited cache has neither.
        expected_blocks: The hits that the router expected, if it looked for any.
        held_entries: In all the caches at the end.
        held_bytes: The same in bytes, if an entry's size is known.
        busiest_load: The busiest worker's requests, as a multiple of the mean.
    """

    cache_entries: int | None
    cache_bytes: int | None
    retention: str
    workers: int
    routing: str | None
    requests: int
    blocks: int
    hit_blocks: int
    hit_rate: float
    expected_blocks: int | None
    held_entries: int
    held_bytes: int | None
    busiest_load: float


def replay(
    trace: _Path | Iterable[Mapping[str, Any]],
    model: Model | _Path | None = None,
    *,
    cache_entries: _Sizes = None,
    cache_bytes: _Sizes = None,
    retention: Literal["vllm", "all"] | None = None,
    cap: bool = False,
    block_tokens: int = 512,
    cache_dtype: str | None = None,
    entry_bytes: int | str | Iterable[int | str] | None = None,
    workers: int = 1,
    routing: _Routing | Iterable[_Routing] | None = None,
    max_load: float = 1.25,
    png: _Path | None = None,
    backend: Backend | str | None = None,
) -> list[ReplayPoint]:
    """Runs requests through LRU caches, and gives a point for each retention, routing and size.

    Args:
        trace: A file of JSON lines, or the requests as dicts. Each has `hash_ids`, with an id for
            every `block_tokens`, and perhaps `input_length`.
        model: A `Model`, or the path of a Hugging Face config.json. By default full attention.
        cache_entries: Each worker's cache, in blocks of any group: one size or many, where None is
            unlimited. With no size at all it is unlimited, or for `png` a range that suits.
        cache_bytes: The same in bytes, as in "2TB" or `np.geomspace(100e9, 10e12, 9)`.
        retention: Whether a windowed or Mamba group stores what vLLM does, or all its blocks. By
            default both are given, if the model has such a group.
        cap: A hit is at most `input_length - 1`, as in an engine.
        cache_dtype: With a config, the type of keys and values, as in "fp8". By default 16 bits.
        entry_bytes: Without a config, the bytes of a block of each group.
        routing: How a request's worker is chosen. With several workers, by default each way.
        max_load: The most of the recent requests that a worker may get, in even shares.
        png: Where to draw the curve.
    """
    if whole("block_tokens", block_tokens, INT32) < 1:
        raise ArgumentError(f"block_tokens is {block_tokens}; expected at least 1")
    served, block_bytes = _described(model, int(block_tokens), cache_dtype, entry_bytes)
    sizes = [(each, False) for each in _sizes("cache_entries", cache_entries)]
    sizes += [(each, True) for each in _sizes("cache_bytes", cache_bytes)]
    setup = _core.ReplaySetup(
        served._native,
        int(block_tokens),
        block_bytes,
        flag("cap", cap),
        sizes if sizes or png is not None else [(_UNLIMITED, False)],
        [_index_of("retention", each, _RETENTIONS) for each in _listed(retention)],
        _count("workers", workers),
        [_index_of("routing", each, _ROUTINGS) for each in _listed(routing)],
        real("max_load", max_load),
    )
    picture = b"" if png is None else _checked_picture(png, inputs=[trace, model])
    if isinstance(trace, str | os.PathLike):
        name, lines = os.fsencode(trace), None
    else:
        name, lines = b"the trace", "\n".join(json.dumps(each, default=_plain) for each in trace)
    points, requests, warnings = setup.run(engine_for(backend), name, lines, picture)
    for warning in warnings:
        warn(os.fsdecode(warning))
    return [_point(each, int(workers), requests) for each in points]


def _described(
    model: Model | _Path | None, block_tokens: int, cache_dtype: str | None, entry_bytes: Any
) -> tuple[Model, list[int]]:
    """The model, and the bytes of its groups' blocks."""
    if model is None or isinstance(model, Model):
        if cache_dtype is not None:
            raise ArgumentError("cache_dtype needs a config.json as the model")
        sizes = [
            _count("entry_bytes", _amount("entry_bytes", each)) for each in _listed(entry_bytes)
        ]
        return model or Model([Full(block_tokens)]), sizes
    if not isinstance(model, str | os.PathLike):
        raise TypeError(f"model is {model!r}; expected a Model, or the path of a config.json")
    if entry_bytes is not None:
        raise ArgumentError("a config gives the sizes of its blocks; drop entry_bytes")
    dtype = "auto" if cache_dtype is None else text("cache_dtype", cache_dtype)
    read = _core.groups_in_config(os.fsencode(model), block_tokens, dtype)
    groups = []
    for kind, window, _ in read:
        options: dict[str, Any] = {"window_tokens": window} if window else {}
        groups.append(_KINDS[kind](block_tokens, **options))
    return Model(groups), [size for _, _, size in read]


def _listed(given: Any) -> list[Any]:
    if given is None:
        return []
    return list(given) if np.iterable(given) and not isinstance(given, str) else [given]


def _amount(name: str, given: Any) -> Any:
    """Reads text such as "2TB" or "20k" as the command does, and leaves a number as it is."""
    if not isinstance(given, str):
        return given
    try:
        return (_core.parse_bytes if name.endswith("_bytes") else _core.parse_count)(given)
    except ArgumentError as cause:
        wrong = ArgumentError(f"{name}: {cause}")
        wrong.parameter = name
        raise wrong from None


def _sizes(name: str, given: _Sizes) -> list[int]:
    """Fractions are rounded, since a range is rarely whole."""
    sizes = []
    for each in _listed(given):
        is_unlimited = each is None or (isinstance(each, str) and each == "unlimited")
        size = np.inf if is_unlimited else real(name, _amount(name, each))
        if size != np.inf and not 0 <= size < INT64:
            raise ArgumentError(f"{name} has {each!r}; expected from 0 to 2^63, or None")
        sizes.append(_UNLIMITED if size == np.inf else round(size))
    if given is not None and not sizes:
        raise ArgumentError(f"{name} is empty; expected at least one size")
    return sizes


def _checked_picture(png: _Path, inputs: Sequence[Any]) -> bytes:
    """A mistake shows now, and not after the run."""
    path = Path(png)
    if path.suffix.lower() != ".png":
        raise ArgumentError(f"png is {str(path)!r}; expected a name that ends in .png")
    if not path.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: there is no folder {path.parent}")
    files = [Path(each) for each in inputs if isinstance(each, str | os.PathLike)]
    if any(each.resolve() == path.resolve() for each in files):
        raise ArgumentError(f"png would replace the input {path}")
    return os.fsencode(path)


def _plain(value: Any) -> Any:
    """For what `json` does not know: digests, arrays, NumPy's numbers and other mappings."""
    if isinstance(value, bytes):
        return value.hex()
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    return list(value) if isinstance(value, Iterable) else str(value)


def _point(native: _core.ReplayPoint, workers: int, requests: int) -> ReplayPoint:
    amount, is_in_bytes = native.size
    size = None if amount == _UNLIMITED else amount
    return ReplayPoint(
        cache_entries=None if is_in_bytes else size,
        cache_bytes=size if is_in_bytes else None,
        retention=native.retention,
        workers=workers,
        routing=native.routing,
        requests=requests,
        blocks=native.num_blocks,
        hit_blocks=native.hit_blocks,
        hit_rate=native.hit_rate,
        expected_blocks=native.expected_blocks,
        held_entries=native.held_entries,
        held_bytes=native.held_bytes,
        busiest_load=native.busiest_load,
    )
