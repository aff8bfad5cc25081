"""A pytest plugin: runs those of tonic's tests that name a transform of ours, against ours."""

import inspect
import re
from importlib.util import find_spec
from typing import Any

import densefold.tonic.transforms as ours
import numpy as np
import pytest
import tonic.transforms
from densefold.tonic.collation import PadTensors

REPLACED = {
    name: value
    for name, value in vars(ours).items()
    if inspect.isclass(value) and value.__module__ == ours.__name__ and not name.startswith("_")
}
PIN_A_DEFECT = {"test_toframe_empty": "it expects an empty frame to have W and H swapped"}
NEED = {"test_pytorch_batch_collation_dense_tensor": "torch", "test_animation": "matplotlib"}


def pytest_configure() -> None:
    vars(tonic.transforms).update(REPLACED)
    tonic.collation.PadTensors = PadTensors


def pytest_collection_modifyitems(items: list[Any]) -> None:
    names_one = re.compile(rf"(transforms\.({'|'.join(REPLACED)})|PadTensors)\(")
    items[:] = [item for item in items if names_one.search(inspect.getsource(item.function))]
    for item in items:
        if reason := PIN_A_DEFECT.get(item.name):
            item.add_marker(pytest.mark.xfail(reason=reason, raises=AssertionError, strict=True))
        if (package := NEED.get(item.name)) and find_spec(package) is None:
            item.add_marker(pytest.mark.skip(reason=f"{package} is not installed"))


def pytest_runtest_setup() -> None:
    np.random.seed(0)
