"""The folder that goes to a GPU host, with all that the runs need but Python and PyTorch."""

import dataclasses
import hashlib
import importlib.util
import json
import os
import re
import shutil
import sysconfig
from pathlib import Path

from . import CheckError
from .programs import output_of

MAX_BYTES = 58_000_000
TEST_PROGRAMS = ["conformance_test", "cuda_test"]
_SOURCES = {
    ".": ["scripts/gpu-check", "tests/gpu_check", "bench/gpu_speed.py"],
    "tests": [
        f"tests/python/{name}.py"
        for name in ["samples", "support", "test_cuda", "test_cuda_commands"]
    ],
}
_DATA = [
    "fold/cases.jsonl",
    "fold/LICENSE-APACHE",
    "representations",
    "recordings/gen41_dense.evt3.raw",
]
_PYTEST_MODULES = ["pytest", "_pytest", "py", "pluggy", "iniconfig", "packaging", "pygments"]
# The other languages that pygments colours would take 4 MB.
_PYTEST_LEXERS = {"__init__", "_mapping", "diff", "python"}
# These stay the host's own, since its driver and tools load them too.
_RUNTIMES = re.compile(r"lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+)\.so")


@dataclasses.dataclass
class Bundle:
    root: Path

    @property
    def package(self) -> Path:
        """The Python package, laid out as in a wheel."""
        return self.root / "site/densefold"

    @property
    def programs(self) -> Path:
        """The command and the test programs, which find their runner beside them."""
        return self.package / "bin"

    @property
    def module(self) -> Path:
        return next(self.package.glob("_core.*.so"))

    @property
    def identity(self) -> str:
        return str(json.loads((self.root / "bundle.json").read_text())["id"])

    def environment(self) -> dict[str, str]:
        own = {name: value for name, value in os.environ.items() if "DENSEFOLD_" not in name}
        libraries = filter(None, [str(self.root / "lib"), own.get("LD_LIBRARY_PATH")])
        return own | {
            "DENSEFOLD_BUILD_DIR": str(self.package),
            "DENSEFOLD_DATA_DIR": str(self.root / "data"),
            "DENSEFOLD_REQUIRE_DATA": "1",
            "DENSEFOLD_REQUIRE_GPU": "1",
            "LD_LIBRARY_PATH": ":".join(libraries),
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            "PYTHONPATH": f"{self.root}:{self.root / 'site'}",
        }

    def require_its_python(self) -> None:
        own = "_core" + sysconfig.get_config_var("EXT_SUFFIX")
        if self.module.name != own:
            raise CheckError(f"the bundle has {self.module.name}, but this Python needs {own}")

    def require_whole(self) -> None:
        """Checks that its programs load no library from outside it."""
        for binary in [self.module, *self.programs.iterdir()]:
            for library in _libraries_of(binary, self.environment()):
                if not library.resolve().is_relative_to(self.root.resolve()):
                    raise CheckError(f"{binary.name} needs {library}, which is not in the bundle")


def pack(checkout: Path, build: Path, root: Path) -> Bundle:
    """Replaces `root` with a bundle of what `build` has."""
    data = Path(os.environ.get("DENSEFOLD_DATA_DIR", checkout.parent / "shared/data"))
    if missing := [name for name in _DATA if not (data / name).exists()]:
        raise CheckError(f"{data / missing[0]} is missing; DENSEFOLD_DATA_DIR names the data")
    shutil.rmtree(root, ignore_errors=True)
    bundle = Bundle(root)
    try:
        _add_programs(build, bundle)
        for folder, names in _SOURCES.items():
            for name in names:
                _copy(checkout / name, root / folder)
        for name in _DATA:
            _copy(data / name, (root / "data" / name).parent)
        for name in _PYTEST_MODULES:
            _copy(_place_of_module(name), root / "site")
        for lexer in (root / "site/pygments/lexers").iterdir():
            if lexer.stem not in _PYTEST_LEXERS:
                lexer.unlink()
        _seal(bundle)
    except BaseException:
        shutil.rmtree(root, ignore_errors=True)
        raise
    return bundle


def _add_programs(build: Path, bundle: Bundle) -> None:
    site = str(bundle.package.parent)
    output_of(["cmake", "--install", str(build), "--component=python", "--strip", "--prefix", site])
    for name in TEST_PROGRAMS:
        program = build / "bin" / name
        output_of(["strip", "-o", str(bundle.programs / name), str(program)])
        for library in _libraries_of(program):
            _copy(library, bundle.root / "lib")


def _seal(bundle: Bundle) -> None:
    files = sorted(path for path in bundle.root.rglob("*") if path.is_file())
    size = sum(path.stat().st_size for path in files)
    if size > MAX_BYTES:
        raise CheckError(
            f"the bundle would take {size / 1e6:.0f} MB, past the limit of {MAX_BYTES / 1e6:.0f}; "
            "build for fewer architectures"
        )
    digest = hashlib.sha256()
    for path in files:
        digest.update(path.read_bytes())
    (bundle.root / "bundle.json").write_text(json.dumps({"id": digest.hexdigest()[:12]}) + "\n")
    print(f"Packed {size / 1e6:.0f} MB into {bundle.root}")


def _libraries_of(binary: Path, env: dict[str, str] | None = None) -> list[Path]:
    found = re.findall(
        r"(\S+) => (.+?)(?: \(0x\w+\))?$", output_of(["ldd", str(binary)], env), re.M
    )
    return [Path(place) for name, place in found if not _RUNTIMES.match(name)]


def _place_of_module(name: str) -> Path:
    spec = importlib.util.find_spec(name)
    if spec is None or spec.origin is None:
        raise CheckError(f"the build's Python lacks {name}; install pytest in it")
    origin = Path(spec.origin)
    return origin.parent if origin.name == "__init__.py" else origin


def _copy(source: Path, folder: Path) -> None:
    """Links are followed, and the copy can be deleted even if the source is read-only."""
    folder.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        for entry in source.iterdir():
            if entry.name not in ("__pycache__", "CMakeLists.txt"):
                _copy(entry, folder / source.name)
    else:
        shutil.copyfile(source, folder / source.name)
        (folder / source.name).chmod(source.stat().st_mode | 0o200)
