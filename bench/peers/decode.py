"""Times densefold's EVT2 and EVT3 readers beside those of evutils and expelliarmus.

    cmake --preset dev && cmake --build --preset dev
    python3 -m venv build/peers && build/peers/bin/pip install -r bench/peers/requirements.txt
    build/peers/bin/python bench/peers/decode.py

Every reader takes the same file from the page cache on one thread, and gives t, x, y and p: either
in blocks that it may reuse, or whole. A peer is tried in several ways, and its fastest counts, even
if its events are wrong. Readers are timed inside their process, in turns; the command is timed from
outside, start-up included. The best turn of each is shown.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

try:
    import numpy as np
    from evutils.io import EventReader, EventStreamer
    from expelliarmus import Wizard
except ImportError as missing:
    sys.exit(f"{missing}\n\n{__doc__}")

ROOT = Path(__file__).resolve().parents[2]
RECORDINGS = Path(os.environ.get("DENSEFOLD_DATA_DIR", ROOT.parent / "shared/data")) / "recordings"
INPUTS = {
    "evt3_street": "gen41_dense.evt3.raw",
    "evt3_sparse": "vga_triggers.evt3.raw",
    "evt2_sparklers": "gen3_sparklers.evt2.raw",
    "evt3_scene": None,
    "evt2_scene": None,
}
WINDOW_US = 50_000

Blocks = Callable[[], Iterable[Any]]


@dataclass(frozen=True)
class Digest:
    count: int
    value: int


@dataclass
class Entrant:
    name: str
    task: str
    turn: Callable[[], float]
    digest: Digest | None = None
    seconds: float = float("inf")


def digest_of(blocks: Iterable[Any]) -> Digest:
    """Depends on every field of every event, and on their order."""
    count = value = 0
    for block in blocks:
        t, x, y = (block[field].astype(np.uint64) for field in "txy")
        on = (block["p"] > 0).astype(np.uint64)
        weights = 2 * np.arange(count, count + len(t), dtype=np.uint64) + 1
        value += int(np.sum(weights * (t << 23 | x << 12 | y << 1 | on)))
        count += len(t)
    return Digest(count, value % 2**64)


def seconds_of(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def peer_readers(path: Path, encoding: str) -> list[tuple[str, str, Blocks]]:
    def stream(size: int) -> Any:
        return EventStreamer(path, chunk_size=size)

    def windows() -> Any:
        return EventReader(path, delta_t=WINDOW_US, reuse_buffers=True)

    def chunks() -> Any:
        return Wizard(encoding, path, chunk_size=2**16).read_chunk()

    return [
        *(
            (f"evutils EventStreamer, 2^{bits}", "blocks", partial(stream, 2**bits))
            for bits in (16, 18, 20)
        ),
        ("evutils EventReader, 50 ms", "blocks", windows),
        ("expelliarmus read_chunk, 2^16", "blocks", chunks),
        ("evutils read_all", "whole", lambda: [EventReader(path).read_all()]),
        ("expelliarmus read", "whole", lambda: [Wizard(encoding, path).read()]),
    ]


def peer_entrant(name: str, task: str, blocks: Blocks) -> Entrant:
    digest = digest_of(block for block in blocks() if block is not None)
    return Entrant(name, task, partial(seconds_of, lambda: sum(1 for _ in blocks())), digest)


def reader_entrant(programs: Path, path: Path, task: str) -> Entrant:
    def run() -> list[bytes]:
        return subprocess.check_output([programs / "densefold_time_read", path, task]).split()

    _, count, value = run()
    name = "densefold io::reader" if task == "blocks" else "densefold io::read"
    return Entrant(name, task, lambda: float(run()[0]), Digest(int(count), int(value)))


def frames_entrant(programs: Path, path: Path, count: int) -> Entrant:
    """The frames are checked as they come through a pipe, and timed on their way to /dev/null."""
    command = [str(programs / "densefold"), "frames", str(path), "--window", f"{WINDOW_US}us"]
    command += ["--backend", "cpu", "--threads", "2", "-o"]
    with subprocess.Popen(
        [*command, "/dev/stdout"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as frames:
        assert frames.stdout is not None
        frames.stdout.read(10)
        frames.stdout.readline()  # The rest of the .npy header.
        total = 0
        while block := frames.stdout.read(2**22):
            total += int(np.frombuffer(block, np.int16).sum(dtype=np.int64))
    if frames.returncode != 0 or total != count:
        sys.exit(f"{' '.join(command)} /dev/stdout: the frames hold {total} events, not {count}")
    run = partial(subprocess.run, [*command, os.devnull], check=True, capture_output=True)
    return Entrant("densefold frames, 2 threads", "frames", partial(seconds_of, run))


def compare(name: str, path: Path, programs: Path, turns: int) -> None:
    ours = [reader_entrant(programs, path, task) for task in ("blocks", "whole")]
    expected = ours[0].digest
    assert expected is not None
    peers = [peer_entrant(*reader) for reader in peer_readers(path, name[:4])]
    if ours[1].digest != expected or all(peer.digest != expected for peer in peers):
        sys.exit(f"{name}: no peer gives the events that densefold does")
    ours.append(frames_entrant(programs, path, expected.count))

    def finishes(peer: Entrant) -> bool:
        return peer.digest is not None and peer.digest.count >= 0.99 * expected.count

    rivals = list(filter(finishes, peers))
    for _ in range(turns):
        for entrant in ours + rivals:
            entrant.seconds = min(entrant.seconds, entrant.turn())

    print(f"\n{name}: {expected.count:,} events, {path.stat().st_size / 1e6:.0f} MB\n")
    print("| reader | task | M events/s | fastest peer / time | events |")
    print("|---|---|--:|--:|---|")
    for entrant in ours + peers:
        if entrant in peers and entrant not in rivals:
            print(f"| {entrant.name} | {entrant.task} | | | stops early |")
            continue
        # Only a reader that keeps every event is excused from racing those that do not.
        fastest = min(p.seconds for p in rivals if entrant.task != "whole" or p.task == "whole")
        verdict = "right" if entrant.digest in (expected, None) else "differ"
        print(
            f"| {entrant.name} | {entrant.task} | {expected.count / entrant.seconds / 1e6:.0f} "
            f"| {fastest / entrant.seconds:.2f} | {verdict} |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--input", action="append", choices=INPUTS, help="by default, all")
    parser.add_argument("--events", type=int, default=20_000_000, help="in each file")
    parser.add_argument("--turns", type=int, default=5)
    parser.add_argument("--programs", type=Path, default=ROOT / "build/dev/bin")
    flags = parser.parse_args()
    if not (flags.programs / "densefold_generate").exists():
        parser.error(f"{flags.programs} has no densefold_generate; --help says how to build it")

    for name in flags.input or INPUTS:
        recording = INPUTS[name]
        if recording and not (RECORDINGS / recording).exists():
            print(f"\n{name}: skipped, for want of {RECORDINGS / recording}")
            continue
        source = RECORDINGS / recording if recording else name[:4]
        with tempfile.NamedTemporaryFile(suffix=".raw") as file:
            generate = [flags.programs / "densefold_generate", str(flags.events), source]
            subprocess.run(generate, stdout=file, check=True)
            os.fsync(file.fileno())  # Or the disk would be written during the timings.
            compare(name, Path(file.name), flags.programs, flags.turns)


if __name__ == "__main__":
    main()
