"""tonic's `collate_fn` for a DataLoader. PyTorch is imported when it is first called."""

import math
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from .. import ArgumentError
from ._records import empty_array


class PadTensors:
    """Stacks (sample, target) pairs, and pads each sample's first axis with zeros to the longest.

    As in tonic, dense samples come out as floats: float32 from `ToFrame`'s int16. Sparse ones keep
    their type.

    Args:
        batch_first: Whether the result is (batch, time, ...), or else (time, batch, ...). Targets
            that are arrays then have the batch as their last axis.
    """

    def __init__(self, batch_first: bool = True) -> None:
        self.batch_first = batch_first

    def __call__(self, batch: Sequence[tuple[Any, Any]]) -> tuple[Any, Any]:
        import torch

        samples = [_as_tensor(sample) for sample, _ in batch]
        _check_alike(samples)
        stack = _stack_sparse if samples[0].is_sparse else _stack_dense
        targets = [each if torch.is_tensor(each) else torch.tensor(each) for _, each in batch]
        if targets[0].ndim <= 1 and all(each.numel() == 1 for each in targets):
            targets = [each.reshape(()) for each in targets]
        return (
            stack(samples, 0 if self.batch_first else 1),
            torch.stack(targets, 0 if self.batch_first else -1),
        )


def _as_tensor(sample: Any) -> Any:
    """Without a copy, if PyTorch can read the array where it is."""
    import torch

    if not isinstance(sample, np.ndarray):
        return torch.as_tensor(sample)
    if sample.dtype.names is not None:
        raise ArgumentError("PadTensors: a sample is records; use ToFrame or NumpyAsType first")
    is_readable = sample.flags.writeable and sample.flags.aligned and sample.dtype.isnative
    if not is_readable or min(sample.strides, default=0) < 0:
        sample = sample.astype(sample.dtype.newbyteorder("="), order="C")
    return torch.from_numpy(sample)


def _check_alike(samples: list[Any]) -> None:
    if not samples:
        raise ArgumentError("PadTensors: the batch is empty")
    first = samples[0]
    for index, each in enumerate(samples):
        if each.ndim == 0 or each.shape[1:] != first.shape[1:]:
            raise ArgumentError(
                f"PadTensors: sample {index} has the shape {tuple(each.shape)}; expected a first "
                f"axis to pad, and then {tuple(first.shape[1:])}"
            )
        if each.is_sparse != first.is_sparse:
            raise ArgumentError(f"PadTensors: only one of the samples 0 and {index} is sparse")


def _stack_sparse(samples: list[Any], batch_axis: int) -> Any:
    import torch

    shape = (max(map(len, samples)), *samples[0].shape[1:])
    padded = [
        each.clone().sparse_resize_(shape, each.sparse_dim(), each.dense_dim()) for each in samples
    ]
    return torch.stack(padded, batch_axis)


def _stack_dense(samples: list[Any], batch_axis: int) -> Any:
    """Reads each sample once, and writes each value of the result once."""
    import torch

    dtype = reduce(torch.promote_types, {each.dtype for each in samples}, torch.get_default_dtype())
    shape = [max(map(len, samples)), *samples[0].shape[1:]]
    shape.insert(batch_axis, len(samples))
    result = _empty_batch(shape, dtype, samples[0].device)
    for index, sample in enumerate(samples):
        place = result.select(batch_axis, index)
        place[: len(sample)].copy_(sample)
        place[len(sample) :].zero_()
    return result


def _empty_batch(shape: list[int], dtype: Any, device: Any) -> Any:
    import torch

    result = torch.empty(0, dtype=dtype, device=device)
    size_bytes = math.prod(shape) * result.element_size()
    if device.type != "cpu" or size_bytes == 0:
        return result.new_empty(shape)
    if torch.utils.data.get_worker_info() is not None:
        # A worker sends its batch in shared memory. Making it there saves a copy, as it does for
        # PyTorch's own collate_fn.
        storage = torch.UntypedStorage._new_shared(size_bytes)
    else:
        # Fresh pages would cost more than the copy, and the library reuses its released ones.
        storage = torch.from_numpy(empty_array(size_bytes, np.uint8)).untyped_storage()
    return result.set_(storage, 0, shape)
