"""uv and virtualenv, and what tests ask of an image whatever made its venv."""

import sys
from pathlib import Path

from rig.commands import PYTHON, run
from rig.venvs import Venv

TOOLS = Path(sys.executable).parent


def uv_venv(path, *install_arguments, cache, python=PYTHON, venv_options=(), **options):
    uv = [TOOLS / "uv", "--cache-dir", cache]
    run(*uv, "venv", "--python", python, *venv_options, path, **options)
    run(*uv, "pip", "install", "--python", path / "bin/python", *install_arguments, **options)
    return Venv(path)


def offline(wheels):
    """What makes pip or uv install these wheels by name."""
    return ["--no-index", f"--find-links={wheels[0].parent}", *(wheel.name.split("-")[0] for wheel in wheels)]


def package_layers(result):
    """The digests of the layers that hold packages, by those packages."""
    return {tuple(layer["packages"]): layer["digest"] for layer in result.report["layers"] if layer["packages"]}


def compiled_at_start(podman, image, code):
    """The sources that Python compiles to run `code`, for want of current bytecode."""
    log = podman.run(image, "python", "-v", "-c", code).stderr.splitlines()
    loaded = [line for line in log if line.startswith("# code object from")]
    assert any("/opt/cswbuild/" in line for line in loaded)
    return [line for line in loaded if not line.endswith(".pyc'")] + [line for line in log if "is stale" in line]
