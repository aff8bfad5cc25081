"""PyTorch data sets that read recordings, and a loader that makes augmented batches from them.

Only this package imports PyTorch.
"""

from ._loader import Loader
from ._samples import SampleFolder
from ._sequences import SequenceSampler
from ._windows import WindowBatch, Windows

__all__ = ["Loader", "SampleFolder", "SequenceSampler", "WindowBatch", "Windows"]
