"""The blocks that each worker of a fleet has cached."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core
from .._backend import Backend, engine_for
from .._errors import ArgumentError
from ._model import _NO_CAP, Model, _caps, _count, _counts
from ._vllm_events import changes_in

_Hashes: TypeAlias = Iterable[int] | Iterable[bytes] | NDArray[np.integer[Any]]


class Index:
    """Which blocks each worker has cached, and so each worker's exact hit for a prompt.

    A block is known by its group and by a hash of the whole prefix up to its end. A hash is an
    integer of 64 bits, with or without a sign, or a digest in `bytes`, whose last 8 count.

    Any number of threads may call it at once. A prompt sees each change whole or not at all.

    Args:
        num_workers: The workers are numbered from 0. Each stands for all its ranks.
        hash_tokens: A prompt has a hash for every so many tokens, and a larger block takes the hash
            at its own end, as in vLLM. By default the largest number that divides every block.
        max_bytes: The limit on `size_bytes`.
    """

    def __init__(
        self,
        model: Model,
        num_workers: int,
        *,
        hash_tokens: int | None = None,
        max_bytes: int = _core.MAX_INDEX_BYTES,
    ) -> None:
        if not isinstance(model, Model):
            raise TypeError(f"model is {model!r}; expected a densefold.bitmap.Model")
        self._model = model
        self._native = _core.Index(
            model._native,
            _count("num_workers", num_workers),
            0 if hash_tokens is None else _count("hash_tokens", hash_tokens),
            _count("max_bytes", max_bytes),
        )
        self._num_workers = self._native.num_workers

    @property
    def model(self) -> Model:
        return self._model

    @property
    def num_workers(self) -> int:
        return self._num_workers

    @property
    def hash_tokens(self) -> int:
        return self._native.hash_tokens

    @property
    def size_bytes(self) -> int:
        """The memory that holds the blocks, which is 0 when there are none."""
        return self._native.size_bytes

    def num_blocks(self, worker: int) -> int:
        """How many blocks a worker has, in all groups."""
        return self._native.num_blocks(_count("worker", worker))

    def add(self, worker: int, group: int, hashes: _Hashes) -> None:
        """The worker has these blocks. Past `max_bytes` it raises `LimitError`, and adds none."""
        self._native.add(_count("worker", worker), _count("group", group), hashes)

    def remove(self, worker: int, group: int, hashes: _Hashes) -> None:
        """The worker has none of these blocks, whether or not it had them."""
        self._native.remove(_count("worker", worker), _count("group", group), hashes)

    def clear(self, worker: int) -> None:
        """Removes all the worker's blocks, and frees the memory that they took."""
        self._native.clear(_count("worker", worker))

    def apply(self, worker: int, events: Any, *, medium: str = "GPU") -> None:
        """Takes vLLM's `BlockStored`, `BlockRemoved` and `AllBlocksCleared`, as one change.

        A block that was stored twice stays until it has been removed twice, as it does in vLLM. An
        event that would pass `max_bytes` is left out, and `LimitError` is raised after the others
        are taken. After any other error nothing has changed.

        Args:
            events: A `KVEventBatch`, a list of events, or one. They are vLLM's own objects, or what
                a MessagePack decoder makes of its messages.
            medium: Events of another tier of the cache, such as "CPU", are passed over.
        """
        self._native.apply(_count("worker", worker), changes_in(events, self._model, medium))

    def find_hits(
        self,
        hashes: _Hashes,
        num_tokens: int,
        *,
        cap_tokens: int | None = None,
        backend: Backend | str | None = None,
    ) -> NDArray[np.int64]:
        """Each worker's hit, in tokens.

        Args:
            hashes: One for each whole `hash_tokens` of the prompt.
            cap_tokens: The longest hit allowed. vLLM's and SGLang's is `num_tokens - 1`.
        """
        hits = np.empty(self._num_workers, np.int64)
        cap = _NO_CAP if cap_tokens is None else _count("cap_tokens", cap_tokens)
        length = _count("num_tokens", num_tokens)
        self._native.find_hits_into(engine_for(backend), [hashes], [length], [cap], hits)
        return hits

    def find_batch_hits(
        self,
        hashes: Iterable[_Hashes],
        num_tokens: ArrayLike,
        *,
        cap_tokens: ArrayLike | None = None,
        backend: Backend | str | None = None,
    ) -> NDArray[np.int64]:
        """`find_hits` of many prompts, as a (prompts, workers) array.

        Args:
            cap_tokens: One number for all prompts, or one for each.
        """
        prompts, lengths = list(hashes), _counts("num_tokens", num_tokens)
        if len(prompts) != len(lengths):
            raise ArgumentError(f"hashes has {len(prompts)} prompts; expected {len(lengths)}")
        caps = _caps(cap_tokens, len(lengths))
        hits = np.empty((len(prompts), self._num_workers), np.int64)
        engine = engine_for(backend)
        self._native.find_hits_into(engine, prompts, lengths.tolist(), caps.tolist(), hits)
        return hits

    def __repr__(self) -> str:
        return f"Index({self._model!r}, num_workers={self._num_workers})"
