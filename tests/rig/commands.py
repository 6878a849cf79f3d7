"""Where the checkout is, and running the programs that the tests rely on."""

import os
import shlex
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
RIG_CACHE = Path(os.environ.get("TEST_RIG_CACHE", ROOT / "build/rig"))

# Debian's own: any user can read it, and it is the one in the Debian base.
PYTHON = Path("/usr/bin/python3")


def run(*command, timeout=300, text=True, **options):
    """The standard output of a command that must succeed."""
    command = [str(word) for word in command]
    done = subprocess.run(command, capture_output=True, text=text, timeout=timeout, **options)
    assert done.returncode == 0, f"`{shlex.join(command)}` exited with {done.returncode}:\n{done.stdout}{done.stderr}"
    return done.stdout
