"""The compiled part of densefold. Nothing here is public."""

from collections.abc import Callable, Iterable, Sequence
import os
from typing import Annotated, Any, Set

import numpy
from numpy.typing import NDArray
from typing_extensions import CapsuleType


def version() -> str: ...

class Bitmap:
    """
    A fixed number of bits. Writes past the end are ignored, and reads there give False.

    As a writable buffer, bit i is in byte i // 8 with weight 1 << i % 8.
    """

    __hash__: None = None

    def __init__(self, size: int, prefix_bits: int = 0) -> None:
        """The first `prefix_bits` bits are set."""

    def __buffer__(self, flags: int, /) -> memoryview: ...

    def copy(self) -> Bitmap:
        """An independent duplicate."""

    def __reduce__(self) -> tuple[Any, ...]: ...

    def __setstate__(self, arg: tuple[bytes, int], /) -> None: ...

    def set(self, index: int) -> None: ...

    def clear(self, index: int) -> None: ...

    def batched_set(self, indices: Iterable[int]) -> None:
        """Sets each of these bits."""

    def set_range(self, start: int, end: int) -> None:
        """Sets the bits from `start` up to, but not including, `end`."""

    def test(self, index: int) -> bool: ...

    def size(self) -> int:
        """The number of bits."""

    def __len__(self) -> int: ...

    def popcount(self) -> int:
        """The number of set bits."""

    def count_leading_zeros(self) -> int:
        """The index of the first set bit, or the size."""

    def count_leading_ones(self) -> int:
        """The index of the first clear bit, or the size."""

    def highest_set_bit(self) -> int:
        """The index of the last set bit, or -1."""

    def get_indices_list(self) -> list[int]:
        """The indices of the set bits, ascending."""

    def get_indices_set(self) -> Set[int]: ...

    def gather(self, items: Sequence[Any]) -> list[Any]:
        """The items whose bits are set."""

    def __repr__(self) -> str: ...

    def __and__(self, other: Bitmap) -> Bitmap: ...

    def __or__(self, other: Bitmap) -> Bitmap: ...

    def __invert__(self) -> Bitmap: ...

    def __eq__(self, other: object, /) -> bool: ...

def fold(found: Bitmap, num_chunks: int, num_ranks: int, group_windows: Iterable[int], *, layout: str = 'chunk_major') -> Bitmap:
    """A bit for each chunk: bit L - 1 is set if L chunks can be served."""

def unfold(hit_length: int | int, num_chunks: int, num_ranks: int, group_windows: Iterable[int], *, layout: str = 'chunk_major') -> Bitmap:
    """The keys that a prefix of `hit_length` chunks needs."""

def fold_unfold_ranked(found: Bitmap, num_chunks: int, num_ranks: int, group_windows: Iterable[int], *, layout: str = 'chunk_major') -> tuple[int, Bitmap]:
    """The most chunks that can be served, and the keys that they need."""

def fold_unfold(found: Bitmap, num_chunks: int, group_windows: Iterable[int], *, layout: str = 'chunk_major') -> tuple[int, Bitmap]:
    """`fold_unfold_ranked` with one rank."""

def fold_grouped(rows: Iterable[Bitmap], windows: Iterable[int]) -> Bitmap:
    """`fold` for separate rows of one size, with a window each."""

def unfold_grouped(hit_length: int | int, num_chunks: int, windows: Iterable[int]) -> list[Bitmap]:
    """
    For each window, a row of the chunks that a prefix of `hit_length` needs.
    """

def fold_unfold_grouped(rows: Iterable[Bitmap], windows: Iterable[int]) -> tuple[int, list[Bitmap]]: ...

def native_fold(found: Bitmap, num_chunks: int, num_ranks: int, group_windows: Iterable[int], *, layout: str = 'chunk_major') -> Bitmap: ...

def native_unfold(hit_length: int, num_chunks: int, num_ranks: int, group_windows: Iterable[int], *, layout: str = 'chunk_major') -> Bitmap: ...

def native_fold_grouped(rows: Iterable[Bitmap], windows: Iterable[int]) -> Bitmap: ...

def native_unfold_grouped(hit_length: int, num_chunks: int, windows: Iterable[int]) -> list[Bitmap]: ...

class View:
    def __len__(self) -> int: ...

    def part(self, start: int, stop: int) -> View: ...

def borrow(t: object, x: object, y: object | None, p: object) -> View | None:
    """
    Views buffers or DLPack capsules. None if one cannot be read where it lies.
    """

def exporter_of(array: object) -> object:
    """
    Exports a NumPy array in any version of DLPack, which an older NumPy cannot.
    """

def column_on_gpu(address: int, size: int, stride: int, like: Annotated[NDArray, dict(order='C', device='cpu', writable=False)], owner: object) -> Any:
    """Gives DLPack to device or managed memory. Its type is that of `like`."""

class DeviceTensor:
    @property
    def device(self) -> int: ...

    @property
    def shape(self) -> list[int]: ...

    @property
    def dtype(self) -> str: ...

    def exporter(self) -> object: ...

def read_arrow_array(arg0: CapsuleType, arg1: CapsuleType, /) -> list[tuple[str, str, list[tuple[Annotated[NDArray[numpy.uint8], dict(writable=False)], int, int, int]]]]: ...

def read_arrow_stream(arg: CapsuleType, /) -> list[tuple[str, str, list[tuple[Annotated[NDArray[numpy.uint8], dict(writable=False)], int, int, int]]]]: ...

def mark_as_copy(capsule: object) -> None: ...

def current_gpu() -> int | None: ...

def call_on_gpu(gpu: int, function: Callable) -> object: ...

def follow_gpu(stream: int, gpu: int) -> None:
    """
    Holds the stream's later work until the GPU has done all that it has now.
    """

def wait_for_stream(stream: int) -> None:
    """One of the current GPU. 0 is its default stream."""

NO_LIMIT: int = 9223372036854775807

MAX_GAP_US: int = 3600000000

class Filter:
    def __init__(self, denoise_us: int | None = None, refractory_us: int | None = None, off_is_negative: bool = False, reverse_time: bool = False, time_factor: float = 1.0) -> None: ...

    def configure(self, width: int, height: int, convention: str, outside_sensor: str, time_jump: str, max_backstep_us: int | None, max_gap_us: int | None) -> None: ...

    def set_span(self, start_us: int | None, end_us: int | None) -> None: ...

    def set_transform(self, arg: Transform, /) -> None: ...

    def place(self, arg: bool, /) -> None: ...

class Recipe:
    def __init__(self, name: str, given: dict, convert: Callable) -> None: ...

    def configure(self, width: int, height: int, convention: str, outside_sensor: str, time_jump: str, max_backstep_us: int | None, max_gap_us: int | None) -> None: ...

    def set_span(self, start_us: int | None, end_us: int | None) -> None: ...

    def set_transform(self, arg: Transform, /) -> None: ...

    def place(self, arg: bool, /) -> None: ...

    @property
    def places_windows(self) -> bool:
        """Whether it has a start, an end or a list."""

    def set_dtype(self, arg: str, /) -> None: ...

    def set_windows(self, pairs: Annotated[NDArray[numpy.int64], dict(order='C', device='cpu', writable=False)] | None, duration_us: int, count: int, ends_us: Annotated[NDArray[numpy.int64], dict(order='C', device='cpu', writable=False)] | None, step: int) -> None: ...

def parameters(representation: str) -> list[tuple[str, str, bool]]: ...

class EventFilters:
    def __init__(self, denoise_us: int | None = None, refractory_us: int | None = None, hot_pixel_hz: float | None = None) -> None: ...

    @property
    def hot_pixel_hz(self) -> float | None: ...

class Tally:
    @property
    def outside_sensor(self) -> int: ...

    @property
    def outside_windows(self) -> int: ...

    @property
    def odd_polarity(self) -> int: ...

    @property
    def time_reordered(self) -> int: ...

    @property
    def time_held(self) -> int: ...

    @property
    def time_dropped(self) -> int: ...

    @property
    def clock_restarts(self) -> int: ...

    @property
    def saturated(self) -> int: ...

class Report:
    @property
    def backend(self) -> str: ...

    @property
    def events(self) -> Tally: ...

    @property
    def has_repairs(self) -> bool: ...

    @property
    def bytes_to_device(self) -> int: ...

    @property
    def bytes_to_host(self) -> int: ...

    @property
    def allocations(self) -> int: ...

    @property
    def spilled_bytes(self) -> int: ...

    @property
    def launches(self) -> int: ...

    @property
    def waits(self) -> int: ...

    @property
    def windows(self) -> list[tuple[int, int]]: ...

class BackendInfo:
    @property
    def name(self) -> str: ...

    @property
    def available(self) -> bool: ...

    @property
    def computes(self) -> bool: ...

    @property
    def detail(self) -> str: ...

def list_backends() -> list[BackendInfo]: ...

MAX_OUTPUT_BYTES: int = 8589934592

MAX_WINDOWS: int = 1000000

MAX_BUFFERED_EVENTS: int = 268435456

class Engine:
    def __init__(self, backend: str, gpu: int | None, threads: int, max_output_bytes: int, max_windows: int, is_managed: bool, budget_bytes: int, max_buffered_events: int, cells: int) -> None: ...

    @property
    def cuda_stream(self) -> int: ...

    @property
    def has_been_left(self) -> bool: ...

    @property
    def has_repairs(self) -> bool: ...

    def report(self) -> Report: ...

    def sample_reports(self) -> list[Report]: ...

    def pack_frames(self, frames: Annotated[NDArray, dict(order='C', device='cpu', writable=False)], bits: int) -> object: ...

    def allocate_managed(self, size_bytes: int) -> object:
        """As a NumPy array of bytes."""

    def copy(self, array: object, to_device: bool) -> object: ...

    def compute(self, arg0: Recipe, arg1: View, /) -> object: ...

    def compute_into(self, arg0: Recipe, arg1: View, arg2: object, /) -> None: ...

    def compute_batch(self, recipe: Recipe, batch: Batch, out: object | None) -> object: ...

    def queue(self, recipe: Recipe, events: View, out: object | None) -> tuple[object, Pending]: ...

    def queue_batch(self, recipe: Recipe, batch: Batch, out: object | None) -> tuple[object, Pending]: ...

class Batch:
    def __init__(self, samples: Sequence[View], start_us: Sequence[int], end_us: Sequence[int], transforms: Sequence[Transform], time_first: bool) -> None: ...

class Pending:
    @property
    def should_be_waited_for(self) -> bool: ...

    def is_done(self) -> bool: ...

    def hold(self, stream: int) -> None:
        """Holds the stream's later work until it is done."""

    def wait(self) -> Report: ...

    def sample_reports(self) -> list[Report]: ...

class Explanation:
    @property
    def hit_tokens(self) -> int: ...

    @property
    def servable_indices(self) -> list[int]: ...

    @property
    def longest_tokens(self) -> list[int]: ...

    @property
    def limiting_group(self) -> int | None: ...

class Model:
    def __init__(self, arg0: Sequence[tuple[int, int, int, bool]], arg1: int, arg2: int, arg3: int, arg4: int, /) -> None: ...

    @property
    def alignment_tokens(self) -> int: ...

    def num_bits(self, arg: int, /) -> int: ...

    def retained(self, arg: int, /) -> list[tuple[int, int]]: ...

    def retained_into(self, arg0: Annotated[NDArray[numpy.int64], dict(shape=(None,), order='C', device='cpu', writable=False)], arg1: object, /) -> None: ...

    def find_hit(self, arg0: Engine, arg1: object, arg2: int, arg3: int, /) -> int: ...

    def explain(self, arg0: Engine, arg1: object, arg2: int, arg3: int, /) -> Explanation: ...

class PromptBatch:
    def __init__(self, arg0: Model, arg1: Annotated[NDArray[numpy.int64], dict(shape=(None,), order='C', device='cpu', writable=False)], arg2: Annotated[NDArray[numpy.int64], dict(shape=(None,), order='C', device='cpu', writable=False)], /) -> None: ...

    @property
    def num_bits(self) -> int: ...

    def find_hits_into(self, arg0: Engine, arg1: object, arg2: object, /) -> None: ...

    def explain(self, arg0: Engine, arg1: object, /) -> list[Explanation]: ...

class Transform:
    def __init__(self, arg: tuple[int, int], /) -> None: ...

    @property
    def input_size(self) -> tuple[int, int]: ...

    @property
    def output_size(self) -> tuple[int, int]: ...

    def crop(self, arg0: tuple[int, int], arg1: tuple[int, int], /) -> Transform: ...

    def center_crop(self, arg: tuple[int, int], /) -> Transform: ...

    def downsample(self, arg0: float, arg1: float, /) -> Transform: ...

    def scale(self, arg0: float, arg1: float, /) -> Transform: ...

    def scale_to(self, arg: tuple[int, int], /) -> Transform: ...

    def downsample_to(self, arg: tuple[int, int], /) -> Transform: ...

    def halve(self) -> Transform: ...

    def flip_left_right(self) -> Transform: ...

    def flip_up_down(self) -> Transform: ...

    def flip_polarity(self) -> Transform: ...

    def drop(self, arg: Annotated[NDArray[numpy.int32], dict(order='C', device='cpu', writable=False)], /) -> Transform: ...

    def mask(self, arg: Annotated[NDArray[numpy.uint8], dict(order='C', device='cpu', writable=False)], /) -> Transform: ...

def filter_columns(engine: Engine, filter: Filter, events: View) -> list: ...

def filter_records(engine: Engine, filter: Filter, events: View, record_bytes: int, offsets: Sequence[int]) -> object: ...

def hot_pixels(engine: Engine, filter: Filter, events: View, max_rate_hz: float) -> list[tuple[int, int]]: ...

class ChunkFilter:
    def __init__(self, filter: Filter, waits_for_late_events: bool) -> None: ...

    def push(self, engine: Engine, events: View) -> list: ...

    def flush(self, arg: Engine, /) -> list: ...

    def reset(self) -> None: ...

    def report(self, arg: Engine, /) -> Report:
        """The tally of all pushes."""

class PushedReport(Report):
    @property
    def num_filtered(self) -> int: ...

    @property
    def num_stale(self) -> int: ...

    @property
    def num_empty(self) -> int: ...

class LiveOptions:
    def __init__(self, filters: EventFilters | None, skip_empty: bool, skip_stale: bool, history_us: int | None, only_snapshots: bool) -> None: ...

    def set_ring(self, array: object, lent: object) -> None: ...

class PushedStream:
    def __init__(self, engine: Engine, recipe: Recipe, live: LiveOptions | None = None) -> None: ...

    def snapshot(self, end_us: int, out: object | None) -> object: ...

    def triggers(self) -> bytes: ...

    def preview(self, arg: View, /) -> None: ...

    def stack(self, out: object | None) -> object: ...

    def push(self, arg: View, /) -> None: ...

    def push_raw(self, arg0: Annotated[NDArray[numpy.uint8], dict(shape=(None,), order='C', device='cpu', writable=False)], arg1: bool, /) -> None: ...

    def advance_to(self, arg: int, /) -> None: ...

    def flush(self) -> None: ...

    def take(self) -> list[tuple[int, int, int, int, object]]:
        """The windows completed since the last take, even by a call that failed."""

    @property
    def camera_time_us(self) -> int | None: ...

    def report(self) -> PushedReport: ...

class OpenOptions:
    def __init__(self, columns: str, stream: str, time_unit: int | None, sensor: tuple[int, int] | None, shift_time: bool) -> None: ...

class Reader:
    def __init__(self, path: str | os.PathLike, options: OpenOptions) -> None: ...

    @property
    def format(self) -> str: ...

    @property
    def size_bytes(self) -> int | None:
        """None for a pipe."""

    @property
    def sensor(self) -> tuple[int, int] | None: ...

    def next_chunk(self, engine: Engine) -> list:
        """Columns, which at the end are empty."""

    def warnings(self) -> list[str]: ...

    def triggers(self) -> tuple[bytes, list[str]]: ...

    def read(self, start_us: int | None, end_us: int | None, index: TimeIndex | None) -> tuple[NDArray, NDArray, NDArray, NDArray, list[str]]: ...

class TimeIndex:
    def __init__(self, reader: Reader) -> None: ...

    def held_slice(self, path: str | os.PathLike, start_us: int | None, end_us: int | None) -> tuple[NDArray, NDArray, NDArray, NDArray, list[str]] | None: ...

    def fits(self, reader: Reader) -> bool: ...

    @property
    def size_bytes(self) -> int: ...

class FileStream:
    def __init__(self, engine: Engine, recipe: Recipe, reader: Reader, filters: EventFilters, index: TimeIndex | None, seeks: bool) -> None: ...

    def write(self, path: str | os.PathLike, max_bytes: int | None) -> None: ...

    def next(self) -> list[tuple[int, int, int, int, object]]:
        """The next window, or at the end none."""

    def stack(self, out: object | None) -> object: ...

    def warnings(self) -> list[str]: ...

    def report(self) -> Report: ...

def preset_options(preset: str, representation: str | None) -> str:
    """As JSON."""

def pack_job(inputs: Sequence[bytes], match: bytes, output: bytes, preset: str, recipe: Recipe, reading: OpenOptions, filters: EventFilters, times_pattern: bytes, map_pattern: bytes, format: str, overwrite: bool, dry_run: bool, max_output_bytes: int | None, stall_timeout_us: int, labels_pattern: bytes, box_filter: str | None, step_us: int | None) -> bytes: ...

def find_tasks(job: bytes) -> tuple[list[bytes], JobTally]:
    """Largest first, and a tally for them."""

def run_tasks(engine: Engine, job: bytes, tasks: Sequence[bytes], on_outcome: Callable) -> None: ...

def fail_task(task: bytes, reason: bytes) -> bytes:
    """Returns its outcome."""

def filter_boxes(file: bytes, preset: str, sensor: tuple[int, int] | None, training: bool) -> tuple[list[int], bytes]:
    """From a .npy file: the rows that pass, and their boxes as another."""

class JobTally:
    def add(self, outcome: bytes) -> tuple:
        """A line of progress, and the fields of an Outcome."""

    def summary(self, seconds: float) -> str: ...
