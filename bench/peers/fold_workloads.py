"""The fold's workloads and contenders: from a Bitmap of found keys to the hit and what it keeps."""

import argparse
import importlib
import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from contest import Call, Contender, Job, Unavailable, Workload

WINDOWS = [-1, -1, -1, -1, 4, 4, 8, 1]
BLOCK_TOKENS = 512
LMCACHE = "lmcache.v1.distributed.bitmap_ops.fold"


@dataclass(frozen=True)
class Requests:
    found: list[Any]
    """For each request, bools by chunk, group and rank."""
    as_rows: bool


def all_found(chunks: int, ranks: int) -> list[Any]:
    return [np.ones((chunks, len(WINDOWS), ranks), bool)]


def first_half() -> list[Any]:
    [found] = all_found(4096, 8)
    found[2048:] = False
    return [found]


def holes() -> list[Any]:
    [found] = all_found(4096, 8)
    found[:, 4:, 0] = np.random.default_rng(1).random((4096, 4)) >= 0.01
    return [found]


def last_miss() -> list[Any]:
    [found] = all_found(4096, 8)
    found[-1, 6, 0] = False
    return [found]


def first_miss() -> list[Any]:
    [found] = all_found(4096, 8)
    found[0, 0, 0] = False
    return [found]


def nothing_found() -> list[Any]:
    return [~found for found in all_found(62_500, 8)]


def no_clean_window() -> list[Any]:
    """Our worst case: two groups take turns to rule out every length."""
    [found] = all_found(4096, 8)
    found[::8, 4, 0] = found[4::8, 5, 0] = False
    return [found]


def traffic() -> list[Any]:
    """Like the Mooncake trace: a median of 14 chunks, a mean of 24, a third of them cached."""
    random = np.random.default_rng(1)
    lengths = random.lognormal(np.log(14), 1.05, 10_000).round().clip(1, 250).astype(int)
    requests = [all_found(chunks, 8)[0] for chunks in lengths]
    for found in requests:
        found[-1 if random.random() < 1 / 3 else 1 :] = False
    return requests


def replayed(trace: Path) -> list[Any]:
    """What each request of a trace finds in an unlimited cache."""
    requests = []
    seen: set[int] = set()
    for line in filter(str.strip, trace.read_text("utf-8-sig").splitlines()):
        ids = json.loads(line)["hash_ids"]
        [found] = all_found(len(ids), 8)
        found[[each not in seen for each in ids]] = False
        requests.append(found)
        seen.update(ids)
    return requests


def hit_and_kept(found: Any) -> tuple[int, Any]:
    """By the definition: a length is servable if no group misses a chunk within its window."""
    lengths = np.arange(len(found) + 1)
    firsts: list[Any] = [
        np.maximum(lengths - window, 0) if window > 0 else 0 * lengths for window in WINDOWS
    ]
    misses = np.vstack([np.zeros(len(WINDOWS), int), np.cumsum(~found.all(axis=2), axis=0)])
    servable = [misses[:, group] == misses[first, group] for group, first in enumerate(firsts)]
    hit = int(lengths[np.all(servable, axis=0)].max())
    kept = np.zeros_like(found)
    for group, first in enumerate(firsts):
        kept[first[hit] : hit, group] = True
    return hit, kept


def make_job(make_found: Callable[[], list[Any]], as_rows: bool, _: argparse.Namespace) -> Job:
    found = make_found()
    parts: list[Any] = []
    for hit, kept in map(hit_and_kept, found):
        parts += [np.array([hit], np.int32), (kept.transpose(1, 2, 0) if as_rows else kept).ravel()]
    name = "fold_unfold_grouped" if as_rows else "fold_unfold_ranked"
    description = f"LMCache's {name}, for 8 groups of which 4 have windows"
    if as_rows:
        description += ". The fold is a small part of a lookup"
    keys = sum(each.size for each in found)
    return Job(Requests(found, as_rows), np.concatenate(parts), keys, description)


def make_traffic_job(flags: argparse.Namespace) -> Job:
    job = make_job(partial(replayed, flags.trace) if flags.trace else traffic, False, flags)
    source = flags.trace.name if flags.trace else "a generator, sized as in the Mooncake trace"
    about = f"{len(job.input.found):,} requests from {source}. {job.description}"
    return replace(job, description=about)


def to_array(results: Any) -> Any:
    """Each hit, and then the bits that it keeps."""
    parts: list[Any] = []
    for hit, kept in results if isinstance(results, list) else [results]:
        text = "".join(map(repr, kept if isinstance(kept, list) else [kept]))
        parts += [np.array([hit], np.int32), np.frombuffer(text.encode(), np.uint8) - ord("0")]
    return np.concatenate(parts)


def prepare(module_name: str, requests: Requests, *, in_python: bool = False) -> Call:
    module = importlib.import_module(module_name)
    if repr(module.unfold(1, 2, 1, [1, 1])) != "1100":
        raise Unavailable("LMCache before 0.5.3 has another layout")

    def bitmap(bits: Any) -> Any:
        made = module.Bitmap(bits.size)
        made.batched_set(np.flatnonzero(bits).tolist())
        return made

    def arguments_for(found: Any) -> tuple[Any, ...]:
        chunks, _, ranks = found.shape
        if requests.as_rows:
            rows = [bitmap(row) for row in found.reshape(chunks, -1).T]
            return rows, np.repeat(WINDOWS, ranks).tolist()
        return bitmap(found), chunks, ranks, WINDOWS

    if in_python:
        function = composed(module._fold_python, module._unfold_python)
    elif requests.as_rows:
        if not hasattr(module, "fold_unfold_grouped"):
            raise Unavailable("LMCache before 0.5.6 has no rows")
        function = module.fold_unfold_grouped
    else:
        # From 0.5.6 on, LMCache has the steps but no longer their composition.
        function = getattr(module, "fold_unfold_ranked", composed(module.fold, module.unfold))

    calls = [partial(function, *arguments_for(found)) for found in requests.found]
    return calls[0] if len(calls) == 1 else lambda: [call() for call in calls]


def composed(fold: Any, unfold: Any) -> Any:
    def fold_unfold_ranked(found: Any, chunks: int, ranks: int, windows: list[int]) -> Any:
        hit = fold(found, chunks, ranks, windows).highest_set_bit() + 1
        return hit, unfold(hit, chunks, ranks, windows)

    return fold_unfold_ranked


def prepare_batch(requests: Requests) -> Call:
    """Only the model and the bits are made beforehand, as the others' Bitmaps are."""
    from densefold import Backend, bitmap

    groups = [
        bitmap.SlidingWindow(BLOCK_TOKENS, window_tokens=window * BLOCK_TOKENS)
        if window > 0
        else bitmap.Full(BLOCK_TOKENS)
        for window in WINDOWS
    ]
    model = bitmap.Model(groups, num_ranks=8, layout="chunk_major")
    num_tokens = BLOCK_TOKENS * np.array([len(found) for found in requests.found])
    packed = bitmap.PromptBatch(model, num_tokens).pack(f.swapaxes(0, 1) for f in requests.found)
    one_thread = Backend("cpu", threads=1)

    def call() -> Any:
        batch = bitmap.PromptBatch(model, num_tokens)
        hits = batch.find_hits(packed, backend=one_thread)
        return num_tokens, hits, batch.retained(hits)

    return call


def batch_to_array(result: Any) -> Any:
    parts: list[Any] = []
    for num_tokens, hit, ranges in zip(*result, strict=True):
        chunks = np.arange(num_tokens // BLOCK_TOKENS)[:, None]
        kept = (ranges[:, 0] <= chunks) & (chunks < ranges[:, 1])
        parts += [np.array([hit // BLOCK_TOKENS], np.int32), kept.repeat(8)]
    return np.concatenate(parts)


def contender(name: str, label: str, module: str, *, in_python: bool = False) -> Contender:
    packages = ["lmcache"] if module.startswith("lmcache") else []
    ready = partial(prepare, module, in_python=in_python)
    return Contender(name, label, ready, to_array, imports=[module], packages=packages)


NATIVE = contender("lmcache", "LMCache native", LMCACHE)
IN_PYTHON = contender("lmcache-python", "LMCache in Python", LMCACHE, in_python=True)
OURS = contender("densefold-lmcache", "densefold.lmcache", "densefold.lmcache")
KERNELS = contender("lmcache-kernels", "LMCache's kernels, unwrapped", "lmcache.lmcache_native")
BATCH = Contender(
    "densefold-batch",
    "densefold.bitmap, one batch, one thread",
    prepare_batch,
    batch_to_array,
    imports=["densefold"],
)


def workload(
    name: str,
    title: str,
    make_found: Callable[[], list[Any]],
    *,
    is_charted: bool = False,
    as_rows: bool = False,
) -> Workload:
    contenders = [NATIVE, OURS] if as_rows else [NATIVE, IN_PYTHON, OURS]
    make = partial(make_job, make_found, as_rows)
    return Workload(f"fold/{name}", title, "keys", make, contenders, is_charted)


def complete(chunks: int, ranks: int, **options: bool) -> Workload:
    name = f"{chunks}x{ranks}"
    title = f"{chunks:,} chunks \N{MULTIPLICATION SIGN} {ranks} rank{'s' * (ranks > 1)}"
    if options.get("as_rows"):
        name, title = f"{name}-rows", f"{title}, as rows"
    return workload(name, title, partial(all_found, chunks, ranks), **options)


WORKLOADS = [
    # The chart has rows, since that is the call that LMCache makes from 0.5.6 on.
    complete(16, 8, as_rows=True, is_charted=True),
    complete(512, 8, as_rows=True, is_charted=True),
    complete(4096, 8, as_rows=True, is_charted=True),
    complete(16, 8),
    complete(4096, 8),
    complete(62_500, 8),
    complete(4096, 1),
    complete(4096, 3),
    workload("4096x8-half", "4,096 chunks of 8 ranks, the first half found", first_half),
    workload("4096x8-holes", "4,096 chunks of 8 ranks, 1% holes in windowed groups", holes),
    workload("4096x8-last-miss", "4,096 chunks of 8 ranks, a miss in the last", last_miss),
    workload("4096x8-first-miss", "4,096 chunks of 8 ranks, a miss in the first", first_miss),
    workload("4096x8-worst", "4,096 chunks of 8 ranks, no window complete", no_clean_window),
    workload("62500x8-none", "62,500 chunks of 8 ranks, none found", nothing_found),
    Workload(
        "fold/traffic",
        "A service's requests, with 8 ranks",
        "keys",
        make_traffic_job,
        [KERNELS, NATIVE, OURS, BATCH],
        is_charted=False,
    ),
]
