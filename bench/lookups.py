"""Times a whole lookup in LMCache 0.5.7, without and with the drop-in, and the folds within it.

pip install . lmcache==0.5.7.post1
python3 bench/lookups.py

A lookup runs the handlers of LMCache's server on its L1 cache, with no network between. The model
has a full group and a windowed one, and the first three quarters of the prompt are cached. Each
contender has a process of its own. They take turns, and the best turn counts.
"""

import functools
import importlib
import multiprocessing
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from typing import Any

CHUNK_TOKENS = 256
WINDOW_CHUNKS = [-1, 4]
ROUNDS = 30

#: How long each fold of the current lookup took.
fold_seconds: list[float] = []


def start_process(with_drop_in: bool) -> None:
    """Puts a clock around the fold, before LMCache's callers import it."""
    os.environ["LMCACHE_LOG_LEVEL"] = "ERROR"
    if with_drop_in:
        import densefold.lmcache

        densefold.lmcache.install()
    package = "lmcache.v1.distributed.bitmap_ops"
    modules = [importlib.import_module(name) for name in (package, f"{package}.fold")]
    fold = modules[1].fold_unfold_grouped

    def timed_fold(*arguments: Any, **keywords: Any) -> Any:
        before = time.perf_counter()
        result = fold(*arguments, **keywords)
        fold_seconds.append(time.perf_counter() - before)
        return result

    for module in modules:
        vars(module)["fold_unfold_grouped"] = timed_fold


@functools.cache
def filled_server(num_tokens: int, num_ranks: int) -> tuple[Any, Any]:
    """The lookup handlers, and the prompt's key."""
    import torch
    from lmcache.v1.distributed import api, config
    from lmcache.v1.multiprocess.custom_types import IPCCacheServerKey
    from lmcache.v1.multiprocess.engine_context import MPCacheServerContext
    from lmcache.v1.multiprocess.modules.lookup import LookupModule

    memory = config.L1MemoryManagerConfig(1 << 28, use_lazy=False, align_bytes=64, shm_name="")
    server = MPCacheServerContext(
        config.StorageManagerConfig(config.L1ManagerConfig(memory), config.EvictionConfig("LRU")),
        CHUNK_TOKENS,
    )
    layout = api.MemoryLayoutDesc([torch.Size([1])], [torch.float16])
    server.layout_desc_registry.register("m", num_ranks, layout, api.AttnWindowDesc(WINDOW_CHUNKS))
    key = IPCCacheServerKey.from_token_ids("m", num_ranks, None, range(num_tokens), 0, num_tokens)
    hashes = server.token_hasher.compute_packed_chunk_hashes(key.token_bytes)
    for keys in api.ipc_key_to_object_keys(key, hashes[: len(hashes) * 3 // 4], [0, 1]):
        storage = server.storage_manager
        reserved = storage.reserve_write(keys, layout)
        storage.finish_write(keys, {each: reserved[each].get_l1_manager() for each in keys})
    return LookupModule(server), key


def time_lookup(num_tokens: int, num_ranks: int) -> tuple[float, float]:
    """The seconds of one lookup, and of its folds. Releasing its locks is not timed."""
    handlers, key = filled_server(num_tokens, num_ranks)
    fold_seconds.clear()
    before = time.perf_counter()
    handlers.lookup(key, num_ranks)
    hit_chunks = handlers.wait_prefetch_status(key.request_id, timeout=60)
    seconds = time.perf_counter() - before
    if hit_chunks != num_tokens // CHUNK_TOKENS * 3 // 4:
        sys.exit(f"a lookup of {num_tokens} tokens found {hit_chunks} chunks")
    handlers.free_lookup_locks(key, num_ranks)
    handlers.end_session(key.request_id)
    return seconds, sum(fold_seconds)


def main() -> None:
    spawn = multiprocessing.get_context("spawn")
    with (
        ProcessPoolExecutor(1, spawn, start_process, (False,)) as plain,
        ProcessPoolExecutor(1, spawn, start_process, (True,)) as swapped,
    ):
        print("| Tokens | Ranks | A lookup | Its folds | With the drop-in | Its folds |")
        print("|--:|--:|--:|--:|--:|--:|")
        for size in (4096, 1), (4096, 8), (131_072, 1), (131_072, 8):
            rounds = [
                [process.submit(time_lookup, *size).result() for process in (plain, swapped)]
                for _ in range(ROUNDS)
            ]
            best = (min(turns) for turns in zip(*rounds, strict=True))
            cells = (f"{1e3 * whole:.2f} ms | {1e6 * folds:.1f} µs" for whole, folds in best)
            print(f"| {size[0]:,} | {size[1]} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
