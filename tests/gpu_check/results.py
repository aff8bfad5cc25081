"""The verdicts of a run: a line of JSON for each as it is known, and a summary of them."""

import dataclasses
import json
from collections import Counter
from pathlib import Path
from typing import Any, Literal, get_args

from . import CheckError

Verdict = Literal["passed", "failed", "skipped", "not reached"]


@dataclasses.dataclass
class Result:
    step: str
    case: str
    verdict: Verdict
    note: str = ""
    figures: dict[str, Any] = dataclasses.field(default_factory=dict)


class Results:
    """The file holds a run and all its resumptions. A case's last line is the one that counts."""

    def __init__(self, path: Path, bundle_id: str, resumes: bool) -> None:
        self.path, self.bundle_id = path, bundle_id
        self.by_case: dict[tuple[str, str], Result] = {}
        if not resumes:
            if path.exists():
                raise CheckError(f"{path} exists; pass --resume, or name another folder")
            return
        if not path.exists():
            raise CheckError(f"there is nothing to resume: {path} is missing")
        for line in path.read_text().splitlines():
            fields = json.loads(line)
            if fields.pop("bundle") != bundle_id:
                raise CheckError(f"{path} is from another bundle; name another folder")
            self.by_case[fields["step"], fields["case"]] = Result(**fields)

    def expect(self, step: str, cases: list[str]) -> None:
        for case in cases:
            self.by_case.setdefault((step, case), Result(step, case, "not reached"))

    def add(self, result: Result) -> None:
        self.by_case[result.step, result.case] = result
        with self.path.open("a") as file:
            file.write(json.dumps({**dataclasses.asdict(result), "bundle": self.bundle_id}) + "\n")

    def having(self, verdict: Verdict, step: str | None = None) -> list[Result]:
        found = (each for each in self.by_case.values() if each.verdict == verdict)
        return [each for each in found if step in (None, each.step)]

    def exit_status(self) -> int:
        return 1 if self.having("failed") else 3 if self.having("not reached") else 0

    def summary(self) -> str:
        """In Markdown. What matters most comes last, where a cut log keeps it."""
        parts = [_table(rows) for rows in self._figures_by_step().values()]
        counts: dict[str, Counter[str]] = {}
        for each in self.by_case.values():
            counts.setdefault(each.step, Counter())[each.verdict] += 1
        verdicts = get_args(Verdict)
        parts.append(
            _table([{"step": step, **{v: n[v] for v in verdicts}} for step, n in counts.items()])
        )
        if failures := self.having("failed"):
            parts.append("\n".join(f"- Failed: {_named(each)}" for each in failures))
        endings = {0: "Nothing failed.", 1: f"{len(failures)} failed."}
        parts.append(endings.get(self.exit_status(), "Nothing failed so far; --resume goes on."))
        return "\n\n".join(parts)

    def _figures_by_step(self) -> dict[str, list[dict[str, Any]]]:
        tables: dict[str, list[dict[str, Any]]] = {}
        for each in self.having("passed"):
            if each.figures:
                tables.setdefault(each.step, []).append({"case": each.case, **each.figures})
        return tables


def _named(result: Result) -> str:
    return f"{result.step}, `{result.case}`" + (f": {result.note}" if result.note else "")


def _table(rows: list[dict[str, Any]]) -> str:
    columns = list(dict.fromkeys(name for row in rows for name in row))
    lines = [columns, ["---"] + ["--:"] * (len(columns) - 1)]
    lines += [[str(row.get(name, "")) for name in columns] for row in rows]
    return "\n".join("| " + " | ".join(line) + " |" for line in lines)
