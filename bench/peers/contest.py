"""What a workload and a contender are.

To add a peer, write a function from a job to the call that is timed, and list it as a `Contender`.
To add a workload, list a `Workload` whose `make` gives the input and the right result.
"""

import argparse
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

Call = Callable[[], Any]


class Unavailable(Exception):
    """A contender cannot run on this machine."""


@dataclass(frozen=True)
class Contender:
    name: str
    label: str
    prepare: Callable[[Any], Call]
    """Takes the job's input, outside the timing. It must be picklable, as must the next two."""
    to_array: Callable[[Any], Any] = np.asarray
    """Takes a call's result to the form of `Job.expected`, outside the timing."""
    start: Callable[[], object] | None = None
    """Starts a GPU, say. May raise `Unavailable`."""
    imports: Sequence[str] = ()
    packages: Sequence[str] = ()
    """What pip installs for it."""
    variables: Mapping[str, str] = field(default_factory=dict)
    """For its process's environment."""
    risks_managed: bool = False
    is_charted: bool = True

    @property
    def is_ours(self) -> bool:
        return self.name.startswith("densefold")


@dataclass(frozen=True)
class Leeway:
    """How many values a contender may have wrong through a known quirk."""

    values: int
    reason: str


@dataclass(frozen=True)
class Job:
    input: Any
    expected: Any
    count: int
    description: str
    tolerance: float = 0
    """Times the larger of 1 and the expected magnitude."""
    leeway: Mapping[str, Leeway] = field(default_factory=dict)


@dataclass(frozen=True)
class Workload:
    name: str
    """As in family/case."""
    title: str
    unit: str
    """What `Job.count` counts."""
    make: Callable[[argparse.Namespace], Job]
    contenders: Sequence[Contender]
    """Ratios are to the first."""
    is_charted: bool = True
    packages: Sequence[str] = ()
    """What pip installs for `make`."""


def compare(result: Any, job: Job, contender: str) -> tuple[bool, str]:
    """Whether a result is right, and the finding in words."""
    expected = job.expected
    if result.shape != expected.shape:
        return False, f"the shape is {result.shape}, not {expected.shape}"
    unequal = result != expected
    wanted = expected[unequal].astype(np.float64)
    errors = np.abs(result[unequal] - wanted) / np.maximum(1, np.abs(wanted))
    wrong = np.count_nonzero(~(errors < job.tolerance))  # NaN is wrong too.
    if wrong == 0:
        return True, f"within {errors.max():.0e}" if errors.size else "exact"
    finding = f"{wrong:,} of {expected.size:,} values differ"
    leeway = job.leeway.get(contender)
    if leeway and wrong <= leeway.values:
        return True, f"{finding}: {leeway.reason}"
    return False, finding
