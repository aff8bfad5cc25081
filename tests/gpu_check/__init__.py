"""What `scripts/gpu-check` does. docs/cuda.md says how to use it.

`bundle` packs a folder, `steps` lists what is run from it, `runner` runs that, and `results` keeps
the verdicts. All but `pytest_lines` need only Python's standard library.
"""


class CheckError(Exception):
    """The check itself cannot go on. A case that fails is a result, and not this."""
