"""The results as Markdown."""

from typing import Any

METHOD = """\
Each contender has the same input, in its own layout, and a process of its own. It is timed only if
its result is the one that the definition gives in plain NumPy. A call includes allocating and
freeing its result. *Time* is the best turn, and the rate and the speed-up follow from it. *Peak* is
the process's resident host memory during the first call; *added* is the part that the call brought.
"""


def three_digits(value: float) -> str:
    return f"{value:,.{0 if value >= 99.95 else 1 if value >= 9.995 else 2}f}"


def duration(seconds: float) -> str:
    units = (("s", 1), ("ms", 1e-3), ("µs", 1e-6))
    unit, size = next((each for each in units if seconds >= each[1]), ("ns", 1e-9))
    return f"{three_digits(seconds / size)} {unit}"


def speed_up(ratio: float) -> str:
    digits = f"{ratio:,.0f}" if ratio >= 9.95 else f"{ratio:.1f}" if ratio >= 1 else f"{ratio:.2g}"
    return f"{digits}\N{MULTIPLICATION SIGN}"


def summary(entry: dict[str, Any]) -> str:
    if entry["status"] == "timed":
        return duration(entry["best_seconds"])
    return f"{entry['status']}: {' '.join(entry['finding'].split())}"


def timed_entries(work: dict[str, Any]) -> list[dict[str, Any]]:
    """Speed-ups are over the first."""
    return [entry for entry in work["entries"] if entry["status"] == "timed"]


def setting(results: dict[str, Any]) -> str:
    versions = ", ".join(f"{name} {version}" for name, version in results["versions"].items())
    return f"{results['machine']}. {versions}."


def to_markdown(results: dict[str, Any]) -> str:
    sections = [f"# densefold and its peers\n\n{results['date']}. {setting(results)}\n\n{METHOD}"]
    if reads := [work for work in results["workloads"] if work["name"].startswith("read/")]:
        sections.append(_against_fastest_readers(reads))
    return "\n".join(sections + [_table(work) for work in results["workloads"]])


def _against_fastest_readers(reads: list[dict[str, Any]]) -> str:
    rows = [["Format", "densefold", "Fastest peer", "Its rate", "Speed-up"]]
    rows.append(["---", "--:", "---", "--:", "--:"])
    for work in reads:
        ranking = sorted(timed_entries(work), key=lambda entry: entry["best_seconds"])
        ours = next((entry for entry in ranking if entry["is_ours"]), None)
        peer = next((entry for entry in ranking if not entry["is_ours"]), None)
        rates = [three_digits(each["per_second"] / 1e6) if each else "" for each in (ours, peer)]
        ratio = speed_up(peer["best_seconds"] / ours["best_seconds"]) if ours and peer else ""
        rows.append([work["title"], rates[0], peer["label"] if peer else "none", rates[1], ratio])
    return f"## Reading a whole file\n\nIn millions of events a second.\n\n{_markdown(rows)}"


def _markdown(rows: list[list[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def _table(work: dict[str, Any]) -> str:
    headings = ["Time", "Median", "First call", f"M {work['unit']}/s", "Speed-up"]
    headings += ["Peak MB", "Added MB"]
    rows = [["Contender", *headings, "Result"], ["---", *["--:"] * len(headings), "---"]]
    for entry in work["entries"]:
        if entry["status"] == "timed":
            cells = [*_figures(entry, timed_entries(work)[0]), entry["finding"]]
        else:
            cells = [*[""] * len(headings), summary(entry).replace("|", "\\|")]
        rows.append([entry["label"], *cells])
    return f"## {work['title']}\n\n{work['description']}.\n\n{_markdown(rows)}"


def _figures(entry: dict[str, Any], baseline: dict[str, Any]) -> list[str]:
    peak, held = entry["peak_bytes"], entry["held_bytes"]
    return [
        *(duration(entry[f"{kind}_seconds"]) for kind in ("best", "median", "first")),
        three_digits(entry["per_second"] / 1e6),
        speed_up(baseline["best_seconds"] / entry["best_seconds"]),
        f"{peak / 1e6:,.0f}" if peak else "unknown",
        f"{max(peak - held, 0) / 1e6:,.0f}" if peak and held else "unknown",
    ]
