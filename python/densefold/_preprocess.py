"""From a data set of recordings to files of tensors."""

from __future__ import annotations

import dataclasses
import json
import os
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np

from . import _core
from ._backend import Backend, as_backend, chosen_output_limit, open_engine
from ._boxes import BoxFilter, box_filter_name
from ._call import refuse_keywords
from ._cluster import run_on_cluster
from ._errors import ArgumentError, warn
from ._options import Time, flag, keywords_of, text, whole_us
from ._recording import TimeUnit, checked_open_options
from ._request import Representation, RepresentationLike, Request
from ._transform import Transform
from ._windowing import Windowing

if TYPE_CHECKING:
    from distributed import Client

PathLike: TypeAlias = "str | os.PathLike[str]"


@dataclasses.dataclass(frozen=True, kw_only=True)
class PreprocessOutcome:
    """What `preprocess` did with one recording.

    Attributes:
        input: The recording.
        status: "skipped" if it was done already; "planned" in a dry run; "left_out" if none of
            its labels is kept, or it has none in a split that has labels.
        output: The file of tensors, unless it failed or was left out.
        shape: The shape of all its tensors, stacked.
        size_bytes: The size of `output`. In a dry run, the size before compression.
        reason: Why it failed or was left out.
        warnings: What was dropped, repaired or missing.
    """

    input: Path
    status: Literal["written", "skipped", "planned", "left_out", "failed"]
    output: Path | None
    shape: tuple[int, ...]
    size_bytes: int
    reason: str
    warnings: tuple[str, ...]


def preprocess(
    inputs: PathLike | Iterable[PathLike],
    output: PathLike,
    representation: RepresentationLike | None = None,
    *,
    preset: Literal["rvt-gen1", "rvt-gen4", "e2vid", "dsec"] | None = None,
    ends: PathLike | None = None,
    labels: PathLike | None = None,
    box_filter: BoxFilter | None = None,
    step_us: Time | None = None,
    match: str | None = None,
    format: Literal["hdf5", "npy"] = "hdf5",
    overwrite: bool = False,
    dry_run: bool = False,
    progress: bool = True,
    client: Client | None = None,
    backend: Backend | str | None = None,
    sensor: tuple[int, int] | None = None,
    columns: str | None = None,
    time_unit: TimeUnit | None = None,
    stream: str | int | None = None,
    shift_time: bool = False,
    input_format: str | None = None,
    one_based: bool = False,
    stall_timeout_us: Time = 60_000_000,
    **options: Any,
) -> list[PreprocessOutcome]:
    """Writes the tensors of each recording into a folder of its own, whole or not at all.

    It skips what is finished with the same input and parameters. A recording that fails gives a
    `DataWarning` at the end, and the others go on.

    Args:
        inputs: Recordings, or folders to search for them.
        output: The folder for those folders.
        representation: Such as `densefold.voxel_grid`. By default the preset's.
        preset: The settings and the files of a published model. `options` change its settings.
        ends: A file of the microseconds at which windows end. In its path, {folder} and {stem}
            stand for each recording's folder and file name without extensions, and {name} for its
            place in `output`. `windows` and `rectify_map` may be such paths too.
        labels: Such a path to each recording's boxes, as in "{folder}/{stem}_bbox.npy". They are
            written beside the tensors, and `windows` end at their times. RVT's presets find theirs.
        box_filter: Keeps only the boxes that this preset does. See `filter_boxes`.
        step_us: How far apart windows end, as nearly as the labels allow. By default as the preset
            has it, or else at each label.
        match: Which files in the folders are recordings, as in "left/*.h5". By default their
            extensions tell.
        overwrite: Replaces results of another input or with other parameters.
        dry_run: Does everything but write.
        progress: Prints a line for each recording, and a summary, to standard error.
        client: Runs it on this Dask cluster, whose workers must see the same paths.
        backend: On a cluster, by default each worker's own GPU, or else the CPU.
        sensor, columns, time_unit, stream, shift_time, input_format, one_based: As for
            `densefold.open`.
        stall_timeout_us: A recording that makes no progress for so long fails.
        options: Those of the representation, and the filters that it takes for a `Recording`.

    Returns:
        An outcome for each recording, in the order of their paths.
    """
    preset_name = "" if preset is None else text("preset", preset)
    name, options = _with_defaults(preset_name, representation, options)
    # A `Representation` may carry a sensor and a backend. The arguments take precedence.
    own_sensor, own_backend = options.pop("sensor", None), options.pop("backend", None)
    sensor, backend = own_sensor if sensor is None else sensor, backend or own_backend
    times_pattern = _take_times_pattern(name, ends, options)
    map_pattern = options.pop("rectify_map") if _is_path(options.get("rectify_map")) else ""
    sensor = _sensor_of_options(options) if sensor is None else sensor
    if (stall_us := whole_us("stall_timeout_us", stall_timeout_us) or 0) <= 0:
        raise ArgumentError(f"stall_timeout_us is {stall_timeout_us}; expected a time above 0")
    if (step := whole_us("step_us", step_us)) is not None and step <= 0:
        raise ArgumentError(f"step_us is {step_us}; expected a time above 0")
    if labels is not None and not (_is_path(labels) and os.fspath(labels)):
        raise ArgumentError('labels is no path; expected one such as "{folder}/{stem}_bbox.npy"')
    request = Request.of(Representation(name, **options), (1, 1) if sensor is None else sensor)
    job = _core.pack_job(
        [os.fsencode(each) for each in _as_paths(inputs)],
        os.fsencode(match or ""),
        os.fsencode(output),
        preset_name,
        request.recipe,
        _core.OpenOptions(
            *checked_open_options(
                columns, time_unit, sensor, stream, shift_time, input_format, one_based
            )
        ),
        request.filters or _core.EventFilters(),
        os.fsencode(times_pattern),
        os.fsencode(map_pattern),
        text("format", format),
        flag("overwrite", overwrite),
        flag("dry_run", dry_run),
        chosen_output_limit(backend),
        stall_us,
        os.fsencode(labels or ""),
        None if box_filter is None else box_filter_name("box_filter", box_filter),
        step,
    )

    def show(line: str, _: PreprocessOutcome | None) -> None:
        if progress:
            print(line, file=sys.stderr, flush=True)

    outcomes = run_job(job, as_backend(backend), client, show)
    for each in outcomes:
        for message in each.warnings:
            warn(f"{each.input}: {message}")
        if each.status == "failed":
            warn(f"{each.input} failed: {each.reason}")
    return outcomes


def run_job(
    job: bytes,
    backend: Backend,
    client: Client | None,
    show: Callable[[str, PreprocessOutcome | None], None],
) -> list[PreprocessOutcome]:
    """`show` is given a line for each outcome, and then the summary."""
    started = time.monotonic()
    tasks, tally = _core.find_tasks(job)
    outcomes = []

    def take(packed: bytes) -> None:
        line, source, status, output, shape, size_bytes, reason, warnings = tally.add(packed)
        outcome = PreprocessOutcome(
            input=Path(os.fsdecode(source)),
            status=status.replace(" ", "_"),
            output=Path(os.fsdecode(output)) if output else None,
            shape=tuple(shape),
            size_bytes=size_bytes,
            reason=_readable(reason),
            warnings=tuple(map(_readable, warnings)),
        )
        outcomes.append(outcome)
        show(_readable(line), outcome)

    if client is None:
        _core.run_tasks(open_engine(backend, None, False), job, tasks, take)
    else:
        run_on_cluster(client, backend, job, tasks, take)
    show(tally.summary(time.monotonic() - started), None)
    return sorted(outcomes, key=lambda each: each.input)


def _readable(message: bytes) -> str:
    return message.decode(errors="backslashreplace")


def _is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def _as_paths(inputs: Any) -> Iterable[PathLike]:
    return [inputs] if _is_path(inputs) else list(inputs)


def _with_defaults(
    preset: str, representation: RepresentationLike | None, options: dict[str, Any]
) -> tuple[str, dict[str, Any]]:
    """The representation's name, and its options: those given, else its own, else the preset's."""
    chosen = None if representation is None else Representation(representation, **options)
    options = options if chosen is None else chosen.options
    refuse_keywords("preprocess", options.keys() & {"out", "device"})
    defaults = json.loads(_core.preset_options(preset, None if chosen is None else chosen.name))
    name: str = defaults.pop("representation")
    if not preset:
        return name, options
    del defaults["rules"]
    if own_length := defaults.pop("windows", None):
        windows = Windowing() if options.get("windows") is None else options["windows"]
        if isinstance(windows, Windowing) and windows.duration_us is None and windows.count is None:
            options["windows"] = dataclasses.replace(windows, **own_length)
    return name, defaults | options


def _sensor_of_options(options: dict[str, Any]) -> Any:
    """The size that a transform or a map is for. Otherwise each recording has its own."""
    if isinstance(transform := options.get("transform"), Transform):
        return transform.input_size
    shape = np.shape(options.get("rectify_map", ()))
    return shape[1::-1] if len(shape) == 3 else None


def _take_times_pattern(name: str, ends: PathLike | None, options: dict[str, Any]) -> PathLike:
    """The path of each recording's times, if any. One window in `options` stands in for them."""
    windows: Any = options.get("windows")
    if ends is None:
        if not _is_path(windows):
            return ""
        options["windows"] = [(0, 0)]
        return str(os.fspath(windows))
    if not _is_path(ends):
        raise ArgumentError("ends is no path; for an array, give windows=Windowing(ends_us=...)")
    if isinstance(windows, Windowing):
        options["windows"] = dataclasses.replace(windows, ends_us=[0])
    elif windows is None and "times_us" in keywords_of(name):
        options["times_us"] = [0]
    else:
        raise ArgumentError("ends needs windows=Windowing(duration_us=...), or with a count")
    return ends
