"""Times 50 ms slices from the start, the middle and the end of recordings, and their index.

build/dev/bin/densefold_generate 200000000 > large.raw
PYTHONPATH=build/dev/python python3 bench/slices.py large.raw
"""

import sys
import time
from functools import partial
from timeit import repeat

import densefold as df
import numpy as np

SLICE_US = 50_000


def slice_of(path: str, start_us: int) -> df.Events:
    return df.open(path).slice(start_us, start_us + SLICE_US)


def measure(path: str) -> None:
    before = time.perf_counter()
    whole = df.read(path)
    after_read = time.perf_counter()
    df.open(path).slice(0, 0)
    after_index = time.perf_counter()
    print(f"{path}: {len(whole):,} events, read in {1e3 * (after_read - before):.0f} ms,", end=" ")
    print(f"indexed in {1e3 * (after_index - after_read):.0f} ms")

    first, last = int(whole.t[0]), int(whole.t[-1]) - SLICE_US
    for place, start_us in ("start", first), ("middle", (first + last) // 2), ("end", last):
        inside = (whole.t >= start_us) & (whole.t < start_us + SLICE_US)
        part = slice_of(path, start_us)
        if not all(np.array_equal(part[name], whole[name][inside]) for name in "txyp"):
            sys.exit(f"{path}: the slice at the {place} is not the whole file, filtered")
        seconds = min(repeat(partial(slice_of, path, start_us), number=1, repeat=20))
        print(f"  {place}: {len(part):,} events in {1e3 * seconds:.2f} ms")


if __name__ == "__main__":
    for argument in sys.argv[1:] or sys.exit(__doc__):
        measure(argument)
