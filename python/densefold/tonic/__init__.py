"""A stand-in for tonic. What densefold does not replace comes from tonic, if that is installed."""

import sys
from typing import Any

from . import collation as collation
from . import transforms as transforms
from ._fallback import TonicModules, from_tonic

# This finder must come first, or modules in tonic's subpackages would run again under our name.
sys.meta_path.insert(0, TonicModules())


def __getattr__(name: str) -> Any:
    return from_tonic("tonic", name)
