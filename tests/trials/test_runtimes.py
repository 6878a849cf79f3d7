"""The image of a real data loader venv starts under containerd, podman and Apptainer. Run it as root.

    CSWBUILD_TEST_BIN=build/release/cswbuild scripts/pytest tests/trials/test_runtimes.py

TRIAL_VENV names a venv of tests/workloads/loader.txt to copy; without it, pip makes one.
"""

import shutil

import pytest

from rig.commands import run
from rig.containerd import Containerd
from rig.product import Cswbuild
from rig.venvs import loader_venv

WORK = """
import h5py, numpy, pandas, pyarrow.compute, transformers

assert numpy.__file__.startswith("/opt/cswbuild/")
assert pandas.DataFrame({"k": [1, 1, 2], "v": [1, 2, 3]}).groupby("k").v.sum().tolist() == [3, 3]
assert pyarrow.compute.sum(pyarrow.array([1, 2, 3])).as_py() == 6
print(*transformers.BasicTokenizer().tokenize("Hello, workers"))
"""
SAID = "hello , workers\n"


@pytest.fixture(scope="module")
def loader(tmp_path_factory):
    venv = loader_venv(tmp_path_factory.mktemp("loader") / "venv")
    yield venv
    shutil.rmtree(venv)


@pytest.fixture(scope="module")
def builder(tmp_path_factory):
    return Cswbuild(tmp_path_factory.mktemp("builder"))


@pytest.fixture(scope="module")
def image(builder, loader, registry):
    return builder.build(loader, "--registry", registry.new_repository(), timeout=1800).image


@pytest.mark.root
def test_containerd(image):
    with Containerd() as containerd:
        assert containerd.run(image, "python", "-c", WORK) == SAID


def test_podman(image, podman):
    assert podman.run(image, "python", "-c", WORK).stdout == SAID


@pytest.mark.conda
def test_apptainer(builder, loader, apptainer, tmp_path):
    """Apptainer itself unpacks the OCI image."""
    archive = f"oci-archive:{tmp_path}/loader.tar"
    builder.build(loader, "--output", archive, "--tag", "v1", timeout=1800)
    env = {"PATH": f"{apptainer.parent}:/usr/sbin:/usr/bin:/bin", "HOME": tmp_path}
    options = {"env": env, "cwd": tmp_path, "timeout": 1800}
    run(apptainer, "build", "--sandbox", tmp_path / "root", archive, **options)
    assert (
        run(apptainer, "exec", "--userns", "--home", tmp_path, tmp_path / "root", "python", "-c", WORK, **options)
        == SAID
    )
