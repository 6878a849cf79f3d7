"""Real packages by pip and by uv give the same layers, and each supported Python takes the image's bytecode.

    TRIAL_PYTHONS=/a/python3.8:/b/python3.14 scripts/pytest tests/trials/test_reproducible.py

The wheels come from the index that pip is set up with.
"""

import os
import sys

import pytest

from rig.commands import PYTHON, run
from rig.installers import compiled_at_start, offline, package_layers, uv_venv
from rig.venvs import Venv
from rig.wheels import make_wheel

PINS = ["numpy==1.26.4", "pillow==10.4.0", "tqdm==4.70.2", "flask==3.0.3", "nltk==3.9.1", "jupyter-core", "greenlet"]


def test_pip_and_uv_agree_on_real_packages(cswbuild, repository, podman, tmp_path):
    run(sys.executable, "-m", "pip", "download", "--only-binary=:all:", "--dest", tmp_path / "wheels", *PINS)
    wheels = sorted((tmp_path / "wheels").iterdir())
    venvs = Venv.make(tmp_path / "pip", *wheels), uv_venv(tmp_path / "u v", *offline(wheels), cache=tmp_path / "cache")
    by_pip, by_uv = (cswbuild.build(venv, "--registry", repository) for venv in venvs)
    assert len(by_pip.packages) == len(wheels)
    assert package_layers(by_uv) == package_layers(by_pip)
    code = "import numpy, PIL.Image, tqdm, flask, nltk, jupyter_core, greenlet"
    assert compiled_at_start(podman, by_uv.image, code) == []


@pytest.mark.parametrize("python", os.environ.get("TRIAL_PYTHONS", str(PYTHON)).split(":"))
def test_each_python_takes_the_bytecode(python, cswbuild, repository, podman, tmp_path):
    code = "def main(x='a'):\n    print(x in {'a', 'b', 'c'}, [y for y in 'abc'][1:])\n"
    wheel = make_wheel(tmp_path / "wheels", "tiny", files={"tiny.py": code}, scripts={"tiny": "tiny:main"})
    run(python, "-m", "venv", tmp_path / "pip")
    run(tmp_path / "pip/bin/pip", "install", *offline([wheel]))
    uv_venv(tmp_path / "uv", *offline([wheel]), cache=tmp_path / "cache", python=python)
    by_pip, by_uv = (cswbuild.build(tmp_path / name, "--registry", repository) for name in ("pip", "uv"))
    assert package_layers(by_uv)["tiny",] == package_layers(by_pip)["tiny",]
    assert podman.run(by_uv.image, "tiny").stdout == "True ['b', 'c']\n"
    assert compiled_at_start(podman, by_uv.image, "import tiny, json, asyncio") == []
