"""Prints docs/options.md, from the command's --help and the tensors' descriptors.

PYTHONPATH=build/dev/python build/python-tests/bin/python tests/manual/write_options.py \
    build/dev/bin/densefold > docs/options.md
"""

import inspect
import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass

from densefold import _core, _representations

OPENING = """\
# Options

<!-- Written by tests/manual/write_options.py. Change the help texts, and run that again. -->

Every flag of `densefold`, as `--help` gives it, and
[each tensor's keywords](#keywords-of-the-tensors) in Python and C++.
[The command line](command-line.md) says how the subcommands behave."""

KEYWORDS = """\
## Keywords of the tensors

Each tensor's own, with their defaults in Python. Its options in C++ have the same names.
[Event tensors](events.md) defines them, and [Python](python.md#tensors) has those that all share.

| Function | Needs | Also takes |
|---|---|---|"""

Row = tuple[str, str]  # A flag with its value, and its line of help.
Groups = dict[str, list[Row]]


@dataclass
class Help:
    summary: str
    usage: str
    groups: Groups


def read_help(*command: str) -> Help:
    """From 2.5 on, CLI11 wraps lines, aligns long flags, and has some titles in capitals."""
    printed = subprocess.check_output([*command, "--help"], text=True)
    printed = re.sub(r"\n {20,}", "  ", printed)
    printed = re.sub(r"(?m)^(  -\w,) +", r"\1", printed)
    (usage,) = re.findall(r"(?m)densefold .*\[OPTIONS\].*", printed)
    groups: Groups = {}
    for title, body in re.findall(r"(?m)^(\w.*):\n((?:  .*\n)+)", printed):
        if title.lower() == "subcommands" or body.lstrip().startswith("-"):
            rows = re.findall(r"(?m)^ +(\S.*?) {2,}(.*)", body)
            groups.setdefault(title.capitalize() if title.isupper() else title, []).extend(
                (flag, " ".join(text.split())) for flag, text in rows if flag != "-h,--help"
            )
    return Help(printed.partition("\n")[0], usage, groups)


def table(rows: list[Row]) -> str:
    def cells(flag: str, text: str) -> list[str]:
        default = ""
        if flag.endswith(" REQUIRED"):
            flag, default = flag.removesuffix(" REQUIRED"), "required"
        elif found := re.fullmatch(r"(.*) \[(.*)\]", text):
            text, default = found.groups()
        return [f"`{flag.replace(',-', ', -')}`", text.replace("*", r"\*"), default]

    lines = [" | ".join(cell.replace("|", r"\|") for cell in cells(*row)) for row in rows]
    return "\n".join(["| Flag | Effect | Default |", "|---|---|---|", *map("| {} |".format, lines)])


def heading_of(title: str) -> str:
    return {"Options": "Output", "Tensor": "Span and convention"}.get(title, title)


def link_to(heading: str) -> str:
    anchor = heading.lower().replace(",", "").replace(" ", "-")
    return f"[{heading.partition(',')[0].lower()}](#{anchor})"


def subcommand(name: str, read: Help, shared: Groups) -> Iterator[str]:
    own = [row for rows in read.groups.values() for row in rows]
    taken = [title for title, rows in shared.items() if set(rows) <= set(own)]
    own = [row for row in own if not any(row in shared[title] for title in taken)]
    flags = [row for row in own if not row[1].startswith("As for ")]
    yield f"### {name}"
    yield f"{read.summary}. `{read.usage}`"
    if flags:
        yield table(flags)
    if flags != own:
        yield "It also takes the flags of the tensor that `--representation` names."
    if len(taken) == len(shared):
        yield "Shared flags: [all](#shared-flags)."
    elif taken:
        yield f"Shared flags: {', '.join(link_to(heading_of(title)) for title in taken)}."


def keywords() -> Iterator[str]:
    for name, function in vars(_representations).items():
        if getattr(function, "__module__", None) != _representations.__name__:
            continue
        typed = inspect.signature(function).parameters
        own = [(key, is_required) for key, _, is_required in _core.parameters(name)]
        needed = [f"`{key}`" for key, is_required in own if is_required]
        others = [f"`{key}={typed[key].default!r}`" for key, is_required in own if not is_required]
        yield f"| `{name}` | {', '.join(needed)} | {', '.join(others)} |"


def paragraphs(program: str) -> Iterator[str]:
    names = [name for name, _ in read_help(program).groups["Subcommands"]]
    helps = {name: read_help(program, name) for name in names}
    tensors = [
        each
        for each in helps.values()
        if any(row[0] == "--report" for row in each.groups["Options"])
    ]
    shared = {
        title: [row for row in rows if all(row in each.groups[title] for each in tensors)]
        for title, rows in tensors[0].groups.items()
    }

    yield OPENING
    yield "## Subcommands"
    yield ", ".join(f"[{name}](#{name})" for name in names)
    for name, read in helps.items():
        yield from subcommand(name, read, shared)
    yield "## Shared flags"
    for title, rows in shared.items():
        yield from (f"### {heading_of(title)}", table(rows))
    yield "\n".join([KEYWORDS, *keywords()])


if __name__ == "__main__":
    print("\n\n".join(paragraphs(sys.argv[1])))
