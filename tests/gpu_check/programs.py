"""Programs that hold cases. Each can list its cases, and run those that it is given.

While it runs, it prints what GoogleTest does: `[ RUN ] name`, and then `[ OK ]`, `[ FAILED ]` or
`[ SKIPPED ]`. In between, `[ FIGURES ]` may give an object of JSON.
"""

import dataclasses
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

from . import CheckError


class Program(Protocol):
    def list_cases(self, env: dict[str, str]) -> list[str]: ...

    def command(self, cases: list[str]) -> list[str]: ...


def output_of(command: list[str], env: dict[str, str] | None = None) -> str:
    ended = subprocess.run(command, env=env, capture_output=True, text=True, errors="replace")
    if ended.returncode != 0:
        raise CheckError(f"{' '.join(command)} failed:\n{ended.stdout}{ended.stderr}")
    return ended.stdout


@dataclasses.dataclass
class GoogleTest:
    path: Path
    pattern: str
    """As `--gtest_filter` takes it."""

    def list_cases(self, env: dict[str, str]) -> list[str]:
        listing = output_of([*self.command([self.pattern]), "--gtest_list_tests"], env)
        return list(self._cases_in(listing))

    def command(self, cases: list[str]) -> list[str]:
        return [str(self.path), "--gtest_color=no", "--gtest_filter=" + ":".join(cases)]

    @staticmethod
    def _cases_in(listing: str) -> Iterator[str]:
        suite = ""
        for line in filter(str.strip, listing.splitlines()):
            if line.startswith("  "):
                yield suite + line.split()[0]
            else:
                suite = line.split()[0]


@dataclasses.dataclass
class Pytest:
    path: Path

    def list_cases(self, env: dict[str, str]) -> list[str]:
        listing = output_of([*self._pytest(), "--collect-only", str(self.path)], env)
        return [line.partition("::")[2] for line in listing.splitlines() if ".py::" in line]

    def command(self, cases: list[str]) -> list[str]:
        return [*self._pytest(), *(f"{self.path}::{case}" for case in cases)]

    def _pytest(self) -> list[str]:
        # Without these, a bundle that lies in a checkout would take that checkout's settings.
        alone = ["-c", "/dev/null", f"--rootdir={self.path.parent}", "-p", "no:cacheprovider"]
        return [sys.executable, "-m", "pytest", "-qs", "-p", "gpu_check.pytest_lines", *alone]


@dataclasses.dataclass
class Script:
    """A Python script that takes `--list`, or the names of cases."""

    path: Path
    flags: list[str]
    prefixes: tuple[str, ...]
    """Of the names of the cases to run."""

    def list_cases(self, env: dict[str, str]) -> list[str]:
        listing = output_of(self.command(["--list"]), env)
        return [case for case in listing.splitlines() if case.startswith(self.prefixes)]

    def command(self, cases: list[str]) -> list[str]:
        return [sys.executable, str(self.path), *self.flags, *cases]
