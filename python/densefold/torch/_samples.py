"""Data sets of samples, each with a label."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch.utils.data import Dataset, default_collate

from .. import ArgumentError, Events, _core, _filters, read
from .._errors import printable
from .._options import Time
from .._recording import TimeUnit, checked_open_options
from ._parts import BatchSource, Parts, Recipe, Turn, naming


class SampleFolder(Dataset[tuple[Events, int]]):  # type: ignore[misc]
    """A folder with a folder for each class, which holds a file for each sample at any depth.

    An item is a sample's `Events` and the number of its class. Hidden files, notes and others that
    are not recordings are passed over.

    Args:
        root: The folder.
        classes: The names of the classes' folders, in the order of their numbers. By default all,
            sorted. Give the training set's for a test set that lacks some.
        denoise_us: As for `densefold.filter`.
        sensor, columns, time_unit, stream, input_format, one_based: As for `densefold.open`.

    Attributes:
        paths, labels: Each sample's file, and the number of its class.
    """

    def __init__(
        self,
        root: str | os.PathLike[str],
        *,
        classes: Sequence[str] | None = None,
        denoise_us: Time | None = None,
        sensor: tuple[int, int] | None = None,
        columns: str | None = None,
        time_unit: TimeUnit | None = None,
        stream: str | None = None,
        input_format: str | None = None,
        one_based: bool = False,
    ) -> None:
        self.root = Path(root).absolute()
        self._denoise_us = denoise_us
        self._reading: dict[str, Any] = {
            "sensor": sensor,
            "columns": columns,
            "time_unit": time_unit,
            "stream": stream,
            "input_format": input_format,
            "one_based": one_based,
        }
        reading = _core.OpenOptions(*checked_open_options(**self._reading))
        found = {
            folder.name: files
            for folder in sorted(self.root.iterdir())
            if folder.is_dir() and not _is_hidden(folder.name)
            if (files := _recordings_in(folder, reading))
        }
        if not found:
            raise ArgumentError(
                f"{printable(str(self.root))} has no samples; expected a folder of recordings for "
                "each class"
            )
        self.classes = list(found if classes is None else classes)
        if unknown := found.keys() - set(self.classes):
            raise ArgumentError(f"classes lacks {min(unknown)!r}, whose folder has samples")
        self.paths = [path for name in self.classes for path in found.get(name, ())]
        self.labels = [i for i, name in enumerate(self.classes) for _ in found.get(name, ())]

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> tuple[Events, int]:
        events = read(self.paths[index], **self._reading)
        if self._denoise_us is not None:
            with naming(self.paths[index]):
                events = _filters.filter(events, denoise_us=self._denoise_us)
        return events, self.labels[index]


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def _recordings_in(folder: Path, reading: _core.OpenOptions) -> list[str]:
    found: list[str] = []
    for parent, folders, names in os.walk(folder, onerror=_raise, followlinks=True):
        folders[:] = sorted(name for name in folders if not _is_hidden(name))
        paths = (f"{parent}/{name}" for name in sorted(names) if not _is_hidden(name))
        found += (path for path in paths if _core.looks_like_recording(path, reading))
    return found


def _raise(error: OSError) -> None:
    raise error


class LabelledSamples(BatchSource):
    """Any data set whose items are (events, label), such as a `SampleFolder` or one of tonic's."""

    def __init__(self, dataset: Any) -> None:
        self._dataset = dataset

    def _read(self, turns: Sequence[Turn], recipe: Recipe) -> tuple[Parts, Any]:
        parts, labels = Parts(options={"time_first": recipe.time_first}), []
        for turn in turns:
            item = self._dataset[turn.item]
            is_folder = isinstance(self._dataset, SampleFolder)
            name = self._dataset.paths[turn.item] if is_folder else f"item {turn.item}"
            if not isinstance(item, tuple | list) or len(item) != 2:
                raise TypeError(f"{name} is a {type(item).__name__}; expected (events, label)")
            steps = recipe.transform_for(item[0], name)
            parts.add(item[0], name, steps, recipe.draw(turn, steps))
            labels.append(item[1])
        return parts, default_collate(labels)

    def _assemble(self, tensor: torch.Tensor, labels: Any, recipe: Recipe) -> Any:
        return tensor, labels.to(tensor.device) if isinstance(labels, torch.Tensor) else labels
