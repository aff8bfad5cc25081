"""A plugin that has pytest print each case's start and verdict as GoogleTest does."""

from typing import Any

_reports: list[Any] = []


def pytest_runtest_logstart(nodeid: str) -> None:
    _reports.clear()
    print(f"\n[ RUN      ] {nodeid.partition('::')[2]}", flush=True)


def pytest_runtest_logreport(report: Any) -> None:
    """Called for the set-up, the test and the tear-down."""
    _reports.append(report)


def pytest_runtest_logfinish() -> None:
    outcomes = {each.outcome for each in _reports}
    verdict = "FAILED" if "failed" in outcomes else "SKIPPED" if "skipped" in outcomes else "OK"
    reasons = "".join(each.longreprtext for each in _reports)
    print(f"\n{reasons}\n[ {verdict} ]", flush=True)
