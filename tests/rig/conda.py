"""Programs that Debian lacks, and conda environments. Tests that use one are marked `conda`."""

import fcntl
import shutil
from pathlib import Path

from rig.commands import RIG_CACHE, run
from rig.venvs import Venv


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


def conda_python(version):
    """conda-forge's interpreter of that version, which is installed once. Tests only make venvs of it."""
    prefix = RIG_CACHE / f"python-{version}"
    done = RIG_CACHE / f"python-{version}.done"
    with (RIG_CACHE / f"python-{version}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not done.exists():
            shutil.rmtree(prefix, ignore_errors=True)
            conda_environment(prefix, f"python={version}", "pip")
            done.touch()
    return prefix / "bin/python"


def conda_environment(path, *specs):
    """A real one from conda-forge. Its files are copies, which a test may edit."""
    options = ["--yes", "--quiet", "--always-copy", "--no-pyc", "--root-prefix", RIG_CACHE / "mamba"]
    with (RIG_CACHE / "mamba.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        run("micromamba", "create", *options, "--prefix", path, "--channel", "conda-forge", *specs, timeout=1800)
    return CondaEnvironment(path)


class CondaEnvironment(Venv):
    @property
    def site(self):
        return next(self.path.glob("lib/python3*/site-packages")).resolve()
