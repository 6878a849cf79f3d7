"""Real installers, stopped at a chosen point."""

import os
import subprocess
from contextlib import contextmanager

from rig.installers import TOOLS

# Runs pip, which stops itself as it is about to write a file whose path has the given end.
PIP = """
import os, runpy, signal, sys

ending = sys.argv.pop(1)
def stop_there(event, arguments):
    global ending
    if ending and event == "open" and str(arguments[0]).endswith(ending) and "w" in (arguments[1] or ""):
        ending = None
        os.kill(os.getpid(), signal.SIGSTOP)

sys.addaudithook(stop_there)
runpy.run_path(sys.argv.pop(1), run_name="__main__")
"""


@contextmanager
def stopped_pip(venv, wanted, before, *options, env=None):
    runner = next(TOOLS.parent.glob("lib/*/site-packages/pip/__pip-runner__.py"))
    words = [venv.python, "-I", "-c", PIP, before, runner, "install", "--isolated", "-q", "--no-cache-dir"]
    with subprocess.Popen([*words, *(options or ["--no-index"]), wanted], env=env) as pip:
        try:
            assert os.WIFSTOPPED(os.waitpid(pip.pid, os.WUNTRACED)[1])
            yield pip
        finally:
            pip.kill()


def uv_install(venv, wheel, cache, *under):
    """The command. With one thread, so that it makes its links one by one."""
    uv = [TOOLS / "uv", "--cache-dir", cache, "pip", "install", "--link-mode=hardlink", "--offline"]
    return ["env", "RAYON_NUM_THREADS=1", *under, *uv, "--python", venv.python, wheel]
