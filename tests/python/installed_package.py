"""Checks of an installed wheel. scripts/build-wheels runs this in a bare environment."""

import importlib.util
import re
import shutil
import subprocess
import sys
from pathlib import Path

# The name in NOTICE of each library that a package may carry.
CREDITS = {
    "aec": "libaec",
    "blosc": "c-blosc",
    "bz2": "bzip2",
    "crypto": "OpenSSL",
    "deflate": "libdeflate",
    "gif": "GIFLIB",
    "hwy": "Highway",
    "lz4": "LZ4",
    "lzf": "LibLZF",
    "png16": "libpng",
    "pugixml": "pugixml",
    "snappy": "Snappy",
    "sqlite3": "SQLite",
    "sz": "libaec",
    "z": "zlib",
    "zip": "libzip",
    "zstd": "Zstandard",
}

# Writes events with h5py, and makes their voxel grid with the module and with the command.
FIRST_TENSOR = """
import subprocess
from pathlib import Path

import numpy as np

with h5py.File("events.h5", "w") as file:
    columns = {"t": [0, 500, 1000], "x": [0, 1, 3], "y": [0, 2, 1], "p": [1, 0, 1]}
    for name, values in columns.items():
        file.create_dataset(f"events/{name}", data=values, compression="gzip")
expected = np.zeros((3, 3, 4), np.float32)
expected[0, 0, 0], expected[1, 2, 1], expected[2, 1, 3] = 1, -1, 1

grid = densefold.voxel_grid(densefold.read("events.h5"), bins=3, sensor=(4, 3))
np.testing.assert_allclose(grid, expected, atol=0.01)
for command in ("convert events.h5 -o copy.h5", "voxel copy.h5 --bins 3 --sensor 4x3 -o grid.npy"):
    subprocess.run(["densefold", *command.split()], check=True, stdout=subprocess.DEVNULL)
np.testing.assert_array_equal(np.load("grid.npy"), grid)

Path("damaged.h5").write_bytes(Path("events.h5").read_bytes()[:200])
try:
    densefold.read("damaged.h5")
except densefold.DataError:
    pass
else:
    raise AssertionError("a C++ exception did not reach Python")
"""


def credited(package: Path) -> set[str]:
    notice = (package / "licenses/NOTICE").read_text()
    return set(re.findall(r"^(\S+)  ", notice, re.MULTILINE))


def check_credits(package: Path) -> None:
    carried = {path.name.partition("-")[0].removeprefix("lib") for path in package.glob("lib/*")}
    unknown = {name for name in carried if CREDITS.get(name) not in credited(package)}
    assert carried and not unknown, f"NOTICE does not credit {unknown}"


def check_licence_texts(package: Path) -> None:
    texts = {path.stem for path in package.glob("licenses/*.txt")}
    lacking = credited(package) - texts - {"SQLite"}  # That is in the public domain.
    assert not lacking, f"no licence text for {lacking}; was conda's cache of packages emptied?"


def check_search_paths(package: Path) -> None:
    """The loader says where it looks. It must not look in the builder's folders."""
    for binary in (*package.glob("_core*.so"), package / "bin/densefold"):
        loader = ["/lib64/ld-linux-x86-64.so.2", "--list", str(binary)]
        log = subprocess.run(loader, env={"LD_DEBUG": "libs"}, capture_output=True, text=True)
        paths = re.findall(r"search path=(\S+)\s+\(R(?:UN)?PATH", log.stderr)
        outside = {each for path in paths for each in path.split(":") if str(package) not in each}
        assert log.returncode == 0 and paths and not outside, (binary, outside, log.stdout)


def main() -> None:
    assert not any(map(shutil.which, ["cc", "c++", "gcc", "nvcc"]))
    spec = importlib.util.find_spec("densefold")
    assert spec and spec.origin and spec.origin.startswith(sys.prefix)
    package = Path(spec.origin).parent
    check_credits(package)
    check_licence_texts(package)
    check_search_paths(package)
    for imports in ("import densefold, h5py", "import h5py, densefold"):
        subprocess.run([sys.executable, "-c", imports + FIRST_TENSOR], check=True)


if __name__ == "__main__":
    main()
