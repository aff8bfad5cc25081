"""LMCache's `Bitmap` and fold functions, with its names and its leniency. Always on the CPU.

Import them from here, or call `install()` to put them into LMCache itself.
"""

from .._core import (
    Bitmap,
    fold,
    fold_grouped,
    fold_unfold,
    fold_unfold_ranked,
    unfold,
    unfold_grouped,
)
from ._install import Installation, InstallError, install
from ._operations import (
    FULL_ATTENTION_WINDOW,
    TrimPolicy,
    all_grouped,
    fold_unfold_grouped,
    highest_set_bit,
    merge_bitmaps,
    select_retained,
    unfold_range,
)

# LMCache has these two as well, as references for its compiled folds.
from ._operations import _fold_python as _fold_python
from ._operations import _unfold_python as _unfold_python

Bitmap.__module__ = __name__  # Pickles name the class by this.

__all__ = [
    "FULL_ATTENTION_WINDOW",
    "Bitmap",
    "InstallError",
    "Installation",
    "TrimPolicy",
    "all_grouped",
    "fold",
    "fold_grouped",
    "fold_unfold",
    "fold_unfold_grouped",
    "fold_unfold_ranked",
    "highest_set_bit",
    "install",
    "merge_bitmaps",
    "select_retained",
    "unfold",
    "unfold_grouped",
    "unfold_range",
]
