"""tonic's transforms: `import densefold.tonic.transforms as T`.

The classes take tonic's arguments and give its shapes and types. Any other name, such as
`T.functional`, is tonic's own. docs/tonic.md lists where the results differ.
"""

from typing import Any

from ._compose import Compose as Compose
from ._compose import Transform as _Transform
from ._conversions import NumpyAsType as NumpyAsType
from ._conversions import Repeat as Repeat
from ._conversions import ToOneHotEncoding as ToOneHotEncoding
from ._downsampling import EventDownsampling as EventDownsampling
from ._fallback import from_tonic, names_in_tonic
from ._filters import CropTime as CropTime
from ._filters import Decimation as Decimation
from ._filters import Denoise as Denoise
from ._filters import DropPixel as DropPixel
from ._filters import RefractoryPeriod as RefractoryPeriod
from ._moves import CenterCrop as CenterCrop
from ._moves import Downsample as Downsample
from ._moves import MergePolarities as MergePolarities
from ._moves import RandomCrop as RandomCrop
from ._moves import RandomFlipLR as RandomFlipLR
from ._moves import RandomFlipPolarity as RandomFlipPolarity
from ._moves import RandomFlipUD as RandomFlipUD
from ._moves import RandomTimeReversal as RandomTimeReversal
from ._moves import TimeAlignment as TimeAlignment
from ._moves import TimeSkew as TimeSkew
from ._noise import DropEvent as DropEvent
from ._noise import DropEventByArea as DropEventByArea
from ._noise import DropEventByTime as DropEventByTime
from ._noise import EventDrop as EventDrop
from ._noise import RandomDropPixel as RandomDropPixel
from ._noise import SpatialJitter as SpatialJitter
from ._noise import TimeJitter as TimeJitter
from ._noise import UniformNoise as UniformNoise
from ._tensors import ToAveragedTimesurface as ToAveragedTimesurface
from ._tensors import ToBinaRep as ToBinaRep
from ._tensors import ToFrame as ToFrame
from ._tensors import ToImage as ToImage
from ._tensors import ToSparseTensor as ToSparseTensor
from ._tensors import ToTimesurface as ToTimesurface
from ._tensors import ToVoxelGrid as ToVoxelGrid

_OURS = {
    name: each
    for name, each in globals().items()
    if isinstance(each, type) and issubclass(each, _Transform) and each is not _Transform
}
# Pickles name this module, so they do not depend on which file holds a class.
for _each in _OURS.values():
    _each.__module__ = __name__


def __getattr__(name: str) -> Any:
    # Made on demand, so that `import *` brings tonic's names too, and a plain import is quick.
    return __dir__() if name == "__all__" else from_tonic("tonic.transforms", name)


def __dir__() -> list[str]:
    return sorted({*_OURS, *names_in_tonic("tonic.transforms")})
