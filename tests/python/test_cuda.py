"""DLPack on a real GPU, with PyTorch and CuPy. No managed memory is used."""

import gc
import importlib.util
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import densefold as df
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from samples import (
    EVT2_HEADER,
    SENSOR,
    columns,
    evt2_words,
    expected_frames,
    expected_voxel_grid,
    random_events,
)
from support import no_gpu, require_gpu

EVENTS = random_events(300_000)
FRAMES = expected_frames(EVENTS, 50_000)
BY_WINDOW: dict[str, Any] = {"sensor": SENSOR, "window_us": 50_000}
BUSY_CYCLES = 300_000_000  # About 0.2 s: far longer than the calls that must wait for it.


@pytest.fixture(scope="module")
def torch() -> Any:
    require_gpu()
    if importlib.util.find_spec("torch") is None:
        no_gpu("PyTorch is missing")
    module = importlib.import_module("torch")
    if not module.cuda.is_available():
        no_gpu("this PyTorch cannot use the GPU")
    return module


@pytest.fixture
def cupy(torch: Any) -> Any:
    return pytest.importorskip("cupy")


@pytest.fixture
def on_gpu(torch: Any) -> dict[str, Any]:
    types = {"t": np.int64, "x": np.int16, "y": np.int32, "p": bool}
    made = {name: torch.from_numpy(EVENTS[name].astype(types[name])).cuda() for name in types}
    # Opening a backend and growing its scratch wait for the GPU, which would hide a missing wait.
    df.frames(made, **BY_WINDOW)
    return made


def test_a_grid_reaches_torch_without_leaving_the_gpu(torch: Any, on_gpu: Any) -> None:
    grid = df.voxel_grid(on_gpu, sensor=SENSOR, bins=5)
    report = df.last_report()
    assert report is not None and report.backend == "cuda"
    assert report.bytes_to_host + report.bytes_to_device < 4096
    assert (grid.device, grid.shape, grid.dtype) == ("cuda:0", (5, 24, 32), np.float32)
    tensor = torch.from_dlpack(grid)
    assert tensor.is_cuda and tensor.data_ptr() == torch.from_dlpack(grid).data_ptr()
    assert_array_equal(tensor.cpu().numpy(), expected_voxel_grid(EVENTS, 5))


@pytest.mark.parametrize("backend", [None, "cpu", "cuda", "auto"])
def test_any_backend_goes_from_anywhere_to_anywhere(on_gpu: Any, backend: str | None) -> None:
    for events in (EVENTS, on_gpu):
        assert_array_equal(df.frames(events, **BY_WINDOW, backend=backend, device="cpu"), FRAMES)
        there = df.frames(events, **BY_WINDOW, backend=backend, device="cuda")
        assert_array_equal(there.numpy(), FRAMES)


@pytest.mark.parametrize("backend", ["cuda", "cpu"])
@pytest.mark.parametrize("is_side_stream", [False, True])
def test_queued_input_is_waited_for(
    torch: Any, on_gpu: Any, backend: str, is_side_stream: bool
) -> None:
    late = {name: torch.zeros_like(column) for name, column in on_gpu.items()}
    df.frames(on_gpu, **BY_WINDOW, backend=backend)
    torch.cuda.synchronize()
    stream = torch.cuda.Stream() if is_side_stream else torch.cuda.current_stream()
    with torch.cuda.stream(stream):
        torch.cuda._sleep(BUSY_CYCLES)
        for name, column in on_gpu.items():
            late[name].copy_(column)
        assert not stream.query()
        frames = df.frames(late, **BY_WINDOW, backend=backend)
    assert_array_equal(frames.numpy(), FRAMES)


@pytest.mark.parametrize("backend", ["cuda", "cpu"])
@pytest.mark.parametrize("is_input_on_gpu", [False, True])
def test_out_is_written_after_what_was_queued_on_it(
    torch: Any, on_gpu: Any, backend: str, is_input_on_gpu: bool
) -> None:
    events = on_gpu if is_input_on_gpu else EVENTS
    out = torch.full(FRAMES.shape, 7, dtype=torch.int32, device="cuda")
    df.frames(events, **BY_WINDOW, backend=backend, out=out)
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        torch.cuda._sleep(BUSY_CYCLES)
        out.fill_(7)
        assert not stream.query()
        assert df.frames(events, **BY_WINDOW, backend=backend, out=out) is out
    torch.cuda.synchronize()
    assert_array_equal(out.cpu().numpy(), FRAMES)


def test_a_result_outlives_its_wrapper_and_its_thread(torch: Any, on_gpu: Any) -> None:
    made = []
    thread = threading.Thread(target=lambda: made.append(df.frames(on_gpu, **BY_WINDOW)))
    thread.start()
    thread.join()
    tensor = torch.from_dlpack(made.pop())
    gc.collect()
    for _ in range(4):
        torch.from_dlpack(df.frames(on_gpu, **BY_WINDOW)).zero_()
    assert_array_equal(tensor.cpu().numpy(), FRAMES)


def test_memory_is_not_reused_under_a_queued_reader(torch: Any, on_gpu: Any) -> None:
    kept = torch.zeros(FRAMES.shape, dtype=torch.int16, device="cuda")
    others = {**on_gpu, "x": torch.zeros_like(on_gpu["x"])}
    torch.cuda.synchronize()
    tensor = torch.from_dlpack(df.frames(on_gpu, **BY_WINDOW))
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(BUSY_CYCLES)
        kept.copy_(tensor)
    del tensor
    df.frames(others, **BY_WINDOW)
    torch.cuda.synchronize()
    assert_array_equal(kept.cpu().numpy(), FRAMES)


def test_a_lent_array_is_not_overwritten_under_its_reader(torch: Any, on_gpu: Any) -> None:
    kept = torch.zeros(FRAMES.shape, dtype=torch.int16, device="cuda")
    flipped = {**BY_WINDOW, "transform": df.Transform(SENSOR).flip_polarity()}
    out = df.frames(on_gpu, **flipped)
    tensor = torch.from_dlpack(out)
    torch.cuda.synchronize()
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        torch.cuda._sleep(BUSY_CYCLES)
        kept.copy_(tensor)
    assert not stream.query()
    df.frames(on_gpu, **BY_WINDOW, out=out)
    torch.cuda.synchronize()
    assert_array_equal(kept.cpu().numpy(), FRAMES[:, ::-1])
    assert_array_equal(out.numpy(), FRAMES)


def test_a_lent_array_is_read_after_its_borrower_has_written_it(torch: Any, on_gpu: Any) -> None:
    result = df.frames(on_gpu, **BY_WINDOW)
    tensor = torch.from_dlpack(result).add_(1)
    result.numpy()
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        torch.cuda._sleep(BUSY_CYCLES)
        tensor.add_(1)
    assert not stream.query()
    assert_array_equal(result.numpy(), FRAMES + 2)


def test_results_come_and_go_while_another_stream_is_busy(torch: Any, on_gpu: Any) -> None:
    # The pool must have grown, which may wait.
    grown = [df.frames(on_gpu, **BY_WINDOW) for _ in range(8)]
    grown.pop().numpy()
    del grown[1:]
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        torch.cuda._sleep(5 * BUSY_CYCLES)
    for _ in range(3):
        assert_array_equal(df.frames(on_gpu, **BY_WINDOW).numpy(), FRAMES)
    assert not stream.query()
    stream.synchronize()


def test_pinned_tensors_are_not_staged(torch: Any) -> None:
    def allocations_of(place: Any) -> int:
        events = {name: place(torch.from_numpy(EVENTS[name].astype(np.int64))) for name in "txyp"}
        out = place(torch.empty(FRAMES.shape, dtype=torch.int16))
        assert_array_equal(df.frames(events, **BY_WINDOW, backend="cuda", out=out).numpy(), FRAMES)
        return df.last_report().allocations

    def on_a_new_backend(place: Any) -> int:
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(allocations_of, place).result()

    # Ordinary memory needs a pinned ring for each direction.
    assert on_a_new_backend(torch.Tensor.pin_memory) == on_a_new_backend(torch.Tensor.clone) - 2


@pytest.mark.parametrize("backend", ["cuda", "auto", "cpu"])
def test_a_copy_to_a_pinned_tensor_is_waited_for(torch: Any, on_gpu: Any, backend: str) -> None:
    late = {name: torch.zeros_like(on_gpu[name], device="cpu").pin_memory() for name in on_gpu}
    df.frames(EVENTS, **BY_WINDOW, backend=backend)
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        torch.cuda._sleep(BUSY_CYCLES)
        for name, column in on_gpu.items():
            late[name].copy_(column, non_blocking=True)
        assert not stream.query()
        assert_array_equal(df.frames(late, **BY_WINDOW, backend=backend), FRAMES)


def test_a_copy_is_made_only_on_request(torch: Any, on_gpu: Any) -> None:
    result = df.frames(on_gpu, **BY_WINDOW)
    torch.from_dlpack(result.__dlpack__(copy=True)).zero_()
    assert_array_equal(np.from_dlpack(result, device="cpu"), FRAMES)
    torch.from_dlpack(result.__dlpack__(copy=False)).zero_()
    assert not result.numpy().any()


def test_cuda_is_pytorchs_current_device(torch: Any, on_gpu: Any) -> None:
    if torch.cuda.device_count() < 2:
        pytest.skip("there is only one GPU")
    with torch.cuda.device(1):
        assert df.frames(EVENTS, **BY_WINDOW, backend="cuda", device="cuda").device == "cuda:1"
        assert df.frames(on_gpu, **BY_WINDOW).device == "cuda:0"
    on_second = df.frames({name: on_gpu[name].to("cuda:1") for name in on_gpu}, **BY_WINDOW)
    assert (on_second.device, torch.cuda.current_device()) == ("cuda:1", 0)
    assert_array_equal(on_second.numpy(), FRAMES)


def test_inputs_are_given_back(torch: Any, on_gpu: Any) -> None:
    before = torch.cuda.memory_allocated()
    df.frames({name: column.clone() for name, column in on_gpu.items()}, **BY_WINDOW)
    assert torch.cuda.memory_allocated() == before


def test_strided_and_pinned_columns(torch: Any) -> None:
    table = torch.from_numpy(np.stack([EVENTS[name].astype(np.int64) for name in "txyp"], 1))
    strided = dict(zip("txyp", table.cuda().unbind(1), strict=True))
    assert_array_equal(df.frames(strided, **BY_WINDOW).numpy(), FRAMES)
    pinned = dict(zip("txyp", table.pin_memory().unbind(1), strict=True))
    out = torch.empty(FRAMES.shape, dtype=torch.int16).pin_memory()
    assert_array_equal(df.frames(pinned, **BY_WINDOW, backend="cuda", out=out).numpy(), FRAMES)


def test_mistakes_are_refused(torch: Any, on_gpu: Any) -> None:
    with pytest.raises(df.ArgumentError, match="on cpu and cuda:0"):
        df.frames({**on_gpu, "t": on_gpu["t"].cpu()}, **BY_WINDOW)
    with pytest.raises(df.ArgumentError, match="float64"):
        df.frames({**on_gpu, "t": on_gpu["t"].double()}, **BY_WINDOW)
    with pytest.raises(df.ArgumentError, match="contiguous"):
        df.frames(on_gpu, **BY_WINDOW, out=torch.empty((len(FRAMES), 2, 32, 24), device="cuda").mT)


def test_batches_streams_and_files(torch: Any, on_gpu: Any, tmp_path: Path) -> None:
    parts = [EVENTS[:100_000], EVENTS[100_000:]]
    expected = np.stack([expected_voxel_grid(part, 3) for part in parts])
    offsets = torch.tensor([0, 100_000, len(EVENTS)], device="cuda")
    for grids in (
        df.batch(df.voxel_grid, on_gpu, offsets=offsets, sensor=SENSOR, bins=3),
        df.batch(df.voxel_grid, parts, sensor=SENSOR, bins=3, device=torch.device("cuda")),
    ):
        assert_array_equal(torch.from_dlpack(grids).cpu().numpy(), expected)

    stream = df.Stream(df.frames, **BY_WINDOW, backend="cuda", device="cuda")
    windows = stream.push(on_gpu) + stream.flush()
    assert_array_equal([each.values.numpy() for each in windows], FRAMES)

    (path := tmp_path / "a.raw").write_bytes(EVT2_HEADER + evt2_words(EVENTS))
    whole = df.frames(df.open(path), **BY_WINDOW, backend="cuda", device="cuda")
    assert_array_equal(whole.numpy(), FRAMES)


def test_cupy_on_its_own_stream(cupy: Any) -> None:
    events = {name: cupy.asarray(column) for name, column in columns(EVENTS).items()}
    late = {name: cupy.zeros_like(column) for name, column in events.items()}
    out = cupy.empty(FRAMES.shape, cupy.int16)
    assert_array_equal(cupy.from_dlpack(df.frames(events, **BY_WINDOW)).get(), FRAMES)
    ballast = cupy.empty(1 << 30, cupy.uint8)
    with cupy.cuda.Stream(non_blocking=True) as stream:
        for _ in range(200):
            ballast.data.memset_async(0, ballast.nbytes, stream)
        for name, column in events.items():
            late[name].data.copy_from_device_async(column.data, column.nbytes, stream)
        assert not stream.done
        df.frames(late, **BY_WINDOW, out=out)
    assert_array_equal(out.get(), FRAMES)


@pytest.mark.parametrize("has_out", [False, True])
def test_a_queued_call_leaves_the_host_free_and_is_in_order_on_torchs_stream(
    torch: Any, on_gpu: Any, has_out: bool
) -> None:
    start = int(EVENTS["t"][0])
    options = {**BY_WINDOW, "start_us": start, "end_us": start + 50_000 * len(FRAMES)}
    out = torch.zeros(FRAMES.shape, dtype=torch.int16, device="cuda") if has_out else None
    late = {name: torch.zeros_like(column) for name, column in on_gpu.items()}
    kept = torch.zeros(FRAMES.shape, dtype=torch.int16, device="cuda")
    for _ in ("cold", "warm"):
        df.frames(on_gpu, **options)
        df.synchronize()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        torch.cuda._sleep(BUSY_CYCLES)
        for name, column in on_gpu.items():
            late[name].copy_(column)
        made = df.frames(late, **options, out=out)
        assert not stream.query()
        late["x"].zero_()
        kept.copy_(torch.from_dlpack(made))
    stream.synchronize()
    assert_array_equal(kept.cpu().numpy(), FRAMES)
