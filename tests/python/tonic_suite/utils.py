"""tonic's tests import this, but its source distribution leaves the file out."""

from typing import Any

import numpy as np

CAMERA = np.dtype([(name, int) for name in "xytp"])


def create_random_input(
    sensor_size: Any = (200, 100, 2), n_events: int = 10_000, dtype: Any = CAMERA
) -> tuple[Any, Any]:
    """A second of uniform noise."""
    limits = dict(zip("xypt", (*sensor_size, 1_000_000), strict=True))
    events = np.empty(n_events, dtype)
    for name in dtype.names:
        events[name] = np.random.randint(limits[name], size=n_events)
    events["t"].sort()
    return events, sensor_size
