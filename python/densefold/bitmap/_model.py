"""Models, and the hits of prompts in one cache."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core
from .._backend import Backend, engine_for
from .._dlpack import capsule_of, gpu_of, wait_if_pinned
from .._errors import ArgumentError
from .._options import INT64, flag, whole


@dataclass(frozen=True)
class Full:
    """Needs every block of a prefix.

    With `look_ahead`, for EAGLE or MTP drafting, it also needs the next one, within the cap.
    """

    block_tokens: int
    _: KW_ONLY
    look_ahead: bool = False


@dataclass(frozen=True)
class SlidingWindow:
    """Needs the blocks of a prefix's last `window_tokens`. `look_ahead` is as for `Full`."""

    block_tokens: int
    _: KW_ONLY
    window_tokens: int
    look_ahead: bool = False


@dataclass(frozen=True)
class ChunkedLocal:
    """Needs the blocks since the last multiple of `window_tokens`, which is a number of blocks."""

    block_tokens: int
    _: KW_ONLY
    window_tokens: int


@dataclass(frozen=True)
class Mamba:
    """Needs a prefix's last block, which stands for the state at its end."""

    block_tokens: int


@dataclass(frozen=True)
class Explanation:
    """Why a prompt's hit is not longer than it is.

    Attributes:
        servable_tokens: Every length above 0 that could be served, in ascending order.
        longest_tokens: For each group, what the hit would be if all others had every block.
        limiting_group: One that cannot serve the next aligned length: the first `Full`, or else the
            first. None if it is the cap or the prompt's end that forbids that length.
    """

    hit_tokens: int
    servable_tokens: list[int]
    longest_tokens: list[int]
    limiting_group: int | None


_Group: TypeAlias = Full | SlidingWindow | ChunkedLocal | Mamba
_Rounding: TypeAlias = Literal["lmcache", "vllm"]
_Layout: TypeAlias = Literal["chunk_major", "group_major", "rows"]

# In the order of the library's enumerations.
_KINDS = (Full, SlidingWindow, ChunkedLocal, Mamba)
_ROUNDINGS = get_args(_Rounding)
_LAYOUTS = get_args(_Layout)
_NO_CAP = INT64 - 1


class Model:
    """A model's groups, checked and prepared once. Threads may share one, and it pickles.

    A prompt's `found` says which keys are cached, in either form:

    - For each group, a bool for each whole block, or an array of them by block and rank.
    - Packed as `pack` does it, in `bytes`, an LMCache `Bitmap` of densefold's, or an array of uint8
      on the host or a GPU.

    Args:
        alignment_tokens: A hit is a multiple of this. By default the least that suits every block.
        rounding: A sliding window of W tokens needs ceil(W / block) blocks under "lmcache", and
            ceil((W - 1) / block), but at least one, under "vllm".
        num_ranks: A block is cached if all of this many keys are.
        layout: The order of the bits in a packed `found`.
    """

    def __init__(
        self,
        groups: Iterable[_Group],
        *,
        alignment_tokens: int | None = None,
        rounding: _Rounding = "lmcache",
        num_ranks: int = 1,
        layout: _Layout = "group_major",
    ) -> None:
        self._groups = tuple(groups)
        self._num_ranks = _count("num_ranks", num_ranks)
        self._rounding, self._layout = rounding, layout
        fields = [_fields_of(index, each) for index, each in enumerate(self._groups)]
        self._block_tokens = [each[1] for each in fields]
        self._native = _core.Model(
            fields,
            0 if alignment_tokens is None else _count("alignment_tokens", alignment_tokens),
            _index_of("rounding", rounding, _ROUNDINGS),
            self._num_ranks,
            _index_of("layout", layout, _LAYOUTS),
        )

    @property
    def groups(self) -> tuple[_Group, ...]:
        return self._groups

    @property
    def alignment_tokens(self) -> int:
        return self._native.alignment_tokens

    def find_hit(
        self,
        found: Any,
        num_tokens: int,
        *,
        cap_tokens: int | None = None,
        backend: Backend | str | None = None,
    ) -> int:
        """The hit, in tokens.

        Args:
            cap_tokens: The longest hit allowed. An engine that must compute the last token gives
                `num_tokens - 1`.
        """
        return self._native.find_hit(*self._arguments(found, num_tokens, cap_tokens, backend))

    def explain(
        self,
        found: Any,
        num_tokens: int,
        *,
        cap_tokens: int | None = None,
        backend: Backend | str | None = None,
    ) -> Explanation:
        """The hit with its reasons, at the price of a fold for each group."""
        arguments = self._arguments(found, num_tokens, cap_tokens, backend)
        return self._explanation(self._native.explain(*arguments))

    def retained(self, hit_tokens: int) -> list[range]:
        """For each group, the blocks that a hit needs."""
        return [range(*ends) for ends in self._native.retained(_count("hit_tokens", hit_tokens))]

    def num_bits(self, num_tokens: int) -> int:
        """The size of a prompt's packed `found`."""
        return self._native.num_bits(_count("num_tokens", num_tokens))

    def pack(self, found: Iterable[ArrayLike], num_tokens: int) -> NDArray[np.uint8]:
        """Each group's bools in the model's layout, with bit i at `1 << i % 8` of byte `i // 8`."""
        num_tokens = _count("num_tokens", num_tokens)
        num_bits = self._native.num_bits(num_tokens)
        packed = np.empty((num_bits + 63) // 64 * 8, np.uint8)
        lengths = np.array([num_tokens], np.int64)
        _core.pack_prompts(self._native, (found,), lengths, self._keys_of, [].append, packed)
        return packed[: (num_bits + 7) // 8]

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(Model, **self._options()), (self._groups,)

    def __repr__(self) -> str:
        options = ", ".join(f"{name}={value!r}" for name, value in self._options().items())
        return f"Model({list(self._groups)}, {options})"

    def _options(self) -> dict[str, Any]:
        return {
            "alignment_tokens": self.alignment_tokens,
            "rounding": self._rounding,
            "num_ranks": self._num_ranks,
            "layout": self._layout,
        }

    def _keys_of(self, group: int, found: ArrayLike, num_tokens: int) -> NDArray[np.bool_]:
        """For keys that are not yet bools of the right shape."""
        keys = np.asarray(found)
        shape = (num_tokens // self._block_tokens[group], self._num_ranks)
        if keys.shape not in (shape, shape[:1]):
            raise ArgumentError(
                f"group {group} of found has the shape {keys.shape}; expected {shape[:1]} or "
                f"{shape}, for the whole blocks of {num_tokens} tokens"
            )
        if keys.dtype != bool and not ((keys == 0) | (keys == 1)).all():
            raise ArgumentError(f"group {group} of found must hold bools, or only 0 and 1")
        return keys.astype(bool, copy=False)

    def _arguments(
        self, found: Any, num_tokens: int, cap_tokens: int | None, backend: Backend | str | None
    ) -> tuple[_core.Engine, object, int, int]:
        engine, bits = _lend(self.pack(found, num_tokens) if _is_bools(found) else found, backend)
        cap = _NO_CAP if cap_tokens is None else _count("cap_tokens", cap_tokens)
        return engine, bits, _count("num_tokens", num_tokens), cap

    def _explanation(self, why: _core.Explanation) -> Explanation:
        step = self.alignment_tokens
        servable = [(index + 1) * step for index in why.servable_indices]
        return Explanation(why.hit_tokens, servable, why.longest_tokens, why.limiting_group)


class PromptBatch:
    """Prompts to one model, which are folded in one call.

    Their `found` is a list with each prompt's bools, one array of them by prompt, group and block,
    or packed as `pack` does it.

    Args:
        num_tokens: The length of each prompt.
        cap_tokens: The longest hit allowed: one number for all prompts, or one for each.
    """

    def __init__(
        self, model: Model, num_tokens: ArrayLike, *, cap_tokens: ArrayLike | None = None
    ) -> None:
        self._model = model
        self._num_tokens = _counts("num_tokens", num_tokens)
        caps = _caps(cap_tokens, len(self))
        self._native = _core.PromptBatch(model._native, self._num_tokens, caps)

    def __len__(self) -> int:
        return len(self._num_tokens)

    def find_hits(self, found: Any, *, backend: Backend | str | None = None) -> NDArray[np.int64]:
        """Each prompt's hit, in tokens, on the host."""
        hits = np.empty(len(self), np.int64)
        self._native.find_hits_into(*self._arguments(found, backend), hits)
        return hits

    def explain(self, found: Any, *, backend: Backend | str | None = None) -> list[Explanation]:
        reasons = self._native.explain(*self._arguments(found, backend))
        return [self._model._explanation(each) for each in reasons]

    def retained(self, hits: ArrayLike) -> NDArray[np.int64]:
        """A (hits, groups, 2) array: the first block that is needed, and the one past the last."""
        hit_tokens = _counts("hits", hits)
        ranges = np.empty((len(hit_tokens), len(self._model.groups), 2), np.int64)
        self._model._native.retained_into(hit_tokens, ranges)
        return ranges

    def pack(self, found: Iterable[Iterable[ArrayLike]]) -> NDArray[np.uint8]:
        """Each prompt as `Model.pack` gives it, padded to a multiple of 8 bytes."""
        given = found if isinstance(found, np.ndarray) else tuple(found)
        if len(given) != len(self):
            raise ArgumentError(f"found has {len(given)} prompts; expected {len(self)}")
        if isinstance(given, np.ndarray) and given.dtype.kind in "iu" and given.size > 0:
            given = given.astype(bool) if given.min() >= 0 and given.max() <= 1 else given
        packed = np.empty(self._native.num_bits // 8, np.uint8)
        model = self._model
        at_fault: list[int] = []
        try:
            _core.pack_prompts(
                model._native, given, self._num_tokens, model._keys_of, at_fault.append, packed
            )
        except ArgumentError as error:
            raise ArgumentError(f"prompt {at_fault[0]}: {error}") from None
        return packed

    def _arguments(self, found: Any, backend: Backend | str | None) -> tuple[_core.Engine, object]:
        return _lend(self.pack(found) if _is_bools(found) else found, backend)


def _count(name: str, value: Any) -> int:
    number = whole(name, value)
    if number < 0:
        raise ArgumentError(f"{name} is {number}; expected 0 or more")
    return number


def _counts(name: str, values: ArrayLike) -> NDArray[np.int64]:
    given = np.asarray(values)
    if given.ndim != 1 or (given.size > 0 and given.dtype.kind not in "iu"):
        raise ArgumentError(f"{name} must be a list or a flat array of integers")
    counts = given.astype(np.int64)
    if counts.size > 0 and counts.min() < 0:
        index = counts.argmin()
        raise ArgumentError(f"{name}[{index}] is {given[index]}; expected from 0 to 2^63 - 1")
    return counts


def _caps(cap_tokens: ArrayLike | None, num_prompts: int) -> NDArray[np.int64]:
    given = np.asarray(_NO_CAP if cap_tokens is None else cap_tokens)
    caps = _counts("cap_tokens", given if given.ndim else given.repeat(num_prompts))
    if len(caps) != num_prompts:
        raise ArgumentError(f"cap_tokens has {len(caps)} values; expected {num_prompts}")
    return caps


def _index_of(name: str, value: object, choices: Sequence[str]) -> int:
    if value not in choices:
        raise ArgumentError(f"{name} is {value!r}; expected one of {', '.join(choices)}")
    return choices.index(value)


def _fields_of(index: int, group: _Group) -> tuple[int, int, int, bool]:
    if not isinstance(group, _KINDS):
        names = ", ".join(kind.__name__ for kind in _KINDS)
        raise TypeError(f"group {index} is {group!r}; expected one of {names}")
    return (
        [isinstance(group, kind) for kind in _KINDS].index(True),
        _count(f"block_tokens of group {index}", group.block_tokens),
        _count(f"window_tokens of group {index}", getattr(group, "window_tokens", 0)),
        flag(f"look_ahead of group {index}", getattr(group, "look_ahead", False)),
    )


def _is_bools(found: Any) -> bool:
    if isinstance(found, np.ndarray):
        return found.ndim > 1
    return isinstance(found, list | tuple)


def _lend(packed: Any, backend: Backend | str | None) -> tuple[_core.Engine, object]:
    gpu = gpu_of(packed)
    engine = engine_for(backend, gpu, reads_gpu=gpu is not None)
    if gpu is not None:
        return engine, capsule_of(packed, engine)
    wait_if_pinned(packed)
    is_foreign = hasattr(packed, "__dlpack__") and not isinstance(packed, np.ndarray)
    return engine, np.from_dlpack(packed) if is_foreign else packed
