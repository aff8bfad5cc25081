"""From tonic's samples to a call of `densefold.hats`."""

import math
from contextlib import suppress
from typing import Any

import numpy as np

from .. import DataError, hats
from ._arguments import SensorSize
from ._differences import warn_of_bug, warn_of_minus_one
from ._order import sorted_parts, steps_back
from ._records import Array, copy_of, require_fields
from ._render import as_integers, inspect_fields, require_one_polarity, sensor_for
from ._times import checked_times, in_finer_unit, widened


def averaged_surfaces(
    events: Array, sensor_size: SensorSize | None, options: dict[str, Any]
) -> Array:
    """`options` are those of `hats`, but `max_age_us` may have a fraction."""
    require_fields(events, "txyp")
    _, is_plain = inspect_fields(events.dtype)
    width, height, channels = sensor_for(events, sensor_size)
    options.update(sensor=(width, height), convention="tonic", max_backstep_us=0, max_gap_us=None)
    options["only_last_quadrant"] = events.dtype["x"].kind == "u"
    if channels == 2:
        warn_of_minus_one(events)
    if len(events) > 0 and events["t"][-1].item() > 2**24:
        warn_of_bug("rounds times past 2^24 to float32")
    if channels == 2 and is_plain:
        with suppress(DataError):  # Times out of order are sorted below.
            return _call(events, options)
    if channels == 1:
        require_one_polarity(events["p"])
    columns = _in_order_and_whole(events, options)
    if channels == 2:
        return _call(columns, options)

    # Polarities do not affect each other, so each can be the ON events of a call of its own.
    planes = []
    for polarity in range(channels):
        is_chosen = (channels == 1) | (np.maximum(columns["p"], 0) == polarity)
        part = {name: columns[name][is_chosen] for name in "txy"}
        planes.append(_call({**part, "p": np.ones(len(part["t"]), np.int8)}, options)[:, 1])
    return np.stack(planes, axis=1)


def _call(events: Any, options: dict[str, Any]) -> Array:
    max_age_us = math.floor(min(options["max_age_us"], 1 << 61))
    result: Array = hats(events, **{**options, "max_age_us": max_age_us})
    return result


def _in_order_and_whole(events: Array, options: dict[str, Any]) -> dict[str, Array]:
    """The columns, as integers. Changes `options` if the times need a new unit."""
    if len(steps := steps_back(checked_times(events))) > 0:
        events = copy_of(*sorted_parts(events, steps, None))
    times = widened(events["t"])
    if times.dtype.kind == "f":
        times, _, _ = in_finer_unit(times, times[0], times[-1], options)
    return {"t": times, **{name: as_integers(name, events[name]) for name in "xyp"}}
