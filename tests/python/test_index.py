"""densefold.bitmap.Index. The C++ suite has its rules and its memory in depth."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import make_dataclass
from types import SimpleNamespace
from typing import Any

import densefold as df
import numpy as np
import pytest
from densefold.bitmap import ChunkedLocal, Full, Index, Mamba, Model, SlidingWindow
from test_bitmap import servable_lengths

HYBRID = Model([Full(16), SlidingWindow(16, window_tokens=32)], rounding="vllm")


@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_hits_are_those_of_sets_through_random_changes(backend: str) -> None:
    random = np.random.default_rng(1)
    groups = [
        SlidingWindow(2, window_tokens=13, look_ahead=True),
        Full(4),
        ChunkedLocal(2, window_tokens=10),
        Mamba(6),
    ]
    model = Model(groups, rounding="vllm")
    index = Index(model, num_workers=5)
    sets: list[list[set[int]]] = [[set() for _ in groups] for _ in range(5)]
    hashes = random.integers(0, 2**64, 60, np.uint64)
    ends = [hashes[each.block_tokens // 2 - 1 :: each.block_tokens // 2] for each in groups]
    seen = set()
    for _ in range(40):
        worker = random.integers(5)
        if random.random() < 0.1:
            index.clear(worker)
            sets[worker] = [set() for _ in groups]
        for group, held in enumerate(sets[worker]):
            added, removed = ends[group][: random.integers(70)], random.choice(ends[group], 1)
            index.add(worker, group, added)
            index.remove(worker, group, removed)
            held.update(added.tolist())
            held.difference_update(removed.tolist())
        cap = int(random.integers(60, 121))
        expected = []
        for cache in sets:
            pairs = zip(ends, cache, strict=True)
            found = [np.array([each in held for each in own.tolist()]) for own, held in pairs]
            expected.append(max(servable_lengths(model, found, cap), default=0))
        assert index.find_hits(hashes, 121, cap_tokens=cap, backend=backend).tolist() == expected
        batch = index.find_batch_hits([[], hashes], [1, 120], cap_tokens=cap, backend=backend)
        assert batch.tolist() == [[0] * 5, expected]
        assert index.num_blocks(worker) == sum(map(len, sets[worker]))
        seen.update(expected)
    assert len(seen) > 5


def test_every_form_of_hashes() -> None:
    index = Index(Model([Full(16)]), 1)
    numbers = [2**64 - 1, 2**63 + 1, 7]
    index.add(0, 0, numbers)
    unsigned = np.array(numbers, np.uint64)
    for hashes in (
        unsigned,
        unsigned.view(np.int64),
        unsigned.astype(">u8"),
        unsigned.repeat(2)[::2],
        [-1, np.uint64(2**63 + 1), np.int32(7)],
        (b"\xaa" * 24 + each.to_bytes(8, "big") for each in numbers),
    ):
        assert index.find_hits(hashes, 48).tolist() == [48]


def stored(group: int, hashes: list[int], **others: Any) -> dict[str, Any]:
    """With the fields of vLLM 0.36, in their order."""
    return {
        "type": "BlockStored",
        "block_hashes": hashes,
        "parent_block_hash": None,
        "token_ids": [],
        "block_size": 16,
        "lora_id": None,
        "medium": "GPU",
        "lora_name": None,
        "extra_keys": None,
        "group_idx": group,
        "kv_cache_spec_kind": ["full_attention", "sliding_window"][group % 2],
        "kv_cache_spec_sliding_window": [None, 32][group % 2],
    } | others


def removed(group: int, hashes: list[int], medium: str = "GPU") -> dict[str, Any]:
    return {"type": "BlockRemoved", "block_hashes": hashes, "medium": medium, "group_idx": group}


def as_object(event: dict[str, Any]) -> Any:
    return make_dataclass(event["type"], event)(**event)


@pytest.mark.parametrize(
    "publish",
    [
        lambda events: events,
        lambda events: [1.5, events, None],
        lambda events: [1.5, [list(each.values()) for each in events]],
        lambda events: SimpleNamespace(ts=1.5, events=list(map(as_object, events))),
    ],
    ids=["maps", "a message", "a message of arrays", "objects"],
)
def test_events_as_vllm_publishes_them(publish: Any) -> None:
    index = Index(HYBRID, 2)

    def hit_after(*events: dict[str, Any]) -> int:
        index.apply(1, publish(list(events)))
        return int(index.find_hits([1, 2, 3, 4], 64)[1])

    assert hit_after(stored(0, [1, 2, 3, 4]), stored(1, [2, 3])) == 48
    assert hit_after(stored(1, [4], medium="CPU"), removed(0, [1], "CPU")) == 48
    assert hit_after(stored(0, [9], block_size=4)) == 48  # It ends inside a block.
    assert hit_after(stored(1, [4]), stored(1, [4]), removed(1, [4])) == 64
    assert hit_after(removed(1, [4])) == 48
    assert hit_after({"type": "AllBlocksCleared"}) == hit_after() == index.size_bytes == 0


def test_one_event_of_an_engine_without_groups_in_another_tier() -> None:
    index = Index(Model([Full(16)]), 1)
    index.apply(0, ["BlockStored", [1], None, [], 16, None])
    index.apply(0, as_object(stored(0, [2], medium="CPU")), medium="CPU")
    index.apply(0, stored(0, [3]), medium="CPU")
    assert index.find_hits([1, 2, 3], 48).tolist() == [32]


def after_clearing(event: Any) -> Any:
    return lambda index: index.apply(0, [{"type": "AllBlocksCleared"}, event])


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda index: index.add(2, 0, [3]), "no worker 2 among 2"),
        (lambda index: index.clear(-1), "worker is -1"),
        (lambda index: index.remove(0, 2, [1]), "no group 2 among 2"),
        (lambda index: index.remove(0, 0, [1, 2.0]), "hashes[1] is 2.0"),
        (lambda index: index.remove(0, 0, [1, 2**64]), "fits 64 bits"),
        (lambda index: index.remove(0, 0, np.ones(2)), "hashes[0]"),
        (lambda index: index.remove(0, 0, np.ones((2, 2), np.uint64)), "hashes[0]"),
        (lambda index: index.remove(0, 0, b"\x01" * 8), "of the type bytes"),
        (lambda index: index.remove(0, 0, None), "of the type NoneType"),
        (lambda index: index.find_hits([1, 2], 48), "2 hashes; expected 3"),
        (lambda index: index.find_hits(None, 48), "of the type NoneType"),
        (lambda index: index.find_batch_hits([[1], [1]], [16, 0]), "prompt 1 has 1 hashes"),
        (lambda index: index.find_batch_hits([[1]], [16, 16]), "1 prompts; expected 2"),
        (lambda index: index.apply(0, b"\x93"), "decode it first"),
        (after_clearing({"type": "BlockMoved"}), "event 1: its type is 'BlockMoved'"),
        (after_clearing(stored(2, [3])), "no group 2 among 2"),
        (after_clearing(stored(0, [3], group_idx=None)), "no group_idx"),
        (after_clearing(stored(0, [3], group_idx=1)), "kv_cache_spec_kind is 'full_attention'"),
        (after_clearing(stored(1, [3], kv_cache_spec_sliding_window=64)), "window is 64"),
        (after_clearing(stored(0, [3, 4], block_size=8)), "block_size is 8"),
        (after_clearing(stored(0, ["three"])), "hashes[0] is 'three'"),
        (lambda index: Index(index.model, 0), "num_workers is 0"),
        (lambda index: Index(index.model, 1, hash_tokens=32), "a divisor of 16"),
    ],
)
def test_a_wrong_argument_is_named_and_changes_nothing(call: Any, cause: str) -> None:
    index = Index(HYBRID, 2)
    index.apply(0, [stored(0, [1, 2]), stored(1, [1, 2])])
    with pytest.raises(df.ArgumentError, match=re.escape(cause)):
        call(index)
    assert index.find_hits([1, 2, 3], 48).tolist() == [32, 0]
    assert index.num_blocks(0) == 4


def test_the_limit_is_named() -> None:
    index = Index(HYBRID, 2, max_bytes=10_000)
    with pytest.raises(df.LimitError, match="limit of 10000 bytes") as refusal:
        index.add(0, 0, range(1000))
    assert refusal.value.parameter == "max_bytes"
    assert index.num_blocks(0) == index.size_bytes == 0


def test_readers_beside_a_writer() -> None:
    """The prompt is long enough that each call releases the GIL."""
    index = Index(Model([Full(1)]), 1)
    hashes = np.arange(40_000)
    index.add(0, 0, hashes[:20_000])
    is_done = threading.Event()

    def read() -> set[int]:
        seen = {int(index.find_hits(hashes, 40_000)[0])}
        while not is_done.is_set():
            seen.add(int(index.find_hits(hashes, 40_000)[0]))
        return seen

    with ThreadPoolExecutor(2) as pool:
        readers = [pool.submit(read) for _ in range(2)]
        try:
            for _ in range(20):
                index.add(0, 0, hashes[20_000:])
                index.remove(0, 0, hashes[:19_999:-1])
        finally:
            is_done.set()
    assert all(reader.result() <= {20_000, 40_000} for reader in readers)
