#!python
"""Starts the densefold command, which is inside the package, without importing the package."""

import importlib.util
import os
import signal
import sys
from pathlib import Path

package = importlib.util.find_spec("densefold")
for folder in (package and package.submodule_search_locations) or ():
    if (program := Path(folder, "bin", "densefold")).exists():
        # Python ignores this one, and the command would inherit that.
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        os.environ["_DENSEFOLD_PYTHON"] = sys.executable  # For preprocess --scheduler.
        os.execv(program, ["densefold", *sys.argv[1:]])
sys.exit("densefold: error: this Python has no densefold package that holds the command")
