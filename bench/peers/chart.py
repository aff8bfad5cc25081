"""The results as bars: a row of panels for each family of workloads."""

import itertools
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from report import duration, setting, speed_up, timed_entries

OURS, PEER, INK, FAINT, RULE = "#0b7f8c", "#b9c1c9", "#1c2530", "#66717d", "#d5dbe1"
COLUMNS = 3
# In inches.
WIDTH, MARGIN, LABELS, GAP = 11.0, 0.3, 2.1, 0.15
HEADER, ROW_HEADER, BAR, ROW_GAP, FOOTER = 0.95, 0.68, 0.25, 0.22, 0.35


def draw(results: dict[str, Any], path: Path) -> None:
    rows = _rows(results["workloads"])
    bodies = [BAR * len(_labels(row)) for row in rows]
    height = HEADER + sum(ROW_HEADER + body + ROW_GAP for body in bodies) + FOOTER
    figure = Figure(figsize=(WIDTH, height), dpi=160, facecolor="white")

    def write(left: float, top: float, text: str, **style: Any) -> None:
        figure.text(left / WIDTH, 1 - top / height, text, va="center", parse_math=False, **style)

    write(MARGIN, 0.38, "densefold beside its peers", size=17, weight="bold", color=INK)
    legend = "Longer is faster. Beside each bar: its speed-up over the top one, and a call's time."
    write(MARGIN, 0.70, legend, size=10, color=FAINT)
    write(MARGIN, height - 0.25, setting(results), size=7.5, color=FAINT)

    top = HEADER
    panel_width = (WIDTH - 2 * MARGIN - LABELS) / COLUMNS
    for row, body in zip(rows, bodies, strict=True):
        labels = _labels(row)
        write(MARGIN, top + 0.18, row[0]["description"], size=11.5, weight="bold", color=INK)
        top += ROW_HEADER
        for place, (label, is_ours) in enumerate(labels.items()):
            middle, colour = top + BAR * (place + 0.5), OURS if is_ours else FAINT
            write(MARGIN + LABELS - 0.1, middle, label, size=9.5, ha="right", color=colour)
        for column, work in enumerate(row):
            left = MARGIN + LABELS + column * panel_width
            write(left, top - 0.16, work["title"], size=9.5, color=INK)
            box = (
                left / WIDTH,
                1 - (top + body) / height,
                (panel_width - GAP) / WIDTH,
                body / height,
            )
            _draw_panel(figure.add_axes(box), work, list(labels))
        top += body + ROW_GAP
    figure.savefig(path, metadata={"Software": None})


def _rows(workloads: list[dict[str, Any]]) -> list[list[dict[str, Any]]]:
    def chosen(candidates: list[dict[str, Any]]) -> list[dict[str, Any]]:
        return [each for each in candidates if each["is_charted"]] or candidates

    narrowed = [work | {"entries": chosen(work["entries"])} for work in workloads]
    charted = chosen([work for work in narrowed if timed_entries(work)])
    families = itertools.groupby(charted, lambda work: work["name"].partition("/")[0])
    lists = [list(family) for _, family in families]
    return [each[i : i + COLUMNS] for each in lists for i in range(0, len(each), COLUMNS)]


def _labels(row: list[dict[str, Any]]) -> dict[str, bool]:
    """Of those timed in any panel, with whether they are ours."""
    timed = {entry["label"] for work in row for entry in timed_entries(work)}
    entries = [entry for work in row for entry in work["entries"]]
    return {entry["label"]: entry["is_ours"] for entry in entries if entry["label"] in timed}


def _draw_panel(axes: Any, work: dict[str, Any], labels: list[str]) -> None:
    timed = timed_entries(work)
    fastest = min(entry["best_seconds"] for entry in timed)
    axes.set(xlim=(0, 1), ylim=(len(labels) - 0.5, -0.5))
    axes.axis("off")
    axes.axvline(0, color=RULE, linewidth=1.5)
    for entry in work["entries"]:
        if entry["label"] not in labels:
            continue
        place = labels.index(entry["label"])
        if entry not in timed:
            axes.text(0.02, place, entry["status"], va="center", size=8.5, color=FAINT)
            continue
        seconds, is_ours = entry["best_seconds"], entry["is_ours"]
        length = 0.56 * fastest / seconds  # The rest is for the figures.
        axes.barh(place, length, height=0.72, color=OURS if is_ours else PEER, zorder=3)
        ratio = axes.text(
            length + 0.02,
            place,
            speed_up(timed[0]["best_seconds"] / seconds),
            va="center",
            size=9,
            weight="bold" if is_ours else "normal",
            color=OURS if is_ours else INK,
        )
        after_ratio = {"xy": (1, 0.5), "xycoords": ratio, "textcoords": "offset points"}
        axes.annotate(
            duration(seconds), xytext=(4, 0), va="center", size=8, color=FAINT, **after_ratio
        )
