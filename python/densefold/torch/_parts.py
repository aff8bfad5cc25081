"""What a data set gives the loader: the events of a batch, before they are a tensor."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch

from .. import Augment, Draw, Error, Representation, Transform, batch, last_report
from .._errors import ArgumentError, printable
from .._events import EventsLike, columns_of
from .._options import sensor_size


class Turn(NamedTuple):
    """One item's place in an epoch. A loader's workers get these in place of indices."""

    item: int
    #: It differs from epoch to epoch.
    seed: int
    #: If set, all items with this number have one draw.
    shared_draw: int | None = None
    #: False if it follows on from the item in its place in the batch before.
    is_first: bool = True


@dataclass(frozen=True)
class Recipe:
    """What the loader is to make of events."""

    representation: Representation
    augment: Augment | None
    time_first: bool

    def transform_for(self, events: EventsLike, name: str) -> Transform:
        """The representation's, or else one that changes nothing."""
        options = self.representation.options
        if (transform := options.get("transform")) is not None:
            given: Transform = transform
            return given
        sensor = options.get("sensor") or getattr(events, "sensor", None)
        if sensor is None:
            raise ArgumentError(f"{printable(name)}: give sensor=(width, height); it does not say")
        return Transform(sensor_size(sensor))

    def draw(self, turn: Turn, steps: Transform, boxes: Any = None) -> Draw:
        augment = self.augment or Augment()
        if turn.shared_draw is not None:  # It must not depend on the boxes of one item.
            return augment.draw(steps, seed=turn.seed, sample=turn.shared_draw)
        return augment.draw(steps, seed=turn.seed, sample=turn.item, boxes=boxes)


@dataclass
class Parts:
    """The samples of one call of `densefold.batch`."""

    samples: Any = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    draws: list[Draw] = field(default_factory=list)
    options: dict[str, Any] = field(default_factory=dict)

    def add(self, events: EventsLike, name: str, steps: Transform, draw: Draw) -> None:
        sensor = self.options.setdefault("sensor", steps.input_size)
        if steps.input_size != sensor:
            raise ArgumentError(
                f"{printable(name)}: its sensor is {steps.input_size}, but that of "
                f"{printable(self.names[0])} is {sensor}; give the representation one sensor"
            )
        self.samples.append(events)
        self.names.append(name)
        self.draws.append(draw)

    def pack(self) -> None:
        """Joins the samples into four tensors, which leave a worker through shared memory."""
        columns = [columns_of(each) for each in self.samples]
        self.options["offsets"] = np.cumsum([0, *(len(each[0]) for each in columns)])
        self.samples = {
            name: torch.from_numpy(np.concatenate(parts))
            for name, parts in zip("txyp", zip(*columns, strict=True), strict=True)
            if parts[0] is not None
        }

    def make(self, recipe: Recipe, **options: Any) -> torch.Tensor:
        with self._naming_files():
            made = batch(
                recipe.representation, self.samples, augment=self.draws, **self.options, **options
            )
            if not isinstance(made, np.ndarray):
                last_report()  # A GPU reports a damaged sample only once it is waited for.
        return torch.from_dlpack(made)

    @contextmanager
    def _naming_files(self) -> Iterator[None]:
        try:
            yield
        except Error as error:
            if blamed := re.match(r"sample (\d+)(: .*)", str(error), re.DOTALL):
                error.args = (printable(self.names[int(blamed[1])]) + blamed[2],)
            raise


class BatchSource(ABC):
    """A data set, as the loader sees it."""

    @abstractmethod
    def _read(self, turns: Sequence[Turn], recipe: Recipe) -> tuple[Parts, Any]:
        """A batch's events, and its labels."""

    @abstractmethod
    def _assemble(self, tensor: torch.Tensor, labels: Any, recipe: Recipe) -> Any:
        """What the loader yields, given the tensor of those parts."""


@contextmanager
def naming(path: object) -> Iterator[None]:
    """Puts a file's name before an error in its events or labels."""
    try:
        yield
    except Error as error:
        error.args = (f"{printable(str(path))}: {error}",)
        raise
