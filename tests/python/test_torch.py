"""densefold.torch: its data sets, and its loader."""

import itertools
import re
import subprocess
import sys

import densefold as df
import numpy as np
import pytest
from data_sets import save
from numpy.testing import assert_array_equal
from support import ROOT, peer, random_events

torch = peer("torch")
dt = peer("densefold.torch")

SENSOR = (32, 24)
FRAMES = df.Representation(df.frames, bins=3)
STEPS = df.Augment().drop(0.2).jitter_time(50).noise(5).flip_left_right().zoom()
BOX = [("t", "i8"), *((name, "f4") for name in "xywh"), ("class_id", "u4")]

# Threads of the test run's other packages are idle when it forks.
pytestmark = pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("samples")
    for i in range(10):
        name = f"{'dog' if i < 4 else 'cat'}/{'user/' * (i % 2)}{i}.h5"
        save(root / name, random_events(300 + i, SENSOR, 3000 + 1000 * i))
    for name in "cat/._4.h5", "cat/Thumbs.db", "dog/README.txt", ".cache/a.h5", "labels.csv":
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text("not a recording")
    return root


@pytest.fixture(scope="module")
def drives(tmp_path_factory):
    root = tmp_path_factory.mktemp("drives")
    spans = 10_000, 3500, 7000
    return [save(root / f"{n}.h5", random_events(n, SENSOR, n, 5000)) for n in spans]


def whole_epoch(loader):
    return torch.cat([x for x, _ in loader])


def test_the_package_alone_does_not_import_pytorch():
    script = "import densefold, sys; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_folder_gives_each_files_tensor_and_class(folder):
    data = dt.SampleFolder(folder, denoise_us=2000)
    assert (data.classes, data.labels) == (["cat", "dog"], [0] * 6 + [1] * 4)
    frames = df.Representation(df.frames, window_us=2000)
    ((x, y),) = dt.Loader(data, frames, batch_size=10, time_first=True)
    assert y.tolist() == data.labels
    for i, path in enumerate(data.paths):
        alone = frames(df.filter(df.read(path), denoise_us=2000))
        assert_array_equal(x[: len(alone), i], alone)
        assert not x[len(alone) :, i].any()
    assert dt.SampleFolder(folder, classes=["bird", "dog", "cat"]).labels == [1] * 4 + [2] * 6


def test_batches_depend_on_the_seed_and_epoch_but_not_on_workers_or_ranks(folder):
    def loader(seed=7, **options):
        return dt.Loader(dt.SampleFolder(folder), FRAMES, augment=STEPS, seed=seed, **options)

    alone = loader(batch_size=10)
    epochs = [whole_epoch(alone) for _ in range(2)]
    assert not any(torch.equal(*pair) for pair in zip(*epochs, strict=True))
    assert not torch.equal(whole_epoch(loader(8)), epochs[0])
    workers = loader(batch_size=3, num_workers=2, persistent_workers=True)
    assert len(workers) == 4
    for expected in epochs:
        assert torch.equal(whole_epoch(workers), expected)
    assert torch.equal(
        whole_epoch(loader(num_workers=1, multiprocessing_context="spawn")), epochs[0]
    )

    for rank in range(2):
        sampler = torch.utils.data.DistributedSampler(alone.dataset, 2, rank)
        share = loader(sampler=sampler, batch_size=2)
        share.set_epoch(1)
        assert sampler.epoch == 1
        assert torch.equal(whole_epoch(share), epochs[1][list(sampler)])


def test_shuffling_follows_the_seed():
    data = [(random_events(5), i) for i in range(20)]
    frames = df.Representation(FRAMES, sensor=(32, 32))
    first, second = (dt.Loader(data, frames, batch_size=20, shuffle=True, seed=1) for _ in "ab")
    orders = [next(iter(each))[1].tolist() for each in (first, first, second)]
    assert orders[0] == orders[2] != orders[1]
    assert sorted(orders[1]) == list(range(20))


@pytest.mark.parametrize("num_workers", [0, 1])
def test_a_damaged_samples_error_names_its_file(tmp_path, num_workers):
    events = random_events(100, SENSOR)
    save(tmp_path / "a/good.h5", events)
    cut = save(tmp_path / "a/rotten.h5", events)
    cut.write_bytes(cut.read_bytes()[:900])
    events["t"][50] = 0
    save(tmp_path / "b/jumps.h5", events)
    for denoise_us in None, 10:
        data = dt.SampleFolder(tmp_path, denoise_us=denoise_us)
        for index, words in (1, r"rotten\.h5"), (2, r"jumps\.h5: .*event 50"):
            subset = torch.utils.data.Subset(data, [0, index])
            with pytest.raises(df.DataError, match=words):
                list(dt.Loader(subset, FRAMES, batch_size=2, num_workers=num_workers))


@pytest.mark.parametrize(
    "what",
    [
        df.Representation(df.voxel_grid, bins=3),
        df.Representation(df.stacked_histogram, bins=2, convention="rvt"),
    ],
)
def test_windows_are_those_of_a_call_on_the_whole_recording(drives, what):
    data = dt.Windows(drives, duration_us=1500, step_us=1000, length=3, denoise_us=300)
    assert len(data) == 4 + 1 + 3
    ((by_time, by_sample),) = zip(
        *(dt.Loader(data, what, batch_size=8, time_first=first) for first in (True, False)),
        strict=True,
    )
    assert torch.equal(by_time.tensors.transpose(0, 1), by_sample.tensors)
    assert by_sample.recordings.tolist() == [0, 0, 0, 0, 1, 2, 2, 2]
    for tensors, ends, number in zip(
        by_sample.tensors, by_sample.ends_us, by_sample.recordings, strict=True
    ):
        events = df.filter(df.read(drives[number]), denoise_us=300)
        assert_array_equal(
            tensors, what(events, windows=df.Windowing(duration_us=1500, ends_us=ends))
        )


def test_regular_windows_lose_no_event_and_random_ones_move(drives):
    regular = dt.Loader(dt.Windows(drives, duration_us=500, length=4), FRAMES, batch_size=5)
    assert sum(int(each.tensors.sum()) for each in regular) == 20_500
    part = torch.utils.data.Subset(torch.utils.data.Subset(regular.dataset, [9, 2, 1]), [2, 1])
    (chosen,) = dt.Loader(part, FRAMES, batch_size=2)
    assert torch.equal(chosen.tensors, next(iter(regular)).tensors[1:3])
    loader = dt.Loader(dt.Windows(drives[:1], duration_us=500, length=2, ends_us="random"), FRAMES)
    ends = np.array([[each.ends_us[0].tolist() for each in loader] for _ in range(5)])
    assert len(np.unique(ends[..., 0])) > 45
    assert (ends[..., 1] - ends[..., 0] == 500).all()
    assert 5500 <= ends.min() < 6500 and 14_000 < ends.max() <= 15_500


def test_boxes_follow_the_transform_and_the_sequences_one_draw(tmp_path):
    """A square of events, with its box, is at a new place in each window."""
    squares = [(1000 * k, 8 + 4 * k, 30 - 2 * k, 12, 10, k) for k in range(1, 9)]
    rows = [(t - 1, x + i, y + j, 1) for t, x, y, w, h, _ in squares for i, j in np.ndindex(w, h)]
    path = save(tmp_path / "a.h5", np.array(rows, random_events(0).dtype), (64, 48))
    stale = (500, 0, 0, 5, 5, 0)
    np.save(tmp_path / "a_bbox.npy", np.array([*squares[::-1], stale], BOX))
    data = dt.Windows(
        [path], duration_us=1000, length=2, ends_us="boxes", boxes=[tmp_path / "a_bbox.npy"]
    )
    what = df.Representation(df.frames, transform=df.Transform((64, 48)).halve())
    steps = df.Augment().flip_left_right().shift(2).zoom(1, in_share=1)
    (batch,) = dt.Loader(data, what, augment=steps, batch_size=9, seed=0)
    assert batch.ends_us[:, 1].tolist() == [500, *range(1000, 9000, 1000)]
    assert [len(each) for each in batch.boxes[1]] == [0, 1]
    for tensors, boxes in zip(batch.tensors[2:], batch.boxes[2:], strict=True):
        for tensor, ((_, x, y, w, h, _),) in zip(tensors, boxes, strict=True):
            lit = np.argwhere(tensor[1].numpy())
            assert np.abs([*lit.min(0) - (y, x), *lit.max(0) - (y + h, x + w)]).max() <= 3.1
    assert len({each.flips_left_right for each in batch.draws}) == 2


def test_a_recurrent_models_batches_follow_on_and_keep_their_draws(drives):
    data = dt.Windows(drives, duration_us=500, length=2)
    seen = []
    for rank in range(2):
        sampler = dt.SequenceSampler(data, 3, shuffle=True, num_replicas=2, rank=rank)
        batches = list(dt.Loader(data, FRAMES, augment=STEPS, batch_sampler=sampler, num_workers=1))
        assert [len(each.tensors) for each in batches] == [3, 3, 3, 2]
        assert batches[0].is_first.all()
        for before, after in itertools.pairwise(batches):
            for i, is_first in enumerate(after.is_first):
                follows = after.ends_us[i, 0] == before.ends_us[i, -1] + 500
                assert is_first != (follows and after.recordings[i] == before.recordings[i])
                assert is_first or after.draws[i] == before.draws[i]
        seen += [
            (int(number), int(end))
            for each in batches
            for number, end in zip(each.recordings, each.ends_us[:, 0], strict=True)
        ]
    assert len(set(seen)) == len(data) == 21


WATCH_A_WORKER = """
import densefold as df, densefold.torch as dt, numpy as np, psutil

one = np.zeros(2, [(name, "i8") for name in "txyp"])
one["t"][1] = 1

class Samples:
    def __len__(self):
        return 12

    def __getitem__(self, i):
        events = one.copy()
        events["t"][1] = 1000 * 1.27**i
        return events, psutil.Process().memory_info().rss / 2**20

frames = df.Representation(df.frames, sensor=(1280, 720), window_us=1000)
loader = dt.Loader(Samples(), frames, num_workers=1, persistent_workers=True, prefetch_factor=1)
print(*(int(used) for _ in range(2) for _, used in loader))
"""


def test_a_workers_memory_stays_flat_while_its_batches_vary_in_size():
    first, *later = map(
        int, subprocess.check_output([sys.executable, "-c", WATCH_A_WORKER]).split()
    )
    # The batches have up to 50 MiB. One may be on its way, and 64 MiB are kept for reuse.
    assert max(later) - first < 64 + 50 + 20


@pytest.mark.parametrize(
    ("words", "make"),
    [
        ("has no samples", lambda folder, _: dt.SampleFolder(folder / "cat/user")),
        ("classes lacks 'cat'", lambda folder, _: dt.SampleFolder(folder, classes=["dog"])),
        ("duration_us is 0", lambda _, drives: dt.Windows(drives, duration_us=0)),
        ("boxes has 0 elements", lambda _, drives: dt.Windows(drives, duration_us=1, boxes=[])),
        (
            r"10000\.h5: box 0 is",
            lambda _, drives: dt.Windows(
                drives[:1], duration_us=1, boxes=[np.array([(0, np.nan, 0, 1, 1, 0)], BOX)]
            ),
        ),
        (
            r"labels\.csv: it is not a whole \.npy",
            lambda folder, drives: dt.Windows(
                drives[:1], duration_us=1, boxes=[folder / "labels.csv"]
            ),
        ),
    ],
)
def test_refuses_by_name(folder, drives, words, make):
    with pytest.raises(df.Error, match=words):
        make(folder, drives)


def test_the_example_learns_far_above_chance():
    said = subprocess.check_output([sys.executable, ROOT / "examples/train.py"], text=True)
    assert int(re.match(r"accuracy (\d+)%", said)[1]) >= 90
