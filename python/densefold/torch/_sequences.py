"""The order in which a recurrent model sees its recordings."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import torch.distributed

from .. import ArgumentError
from .._augment import checked_seed
from .._options import positive_whole, whole
from ._windows import Windows


class SequenceSampler:
    """A `batch_sampler` in which each place in a batch follows on from the batch before.

    The recordings are laid end to end, and cut into a stretch for each place in each process's
    batches. An epoch has every item, so its last batch may be smaller. Several processes get
    equally many batches, for which a few items may come twice. A recording keeps one draw for a
    whole epoch.

    Args:
        dataset: Its windows are regular or listed.
        shuffle: Puts the recordings in a new order in each epoch.
        seed: Of that order. All processes must give the same.
        num_replicas, rank: By default those of `torch.distributed`, if that has been started.
    """

    def __init__(
        self,
        dataset: Windows,
        batch_size: int,
        *,
        shuffle: bool = False,
        seed: int = 0,
        num_replicas: int | None = None,
        rank: int | None = None,
    ) -> None:
        if not isinstance(dataset, Windows) or not dataset.is_consecutive:
            raise ArgumentError(
                "a SequenceSampler takes Windows whose ends_us are regular or listed"
            )
        is_distributed = torch.distributed.is_available() and torch.distributed.is_initialized()
        if num_replicas is None:
            num_replicas = torch.distributed.get_world_size() if is_distributed else 1
        if rank is None:
            rank = torch.distributed.get_rank() if is_distributed else 0
        if not 0 <= whole("rank", rank) < whole("num_replicas", num_replicas):
            raise ArgumentError(f"rank is {rank}; expected below num_replicas, {num_replicas}")
        self.dataset = dataset
        self._batch_size, self._shuffle = positive_whole("batch_size", batch_size), shuffle
        self._seed, self._epoch = checked_seed("seed", seed), 0
        self._rank, self._num_replicas = int(rank), int(num_replicas)
        self._items_each = -(-len(dataset) // self._num_replicas)

    def set_epoch(self, epoch: int) -> None:
        self._epoch = epoch

    def __len__(self) -> int:
        return -(-self._items_each // self._batch_size)

    def __iter__(self) -> Iterator[list[int]]:
        offsets = self.dataset.offsets
        order = np.arange(len(offsets) - 1)
        if self._shuffle:
            np.random.default_rng((self._seed, self._epoch)).shuffle(order)
        items = np.concatenate([np.arange(*offsets[each : each + 2]) for each in order])
        own = np.resize(items, (self._num_replicas, self._items_each))[self._rank]
        stretches = np.array_split(own, self._batch_size)
        for step in range(len(self)):
            yield [int(each[step]) for each in stretches if step < len(each)]
