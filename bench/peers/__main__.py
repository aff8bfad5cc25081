"""Times densefold beside tonic, evlib, numba, PyTorch, LMCache, and the readers of each format.

    python3 bench/peers [--recording FILE] [--events N]

This installs the peers, and densefold from this checkout, into build/peers-environment. Each
contender then gets the same input in a process of its own, and is timed only if its result is the
one that the definition gives. The outputs are peers.json, peers.md and peers.png.
"""

# Only the standard library may be imported here: nothing else is installed yet.
import argparse
import os
import sys
from pathlib import Path

import environment


def count(text: str) -> int:
    """As in 20000000 or 2e7."""
    if not 100 <= float(text) < 2**53:
        raise argparse.ArgumentTypeError(f"{text} is not a count of at least 100")
    return int(float(text))


def existing_file(text: str) -> Path:
    if not Path(text).is_file():
        raise argparse.ArgumentTypeError(f"there is no file {text}")
    return Path(text)


def parse_flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "bench/peers", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add(
        "--recording",
        type=existing_file,
        help="in any format; it is cut or repeated to size. By default a generated scene",
    )
    add("--events", type=count, default=20_000_000, help="how many; 20 million by default")
    add("--sample", type=existing_file, help="a small recording, for the cost per call")
    add("--trace", type=existing_file, help="requests in Mooncake's format, for fold/traffic")
    add("--workloads", nargs="+", default=["*"], metavar="GLOB", help="as in 'stream/*'")
    add("--contenders", nargs="+", default=["*"], metavar="GLOB", help="as in tonic 'densefold*'")
    add("--list", action="store_true", help="name the workloads and their contenders")
    add("--seconds", type=float, default=2, help="to spend timing each, in at least three turns")
    add("--output", type=Path, default=environment.ROOT / "build/peers-results", metavar="FOLDER")
    add("--no-install", action="store_true", help="use this interpreter and what it has")
    add("--redraw", type=existing_file, metavar="JSON", help="only write its tables and chart")
    add(
        "--risk-managed",
        action="store_true",
        help="also run evlib's GPU engine, whose managed memory can stall or hang the whole card. "
        "Never use it on a shared GPU",
    )
    add("--print-packages", action="store_true", help=argparse.SUPPRESS)
    return parser.parse_args()


def main() -> int:
    flags = parse_flags()
    if not flags.no_install:
        python = environment.prepare(sys.argv[1:], with_peers=not (flags.redraw or flags.list))
        os.execv(python, [str(python), str(environment.TOOL), "--no-install", *sys.argv[1:]])

    import comparison

    return comparison.run(flags)


if __name__ == "__main__":
    sys.exit(main())
