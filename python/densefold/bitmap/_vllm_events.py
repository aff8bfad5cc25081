"""Reads the events that vLLM publishes of its KV cache, without importing vLLM.

A message is MessagePack for [time, events, rank]. In vLLM 0.36 an event is a map, whose "type"
names it. Earlier releases send an array, which starts with that name.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from .._errors import ArgumentError
from ._model import ChunkedLocal, Full, Mamba, Model, SlidingWindow, _count

# In the order of the library's kinds of event, each with the fields of its form as an array.
_FIELDS = {
    "BlockStored": (
        "block_hashes",
        "parent_block_hash",
        "token_ids",
        "block_size",
        "lora_id",
        "medium",
        "lora_name",
        "extra_keys",
        "group_idx",
        "kv_cache_spec_kind",
        "kv_cache_spec_sliding_window",
    ),
    "BlockRemoved": ("block_hashes", "medium", "group_idx"),
    "AllBlocksCleared": (),
}
_KIND_NUMBERS = {name: number for number, name in enumerate(_FIELDS)}
_GROUP_KINDS = {
    "full_attention": Full,
    "mla_attention": Full,
    "sink_full_attention": Full,
    "sliding_window": SlidingWindow,
    "sliding_window_mla": SlidingWindow,
    "chunked_local_attention": ChunkedLocal,
    "mamba": Mamba,
}


def changes_in(events: Any, model: Model, medium: str) -> list[tuple[int, int, object]]:
    """For each event of that medium: its kind, its group and its hashes."""
    changes: list[tuple[int, int, object]] = []
    for number, event in enumerate(_each_event(events)):
        try:
            name, fields = _fields_of(event)
            if name == "AllBlocksCleared":
                changes.append((_KIND_NUMBERS[name], 0, ()))
            elif fields.get("medium") in (None, medium):
                group = _checked_group(fields, model)
                changes.append((_KIND_NUMBERS[name], group, fields["block_hashes"]))
        except ArgumentError as error:
            raise ArgumentError(f"event {number}: {error}") from None
    return changes


def _each_event(given: Any) -> Iterable[Any]:
    if isinstance(given, bytes | bytearray | memoryview | str):
        raise ArgumentError("events is still encoded; decode it first, as with msgpack.unpackb")
    if hasattr(given, "events"):
        return list(given.events)
    if isinstance(given, Mapping):
        return list(given.get("events", [given]))
    if not isinstance(given, Iterable):
        return [given]
    items = list(given)
    if len(items) >= 2 and isinstance(items[0], int | float) and isinstance(items[1], list | tuple):
        return items[1]
    return [items] if items and isinstance(items[0], str) else items


def _fields_of(event: Any) -> tuple[str, Mapping[str, Any]]:
    if isinstance(event, Mapping):
        name = event.get("type")
    elif isinstance(event, list | tuple):
        name = event[0] if event else None
    else:
        name = type(event).__name__
    if not isinstance(name, str) or name not in _FIELDS:
        raise ArgumentError(f"its type is {name!r}; expected one of {', '.join(_FIELDS)}")
    if isinstance(event, Mapping):
        return name, event
    if isinstance(event, list | tuple):
        return name, dict(zip(_FIELDS[name], event[1:], strict=False))
    return name, {field: getattr(event, field, None) for field in _FIELDS[name]}


def _checked_group(fields: Mapping[str, Any], model: Model) -> int:
    """A model that is not the worker's would give wrong hits, so all that an event tells of its
    group is compared with the model."""
    hashes, groups = fields.get("block_hashes"), model.groups
    if not hasattr(hashes, "__len__"):
        raise ArgumentError(f"block_hashes is {hashes!r}; expected a list")
    number = fields.get("group_idx")
    if number is None and len(groups) > 1:
        raise ArgumentError(f"it has no group_idx, but the model has {len(groups)} groups")
    number = 0 if number is None else _count("group_idx", number)
    if number >= len(groups):
        raise ArgumentError(f"there is no group {number} among {len(groups)}")
    group = groups[number]

    def refuse(field: str) -> ArgumentError:
        return ArgumentError(f"{field} is {fields[field]!r}, but group {number} is {group}")

    kind = fields.get("kv_cache_spec_kind")
    if kind not in (None, "unknown") and not isinstance(group, _GROUP_KINDS.get(str(kind), ())):
        raise refuse("kv_cache_spec_kind")
    window = fields.get("kv_cache_spec_sliding_window")
    if isinstance(group, SlidingWindow) and window not in (None, group.window_tokens):
        raise refuse("kv_cache_spec_sliding_window")
    # vLLM also reports, one at a time, prefixes that end inside a block. No hit here uses those.
    size = _count("block_size", fields.get("block_size") or group.block_tokens)
    is_partial = len(fields["block_hashes"]) == 1 and group.block_tokens % size == 0
    if size != group.block_tokens and not is_partial:
        raise refuse("block_size")
    return number
