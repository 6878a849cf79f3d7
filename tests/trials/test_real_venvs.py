"""Real venvs pass the checks, and behave in the container as they do here.

    CSWBUILD_TEST_BIN=build/release/cswbuild scripts/pytest -s tests/trials/test_real_venvs.py

TRIAL_VENVS names venvs, separated by colons; they are only read. Without it, pip makes one of each workload, which
needs `python3.8` and `python3.11` on PATH, and TRIAL_PYTHON names the newest Python, if that is not `python3`.
TRIAL_MODELZOO names a checkout of the Model Zoo, a copy of which is installed as editable beside cerebras-2.10.
"""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pip
import pytest

from rig.commands import ROOT, run

GIVEN = [path for path in os.environ.get("TRIAL_VENVS", "").split(":") if path]
WORKLOADS = {
    "cerebras-2.1": "python3.8",
    "cerebras-2.10": "python3.11",
    "loader": os.environ.get("TRIAL_PYTHON", "python3"),
}

# These two run on Python 3.8 too.
LIST_MODULES = """
import json, os, pkgutil, sys

stdlib = os.path.dirname(os.__file__)
folders = [path for path in sys.path if os.path.isdir(path) and path != stdlib and not path.endswith("lib-dynload")]
names = {module.name for module in pkgutil.iter_modules(folders)}
for folder in folders:
    names.update(name for name in os.listdir(folder) if os.path.isdir(os.path.join(folder, name)))
for name, module in list(sys.modules.items()):
    if name.startswith("__editable__"):
        names.update(getattr(module, "MAPPING", ()))
installers = ("__", "_virtualenv")
print(json.dumps(sorted(name for name in names if name.isidentifier() and not name.startswith(installers))))
"""

IMPORT_EACH = """
import importlib, json, os, signal, sys, tempfile, traceback

os.chdir(tempfile.mkdtemp())
os.environ["HOME"] = os.getcwd()
failures = {}
names, sys.argv[1:] = sys.argv[1:], []
for name in names:
    with tempfile.TemporaryFile() as log:
        child = os.fork()
        if child == 0:
            os.dup2(log.fileno(), 1)
            os.dup2(log.fileno(), 2)
            signal.alarm(180)
            try:
                importlib.import_module(name)
            except BaseException:
                traceback.print_exc()
                sys.stderr.flush()
                os._exit(1)
            os._exit(0)
        status = os.waitpid(child, 0)[1]
        if status != 0:
            log.seek(0)
            failures[name] = "wait status %d: %s" % (status, log.read()[-600:].decode(errors="replace"))
print(json.dumps(failures))
"""

HOUR = 3600


@pytest.fixture(params=GIVEN or list(WORKLOADS))
def real_venv(request, public_path):
    if GIVEN:
        return Path(request.param).resolve()
    venv = public_path / "venv"
    run(WORKLOADS[request.param], "-m", "venv", venv)
    run(venv / "bin/pip", "install", "-r", ROOT / f"tests/workloads/{request.param}.txt", timeout=HOUR)
    if request.param == "cerebras-2.10" and (modelzoo := os.environ.get("TRIAL_MODELZOO")):
        source = shutil.copytree(modelzoo, public_path / "modelzoo", symlinks=True)
        run(venv / "bin/pip", "install", "--no-deps", "--editable", source, timeout=HOUR)
    return venv


def test_the_image_is_as_the_venv(real_venv, cswbuild, repository, podman, public_path):
    checked = cswbuild("check", "--venv", real_venv, "--json", status=None, timeout=HOUR)
    assert (checked.status, checked.findings(level="error")) == (0, [])
    image = cswbuild.build(real_venv, "--registry", repository, timeout=HOUR).image

    # uv's venvs have no pip, so both sides borrow ours, which runs from its folder without joining the path.
    borrowed = shutil.copytree(Path(pip.__file__).parent, public_path / "borrowed/pip")
    pip_command = ["-m", "pip"] if any(real_venv.glob("lib/*/site-packages/pip")) else [borrowed / "__pip-runner__.py"]

    def here(*arguments):
        command = [real_venv / "bin/python", "-I", "-B", *arguments]
        variables = {"PATH": f"{real_venv}/bin:/usr/bin:/bin", "TMPDIR": public_path, "PYTHONDONTWRITEBYTECODE": "1"}
        return subprocess.run(command, env=variables, input="", capture_output=True, text=True, timeout=HOUR)

    def there(*arguments):
        options = ["--tmpfs=/tmp:rw,exec,mode=1777", f"--volume={borrowed}:{borrowed}:ro"]
        return podman.run(image, "python", "-I", *arguments, options=options, status=None, timeout=HOUR)

    def answer(done):
        assert done.stdout, done.stderr
        return json.loads(done.stdout.splitlines()[-1])

    names = answer(here("-c", LIST_MODULES))
    working = sorted(set(names) - answer(here("-c", IMPORT_EACH, *names)).keys())
    print(f"\n{real_venv}: {len(checked.packages)} packages; {len(working)} of {len(names)} modules import here")
    assert working
    assert answer(there("-c", IMPORT_EACH, *working)) == {}

    def pip_says(side):
        command = [*pip_command, "--disable-pip-version-check", "--no-cache-dir"]
        listed = answer(side(*command, "list", "--format=json"))
        verdict = side(*command, "check")
        assert verdict.stdout, verdict.stderr
        return {each["name"]: each["version"] for each in listed}, sorted(verdict.stdout.splitlines())

    assert pip_says(there) == pip_says(here)
