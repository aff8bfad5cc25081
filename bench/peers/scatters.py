"""The tensors by PyTorch's scatters, on whichever device holds the columns.

Events past the last bin go to a spare one, which is cheaper than masking them out.
"""

from typing import Any

import torch

Shape = tuple[int, int, int, int]


def voxel_grid(shape: Shape, t: Any, x: Any, y: Any, p: Any) -> Any:
    bins, _, height, width = shape
    position = (t - t[0]).double().mul_(bins).div_(t[-1] - t[0])
    cell = position.long().mul_(height).add_(y).mul_(width).add_(x)
    sign = 2 * p - 1
    right = position.frac_().mul_(sign)
    grid = torch.zeros((bins + 2) * height * width, dtype=torch.float64, device=t.device)
    grid.scatter_add_(0, cell, sign - right)
    grid[height * width :].scatter_add_(0, cell, right)
    return grid[: bins * height * width].view(shape)


def frames(shape: Shape, t: Any, x: Any, y: Any, p: Any) -> Any:
    bins, _, height, width = shape
    cell, _ = _cells(shape, t - t[0], x, y, p)
    # A GPU has no quick atomic addition of 16 bits.
    one = torch.ones(1, dtype=torch.int32 if t.is_cuda else torch.int16, device=t.device)
    counts = one.new_zeros((bins + 1, 2, height, width))
    counts.view(-1).scatter_add_(0, cell, one.expand(len(cell)))
    return counts[:bins].short()


def time_surfaces(shape: Shape, t: Any, x: Any, y: Any, p: Any) -> Any:
    bins, _, height, width = shape
    since_start = t - t[0]
    cell, window = _cells(shape, since_start, x, y, p)
    latest = t.new_full((bins + 1, 2, height, width), -torch.inf, dtype=torch.float64)
    latest.view(-1).scatter_reduce_(0, cell, since_start.double(), "amax")
    for i in range(1, bins):  # Faster than cummax, which also finds indices.
        torch.maximum(latest[i - 1], latest[i], out=latest[i])
    ends = window * torch.arange(1, bins + 1, device=t.device).view(-1, 1, 1, 1)
    return latest[:bins].sub_(ends.double()).div_(2 * window).exp_()


def _cells(shape: Shape, since_start: Any, x: Any, y: Any, p: Any) -> tuple[Any, Any]:
    bins, _, height, width = shape
    window = since_start[-1] // bins
    frame = since_start.div(window, rounding_mode="trunc").clamp_(max=bins)
    return frame.mul_(2).add_(p).mul_(height).add_(y).mul_(width).add_(x), window
