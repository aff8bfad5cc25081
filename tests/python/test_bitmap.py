"""densefold.bitmap. The C++ suite has the rules in depth; here they are restated in sets."""

import pickle
import re
from typing import Any

import densefold as df
import numpy as np
import pytest
from densefold.bitmap import (
    ChunkedLocal,
    Explanation,
    Full,
    Mamba,
    Model,
    PromptBatch,
    SlidingWindow,
)
from densefold.lmcache import Bitmap
from support import peer

HYBRID = Model([Full(16), SlidingWindow(16, window_tokens=32), Mamba(32)])
FOUND = [[int(bit) for bit in row] for row in ("1111111110", "0011110110", "10110")]


def needed_blocks(group: Any, prefix: int) -> set[int]:
    """With vLLM's rounding: the token at `prefix` attends to itself too."""
    tokens = range(prefix)
    if isinstance(group, SlidingWindow):
        tokens = tokens[-(group.window_tokens - 1) :]
    elif isinstance(group, ChunkedLocal):
        tokens = tokens[prefix - prefix % group.window_tokens :]
    elif isinstance(group, Mamba):
        tokens = tokens[-1:]
    return {token // group.block_tokens for token in tokens}


def servable_lengths(model: Model, found: list[Any], reach: int) -> list[int]:
    def serves(group: Any, keys: Any, prefix: int) -> bool:
        blocks = needed_blocks(group, prefix)
        if getattr(group, "look_ahead", False):
            if prefix + group.block_tokens > reach:
                return False
            blocks.add(prefix // group.block_tokens)
        return all(keys[block].all() for block in blocks)

    lengths = range(model.alignment_tokens, reach + 1, model.alignment_tokens)
    pairs = list(zip(model.groups, found, strict=True))
    return [length for length in lengths if all(serves(*pair, length) for pair in pairs)]


@pytest.mark.parametrize("backend", ["cpu", "reference"])
@pytest.mark.parametrize("layout", ["chunk_major", "group_major", "rows"])
def test_prompts_alone_and_in_a_batch_follow_the_rules(backend: str, layout: Any) -> None:
    random = np.random.default_rng(1)
    groups = [
        SlidingWindow(2, window_tokens=5, look_ahead=True),
        Full(2),
        ChunkedLocal(2, window_tokens=10),
        Mamba(2 if layout == "chunk_major" else 4),
    ]
    model = Model(groups, alignment_tokens=4, rounding="vllm", num_ranks=3, layout=layout)
    sizes = random.integers(0, 150, 40)
    caps = np.maximum(sizes - 1, 0)
    found = [
        [
            random.random((size // each.block_tokens, 3)) > (0.003 if each == Full(2) else 0.05)
            for each in groups
        ]
        for size in sizes
    ]
    batch = PromptBatch(model, sizes, cap_tokens=caps)
    hits = batch.find_hits(found, backend=backend)
    reasons = batch.explain(batch.pack(found), backend=backend)
    assert len(set(hits)) > 15

    for keys, size, cap, hit, why, ranges in zip(
        found, sizes, caps, hits, reasons, batch.retained(hits), strict=True
    ):
        expected = servable_lengths(model, keys, cap)
        assert why.servable_tokens == expected
        assert hit == why.hit_tokens == max(expected, default=0)
        assert model.find_hit(keys, size, cap_tokens=cap, backend=backend) == hit
        assert model.explain(keys, size, cap_tokens=cap, backend=backend) == why
        assert list(map(set, model.retained(hit))) == [needed_blocks(each, hit) for each in groups]
        assert model.retained(hit) == [range(*ends) for ends in ranges]


def test_an_explanation() -> None:
    assert HYBRID.explain(FOUND, 160, cap_tokens=159) == Explanation(96, [96], [128, 96, 128], 1)


def test_every_form_of_found() -> None:
    packed = HYBRID.pack(FOUND, 160)
    assert packed.tobytes() == bytes([0b11111111, 0b11110001, 0b11010110, 0b0])
    bitmap = Bitmap(HYBRID.num_bits(160))
    bitmap.__buffer__(0)[:] = packed.tobytes()
    for found in (packed, packed.tobytes(), bitmap, peer("torch").from_numpy(packed)):
        assert HYBRID.find_hit(found, 160) == 96
    ranked = Model([Full(16), Mamba(16)], num_ranks=2)
    assert ranked.find_hit(np.array([[1, 1, 0], [1, 0, 1]], bool), 50) == 16


@pytest.mark.parametrize("num_ranks", [1, 3])
@pytest.mark.parametrize("layout", ["chunk_major", "group_major", "rows"])
def test_every_form_of_bools_is_packed_as_numpy_packs_it(layout: Any, num_ranks: int) -> None:
    model = Model([Full(2), Mamba(2)], num_ranks=num_ranks, layout=layout)
    by_rank = np.random.default_rng(1).random((4, 2, 75, num_ranks)) < 0.5
    by_block = by_rank[..., 0]

    def packed(keys: Any) -> bytes:
        if layout == "rows":
            own = np.packbits(keys.swapaxes(1, 2), 2, "little").tobytes()
        else:
            in_order = keys if layout == "group_major" else keys.swapaxes(0, 1)
            own = np.packbits(in_order.ravel(), bitorder="little").tobytes()
        return own + bytes(-len(own) % 8)

    batch = PromptBatch(model, [151] * 4)
    for found, keys in (by_rank, by_rank), (by_block, by_block[..., None].repeat(num_ranks, 3)):
        for form in (
            found,
            np.ascontiguousarray(found),
            np.asfortranarray(found),
            found[:, :, ::-1].copy()[:, :, ::-1],
            (found * np.uint8(130)).view(bool),
            found.astype(np.int32),
            found.astype(float),
            found.tolist(),
            list(found),
            (list(each) for each in found),
        ):
            assert batch.pack(form).tobytes() == b"".join(map(packed, keys))
    ragged = [by_rank[0], by_rank[1, :, :0], by_rank[2, :, :9], by_rank[3]]
    batch = PromptBatch(model, [150, 1, 18, 150])
    assert batch.pack(ragged).tobytes() == b"".join(map(packed, ragged))


def test_a_model_pickles_and_a_batch_may_be_empty() -> None:
    model = Model([SlidingWindow(16, window_tokens=33)], rounding="vllm", alignment_tokens=32)
    assert pickle.loads(pickle.dumps(model)).retained(64) == [range(2, 4)]
    assert repr(eval(repr(model))) == repr(model)
    empty = PromptBatch(model, [], cap_tokens=5)
    assert empty.retained(empty.find_hits([])).shape == (0, 1, 2)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: Model([]), "no groups"),
        (lambda: Model([Full(16), Mamba(-1)]), "block_tokens of group 1 is -1"),
        (lambda: Model([ChunkedLocal(16, window_tokens=20)]), "multiple of its block"),
        (lambda: Model([Full(16)], rounding="sglang"), "one of lmcache, vllm"),
        (lambda: HYBRID.find_hit(FOUND[:2], 160), "2 groups; expected 3"),
        (lambda: HYBRID.find_hit(FOUND, 150), "shape (10,); expected (9,)"),
        (lambda: HYBRID.find_hit([*FOUND[:2], [7] * 5], 160), "only 0 and 1"),
        (lambda: HYBRID.find_hit(b"abc", 160), "3 bytes; expected 4"),
        (lambda: HYBRID.find_hit(Bitmap(26), 160), "26 bits; expected 25"),
        (lambda: HYBRID.find_hit(np.ones(4, bool), 160), "packed bits as contiguous uint8"),
        (lambda: HYBRID.find_hit(np.ones(8, np.uint8)[::2], 160), "contiguous"),
        (lambda: HYBRID.find_hit(FOUND, 160, cap_tokens=-1), "cap_tokens is -1"),
        (lambda: HYBRID.retained(16), "multiple of the alignment, 32"),
        (lambda: PromptBatch(HYBRID, [16.5]), "integers"),
        (lambda: PromptBatch(HYBRID, [16, -1]), "num_tokens[1] is -1"),
        (lambda: PromptBatch(HYBRID, [16], cap_tokens=[1, 2]), "2 values; expected 1"),
        (lambda: PromptBatch(HYBRID, [160, 16]).find_hits([FOUND, FOUND]), "prompt 1: group 0"),
    ],
)
def test_a_wrong_argument_is_named(call: Any, cause: str) -> None:
    with pytest.raises(df.ArgumentError, match=re.escape(cause)):
        call()
