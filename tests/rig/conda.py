"""Programs that Debian lacks. Tests that use one are marked `conda`."""

import fcntl
import shutil
from pathlib import Path

from rig.commands import RIG_CACHE, run


def conda_program(name):
    """The program on PATH, else conda-forge's, which is installed once."""
    if found := shutil.which(name):
        return Path(found).resolve()  # Its own helpers lie beside it.
    prefix = RIG_CACHE / name
    with (RIG_CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (prefix / "bin" / name).exists():
            run("micromamba", "create", "--yes", "--prefix", prefix, "--channel", "conda-forge", name)
    return prefix / "bin" / name
