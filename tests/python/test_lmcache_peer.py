"""densefold.lmcache against whichever LMCache is installed, and inside it.

DENSEFOLD_OLD_LMCACHE names a folder with a second, group-major one: 0.5.0 to 0.5.2.
"""

import importlib
import multiprocessing
import operator
import os
import random
import subprocess
import sys
from collections import deque
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pytest
from densefold import _core
from densefold import lmcache as ours
from support import missing, peer

FOLD_MODULE = "lmcache.v1.distributed.bitmap_ops.fold"
SIZES = [0, 1, 7, 8, 9, 63, 64, 65, 200, 1025]
ODD_NUMBERS = [-1, 1.0, "1", None, 2**64, True, np.int8(3), np.uint64(2), np.float64(1)]


@dataclass(frozen=True)
class Theirs:
    native: Any
    functions: Any
    layout: str


@dataclass(frozen=True)
class Bits:
    """Stands for a bitmap of either kind in a call's arguments."""

    text: str


@pytest.fixture(scope="module")
def theirs() -> Theirs:
    version = tuple(map(int, peer("lmcache").__version__.split(".")[:3]))
    native = "lmcache_native" if version >= (0, 5, 4) else "native_storage_ops"
    layout = "chunk_major" if version >= (0, 5, 3) else "group_major"
    return Theirs(peer(f"lmcache.{native}"), peer(FOLD_MODULE), layout)


def outcome(function: Callable[..., Any], bitmap_type: type, *arguments: Any) -> Any:
    """The result and the bitmaps afterwards, as text; or the kind of error."""

    def real(argument: Any) -> Any:
        if isinstance(argument, list):
            return [real(each) for each in argument]
        if not isinstance(argument, Bits):
            return argument
        made = bitmap_type(len(argument.text))
        made.batched_set([i for i, bit in enumerate(argument.text) if bit == "1"])
        return made

    given = real(list(arguments))
    try:
        result = function(*given)
    except (TypeError, ValueError, IndexError) as failure:
        return next(
            kind for kind in (TypeError, ValueError, IndexError) if isinstance(failure, kind)
        )
    return (
        type(result).__name__,
        repr(sorted(result) if isinstance(result, set) else result),
        repr(given),
    )


def assert_same(theirs: Theirs, their_function: Any, our_function: Any, *arguments: Any) -> None:
    expected = outcome(their_function, theirs.native.Bitmap, *arguments)
    assert outcome(our_function, ours.Bitmap, *arguments) == expected, (our_function, arguments)


def random_bits(draw: random.Random, size: int) -> Bits:
    density = draw.choice([0, 0.1, 0.5, 0.9, 0.99, 0.999, 1])
    return Bits("".join("01"[draw.random() < density] for _ in range(size)))


def test_bitmap_methods(theirs: Theirs) -> None:
    draw = random.Random(1)
    for size in SIZES * 12:
        bits = random_bits(draw, size)
        index = partial(draw.randrange, size + 10)
        calls: list[tuple[Any, ...]] = [
            *((name, draw.choice([index(), 2**64 - 1])) for name in ("set", "clear", "test")),
            ("set_range", index(), index()),
            ("batched_set", [index() for _ in range(5)]),
            ("batched_set", range(0, index(), 3)),
            ("batched_set", np.arange(index())),
            ("batched_set", {index(), index()}),
            ("batched_set", [0, -1]),
            ("batched_set", 3),
            ("gather", list(range(index()))),
            ("gather", "x" * index()),
            ("gather", {0: 1}),
            *((f"count_leading_{digit}",) for digit in ("zeros", "ones")),
            *((f"get_indices_{kind}",) for kind in ("list", "set")),
            *((name,) for name in ("popcount", "highest_set_bit", "size", "copy", "__len__")),
        ]
        for name, *arguments in calls:
            if hasattr(theirs.native.Bitmap, name):
                methods = getattr(theirs.native.Bitmap, name), getattr(ours.Bitmap, name)
                assert_same(theirs, *methods, bits, *arguments)
        assert_same(theirs, theirs.native.Bitmap, ours.Bitmap, size, index())
        assert_same(theirs, operator.invert, operator.invert, bits)
        for combine in (operator.and_, operator.or_):
            for other in (random_bits(draw, size), random_bits(draw, draw.choice(SIZES)), 1):
                assert_same(theirs, combine, combine, bits, other)


@pytest.mark.parametrize("number", ODD_NUMBERS, ids=repr)
def test_odd_numbers(theirs: Theirs, number: Any) -> None:
    assert_same(theirs, theirs.native.Bitmap, ours.Bitmap, number)
    assert_same(theirs, theirs.native.Bitmap.set, ours.Bitmap.set, Bits("0000"), number)
    unfold = partial(ours.unfold, layout=theirs.layout)
    for place in range(4):
        arguments = [2, 3, 2, [1]]
        arguments[place] = [1, number] if place == 3 else number
        assert_same(theirs, theirs.functions.unfold, unfold, *arguments)


def test_keywords(theirs: Theirs) -> None:
    def edit(bitmap_type: Any) -> str:
        bitmap = bitmap_type(size=9, prefix_bits=2)
        bitmap.set(index=8)
        bitmap.clear(index=0)
        bitmap.set_range(start=3, end=5)
        bitmap.batched_set(indices=[6])
        return repr((bitmap, bitmap.test(index=1), bitmap.gather(items="abcdefg")))

    assert edit(ours.Bitmap) == edit(theirs.native.Bitmap)


def test_functions(theirs: Theirs) -> None:
    draw = random.Random(2)
    compared = set()
    for _ in range(400):
        chunks = draw.choice([-1, 0, 1, 5, 8, 17, 64, 70])
        ranks = draw.choice([-1, 0, 1, 1, 2, 2, 3, 8])
        windows = draw.choices([-(2**40), -1, 0, 1, 2, 4, 65, 2**40], k=draw.randrange(5))
        size = max(chunks * ranks * len(windows) + draw.choice([0, 0, 0, -1, -20, 3, 100]), 0)
        found, hit = random_bits(draw, size), draw.randrange(-1, abs(chunks) + 3)
        sizes = [abs(chunks) + (draw.random() < 0.03) for _ in range(len(windows) + (hit == 2))]
        rows = [random_bits(draw, each) for each in sizes]
        listed = draw.choice([list, tuple, deque])(windows)
        flat = {
            "fold": (found, chunks, ranks, listed),
            "unfold": (hit, chunks, ranks, listed),
            "fold_unfold_ranked": (found, chunks, ranks, listed),
            "fold_unfold": (found, chunks, listed),
        }
        others = {
            "fold_grouped": (rows, listed),
            "unfold_grouped": (hit, chunks, listed),
            "fold_unfold_grouped": (rows, listed),
            "all_grouped": (rows,),
            "highest_set_bit": (found,),
            "unfold_range": (hit, draw.randrange(-2, 9)),
            "merge_bitmaps": (rows, size),
            "select_retained": (found, size + hit),
        }
        if theirs.layout == "chunk_major" and chunks >= 0 and ranks >= 0:
            others |= {"_fold_python": flat["fold"], "_unfold_python": flat["unfold"]}

        for name, arguments in (flat | others).items():
            layout = {"layout": theirs.layout} if name in flat else {}
            for module, source, prefix in (
                (theirs.functions, ours, ""),
                (theirs.native, _core, "native_"),
            ):
                if hasattr(module, name):
                    our_function = partial(getattr(source, prefix + name), **layout)
                    assert_same(theirs, getattr(module, name), our_function, *arguments)
                    compared.add(prefix + name)
    assert len(compared) >= 10, compared


def in_a_fork(function: Callable[..., None], *arguments: Any) -> None:
    """install() is for life. A fork has LMCache imported already, which saves seconds."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        pool.submit(function, *arguments).result()


def install_and_use(native_name: str, layout: str) -> None:
    native, functions = sys.modules[native_name], sys.modules[FOLD_MODULE]
    before = dict(vars(native))
    done = ours.install()

    assert (done.native_module, done.layout) == (native_name, layout)
    changed = {name for name, value in vars(native).items() if value is not before.get(name)}
    assert changed == {"Bitmap", "fold", "unfold", "fold_grouped", "unfold_grouped"} & set(before)
    assert native.Bitmap is functions.Bitmap is ours.Bitmap
    assert functions.merge_bitmaps is ours.merge_bitmaps
    assert sys.modules[FOLD_MODULE.rpartition(".")[0]].fold is functions.fold
    kept = "1100" if layout == "chunk_major" else "1010"
    for module in (native, functions):
        result = module.unfold(hit_length=1, num_chunks=2, num_ranks=1, group_windows=[-1, -1])
        assert type(result) is ours.Bitmap
        assert repr(result) == kept
    assert ours.install() is done


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_install(theirs: Theirs) -> None:
    in_a_fork(install_and_use, theirs.native.__name__, theirs.layout)


def plan_a_load() -> None:
    ours.install()
    api = importlib.import_module("lmcache.v1.distributed.api")
    utils = importlib.import_module("lmcache.v1.distributed.storage_controllers.utils")
    policy = importlib.import_module("lmcache.v1.distributed.storage_controllers.prefetch_policy")

    def group(number: int, window: int) -> Any:
        keys = [api.ObjectKey(bytes([chunk]), "model", 0, number) for chunk in range(5)]
        return api.GroupedObjectKeys(keys, number, api.MemoryLayoutDesc([], []), window)

    def tier(*rows: Any) -> Any:
        state = utils.MapState()
        state[0] = utils.Bitmap2D(list(rows))
        return state

    # Together the tiers hold 11110 and 00111, which serve four chunks.
    in_l1 = tier(ours.Bitmap(5, 2), ours.Bitmap(5))
    in_l2 = tier(ours.Bitmap(5, 4), ~ours.Bitmap(5, 2))
    plan = policy.DefaultPrefetchPolicy().plan_load(
        [group(0, -1), group(1, 2)], in_l1, in_l2, {0: None}, {0: None}, "prefix"
    )
    assert policy.fold_unfold_grouped is ours.fold_unfold_grouped
    assert repr(plan.l1_planned_keys[0].to_list()) == "[11000, 00000]"
    assert repr(plan.l2_planned_keys[0].to_list()) == "[00110, 00110]"


def install_after_a_caller() -> None:
    utils = importlib.import_module("lmcache.v1.distributed.storage_controllers.utils")
    with pytest.raises(ours.InstallError, match=r"too late.*storage_controllers\.utils"):
        ours.install()
    assert sys.modules[FOLD_MODULE].Bitmap is utils.Bitmap is not ours.Bitmap


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("scenario", [plan_a_load, install_after_a_caller])
def test_lmcaches_own_callers(theirs: Theirs, scenario: Callable[[], None]) -> None:
    if not hasattr(theirs.functions, "fold_unfold_grouped"):
        pytest.skip("these callers came with LMCache 0.5.6")
    in_a_fork(scenario)


def test_an_old_version_too() -> None:
    folder = os.environ.get("DENSEFOLD_OLD_LMCACHE") or missing("DENSEFOLD_OLD_LMCACHE")
    check = "import lmcache.native_storage_ops, pytest, sys; sys.exit(pytest.main(sys.argv[1:]))"
    flags = ["-q", "-p", "no:cacheprovider", "-k", "not old_version"]
    path = os.pathsep.join([folder, *sys.path])
    command = [sys.executable, "-c", check, *flags, __file__]
    subprocess.run(command, env={**os.environ, "PYTHONPATH": path}, check=True)
