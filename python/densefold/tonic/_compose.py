"""The bases of densefold's transforms, and `Compose`, which runs neighbouring ones together."""

from collections.abc import Callable, Iterable, Sequence
from itertools import groupby
from typing import Any

from .. import ArgumentError
from ._records import Array, as_records, layout_of
from ._sample import Sample


class Transform:
    """The base of densefold's transforms, which unlike tonic's all take an empty sample."""


class EventStep(Transform):
    """A transform from events to events that can share a pass with its neighbours."""

    def __call__(self, events: Any) -> Array:
        records = as_records(events)
        if getattr(getattr(records, "dtype", None), "names", None) is None:
            return self._on_other(records)
        return _run([self], records, is_private=records is not events)

    def _add_to(self, sample: Sample) -> None:
        """Makes this call's draws, and adds its steps."""
        raise NotImplementedError

    def _on_other(self, sample: Any) -> Array:
        """For a sample that is not events. Some transforms also take frames."""
        raise ArgumentError(
            f"{type(self).__name__}: expected a structured array of events, or densefold.Events; "
            + (f"got an array of {sample.dtype}" if hasattr(sample, "dtype") else "got no array")
        )


class Compose(Transform):
    """Applies `transforms` in order.

    Neighbouring steps from events to events share their passes over the records, and make one copy
    between them. The result is the same as if each were called by itself.

    A step that is not densefold's is skipped while the sample is empty, as in tonic, many of whose
    transforms fail on one. Ours still run, so that an empty sample too comes out as a tensor.
    """

    def __init__(self, transforms: Iterable[Callable[[Any], Any]]) -> None:
        self.transforms = transforms

    def __call__(self, events: Any) -> Any:
        for is_fusable, group in groupby(self.transforms, _is_fusable):
            steps: list[Any] = list(group)
            records = as_records(events) if is_fusable else None
            if records is not None and _has_layout(records):
                events = _run(steps, records, is_private=records is not events)
                continue
            for step in steps:
                if isinstance(step, Transform) or len(events) > 0:
                    events = step(events)
        return events

    def __repr__(self) -> str:
        steps = "".join(f"    {step}\n" for step in self.transforms)
        return f"{type(self).__name__}(\n{steps})"


def _is_fusable(step: Any) -> bool:
    """A subclass with a `__call__` of its own must be called."""
    return isinstance(step, EventStep) and type(step).__call__ is EventStep.__call__


def _has_layout(sample: Any) -> bool:
    dtype = getattr(sample, "dtype", None)
    return getattr(dtype, "names", None) is not None and layout_of(dtype) is not None


def _run(steps: Sequence[EventStep], records: Array, is_private: bool) -> Array:
    sample = Sample(records, is_private)
    for step in steps:
        step._add_to(sample)
    return sample.finish()
