"""Events as tonic has them: a structured array with a record for each event."""

from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .. import ArgumentError, Events, _core
from .._backend import engine_for

Array: TypeAlias = NDArray[Any]


def require_fields(events: Any, names: str) -> None:
    found = getattr(getattr(events, "dtype", None), "names", None) or ()
    if not set(names) <= set(found):
        raise ArgumentError(
            f"expected a structured array of events with the fields {', '.join(names)}; got "
            + (f"an array of {events.dtype}" if hasattr(events, "dtype") else "no array")
        )


def is_frames(sample: Any) -> bool:
    return isinstance(sample, np.ndarray) and sample.dtype.names is None and sample.ndim > 1


def empty_array(count: int, dtype: DTypeLike) -> Array:
    """Uninitialised, in the library's memory, which is reused sooner than NumPy's is."""
    room: Any = _core.empty_bytes(engine_for(None), count * np.dtype(dtype).itemsize)
    return np.frombuffer(room, dtype) if count > 0 else np.empty(0, dtype)


def as_records(sample: Any) -> Any:
    """`Events` become new records, with the columns' own types. Anything else stays as it is."""
    if not isinstance(sample, Events):
        return sample
    columns = {name: np.asarray(sample[name]) for name in "xytp" if sample[name] is not None}
    for name, values in columns.items():
        if values.shape != (len(sample),) or values.dtype.kind not in "biuf":
            raise ArgumentError(
                f"the column {name} is {values.dtype} of shape {values.shape}; expected "
                f"{len(sample)} numbers on the host"
            )
    records = empty_array(len(sample), [(name, each.dtype) for name, each in columns.items()])
    for name, values in columns.items():
        records[name] = values
    return records


@lru_cache(maxsize=64)
def layout_of(dtype: np.dtype[Any]) -> _core.RecordLayout | None:
    """None if native code cannot work on such records, as with big-endian fields or objects."""
    fields: Any = dtype.fields or {}
    found = [fields.get(name) for name in "txyp"]
    if dtype.hasobject or not all(each is None or _is_native(each[0]) for each in found):
        return None
    return _core.RecordLayout([each and (each[1], each[0].name) for each in found])


def _is_native(field: np.dtype[Any]) -> bool:
    return field.char in "?bBhHiIlLqQfd" and field.isnative


def copy_of(*parts: Array) -> Array:
    """The parts, end to end. NumPy would copy records field by field, which is much slower."""
    if (layout := layout_of(parts[0].dtype)) is None:
        return np.concatenate(parts, dtype=parts[0].dtype)
    copy, done = empty_array(sum(map(len, parts)), parts[0].dtype), 0
    for part in parts:
        done += _core.RecordPass(layout).run(engine_for(None), part, copy[done:])
    return copy


def to_native(events: Array) -> Array:
    """Records with a layout: those of t, x, y and p that are numbers, and each event's `index`."""
    types = {}
    for name in "txyp":
        if name in (events.dtype.names or ()) and events.dtype[name].kind in "biuf":
            field = events.dtype[name].newbyteorder("=")
            types[name] = field if _is_native(field) else np.dtype(np.float64)
    native = empty_array(len(events), [*types.items(), ("index", np.intp)])
    for name in types:
        native[name] = events[name]
    native["index"] = np.arange(len(events))
    return native


def from_native(native: Array, events: Array) -> Array:
    """The reverse, for what is left of `to_native(events)`."""
    result = events.take(native["index"])
    for name in (native.dtype.names or ())[:-1]:
        result[name] = native[name]
    return result


def sort_by_time(events: Array) -> None:
    """Sorts contiguous records stably and in place, at a cost that follows their disorder."""
    if (layout := layout_of(events.dtype)) is not None:
        _core.sort_records(events, layout)
    else:
        sort_by_time(native := to_native(events))
        events[:] = events.take(native["index"])
