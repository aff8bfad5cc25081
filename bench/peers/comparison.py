"""Runs the chosen contenders on the chosen workloads."""

import argparse
import contextlib
import dataclasses
import datetime
import importlib.metadata
import json
import os
import platform
import re
import subprocess
import sys
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import environment
import event_workloads
import fold_workloads
import model_workloads
import read_workloads
import report
from contest import Contender, Job, Unavailable, Workload, compare
from worker import Failed, Worker

Findings = dict[str, dict[str, Any]]

WORKLOADS = [
    *event_workloads.WORKLOADS,
    *model_workloads.WORKLOADS,
    *fold_workloads.WORKLOADS,
    *read_workloads.WORKLOADS,
]


def run(flags: argparse.Namespace) -> int:
    """Returns the exit status: 1 if nothing was timed, or one of ours failed or was wrong."""
    if flags.redraw:
        try:
            results = json.loads(flags.redraw.read_text())
            report.to_markdown(results)
        except (ValueError, KeyError, TypeError) as failure:
            sys.exit(f"bench/peers: {flags.redraw} is not from this tool: {failure!r}")
        write_outputs(results, flags.output)
        return 0
    chosen = choose(flags)
    needy: list[Workload | Contender] = [*chosen, *(c for work in chosen for c in work.contenders)]
    packages = sorted({package for each in needy for package in each.packages})
    if flags.print_packages:
        print(*packages)
        return 0
    if flags.list:
        for work in chosen:
            print(f"{work.name:24}", *(each.name for each in work.contenders))
        return 0

    flags.output.mkdir(parents=True, exist_ok=True)
    refusals: Findings = {}
    results = {
        "date": datetime.date.today().isoformat(),
        "machine": describe_machine(),
        "versions": versions_of(["densefold", "numpy", *packages]),
        "workloads": [run_workload(work, flags, refusals) for work in chosen],
    }
    write_outputs(results, flags.output)
    entries = [entry for work in results["workloads"] for entry in work["entries"]]
    ours_erred = any(each["is_ours"] and each["status"] in ("failed", "wrong") for each in entries)
    return int(ours_erred or all(each["status"] != "timed" for each in entries))


def choose(flags: argparse.Namespace) -> list[Workload]:
    def matching(candidates: list[Any], globs: list[str], kind: str) -> set[str]:
        names = list(dict.fromkeys(each.name for each in candidates))
        for glob in globs:
            if not any(fnmatchcase(name, glob) for name in names):
                print(f"bench/peers: no {kind} is {glob}. There are:", *names, file=sys.stderr)
                sys.exit(2)
        return {name for name in names if any(fnmatchcase(name, glob) for glob in globs)}

    workloads = matching(WORKLOADS, flags.workloads, "workload")
    everyone = [each for work in WORKLOADS for each in work.contenders]
    allowed = [each for each in everyone if flags.risk_managed or not each.risks_managed]
    contenders = matching(allowed, flags.contenders, "contender")
    narrowed = [
        dataclasses.replace(work, contenders=[c for c in work.contenders if c.name in contenders])
        for work in WORKLOADS
        if work.name in workloads
    ]
    return [work for work in narrowed if work.contenders]


def run_workload(work: Workload, flags: argparse.Namespace, refusals: Findings) -> dict[str, Any]:
    """`refusals` has those that would not start before, and so are not tried again."""
    print(work.name, file=sys.stderr)
    with contextlib.ExitStack() as stack:
        willing = [each for each in work.contenders if each.name not in refusals]
        workers = {c.name: stack.enter_context(contextlib.closing(Worker(c))) for c in willing}
        job = work.make(flags)
        for contender in willing:
            if refusal := refusal_to_start(contender, workers[contender.name]):
                refusals[contender.name] = refusal
        entries = []
        for each in work.contenders:
            finding = refusals.get(each.name) or measure(
                each, workers[each.name], job, flags.seconds
            )
            print(f"  {each.label}: {report.summary(finding)}", file=sys.stderr)
            about = {key: getattr(each, key) for key in ("name", "label", "is_ours", "is_charted")}
            entries.append(about | finding)
    return {
        "name": work.name,
        "title": work.title,
        "description": job.description,
        "count": job.count,
        "unit": work.unit,
        "is_charted": work.is_charted,
        "entries": entries,
    }


def refusal_to_start(contender: Contender, worker: Worker) -> dict[str, Any] | None:
    try:
        worker.wait_until_started()
    except (Unavailable, Failed) as failure:
        for package, reason in environment.failed_installs().items():
            if package in contender.packages:
                return {"status": "would not install", "finding": f"{package}: {reason}"}
        return not_timed(failure)
    return None


def measure(contender: Contender, worker: Worker, job: Job, seconds: float) -> dict[str, Any]:
    try:
        is_right, finding = compare(worker.run_once(job.input), job, contender.name)
        if not is_right:
            return {"status": "wrong", "finding": finding}
        timing = worker.time(seconds)
    except (Unavailable, Failed) as failure:
        return not_timed(failure)
    finally:
        worker.close()
    per_second = job.count / timing["best_seconds"]
    return {"status": "timed", "finding": finding, "per_second": per_second, **timing}


def not_timed(failure: Exception) -> dict[str, Any]:
    status = "unavailable" if isinstance(failure, Unavailable) else "failed"
    return {"status": status, "finding": str(failure)}


def describe_machine() -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    parts = [model[1] if model else platform.machine(), f"{len(os.sched_getaffinity(0))} cores"]
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        query = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
        parts += subprocess.check_output(query, text=True, timeout=30).splitlines()[:1]
    return ", ".join(parts)


def versions_of(packages: list[str]) -> dict[str, str]:
    versions = {"Python": platform.python_version()}
    for package in packages:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions[package] = importlib.metadata.version(package)
    return versions


def write_outputs(results: dict[str, Any], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "peers.json").write_text(json.dumps(results, indent=1) + "\n")
    markdown = report.to_markdown(results)
    (folder / "peers.md").write_text(markdown)
    print(markdown, end="")
    try:
        import chart
    except ImportError as missing:
        print(f"bench/peers: no chart: {missing}. --redraw can make it later", file=sys.stderr)
    else:
        chart.draw(results, folder / "peers.png")
    print(f"The results are in {folder}", file=sys.stderr)
