"""Steps that move or drop events one at a time."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._draw import box_table, with_box_table
from ._errors import ArgumentError
from ._options import INT32, pair, real, sensor_size, whole, whole_array

History = tuple[tuple[str, tuple[Any, ...]], ...]


def whole_pair(name: str, value: Any) -> tuple[int, int]:
    first, second = pair(name, value)
    return whole(f"{name}[0]", first, INT32), whole(f"{name}[1]", second, INT32)


def _factors(x_factor: float, y_factor: float | None) -> tuple[float, float]:
    return real("x_factor", x_factor), real("y_factor", x_factor if y_factor is None else y_factor)


class Transform:
    """Moves and drops events, as the `transform=` of a representation or of `filter`.

    A representation applies it in its own pass, with no copy of the events, and any chain of steps
    costs the same. Each step works on the picture that those before it left, and returns a new
    transform. It pickles, and threads may share it.

        Transform((1280, 720)).drop(hot).center_crop((640, 480)).flip_left_right()

    Args:
        sensor: The (width, height) that it takes.
    """

    __slots__ = ("_history", "_sizes", "_steps")

    def __init__(self, sensor: tuple[int, int]) -> None:
        self._steps = _core.Transform(sensor_size(sensor))
        self._history: History = ()
        self._sizes: tuple[tuple[int, int], ...] = (self.input_size,)  # And after each step.

    @property
    def input_size(self) -> tuple[int, int]:
        return self._steps.input_size

    @property
    def output_size(self) -> tuple[int, int]:
        return self._steps.output_size

    def crop(self, corner: tuple[int, int], size: tuple[int, int]) -> Transform:
        """`corner`, an (x, y), becomes (0, 0). A region that reaches past the picture pads it."""
        return self._then("crop", whole_pair("corner", corner), whole_pair("size", size))

    def center_crop(self, size: tuple[int, int]) -> Transform:
        """The corner is ((W - w) // 2, (H - h) // 2)."""
        return self._then("center_crop", whole_pair("size", size))

    def downsample(self, x_factor: float, y_factor: float | None = None) -> Transform:
        """x becomes int(x * x_factor), and y likewise, by default with the same factor, up to 1."""
        return self._then("downsample", *_factors(x_factor, y_factor))

    def downsample_to(self, size: tuple[int, int]) -> Transform:
        """`downsample` with the factors w / W and h / H."""
        return self._then("downsample_to", whole_pair("size", size))

    def scale(self, x_factor: float, y_factor: float | None = None) -> Transform:
        """As `downsample`, but it may enlarge, which leaves a lattice of pixels without events."""
        return self._then("scale", *_factors(x_factor, y_factor))

    def halve(self) -> Transform:
        """As RVT halves: keeps only the pixels whose x and y are both odd."""
        return self._then("halve")

    def flip_left_right(self) -> Transform:
        return self._then("flip_left_right")

    def flip_up_down(self) -> Transform:
        return self._then("flip_up_down")

    def flip_polarity(self) -> Transform:
        return self._then("flip_polarity")

    def drop(self, pixels: ArrayLike) -> Transform:
        """Drops the events at these (x, y). Those outside the picture are ignored."""
        pairs = whole_array("pixels", pixels, is_pairs=True)
        return self._then("drop", pairs.clip(-1, INT32 - 1).astype(np.int32))

    def mask(self, is_kept: ArrayLike) -> Transform:
        """Keeps the pixels that are true in a (height, width) array."""
        mask = np.array(is_kept, bool, order="C")
        if mask.shape != (shape := self.output_size[::-1]):
            raise ArgumentError(f"the mask has the shape {mask.shape}; expected {shape}")
        return self._then("mask", mask.view(np.uint8))

    def boxes(self, boxes: ArrayLike) -> NDArray[Any]:
        """Moves boxes from the sensor into the picture, and cuts them to it after each step.

        Corners are scaled without rounding. The rest is as for `Draw.boxes`.
        """
        table = box_table(boxes)
        corners = np.stack([table[:, :2], table[:, :2] + table[:, 2:]])
        # The library's transform says where whole pixels go, and has none for those that it drops.
        # A box's corners have fractions and may lie on such pixels, so they follow the steps here.
        sizes = itertools.pairwise(np.array(self._sizes, np.float32))
        for (step, arguments), (before, after) in zip(self._history, sizes, strict=True):
            match step:
                case "crop":
                    corners -= arguments[0]
                case "center_crop":
                    corners -= (before - after) // 2
                case "downsample" | "scale":
                    corners *= arguments
                case "downsample_to":
                    corners *= after / before
                case "halve":
                    corners /= 2
                case "flip_left_right" | "flip_up_down":
                    axis = int(step == "flip_up_down")
                    corners[..., axis] = before[axis] - 1 - corners[::-1, :, axis]
            corners = corners.clip(0, after - 1)
        return with_box_table(boxes, np.hstack([corners[0], corners[1] - corners[0]]))

    def __reduce__(self) -> tuple[Any, ...]:
        return Transform, (self.input_size,), self._history

    def __setstate__(self, history: History) -> None:
        for step, arguments in history:
            # In an old pickle a downsample may enlarge. `scale` allows that, and agrees otherwise.
            self._steps = getattr(self._steps, step.replace("downsample", "scale"))(*arguments)
            self._sizes += (self.output_size,)
        self._history = history

    def __repr__(self) -> str:
        def show(argument: Any) -> str:
            return "..." if isinstance(argument, np.ndarray) else repr(argument)

        calls = (f".{step}({', '.join(map(show, values))})" for step, values in self._history)
        return f"Transform({self.input_size}){''.join(calls)}"

    def _then(self, step: str, *arguments: Any) -> Transform:
        longer = Transform.__new__(Transform)
        longer._steps = getattr(self._steps, step)(*arguments)
        longer._history = (*self._history, (step, arguments))
        longer._sizes = (*self._sizes, longer.output_size)
        return longer


def steps_of(transform: object) -> _core.Transform:
    if not isinstance(transform, Transform):
        raise TypeError(f"transform is {transform!r}; expected a densefold.Transform")
    return transform._steps
