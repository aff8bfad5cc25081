"""What one sample drew, and how its labels follow."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._errors import ArgumentError, DataError

#: The x and y of a corner, the width and the height.
Region: TypeAlias = tuple[int, int, int, int]


def box_table(boxes: ArrayLike) -> NDArray[np.float32]:
    """A new (N, 4) array of x, y, width and height."""
    given = np.asarray(boxes)
    if given.dtype.names is not None:
        if given.ndim != 1 or not set("xywh") <= set(given.dtype.names):
            raise ArgumentError(
                f"the boxes have the fields {list(given.dtype.names)} and the shape {given.shape}; "
                "expected x, y, w and h, and one axis"
            )
        given = np.stack([given[name] for name in "xywh"], axis=1)
    elif given.shape == (0,):
        given = np.empty((0, 4))
    if given.ndim != 2 or given.shape[1] < 4 or given.dtype.kind not in "iuf":
        raise ArgumentError(
            f"the boxes are {given.dtype} of the shape {given.shape}; expected a row of numbers "
            "for each, which starts with x, y, width and height"
        )
    table = np.array(given[:, :4], np.float32, order="C")
    is_wrong = ~np.isfinite(table).all(axis=1) | (table[:, 2:] < 0).any(axis=1)
    if is_wrong.any():
        raise DataError(
            f"box {is_wrong.argmax()} is {table[is_wrong.argmax()].tolist()}; expected a finite x, "
            "y, width and height, and no size below 0"
        )
    return table


def with_box_table(boxes: ArrayLike, table: NDArray[np.float32]) -> NDArray[Any]:
    """A copy of the boxes with new coordinates, as floats, less those that have no size."""
    given = np.asarray(boxes)
    if given.dtype.names is None:
        rows = given.reshape(0, 4) if given.ndim == 1 else given
        moved = rows.astype(np.result_type(given.dtype, np.float32))
        moved[:, :4] = table
    else:
        types = {name: given.dtype[name] for name in given.dtype.names}
        whole = {name: np.float32 for name in "xywh" if types[name].kind != "f"}
        moved = given.astype(list((types | whole).items()) if whole else given.dtype)
        for name, column in zip("xywh", table.T, strict=True):
            moved[name] = column
    kept: NDArray[Any] = moved[(table[:, 2:] > 0).all(axis=1)]
    return kept


@dataclass(frozen=True)
class Draw:
    """What an `Augment` chose for one sample. The fields take effect in their order.

    Its methods move labels as the tensor was moved. They take labels in the `picture`, and return
    new NumPy arrays. To choose by hand, make one: `Draw((640, 360), flips_left_right=True)`.

    Attributes:
        picture: The (width, height) after the representation's own `transform`.
        key: Names the random numbers of the single events.
        drop: The probability that an event is dropped.
        dropped_times: Two parts of the sample's span, which runs from 0 to 1.
        dropped_areas: Two regions of the sensor, as (x, y, width, height).
        time_jitter_us, pixel_jitter: Standard deviations.
        degrees: Anticlockwise, about the centre.
        zoom_in, zoom_out: At most one is above 1. The region at `zoom_corner` that is smaller than
            the picture by that factor is stretched over it, or the picture is shrunk into that.
    """

    picture: tuple[int, int]
    key: int = 0
    drop: float = 0
    dropped_times: tuple[tuple[float, float], tuple[float, float]] = ((0, 0), (0, 0))
    dropped_areas: tuple[Region, Region] = ((0, 0, 0, 0), (0, 0, 0, 0))
    time_scale: float = 1
    time_jitter_us: float = 0
    pixel_jitter: float = 0
    noise_events: int = 0
    flips_left_right: bool = False
    flips_up_down: bool = False
    flips_polarity: bool = False
    shift: tuple[int, int] = (0, 0)
    crop: Region | None = None
    degrees: float = 0
    zoom_in: float = 1
    zoom_out: float = 1
    zoom_corner: tuple[int, int] = (0, 0)

    @property
    def output_size(self) -> tuple[int, int]:
        return self.picture if self.crop is None else (self.crop[2], self.crop[3])

    def boxes(self, boxes: ArrayLike) -> NDArray[Any]:
        """Moves boxes as RVT does, cuts them to the picture, and leaves out those that are gone.

        Under a rotation or a zoom, RVT's rule for boxes differs slightly from how the pixels move.
        It is kept, so that a model is trained on RVT's labels. `points` follows the pixels.

        Args:
            boxes: A structured array with the fields x, y, w and h, as in Prophesee's `_bbox.npy`,
                or rows that start with those four. Other fields or columns are carried along.
        """
        table = box_table(boxes)
        self._lowered().move_boxes(table)
        return with_box_table(boxes, table)

    def points(self, points: ArrayLike) -> NDArray[np.float32]:
        """Moves an array whose last axis is (x, y). A point may land outside the picture."""
        moved = np.array(points, np.float32, order="C")
        if moved.shape[-1:] != (2,):
            raise ArgumentError(f"the points have the shape {moved.shape}; expected (..., 2)")
        self._lowered().move_points(moved.reshape(-1, 2))
        return moved

    def image(self, image: ArrayLike, fill: Any = 0) -> NDArray[Any]:
        """Moves a (..., height, width) array, such as classes or a mask of valid flow."""
        given = np.asarray(image)
        if given.shape[-2:] != (shape := tuple(self.picture[::-1])):
            raise ArgumentError(
                f"the label has the shape {given.shape}; expected it to end in {shape}"
            )
        sources = np.empty(self.output_size[::-1], np.int32)
        self._lowered().find_sources(sources)
        moved = given.reshape(*given.shape[:-2], shape[0] * shape[1]).take(sources, axis=-1)
        moved[..., sources < 0] = fill
        return moved

    def flow(self, flow: ArrayLike, fill: float = 0) -> NDArray[np.floating[Any]]:
        """Moves (..., 2, height, width) displacements along x and y, and turns and scales them."""
        moved = self.image(_as_floats(flow))
        if moved.shape[-3:-2] != (2,):
            raise ArgumentError(
                f"the flow has the shape {np.shape(flow)}; expected (..., 2, height, width)"
            )
        turned = np.zeros_like(moved)
        # Terms with a factor of 0 are left out, so that a NaN stays in its own component.
        for (source, target), factor in np.ndenumerate(self._unit_vectors()):
            if factor != 0:
                turned[..., target, :, :] += factor * moved[..., source, :, :]
        turned[..., ~self.image(np.ones(self.picture[::-1], bool))] = fill
        return turned

    def disparity(self, disparity: ArrayLike, fill: float = 0) -> NDArray[np.floating[Any]]:
        """Moves (..., height, width) disparities, and scales them as x is scaled.

        They keep their sign. A flip from left to right turns the left view into a right one.
        """
        if self.degrees != 0:
            raise ArgumentError("a disparity cannot follow a rotation, which tilts the baseline")
        return self.image(_as_floats(disparity) * abs(self._unit_vectors()[0, 0]), fill)

    def _unit_vectors(self) -> NDArray[np.float32]:
        """Where (1, 0) and (0, 1) go."""
        vectors = np.eye(2, dtype=np.float32)
        self._lowered().move_vectors(vectors)
        return vectors

    def _lowered(self) -> _core.Draw:
        values: Any = tuple(getattr(self, name) for name in _FIELDS)
        try:
            return _core.Draw(values)
        except TypeError:
            raise ArgumentError(f"a field has the wrong type or length in {self}") from None


_FIELDS = [each.name for each in dataclasses.fields(Draw)]


def _as_floats(values: ArrayLike) -> NDArray[np.floating[Any]]:
    given = np.asarray(values)
    return given.astype(np.result_type(given.dtype, np.float32), copy=False)
