"""Frames for SpikingJelly's data sets. SpikingJelly itself is not imported.

`by_number`, `by_time` and `by_duration` give a `custom_integrate_function` that makes what the data
sets' own options make. `Integrator` makes one of any representation:

    DVS128Gesture(root, data_type="frame", custom_integrate_function=by_number(16))
"""

from __future__ import annotations

import numbers
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ._call import refuse_keywords
from ._errors import wrong_option
from ._events import Events, EventsLike, columns_of
from ._options import Time, positive_whole, text
from ._representations import frames
from ._request import Representation, RepresentationLike, dtype_name

__all__ = [
    "Integrator",
    "by_duration",
    "by_number",
    "by_time",
    "integrate_events_by_fixed_duration",
    "integrate_events_by_fixed_frames_number",
]


class Integrator:
    """A representation as a `custom_integrate_function`, which takes `(events, H, W)`.

    It can be pickled, and called from several threads at once.

    Args:
        representation: Such as `densefold.voxel_grid`.
        name: Its `__name__`. A data set keeps its frames in a folder of that name, and uses them
            again if it finds one. By default it spells out the options, so that other options get
            another folder. Options that are not numbers or strings need a name.
        options: Those of the representation.
    """

    def __init__(
        self, representation: RepresentationLike, /, *, name: str | None = None, **options: Any
    ) -> None:
        self.representation = Representation(representation, **options)
        given = self.representation.options
        refuse_keywords("Integrator", given.keys() & {"sensor", "out", "device"})
        self.__name__ = _name_for(self.representation) if name is None else text("name", name)
        # Try the options now. A data set that fails midway leaves a folder to be removed by hand.
        if "transform" not in given and "rectify_map" not in given:
            nothing = np.empty(0, np.int64)
            self.representation(Events(nothing, nothing, nothing, nothing), sensor=(1, 1))

    def __call__(self, events: EventsLike, H: int, W: int) -> NDArray[Any]:
        return _integrate(self.representation, events, H, W)

    def __repr__(self) -> str:
        return f"<Integrator {self.__name__}>"


def by_number(frames_number: int, **options: Any) -> Integrator:
    """As `frames_number=..., split_by="number"`: float32 frames of equally many events.

    `options` are those of `Integrator` and `densefold.frames`, such as `binary=True`.
    """
    count = positive_whole("frames_number", frames_number)
    return Integrator(frames, count_bins=count, convention="spikingjelly", **options)


def by_time(frames_number: int, **options: Any) -> Integrator:
    """As `frames_number=..., split_by="time"`. The rest is as for `by_number`."""
    count = positive_whole("frames_number", frames_number)
    return Integrator(frames, bins=count, convention="spikingjelly", **options)


def by_duration(duration: Time, **options: Any) -> Integrator:
    """As `duration=...`, in the unit of the events' times. The rest is as for `by_number`."""
    length = positive_whole("duration", duration, is_time=True)
    return Integrator(frames, window_us=length, convention="spikingjelly", **options)


def integrate_events_by_fixed_frames_number(
    events: EventsLike, split_by: Literal["time", "number"], frames_num: int, H: int, W: int
) -> NDArray[np.float64]:
    """Stands in for the function of this name in `spikingjelly.datasets.utils`."""
    if split_by not in ("time", "number"):
        raise wrong_option("split_by", split_by, '"time" or "number"')
    slicing = {
        "bins" if split_by == "time" else "count_bins": positive_whole("frames_num", frames_num)
    }
    return _integrate(Representation(_AS_IN_UTILS, **slicing), events, H, W)


def integrate_events_by_fixed_duration(
    events: EventsLike, duration: Time, H: int, W: int
) -> NDArray[np.float64]:
    """Stands in for the function of this name in `spikingjelly.datasets.utils`."""
    length = positive_whole("duration", duration, is_time=True)
    return _integrate(Representation(_AS_IN_UTILS, window_us=length), events, H, W)


_AS_IN_UTILS = Representation(frames, convention="spikingjelly", dtype="float64")


def _integrate(what: Representation, events: EventsLike, height: int, width: int) -> NDArray[Any]:
    t, x, y, p = map(_as_integers, columns_of(events))
    made: NDArray[Any] = what(Events(t, x, y, p), sensor=(width, height))
    return made


def _as_integers(column: Any) -> Any:
    """Some data sets, such as ES-ImageNet, have whole numbers in columns of floats."""
    if not isinstance(column, np.ndarray) or column.dtype.kind != "f":
        return column
    with np.errstate(invalid="ignore"):
        integers = column.astype(np.int64)
    return integers if np.array_equal(integers, column) else column


def _name_for(what: Representation) -> str:
    """As in "densefold_voxel_grid_bins_5". Every backend gives the same frames."""
    words = ["densefold", what.name]
    for key, given in sorted(what.options.items()):
        if key == "backend":
            continue
        value = dtype_name(given) if key == "dtype" and given is not None else given
        if not isinstance(value, numbers.Real | str | np.bool_ | None):
            raise wrong_option(
                "name", None, f"a name for the folder of frames, since {key} has none"
            )
        words += [key, str(value)]
    return "_".join(words)
