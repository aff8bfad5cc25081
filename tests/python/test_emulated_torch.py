"""The loader on a GPU, in a build of the module that runs on the emulator."""

import ctypes

import densefold as df
import pytest
from data_sets import save
from densefold import _core
from support import peer, random_events

if not hasattr(ctypes.CDLL(_core.__file__), "queue_copy"):
    pytest.skip("this is not the emulated module", allow_module_level=True)
torch = peer("torch")
dt = peer("densefold.torch")

pytestmark = pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
GRID = df.Representation(df.voxel_grid, bins=3)
STEPS = df.Augment().drop(0.2).jitter_time(50).noise(5).flip_left_right().zoom()


@pytest.fixture(autouse=True)
def results_come_to_the_host(monkeypatch):
    """PyTorch cannot borrow from the emulator."""

    def copied(made):
        return torch.from_numpy(made.numpy() if isinstance(made, df.DeviceArray) else made)

    monkeypatch.setattr(torch, "from_dlpack", copied)


def test_workers_only_read_and_the_gpu_makes_the_cpus_batch_in_one_job(tmp_path):
    paths = [save(tmp_path / f"a/{n}.h5", random_events(n, (32, 24), 9000)) for n in range(90, 96)]
    for data in dt.SampleFolder(tmp_path), dt.Windows(paths, duration_us=3000, length=3):
        options = {"augment": STEPS, "seed": 1, "batch_size": 6}
        (expected,) = dt.Loader(data, GRID, **options)
        (made,) = dt.Loader(data, GRID, device="cuda", num_workers=1, **options)
        report = df.last_report()
        assert report.backend.startswith("cuda") and report.launches <= 6
        assert torch.equal(made[0], expected[0])


def test_an_error_that_the_gpu_finds_names_its_file(tmp_path):
    events = random_events(100, (32, 24))
    save(tmp_path / "a/good.h5", events)
    events["t"][50] = 0
    save(tmp_path / "a/jumps.h5", events)
    with pytest.raises(df.DataError, match=r"jumps\.h5: .*event 50"):
        list(dt.Loader(dt.SampleFolder(tmp_path), GRID, batch_size=2, device="cuda"))
