"""The loader, which turns a data set's events into finished batches."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.utils.data import BatchSampler, DataLoader, RandomSampler, SequentialSampler

from .. import ArgumentError, Augment, Representation
from .._augment import checked_seed
from .._request import RepresentationLike
from ._parts import BatchSource, Parts, Recipe, Turn
from ._samples import LabelledSamples
from ._sequences import SequenceSampler


class Loader:
    """Gives finished batches, straight from the events. Nothing is stored.

    An item's draw depends only on the seed, the epoch and its index, so the batches are the same
    with any number of workers and on any device. Each pass over the loader is the next epoch.

    Args:
        dataset: `Windows`, which gives a `WindowBatch`. Or a `SampleFolder` or any other data set
            whose items are (events, label), which gives (tensor, labels). Or a `Subset` of either.
        representation: Such as `Representation(densefold.frames, bins=16)`.
        augment: The random steps.
        time_first: Puts the axis of frames, or of windows, before that of the samples.
        device: With "cuda" or "cuda:N", workers only read, and the GPU makes a batch in one job.
        seed: Of the draws and of `shuffle`. By default a new one from PyTorch's generator.
        batch_size, shuffle, sampler, batch_sampler, drop_last: As for PyTorch's `DataLoader`.
        options: The rest of its keywords, such as `num_workers`, but not `collate_fn`.
    """

    def __init__(
        self,
        dataset: Any,
        representation: RepresentationLike,
        *,
        augment: Augment | None = None,
        time_first: bool = False,
        device: Any = "cpu",
        seed: int | None = None,
        batch_size: int = 1,
        shuffle: bool = False,
        sampler: Iterable[int] | None = None,
        batch_sampler: Iterable[Sequence[int]] | None = None,
        drop_last: bool = False,
        **options: Any,
    ) -> None:
        if augment is not None and not isinstance(augment, Augment):
            raise TypeError(f"augment is {augment!r}; expected a densefold.Augment")
        if shuffle and sampler is not None:
            raise ArgumentError("shuffle and sampler are both given; the sampler sets the order")
        if batch_sampler is not None and (shuffle or drop_last or batch_size != 1 or sampler):
            raise ArgumentError("batch_sampler replaces batch_size, shuffle, sampler and drop_last")
        what = Representation(representation)
        for name in ("out", "device"):
            if what.options.get(name) is not None:
                raise ArgumentError(f"the representation has {name}; the loader places each batch")
        self.dataset = dataset
        self.sampler = sampler
        self.seed = int(torch.randint(1 << 62, ())) if seed is None else checked_seed("seed", seed)
        self.epoch = 0
        self._shuffling = torch.Generator()
        if batch_sampler is None:
            if sampler is None:
                sampler = (
                    RandomSampler(dataset, generator=self._shuffling)
                    if shuffle
                    else SequentialSampler(dataset)
                )
            batch_sampler = BatchSampler(sampler, batch_size, drop_last)
        self.batch_sampler = batch_sampler

        items = None
        while isinstance(dataset, torch.utils.data.Subset):
            items = dataset.indices if items is None else [dataset.indices[i] for i in items]
            dataset = dataset.dataset
        source = dataset if isinstance(dataset, BatchSource) else LabelledSamples(dataset)
        self._batches = _Batches(source, Recipe(what, augment, time_first), str(device))
        self._turns = _Turns(batch_sampler, items)
        # Each of its items is a whole batch, so there is nothing to collate.
        self._loader = DataLoader(
            self._batches, batch_size=None, sampler=self._turns, collate_fn=_unchanged, **options
        )

    def set_epoch(self, epoch: int) -> None:
        """Numbers the next pass, also for a `DistributedSampler`, which then shuffles anew."""
        self.epoch = checked_seed("epoch", epoch)
        for each in (self.sampler, self.batch_sampler):
            if set_epoch := getattr(each, "set_epoch", None):
                set_epoch(self.epoch)

    def __len__(self) -> int:
        return len(self._loader)

    def __iter__(self) -> Iterator[Any]:
        if isinstance(self.batch_sampler, SequenceSampler):
            self.batch_sampler.set_epoch(self.epoch)
        self._turns.seed = int(np.random.default_rng((self.seed, self.epoch)).integers(1 << 63))
        self._shuffling.manual_seed(self._turns.seed)
        self.epoch += 1
        return map(self._batches.finish, self._loader)


class _Turns:
    """Runs in the main process, so that workers that persist also learn of each new epoch."""

    def __init__(self, batch_sampler: Any, subset: Sequence[int] | None) -> None:
        self._subset = subset
        self._batch_sampler = batch_sampler
        self.seed = 0

    def __len__(self) -> int:
        return len(self._batch_sampler)

    def __iter__(self) -> Iterator[list[Turn]]:
        sampler, seed = self._batch_sampler, self.seed
        if not isinstance(sampler, SequenceSampler):
            for indices in sampler:
                yield [
                    Turn(int(i if self._subset is None else self._subset[i]), seed) for i in indices
                ]
            return
        before: list[Turn] = []
        for items in sampler:
            turns = [Turn(item, seed, sampler.dataset.recording_of(item)) for item in items]
            for i, (last, turn) in enumerate(zip(before, turns, strict=False)):
                if (last.item + 1, last.shared_draw) == (turn.item, turn.shared_draw):
                    turns[i] = turn._replace(is_first=False)
            yield (before := turns)


@dataclass(frozen=True)
class _Batches:
    """Divides the work between a worker and the main process."""

    source: BatchSource
    recipe: Recipe
    device: str

    def __getitem__(self, turns: list[Turn]) -> tuple[Parts | torch.Tensor, Any]:
        parts, labels = self.source._read(turns, self.recipe)
        if self.device == "cpu":
            return parts.make(self.recipe), labels
        if torch.utils.data.get_worker_info() is not None:
            parts.pack()
        return parts, labels

    def finish(self, read: tuple[Parts | torch.Tensor, Any]) -> Any:
        made, labels = read
        if isinstance(made, Parts):
            backend = self.recipe.representation.options.get("backend") or self.device
            made = made.make(self.recipe, device=self.device, backend=backend)
        return self.source._assemble(made, labels, self.recipe)


def _unchanged(batch: Any) -> Any:
    return batch
