"""A sample on its way through transforms from events to events."""

import math
from typing import Any, TypeAlias

import numpy as np

from .. import ArgumentError, _core
from .._backend import engine_for
from ._differences import warn_of_bug
from ._records import Array, copy_of, empty_array, from_native, layout_of, require_fields, to_native

#: The lowest and the highest value, both included.
Limits: TypeAlias = tuple[Any, Any]
#: The lowest x and y, and the highest.
Bounds: TypeAlias = tuple[tuple[int, int], tuple[int, int]]

_FIELDS = _core.RecordField.__members__
_INT64_MAX = (1 << 63) - 1


class Sample:
    """Records, and the steps that they have yet to go through.

    Steps wait until something needs their outcome, such as the number of events. Then they all run
    in one native pass. The first pass writes new records, and later ones work in place.
    """

    def __init__(self, events: Array, is_private: bool = False) -> None:
        """`is_private` says that `events` is contiguous, and may be overwritten."""
        if events.ndim != 1:
            raise ArgumentError(f"the events have the shape {events.shape}; expected one axis")
        self._given = events
        self._is_converted = layout_of(events.dtype) is None
        if self._is_converted:
            events, is_private = to_native(events), True
        layout = layout_of(events.dtype)
        assert layout is not None
        self._records, self._layout, self._is_private = events, layout, is_private
        self._room_bytes = events.nbytes
        self._waiting: _core.RecordPass | None = None
        self._count: int | None = len(events)

    def finish(self) -> Array:
        """The result, which shares no memory with the caller's events."""
        records = self._private_records()
        if self._is_converted:
            return from_native(records, self._given)
        # Copy a small result, so that it does not keep a buffer of the input's size alive.
        return copy_of(records) if 4 * records.nbytes < self._room_bytes else records

    # Questions. Each runs the waiting steps if it must.

    def count(self) -> int:
        return len(self._current_records()) if self._count is None else self._count

    def limits(self, names: str) -> list[Limits]:
        """Those of each named field, in its own type. They are 0 if there are no events."""
        records = self._current_records()
        fields = [_FIELDS[name] for name in names]
        found = _core.record_ranges(engine_for(None), records, self._layout, fields)
        return [
            (0, 0) if low > high or not self.has(name) else self._typed(name, low, high)
            for name, (low, high) in zip(names, found, strict=True)
        ]

    def bounds(self) -> Bounds:
        """A box around the events' pixels and (0, 0)."""
        (left, right), (top, bottom) = (map(_to_int64, each) for each in self.limits("xy"))
        return (min(left, 0), min(top, 0)), (max(right, 0), max(bottom, 0))

    def duration(self) -> float:
        """From the first event in the array to the last."""
        times = self._current_records()["t"]
        return float(times[-1].item() - times[0].item()) if len(times) > 0 else 0

    def busy_pixels(self, limit: float) -> Array:
        """The (x, y) of those with more than `limit` events."""
        bounds = self.bounds()
        found = _core.busy_pixels(self._records, self._layout, _to_int64(limit), bounds)
        return np.array(found, np.int64).reshape(-1, 2)

    def below(self, name: str, end: int) -> float:
        """The highest value of the field's type that is less than `end`."""
        if not self._is_float(name):
            return end - 1
        kind = self._given.dtype[name].type
        return float(np.nextafter(kind(end), kind(-math.inf)))

    def has(self, name: str) -> bool:
        """Whether there is such a field of numbers."""
        return name in (self._records.dtype.names or ())

    def require(self, names: str) -> None:
        require_fields(self._given, names)
        for name in names:
            if not self.has(name):
                raise ArgumentError(
                    f"the events' field {name} is {self._given.dtype[name]}; expected numbers"
                )

    # Steps that change values.

    def scale(self, name: str, factor: Any, offset: Any = 0) -> None:
        """As NumPy's `events[name] = events[name] * factor + offset`."""
        field = _FIELDS[name]
        is_whole = all(isinstance(each, int | np.integer) for each in (factor, offset))
        if is_whole and not self._is_float(name):
            self._pass().scale_exactly(field, _to_int64(factor), _to_int64(offset))
        elif self._is_float32_with(name, factor):  # NumPy rounds the product before it adds.
            self._pass().scale(field, self._as_operand(name, factor), 0)
            self._pass().fit([field], [])
            self._pass().scale(field, 1, self._as_operand(name, offset))
        else:
            self._pass().scale(field, float(factor), float(offset))
        self._pass().fit([field], [])

    def jitter(self, key: int, weights: dict[str, Limits], kept: dict[str, Limits]) -> None:
        """Adds Gaussian noise, and then drops the events that are outside the limits in `kept`.

        Each event draws two standard normal numbers, u and v. A field with the weights (a, b) gets
        a u + b v.
        """
        for name, (first, second) in weights.items():
            self._pass().add_noise(_FIELDS[name], key, first, second)
        fields = [_FIELDS[name] for name in weights]
        self._pass(may_drop=bool(kept)).fit(fields, self._native_ranges(kept))

    def flip_polarity(self) -> None:
        self.require("p")
        is_signed = self._given.dtype["p"].kind in "if" and self.limits("p")[0][0] < 0
        if is_signed:
            warn_of_bug("turns both -1 and +1 into 0 when it flips them")
        self._pass().flip_polarity(-1 if is_signed else 0)

    # Steps that drop events.

    def keep_within(self, **limits: Limits) -> None:
        self._pass(may_drop=True).select(self._native_ranges(limits), keeps_inside=True)

    def drop_within(self, **limits: Limits) -> None:
        self._pass(may_drop=True).select(self._native_ranges(limits), keeps_inside=False)

    def drop_at_random(self, key: int, share: float) -> None:
        total = self.count()
        dropped = int(share * total + 0.5)
        self._pass().drop_at_random(key, dropped, total)
        self._count = total - dropped

    def drop_pixels(self, pixels: Array) -> None:
        if len(pixels) > 0:
            bounds = pixels.min(axis=0).tolist(), pixels.max(axis=0).tolist()
            self._pass(may_drop=True).drop_pixels(np.ascontiguousarray(pixels, np.int64), bounds)

    def decimate(self, period: float) -> None:
        bounds = self.bounds()
        self._pass(may_drop=True).decimate(_to_int64(math.ceil(period)), bounds)

    def denoise(self, period: float) -> None:
        bounds = self.bounds()
        self._pass(may_drop=True).denoise(period, bounds)

    def refractory_period(self, period: float) -> None:
        bounds = self.bounds()
        self._pass(may_drop=True).refractory_period(period, bounds)

    # Steps that change the order.

    def sort(self) -> None:
        _core.sort_records(self._private_records(), self._layout)

    def reverse(self) -> None:
        self._records, self._is_private = self._current_records()[::-1], False

    def _pass(self, may_drop: bool = False) -> _core.RecordPass:
        if self._waiting is None:
            self._waiting = _core.RecordPass(self._layout)
        if may_drop:
            self._count = None
        return self._waiting

    def _current_records(self) -> Array:
        if self._waiting is not None:
            steps, self._waiting, source = self._waiting, None, self._records
            room = source if self._is_private else empty_array(len(source), source.dtype)
            self._count = steps.run(engine_for(None), source, room)
            self._records, self._is_private = room[: self._count], True
            if steps.has_time_overflow:
                warn_of_bug("wraps a time around when its field cannot hold it")
        return self._records

    def _private_records(self) -> Array:
        if not self._is_private:
            self._pass()  # With no steps, it makes a copy.
        return self._current_records()

    def _native_ranges(self, limits: dict[str, Limits]) -> list[tuple[_core.RecordField, Limits]]:
        return [(_FIELDS[name], self._native_limits(name, each)) for name, each in limits.items()]

    def _native_limits(self, name: str, limits: Limits) -> Limits:
        low, high = limits
        if self._is_float(name):
            return self._as_operand(name, low), self._as_operand(name, high)
        return _to_int64(low, math.ceil), _to_int64(high, math.floor)

    def _typed(self, name: str, low: float, high: float) -> Limits:
        typed = np.array([low, high]).astype(self._records.dtype[name])
        return typed[0], typed[1]

    def _is_float(self, name: str) -> bool:
        return self._given.dtype[name].kind == "f"

    def _is_float32_with(self, name: str, value: Any) -> bool:
        """Whether NumPy works in float32 when it combines the field with `value`."""
        field = self._records.dtype[name]
        return bool(field == np.float32 and np.result_type(field, value) == np.float32)

    def _as_operand(self, name: str, value: Any) -> float:
        return float(np.float32(value) if self._is_float32_with(name, value) else value)


def _to_int64(value: Any, rounding: Any = math.trunc) -> int:
    plain = value.item() if hasattr(value, "item") else value
    return int(rounding(min(max(plain, -_INT64_MAX), _INT64_MAX)))
