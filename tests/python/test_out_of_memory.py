"""A backend keeps its cells between calls, and must not trust those that it lost."""

import resource
from pathlib import Path

import densefold as df
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from samples import random_events

CALLS = {
    "voxel_grid": lambda events, **options: df.voxel_grid(events, bins=1, **options),
    "denoising": lambda events, **options: df.filter(events, denoise_us=100, **options).t,
}


@pytest.mark.parametrize("name", CALLS)
def test_a_call_is_right_after_one_that_ran_out_of_memory(name, monkeypatch):
    # Blocks that earlier tests released would count as used here, and then be given up.
    monkeypatch.setenv("DENSEFOLD_CACHE_MIB", "0")
    df.frames(random_events(1), sensor=(1024, 1024), bins=1)
    call, events, backend = CALLS[name], random_events(500), df.Backend("cpu", threads=1)
    expected = call(events, sensor=(346, 260), backend="reference")
    assert_array_equal(call(events, sensor=(346, 260), backend=backend), expected)

    used_bytes = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    limits = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (used_bytes + (150 << 20), limits[1]))
    try:
        with pytest.raises(df.LimitError, match="cannot allocate"):
            call(
                events,
                sensor=(4096, 4096) if name == "voxel_grid" else (8192, 8192),
                backend=backend,
            )
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)

    rubbish = [np.full(346 * 260 + more, 2**31, np.uint32) for more in (200, 500, 1000, 3000)]
    del rubbish  # The next allocation may get it.
    assert_array_equal(call(events, sensor=(346, 260), backend=backend), expected)
