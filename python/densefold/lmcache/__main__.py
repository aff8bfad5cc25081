"""`python -m densefold.lmcache ARGUMENT...` is `lmcache ARGUMENT...`, after `install()`."""

import sys
from importlib.metadata import entry_points

from . import InstallError, install

if __name__ == "__main__":
    try:
        install()
    except (InstallError, ImportError) as failure:
        sys.exit(f"densefold.lmcache: {failure}")
    commands = entry_points(group="console_scripts", name="lmcache")
    if not commands:
        sys.exit("densefold.lmcache: this LMCache has no `lmcache` command")
    sys.argv[0] = "lmcache"
    sys.exit(commands["lmcache"].load()())
