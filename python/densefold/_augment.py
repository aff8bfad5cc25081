"""Random steps for training."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._draw import Draw, box_table
from ._errors import ArgumentError
from ._options import INT32, UINT64, Time, pair, real, whole
from ._transform import History, Transform, steps_of, whole_pair

_NO_BOXES = np.empty((0, 4), np.float32)


def _bounds(name: str, least: Any, most: Any) -> tuple[float, float]:
    return real(name, least), real(name, least if most is None else most)


def checked_seed(name: str, value: Any) -> int:
    if (number := whole(name, value, UINT64)) < 0:
        raise ArgumentError(f"{name} is {value}; expected 0 or more")
    return number


class Augment:
    """Random steps, as the `augment=` of `batch`. Each sample draws its own.

        Augment().drop(0.1).jitter_time(100).flip_left_right().skew_time(0.9, 1.1)

    A seed gives the same bits on every backend, with any number of threads or workers. However
    they are chained, the steps take effect in the order of the methods below. One that takes two
    numbers draws uniformly between them. Each may be given once, and returns a new `Augment`.

    Bins and windows are planned from all of a sample's events, so dropping and jitter never move
    an edge or change a shape.
    """

    __slots__ = ("_history", "_steps")

    def __init__(self) -> None:
        self._steps = _core.Augment()
        self._history: History = ()

    def drop(self, probability: float, most: float | None = None) -> Augment:
        """Drops each event by itself."""
        return self._then("drop", *_bounds("probability", probability, most))

    def drop_time(self, ratio: float, most: float | None = None) -> Augment:
        """Drops one stretch of time, which is this share of the sample's span."""
        return self._then("drop_time", *_bounds("ratio", ratio, most))

    def drop_area(self, ratio: float, most: float | None = None) -> Augment:
        """Drops one rectangle, whose sides are this share of the sensor's."""
        return self._then("drop_area", *_bounds("ratio", ratio, most))

    def event_drop(self) -> Augment:
        """EventDrop: with equal odds nothing, a time, an area, or single events."""
        return self._then("event_drop")

    def skew_time(self, factor: float, most: float | None = None) -> Augment:
        """Multiplies durations. `end_us` stays in place, or else `start_us` or the first event."""
        return self._then("skew_time", *_bounds("factor", factor, most))

    def jitter_time(self, deviation_us: Time) -> Augment:
        """Adds a normal deviate to each time. An event stays within its sample or window."""
        return self._then("jitter_time", real("deviation_us", deviation_us, is_time=True))

    def jitter_pixels(self, deviation: float) -> Augment:
        """Adds a rounded normal deviate to x and to y. Events that leave the sensor are dropped."""
        return self._then("jitter_pixels", real("deviation", deviation))

    def noise(self, count: int, most: int | None = None) -> Augment:
        """Adds so many events, uniform in place, time and polarity. With `windows`, to each."""
        count = whole("count", count)
        return self._then("noise", count, count if most is None else whole("most", most))

    def flip_left_right(self, probability: float = 0.5) -> Augment:
        return self._then("flip_left_right", real("probability", probability))

    def flip_up_down(self, probability: float = 0.5) -> Augment:
        return self._then("flip_up_down", real("probability", probability))

    def flip_polarity(self, probability: float = 0.5) -> Augment:
        return self._then("flip_polarity", real("probability", probability))

    def shift(self, x: int, y: int | None = None) -> Augment:
        """Moves the picture by up to so many pixels either way. By default `y` is `x`."""
        return self._then("shift", whole("x", x, INT32), whole("y", x if y is None else y, INT32))

    def crop(self, size: tuple[int, int]) -> Augment:
        """Keeps a region of this (width, height)."""
        return self._then("crop", whole_pair("size", size))

    def rotate(self, least: float, most: float, probability: float = 1) -> Augment:
        """Turns the tensor either way by so many degrees. Each pixel takes the nearest."""
        degrees = _bounds("degrees", least, most)
        return self._then("rotate", *degrees, real("probability", probability))

    def zoom(
        self,
        probability: float = 0.8,
        zoom_in: tuple[float, float] = (1, 1.5),
        zoom_out: tuple[float, float] = (1, 1.2),
        in_share: float = 0.8,
    ) -> Augment:
        """Resizes the tensor as RVT does, whose settings are the defaults.

        Zooming in repeats pixels, and keeps one of the sample's boxes in view. Zooming out discards
        pixels, and pads with zeros. `in_share` is the share of the zooms that go in.
        """
        return self._then(
            "zoom",
            real("probability", probability),
            _bounds("zoom_in", *pair("zoom_in", zoom_in)),
            _bounds("zoom_out", *pair("zoom_out", zoom_out)),
            real("in_share", in_share),
        )

    def draw(
        self,
        sensor: tuple[int, int] | Transform,
        *,
        seed: int,
        sample: int = 0,
        boxes: ArrayLike | None = None,
    ) -> Draw:
        """What sample number `sample` of a batch with this seed draws.

        Args:
            sensor: Its (width, height), or the representation's `transform` if it has one.
            boxes: They place a zoom, and are as for `Draw.boxes`.
        """
        steps = steps_of(sensor if isinstance(sensor, Transform) else Transform(sensor))
        table = _NO_BOXES if boxes is None else box_table(boxes)
        seed, sample = checked_seed("seed", seed), checked_seed("sample", sample)
        return Draw(*self._steps.draw(steps, seed, sample, table))

    def __reduce__(self) -> tuple[Any, ...]:
        return Augment, (), self._history

    def __setstate__(self, history: History) -> None:
        for step, arguments in history:
            self._steps = getattr(self._steps, step)(*arguments)
        self._history = history

    def __repr__(self) -> str:
        calls = (f".{step}({', '.join(map(repr, values))})" for step, values in self._history)
        return f"Augment(){''.join(calls)}"

    def _then(self, step: str, *arguments: Any) -> Augment:
        longer = Augment()
        longer._steps = getattr(self._steps, step)(*arguments)
        longer._history = (*self._history, (step, arguments))
        return longer


class BatchDraws:
    """The `augment` and `seed` of one batch, in the form that the library takes."""

    def __init__(self, augment: Any, seed: int | None, num_samples: int) -> None:
        self.steps = _core.Augment()
        self.seed = 0
        self._augment = augment
        self._given: list[Draw] = []
        if isinstance(augment, Augment):
            self.steps = augment._steps
            chosen = np.random.randint(UINT64, dtype=np.uint64) if seed is None else seed
            self.seed = checked_seed("seed", chosen)
        elif isinstance(augment, Draw):
            self._given = [augment] * num_samples
        elif isinstance(augment, list | tuple) and all(isinstance(one, Draw) for one in augment):
            self._given = list(augment)
            if len(augment) != num_samples:
                raise ArgumentError(
                    f"batch: augment has {len(augment)} draws; expected one for each of the "
                    f"{num_samples} samples"
                )
        elif augment is not None:
            raise TypeError(
                f"augment is {augment!r}; expected a densefold.Augment, a Draw or a list of Draws"
            )
        self.draws = [each._lowered() for each in self._given]

    def listed(self, sensors: Sequence[tuple[int, int] | Transform]) -> tuple[Draw, ...]:
        """Each sample's draw, given its sensor or transform."""
        if not isinstance(self._augment, Augment):
            return tuple(self._given)
        draw = self._augment.draw
        return tuple(draw(each, seed=self.seed, sample=i) for i, each in enumerate(sensors))
