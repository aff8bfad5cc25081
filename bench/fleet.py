"""Times one prompt against a fleet: the index beside Python sets, and bools beside plain NumPy.

PYTHONPATH=build/dev/python python3 bench/fleet.py [--block-tokens 256]

The model has a full group, one with a window of 1024 tokens, and a Mamba group. Each worker holds
the prompt up to a random place, but a third of its windows have a hole, and half its Mamba states
are gone.
"""

import argparse
import sys
import timeit
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from densefold.bitmap import Full, Index, Mamba, Model, PromptBatch, SlidingWindow

WINDOW_TOKENS = 1024
Call = Callable[[], Any]


class Fleet:
    def __init__(self, num_workers: int, num_tokens: int, block_tokens: int) -> None:
        random = np.random.default_rng(1)
        num_blocks = num_tokens // block_tokens
        self.num_tokens, self.block_tokens = num_tokens, block_tokens
        self.window = -(-WINDOW_TOKENS // block_tokens)
        self.model = Model(
            [
                Full(block_tokens),
                SlidingWindow(block_tokens, window_tokens=WINDOW_TOKENS),
                Mamba(block_tokens),
            ]
        )
        self.hashes = random.integers(0, 2**64, num_blocks, np.uint64)
        # By worker, group and block.
        self.found = np.empty((num_workers, 3, num_blocks), bool)
        for worker in self.found:
            odds = np.array([[1], [0.66 ** (1 / self.window)], [0.5]])
            worker[:] = random.random(worker.shape) < odds
            worker[:, random.integers(0, num_blocks + 1) :] = False

    def by_index(self) -> Call:
        index = Index(self.model, len(self.found))
        for worker, groups in enumerate(self.found):
            for group, held in enumerate(groups):
                index.add(worker, group, self.hashes[held])
        return partial(index.find_hits, self.hashes, self.num_tokens)

    def by_sets(self) -> Call:
        """Forwards to the full group's first miss, and back to the first length that serves."""
        caches = [[set(self.hashes[held].tolist()) for held in groups] for groups in self.found]
        hashes, window = self.hashes.tolist(), self.window

        def hit_of(full: set[int], windowed: set[int], states: set[int]) -> int:
            length = 0
            for each in hashes:
                if each not in full:
                    break
                length += 1
            while length > 0 and not (
                hashes[length - 1] in states
                and windowed.issuperset(hashes[max(length - window, 0) : length])
            ):
                length -= 1
            return length * self.block_tokens

        return lambda: [hit_of(*cache) for cache in caches]

    def by_numpy(self) -> Call:
        full, windowed, states = (np.ascontiguousarray(self.found[:, g]) for g in range(3))
        window = self.window

        def find_hits() -> Any:
            misses = np.cumsum(~windowed, axis=1, dtype=np.int32)
            misses[:, window:] -= misses[:, :-window].copy()
            servable = np.logical_and.accumulate(full, axis=1) & (misses == 0) & states
            lengths = servable.shape[1] - servable[:, ::-1].argmax(axis=1)
            return np.where(servable.any(axis=1), lengths, 0) * self.block_tokens

        return find_hits

    def by_batch(self, found: Any) -> Call:
        batch = PromptBatch(self.model, [self.num_tokens] * len(self.found))
        return partial(batch.find_hits, found)


def checked(fleet: Fleet, name: str, call: Call) -> Call:
    if not np.array_equal(call(), fleet.by_numpy()()):
        sys.exit(f"{name} and NumPy disagree")
    return call


def best_seconds(calls: dict[str, Call]) -> dict[str, float]:
    """They take turns, so that a slow spell of the machine falls on all."""
    counts = {name: 2 + int(0.01 / timeit.timeit(call, number=1)) for name, call in calls.items()}
    best = dict.fromkeys(calls, np.inf)
    for _ in range(9):
        for name, call in calls.items():
            best[name] = min(best[name], *timeit.repeat(call, number=1, repeat=counts[name]))
    return best


def report(title: str, calls: dict[str, Call], *, is_growth: bool = False) -> None:
    """Each as a speed-up over the first, or as a multiple of its time."""
    print(title)
    times = best_seconds(calls)
    first = next(iter(times.values()))
    for name, seconds in times.items():
        ratio = seconds / first if is_growth else first / seconds
        print(f"  {name:48} {1e6 * seconds:10.1f} us {ratio:8.1f}x")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--block-tokens", type=int, default=256)
    block_tokens = parser.parse_args().block_tokens

    for num_workers in 64, 1024:
        fleet = Fleet(num_workers, 131_072, block_tokens)
        index = checked(fleet, "the index", fleet.by_index())
        report(
            f"131,072 tokens against {num_workers} workers: speed-up",
            {"Python sets": checked(fleet, "sets", fleet.by_sets()), "Index.find_hits": index},
        )
    as_lists = [[held.copy() for held in groups] for groups in fleet.found]
    report(
        "The same from bools: speed-up",
        {
            "plain NumPy": fleet.by_numpy(),
            "PromptBatch.find_hits, one array": checked(fleet, "one", fleet.by_batch(fleet.found)),
            "PromptBatch.find_hits, 3072 arrays": checked(fleet, "many", fleet.by_batch(as_lists)),
        },
    )
    larger = {
        "10,240 workers": Fleet(10_240, 131_072, block_tokens),
        "1,310,720 tokens": Fleet(1024, 1_310_720, block_tokens),
    }
    calls = {name: checked(each, name, each.by_index()) for name, each in larger.items()}
    report("The index at ten times the size: time", {"As above": index, **calls}, is_growth=True)


if __name__ == "__main__":
    main()
