"""A stand-in for tonic. What densefold does not replace comes from tonic, if that is installed."""

from typing import Any

from . import transforms as transforms
from ._fallback import from_tonic


def __getattr__(name: str) -> Any:
    return from_tonic("tonic", name)
