"""Data sets of windows over long recordings."""

from __future__ import annotations

import dataclasses
import itertools
import os
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from .. import ArgumentError, DataError, Draw, Events, Recording, Windowing, _filters
from .._draw import box_table
from .._options import UINT64, Time, positive_whole, times, whole_array
from ._parts import BatchSource, Parts, Recipe, Turn, naming

_Path = str | os.PathLike[str]
_NO_BOXES = np.empty(0, [("t", "i8"), *((name, "f4") for name in "xywh")])


class WindowBatch(NamedTuple):
    """What a `Loader` gives for `Windows`: B sequences of L windows.

    Attributes:
        tensors: (B, L, ...), or with `time_first` (L, B, ...).
        boxes: `boxes[b][k]` is a window's structured array, moved as its tensor was.
        ends_us: (B, L), where each window ends.
        recordings: (B,), the number of each sequence's recording.
        is_first: (B,). It is false where a sequence follows on from the one in its place in the
            batch before, so that a recurrent model keeps its state.
        draws: Each sequence's, for moving labels of your own.
    """

    tensors: torch.Tensor
    boxes: list[list[NDArray[Any]]]
    ends_us: torch.Tensor
    recordings: torch.Tensor
    is_first: torch.Tensor
    draws: list[Draw]


class Windows(BatchSource):
    """Sequences of windows over long recordings, for a `Loader`. Only what is needed is read.

    Args:
        recordings: Paths, or what `densefold.open` gives.
        duration_us: Of a window.
        length: The number of windows in a sequence. They share one draw.
        step_us: From one window's end to the next. By default the duration.
        ends_us: Where the windows end.
            "regular": they follow one another from a recording's first event to its last.
            "random": as many sequences, each at a new random place in every epoch.
            "boxes": a sequence for each time that has boxes, which ends at that time.
            Or a list of times for each recording, taken `length` at a time.
            A last sequence that is short runs on by `step_us`. The first two read each recording
            once at the start, to find its span.
        boxes: For each recording, a structured array with the fields t or ts, x, y, w and h, in the
            sensor's pixels, or the path of one, such as Prophesee's `_bbox.npy`. A window has the
            boxes of the latest time that is after its start, up to its end.
        denoise_us: As for `densefold.filter`.
    """

    def __init__(
        self,
        recordings: Sequence[Recording | _Path],
        *,
        duration_us: Time,
        length: int = 1,
        step_us: Time | None = None,
        ends_us: Literal["regular", "random", "boxes"] | Sequence[ArrayLike] = "regular",
        boxes: Sequence[NDArray[Any] | _Path] | None = None,
        denoise_us: Time | None = None,
    ) -> None:
        if isinstance(recordings, Recording | str | os.PathLike):
            raise TypeError("recordings is a single one; expected a list")
        self.recordings = [
            one if isinstance(one, Recording) else Recording(one) for one in recordings
        ]
        self.duration_us = positive_whole("duration_us", duration_us, is_time=True)
        self.length = positive_whole("length", length)
        step_us = duration_us if step_us is None else step_us
        self.step_us = positive_whole("step_us", step_us, is_time=True)
        self._denoise_us = (
            None if denoise_us is None else positive_whole("denoise_us", denoise_us, True)
        )
        given_boxes = [_NO_BOXES] * len(self.recordings) if boxes is None else boxes
        self._require_one_each("boxes", given_boxes)
        self._boxes = [
            _sorted_boxes(own, recording)
            for own, recording in zip(given_boxes, self.recordings, strict=True)
        ]

        self._is_random = isinstance(ends_us, str) and ends_us == "random"
        #: Whether a recording's sequences follow one another.
        self.is_consecutive = not isinstance(ends_us, str) or ends_us == "regular"
        self._ends = self._find_ends(ends_us)
        #: Recording r has the items from `offsets[r]` up to `offsets[r + 1]`.
        self.offsets = np.cumsum(
            [0, *(-(-len(ends) // self._windows_apart) for ends in self._ends)]
        )
        if len(self) == 0:
            raise ArgumentError("there are no windows: the recordings have no events, or no boxes")

    def __len__(self) -> int:
        return int(self.offsets[-1])

    def recording_of(self, item: int) -> int:
        return int(np.searchsorted(self.offsets, item, "right")) - 1

    @property
    def _windows_apart(self) -> int:
        """How many of a recording's ends lie between one item and the next."""
        return self.length if self.is_consecutive or self._is_random else 1

    def _require_one_each(self, name: str, values: Sequence[Any]) -> None:
        if len(values) != len(self.recordings):
            raise ArgumentError(
                f"{name} has {len(values)} elements; expected one for each of the "
                f"{len(self.recordings)} recordings"
            )

    def _find_ends(self, ends_us: Any) -> list[range | NDArray[np.int64]]:
        if not isinstance(ends_us, str):
            self._require_one_each("ends_us", ends_us)
            return [times("ends_us", each) for each in ends_us]
        if ends_us == "boxes":
            return [np.unique(box_times) for box_times, _ in self._boxes]
        if ends_us not in ("regular", "random"):
            raise ArgumentError(
                f'ends_us is {ends_us!r}; expected "regular", "random", "boxes" or lists of times'
            )
        return [self._regular_ends(each) for each in self.recordings]

    def _regular_ends(self, recording: Recording) -> range:
        span = recording.span_us
        if span is None:
            return range(0)
        first_end, last = span[0] + self.duration_us, span[1] - 1
        return range(first_end, max(first_end, last + self.step_us) + 1, self.step_us)

    def _place(self, turn: Turn) -> tuple[int, NDArray[np.int64]]:
        """An item's recording, and where its windows end."""
        if not 0 <= turn.item < len(self):
            raise IndexError(f"there is no item {turn.item}; the data set has {len(self)}")
        number = self.recording_of(turn.item)
        ends, within = self._ends[number], turn.item - int(self.offsets[number])
        steps = np.arange(self.length) * self.step_us
        if self._is_random:
            latest = max(ends[0], ends[-1] - steps[-1])
            random = np.random.default_rng((turn.seed, turn.item))
            return number, random.integers(ends[0], latest, endpoint=True) + steps
        if not self.is_consecutive:
            return number, ends[within] - steps[::-1]
        listed = ends[within * self.length :][: self.length]
        return number, np.concatenate([listed, listed[-1] + steps[1:]])[: self.length]

    def _events(self, recording: Recording, end_us: int) -> Events:
        """A window's events, on a clock on which it ends at 0. RVT takes those at the very end."""
        start_us = end_us - self.duration_us
        events = recording.slice(start_us - (self._denoise_us or 0), end_us + 1)
        if self._denoise_us is not None:
            with naming(recording.path):
                events = _filters.filter(events, denoise_us=self._denoise_us, start_us=start_us)
        np.subtract(events.t, end_us, out=events.t)
        return events

    def _boxes_at(self, number: int, end_us: int) -> NDArray[Any]:
        box_times, boxes = self._boxes[number]
        end = np.searchsorted(box_times, end_us, "right")
        is_labelled = end > 0 and box_times[end - 1] > end_us - self.duration_us
        return boxes[np.searchsorted(box_times, box_times[end - 1]) if is_labelled else end : end]

    def _read(self, turns: Sequence[Turn], recipe: Recipe) -> tuple[Parts, Any]:
        if taken := {"windows", "start_us", "end_us"} & recipe.representation.options.keys():
            raise ArgumentError(f"the representation has {min(taken)}, which the data set decides")
        places = [self._place(turn) for turn in turns]
        sequences, all_boxes, draws = [], [], []
        for turn, (number, ends) in zip(turns, places, strict=True):
            recording = self.recordings[number]
            steps = recipe.transform_for(recording, str(recording.path))
            boxes = [steps.boxes(self._boxes_at(number, end)) for end in ends]
            latest = next((each for each in reversed(boxes) if len(each) > 0), None)
            draws.append(draw := recipe.draw(turn, steps, latest))
            all_boxes.append([draw.boxes(each) for each in boxes])
            sequences.append([(recording, end, steps, draw) for end in ends.tolist()])

        # Each window is a sample of the batch, and all end at 0.
        parts = Parts(options={"windows": Windowing(duration_us=self.duration_us, ends_us=[0])})
        rows = zip(*sequences, strict=True) if recipe.time_first else sequences
        for recording, end, steps, draw in itertools.chain(*rows):
            name = f"{recording.path}, with times counted from {end} us"
            own_noise = dataclasses.replace(draw, key=draw.key ^ end % UINT64)
            parts.add(self._events(recording, end), name, steps, own_noise)
        numbers, ends_us = (torch.from_numpy(np.array(each)) for each in zip(*places, strict=True))
        is_first = torch.tensor([turn.is_first for turn in turns])
        return parts, (all_boxes, ends_us, numbers, is_first, draws)

    def _assemble(self, tensor: torch.Tensor, labels: Any, recipe: Recipe) -> WindowBatch:
        axes = (self.length, -1) if recipe.time_first else (-1, self.length)
        return WindowBatch(tensor.reshape(*axes, *tensor.shape[2:]), *labels)


def _sorted_boxes(
    given: NDArray[Any] | _Path, recording: Recording
) -> tuple[NDArray[np.int64], NDArray[Any]]:
    """The boxes' times, and the boxes in that order."""
    is_file = isinstance(given, str | os.PathLike)
    with naming(given if is_file else f"the boxes of {recording.path}"):
        try:
            boxes = np.load(given) if isinstance(given, str | os.PathLike) else np.asarray(given)
        except (ValueError, EOFError) as cause:
            raise DataError(f"it is not a whole .npy file of boxes: {cause}") from None
        fields = getattr(getattr(boxes, "dtype", None), "names", None) or ()
        time_field = next((name for name in ("t", "ts") if name in fields), None)
        if time_field is None:
            raise ArgumentError(
                f"expected the fields t, x, y, w and h, but there are {list(fields)}"
            )
        box_table(boxes)
        box_times = whole_array("the boxes' times", boxes[time_field], is_time=True)
    order = np.argsort(box_times, kind="stable")
    return box_times[order], boxes[order]
