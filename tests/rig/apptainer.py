"""A real Apptainer. Tests that use it are marked `conda`."""

import fcntl
import shutil
from pathlib import Path

from rig.commands import RIG_CACHE, run


def find_apptainer():
    """The program on PATH, else conda-forge's, which is installed once."""
    if found := shutil.which("apptainer"):
        return Path(found)
    prefix = RIG_CACHE / "apptainer"
    with (RIG_CACHE / "apptainer.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (prefix / "bin/apptainer").exists():
            run("micromamba", "create", "--yes", "--prefix", prefix, "--channel", "conda-forge", "apptainer")
    return prefix / "bin/apptainer"
