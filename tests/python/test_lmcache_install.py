"""install() on mock versions of LMCache, for what no release does yet."""

import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any

import pytest
from densefold import lmcache as ours
from densefold.lmcache import _install

NATIVE = "lmcache.lmcache_native"


@pytest.fixture
def native(monkeypatch: pytest.MonkeyPatch) -> Iterator[Any]:
    """The native module of a group-major LMCache, with `unfold` as its only kernel."""

    class Bitmap(ours.Bitmap):
        pass

    def unfold(hit_length: int, num_chunks: int, num_ranks: int, group_windows: Any) -> Any:
        return ours.unfold(hit_length, num_chunks, num_ranks, group_windows, layout="group_major")

    for name in [name for name in sys.modules if name.partition(".")[0] == "lmcache"]:
        monkeypatch.delitem(sys.modules, name)
    package, module = ModuleType("lmcache"), ModuleType(NATIVE)
    vars(package).update(__version__="0.5.7", __path__=[])
    vars(module).update(Bitmap=Bitmap, unfold=unfold)
    monkeypatch.setitem(sys.modules, "lmcache", package)
    monkeypatch.setitem(sys.modules, NATIVE, module)
    yield module
    _install._install_once.cache_clear()


def assert_refused(native: Any, message: str) -> None:
    before = dict(vars(native))
    with pytest.raises(ours.InstallError, match=message):
        ours.install()
    assert vars(native) == before


def test_the_layout_comes_from_behaviour_and_not_from_the_version(native: Any) -> None:
    done = ours.install()
    assert (done.layout, done.replaced) == ("group_major", (f"{NATIVE}.Bitmap", f"{NATIVE}.unfold"))
    assert repr(native.unfold(1, 2, 1, [-1, -1])) == "1010"


def test_a_version_with_only_a_bitmap(native: Any) -> None:
    del native.unfold
    assert ours.install().layout is None
    assert native.Bitmap is ours.Bitmap
    assert not hasattr(native, "unfold")


@pytest.mark.parametrize("version", ["0.5.8", "1.0.0rc1", "0.4.3", "unknown"])
def test_an_unknown_version_is_warned_of(native: Any, version: str) -> None:
    vars(sys.modules["lmcache"])["__version__"] = version
    with pytest.warns(RuntimeWarning, match=f"does not know LMCache {version}") as caught:
        ours.install()
    assert caught[0].filename == __file__
    assert native.Bitmap is ours.Bitmap


def test_a_third_layout_is_refused(native: Any) -> None:
    native.unfold = lambda hit_length, num_chunks, num_ranks, group_windows: ours.Bitmap(24, 12)
    assert_refused(native, "its unfold gives other results")


def test_a_new_parameter_is_refused(native: Any) -> None:
    native.unfold = lambda hit_length, num_chunks, num_ranks, group_windows, cap=0: None
    assert_refused(native, "its unfold has the parameters .*, cap")


def test_a_new_member_is_refused(native: Any) -> None:
    native.Bitmap.__xor__ = lambda self, other: self
    assert_refused(native, "its Bitmap has the member __xor__")


def test_other_native_users_of_their_bitmap_are_refused(native: Any) -> None:
    class Index:
        def lookup(self) -> None:
            """lookup(self: Index) -> lmcache::lmcache_native::Bitmap"""

    native.Index = Index
    assert_refused(native, "Index takes or returns LMCache's own Bitmap")


def test_a_version_without_a_bitmap_is_refused(native: Any) -> None:
    del native.Bitmap
    assert_refused(native, "has no Bitmap")


def test_an_outside_module_that_came_first_is_warned_of(
    native: Any, monkeypatch: pytest.MonkeyPatch
) -> None:
    plugin: Any = ModuleType("my_plugin")
    plugin.Bitmap = original = native.Bitmap
    monkeypatch.setitem(sys.modules, "my_plugin", plugin)
    with pytest.warns(RuntimeWarning, match="too late for my_plugin"):
        ours.install()
    assert (plugin.Bitmap, native.Bitmap) == (original, ours.Bitmap)
