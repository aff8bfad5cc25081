"""The presets' filters of boxes."""

from __future__ import annotations

import io
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._errors import ArgumentError, wrong_option
from ._options import flag, sensor_size

BoxFilter: TypeAlias = Literal["rvt-gen1", "rvt-gen4"]


def filter_boxes(
    boxes: NDArray[Any],
    preset: BoxFilter,
    *,
    sensor: tuple[int, int] | None = None,
    training: bool = False,
) -> NDArray[Any]:
    """Cuts boxes to the picture, and returns those that pass a preset's filter.

    Args:
        boxes: A structured array, as in Prophesee's `_bbox.npy`, with the fields t or ts, x, y, w,
            h and class_id, of any numeric types. Other fields are carried along.
        preset: "rvt-gen1" keeps sides of at least 10 pixels with a diagonal of at least 30.
            "rvt-gen4" keeps the classes 0, 1 and 2, with sides of at least 5.
        sensor: (width, height). By default the preset's: 304x240 or 1280x720.
        training: Also drops boxes wider than nine tenths of the sensor, as RVT does for training.

    Returns:
        A new array of the same type, in order of time.

    Raises:
        DataError: A coordinate is not finite, a time or a class is not whole, or a class is
            negative. It names the box.
    """
    name = box_filter_name("preset", preset)
    size = None if sensor is None else sensor_size(sensor)
    saved = io.BytesIO()
    np.save(saved, _needed_fields(boxes))
    rows, cut_file = _core.filter_boxes(saved.getvalue(), name, size, flag("training", training))
    kept: NDArray[Any] = boxes[np.array(rows, np.intp)]
    cut = np.load(io.BytesIO(cut_file))
    for field in "xywh":
        kept[field] = cut[field]
    return kept


def box_filter_name(keyword: str, value: Any) -> str:
    if isinstance(value, str) and value in get_args(BoxFilter):
        return value
    raise wrong_option(keyword, value, '"rvt-gen1" or "rvt-gen4"')


def _needed_fields(boxes: NDArray[Any]) -> NDArray[Any]:
    """A copy of the fields that the filter reads. The others may be of types that it cannot."""
    if not isinstance(boxes, np.ndarray) or boxes.dtype.names is None or boxes.ndim != 1:
        raise ArgumentError(
            "boxes must be a structured array of one axis, with fields t, x, y, w, h and class_id"
        )
    own = boxes.dtype.names
    names = ["ts" if "ts" in own and "t" not in own else "t", "x", "y", "w", "h", "class_id"]
    for name in names:
        if name not in own:
            raise ArgumentError(f"the boxes have no field {name}, only {list(own)}")
    return boxes[names].astype([(name, boxes.dtype[name]) for name in names])
