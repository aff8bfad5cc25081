"""The drop-in's `PadTensors` against tonic's."""

import pickle
from typing import Any

import densefold as df
import numpy as np
import pytest
from densefold.tonic.collation import PadTensors
from support import peer

torch = peer("torch")
tonic = peer("tonic")

LENGTHS = [3, 7, 0, 5]
TARGETS = {
    "int": lambda i: i,
    "float": lambda i: i / 2,
    "numpy": np.uint8,
    "one value": lambda i: np.array([i]),
    "tensor": torch.tensor,
    "matrix": lambda i: np.full((2, 3), i),
}


def frames(dtype: str = "i2") -> list[Any]:
    random = np.random.default_rng(0)
    return [random.integers(-2, 3, (length, 2, 4, 5)).astype(dtype) for length in LENGTHS]


def assert_same(ours: Any, theirs: Any) -> None:
    assert type(ours) is type(theirs)
    for mine, expected in zip(ours, theirs, strict=True):
        torch.testing.assert_close(mine, expected, rtol=0, atol=0, check_stride=not mine.is_sparse)


@pytest.mark.parametrize("batch_first", [True, False])
@pytest.mark.parametrize("dtype", ["i2", "i8", "?", "f2", "f8"])
def test_dense_samples(batch_first: bool, dtype: str) -> None:
    ours = pickle.loads(pickle.dumps(PadTensors(batch_first)))
    theirs = tonic.collation.PadTensors(batch_first)
    assert vars(ours) == vars(theirs)
    for convert in (np.asarray, torch.from_numpy):
        batch = [(convert(each), 1) for each in frames(dtype)]
        assert_same(ours(batch), theirs(batch))
        assert_same(ours(batch[:1]), theirs(batch[:1]))


@pytest.mark.parametrize("batch_first", [True, False])
@pytest.mark.parametrize("kind", TARGETS)
def test_targets(batch_first: bool, kind: str) -> None:
    batch = [(each, TARGETS[kind](i)) for i, each in enumerate(frames())]
    assert_same(PadTensors(batch_first)(batch), tonic.collation.PadTensors(batch_first)(batch))


def test_one_hot_targets_are_stacked() -> None:
    batch = list(zip(frames(), np.eye(4, 6), strict=True))
    assert PadTensors()(batch)[1].tolist() == np.eye(4, 6).tolist()
    assert PadTensors(False)(batch)[1].tolist() == np.eye(6, 4).tolist()


@pytest.mark.parametrize("batch_first", [True, False])
def test_sparse_samples(batch_first: bool) -> None:
    batch = [(torch.from_numpy(each).to_sparse(), 1) for each in frames()]
    ours = PadTensors(batch_first)(batch)
    assert [len(each) for each, _ in batch] == LENGTHS
    assert_same(ours, tonic.collation.PadTensors(batch_first)(batch))


@pytest.mark.filterwarnings("error")
def test_arrays_that_torch_cannot_borrow() -> None:
    plain = frames()
    odd = [plain[0].astype(">i2"), plain[1][::-1].copy()[::-1], plain[2], plain[3].copy()]
    odd[3].flags.writeable = False
    expected = tonic.collation.PadTensors()([(each, 0) for each in plain])
    assert_same(PadTensors()([(each, 0) for each in odd]), expected)


def test_padding_is_zero_in_reused_memory() -> None:
    long, short = np.ones((40, 100_000), np.int16), np.ones((1, 100_000), np.int16)
    assert PadTensors()([(long, 0), (long, 0)])[0].sum() == 2 * long.size
    assert PadTensors()([(short, 0), (long, 0)])[0].sum() == long.size + short.size


@pytest.mark.filterwarnings("ignore:.*fork")
def test_in_a_loaders_worker() -> None:
    data = [(each, i) for i, each in enumerate(frames())]
    loader = torch.utils.data.DataLoader(data, 2, collate_fn=PadTensors(), num_workers=1)
    for ours, start in zip(loader, (0, 2), strict=True):
        assert_same(tuple(ours), tonic.collation.PadTensors()(data[start : start + 2]))


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        ([], "empty"),
        ([np.zeros((2, 3)), np.zeros((2, 1))], r"sample 1 has the shape \(2, 1\)"),
        ([np.zeros(())], r"sample 0 has the shape \(\)"),
        ([np.zeros(2, [("t", "i8")])], "NumpyAsType"),
        ([torch.ones(2), torch.ones(2).to_sparse()], "sparse"),
    ],
)
def test_a_wrong_batch_is_named(samples: Any, message: str) -> None:
    with pytest.raises(df.ArgumentError, match=message):
        PadTensors()([(each, 0) for each in samples])
