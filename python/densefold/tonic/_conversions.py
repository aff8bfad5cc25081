"""Transforms that give a sample or a label another type or shape."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import ArgumentError, DataError
from ._arguments import whole
from ._compose import Transform
from ._records import Array, as_records


@dataclass(frozen=True)
class NumpyAsType(Transform):
    """Converts to `dtype`. Records become the rows of a plain array, or the other way around."""

    dtype: Any

    def __call__(self, events: Any) -> Array:
        from numpy.lib import recfunctions  # It is slow to import.

        sample, wanted = as_records(events), np.dtype(self.dtype)
        result: Array
        if sample.dtype.names is None and wanted.names is None:
            result = sample.astype(wanted)
        elif sample.dtype.names is None:
            result = recfunctions.unstructured_to_structured(sample, wanted)
        elif wanted.names is None:
            result = recfunctions.structured_to_unstructured(sample, wanted)
        else:
            raise ArgumentError(f"dtype is {wanted}; expected one without fields, for records")
        return result


@dataclass(frozen=True)
class Repeat(Transform):
    """Repeats a label: one number gives the shape (n_repeat, 1), and K give (n_repeat, K)."""

    n_repeat: int

    def __call__(self, target: Any) -> Array:
        count = 0 if self.n_repeat == 0 else whole("n_repeat", self.n_repeat)
        return np.tile(np.asanyarray(target)[np.newaxis], (count, 1))


@dataclass(frozen=True)
class ToOneHotEncoding(Transform):
    """Each label becomes `n_classes` float64 values: 1 at its index, and 0 elsewhere."""

    n_classes: int

    def __call__(self, target: Any) -> Array:
        classes = np.arange(whole("n_classes", self.n_classes))
        if target is not None:  # As an index, None would select every class.
            with suppress(IndexError):
                return np.asarray(np.expand_dims(classes[target], -1) == classes, np.float64)
        raise DataError(
            f"the target is {target!r}; expected integers below n_classes = {self.n_classes}"
        )
