"""The virtual environment that holds the peers."""

import json
import os
import subprocess
import sys
from pathlib import Path

TOOL = Path(__file__).resolve().parent
ROOT = TOOL.parents[1]
FOLDER = Path(os.environ.get("DENSEFOLD_PEERS_ENVIRONMENT", ROOT / "build/peers-environment"))
PYTHON = FOLDER.absolute() / "bin/python"
FAILURES = "failed-installs.json"


def prepare(arguments: list[str], *, with_peers: bool) -> Path:
    """Installs what a run with these arguments needs, and returns the interpreter."""
    if not (FOLDER / "bin/pip").exists():
        _check_call([sys.executable, "-m", "venv", FOLDER])
    _require("numpy", "matplotlib")
    if with_peers:
        asking: list[str | Path] = [PYTHON, TOOL, "--no-install", "--print-packages", *arguments]
        packages = _check_call(asking).split()
        _require(str(ROOT))
        (FOLDER / FAILURES).write_text(json.dumps(install_peers(packages)))
    return PYTHON


def install_peers(packages: list[str]) -> dict[str, str]:
    """Together if possible, so that their versions agree. Returns why each failure failed."""
    if not packages or _install(*packages) is None:
        return {}
    return {package: failure for package in packages if (failure := _install(package))}


def failed_installs() -> dict[str, str]:
    """What `prepare` could not install into the running interpreter's environment."""
    record = Path(sys.prefix) / FAILURES
    return dict(json.loads(record.read_text())) if record.exists() else {}


def _check_call(command: list[str | Path]) -> str:
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    if done.returncode != 0:
        print(done.stdout, end="", file=sys.stderr)
        sys.exit(done.returncode)
    return done.stdout


def _require(*packages: str) -> None:
    if _install(*packages):
        sys.exit(f"bench/peers: cannot go on without {' and '.join(packages)}")


def _install(*packages: str) -> str | None:
    """Returns pip's complaint, if any."""
    print(f"Installing {' '.join(packages)}", file=sys.stderr)
    pip = [str(PYTHON), "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    done = subprocess.run([*pip, *packages], capture_output=True, text=True)
    if done.returncode == 0:
        return None
    print(done.stdout, done.stderr, sep="", end="", file=sys.stderr)
    errors = [line for line in done.stderr.splitlines() if line.lower().startswith("error")]
    return errors[0] if errors else f"pip's exit status is {done.returncode}"
