"""A scientist's conda-forge environment computes in the container, whichever tool made it and wherever it was.

CSWBUILD_TEST_BIN=build/release/cswbuild scripts/pytest -s tests/trials/test_conda.py
"""

import shutil

import pytest

from rig.bases import base_without_python
from rig.commands import run
from rig.conda import CondaEnvironment, conda_environment, conda_program
from rig.product import Cswbuild
from rig.venvs import Venv, plain_editable
from rig.wheels import make_wheel

SPECS = ["python=3.11", "numpy", "scipy", "h5py", "ffmpeg", "pip"]
COMPUTE = """
import io, subprocess, app, cerebras.appliance, h5py, numpy, scipy.linalg
with h5py.File(io.BytesIO(), "w") as file:
    file["a"] = scipy.linalg.inv(numpy.diag([2.0, 4.0]))
    print(file["a"][:].sum(), h5py.EDITED, app.WORD)
print(len(subprocess.check_output("ffmpeg -v error -f lavfi -i sine=duration=1 -f s16le -".split())))
"""
COMPUTED = ["0.75", "edited", "editable", "88200"]


def furnish(path):
    env = conda_environment(path, *SPECS)
    env.pip("install", "cerebras_appliance==2.10.0")
    with (env.site / "h5py/__init__.py").open("a") as file:
        file.write("EDITED = 'edited'\n")
    source = path.with_name(path.name + "-project")
    source.mkdir()
    (source / "app.py").write_text("WORD = 'editable'\n")
    plain_editable(env, source)
    return env


def test_it_computes_has_one_digest_and_can_be_a_parent(public_path, registry, repository, podman, debian_layout):
    user = Cswbuild(public_path / "home").unprivileged()
    env = furnish(public_path / "first")
    bare, layout = f"{registry.new_repository()}:base", base_without_python(public_path / "base", debian_layout)
    run("skopeo", "copy", "-q", "--dest-tls-verify=false", layout, f"docker://{bare}")
    builds = [user.build(env, "--registry", repository, "--base", base, timeout=1800) for base in ("host", bare)]
    print(builds[0].stderr)

    run(env.python, "-Bm", "venv", "--without-pip", "--system-site-packages", public_path / "child")
    child = Venv(public_path / "child")
    shutil.unpack_archive(make_wheel(public_path, "trainer", requires=["scipy", "h5py"]), child.site, "zip")
    assert len(user.build(child, status=3).findings("unmet-requirement")) == 2
    inheriting = user.build(child, "--inherit", "needed", "--registry", repository, timeout=1800)

    env.path.rename(public_path / "away")
    for built in builds:
        assert podman.python(built.image, COMPUTE).split() == COMPUTED
    assert podman.python(inheriting.image, "import h5py, scipy.linalg; print(scipy.linalg.det([[2]]))") == "2.0"
    again = user.build(furnish(public_path / "at-another-path"), "--registry", repository, timeout=1800)
    assert again.image == builds[0].image


@pytest.mark.parametrize("maker", ["conda", "pixi"])
def test_another_tool_may_make_it(cold_cswbuild, maker, tmp_path, repository, podman):
    program, specs = conda_program(maker), ["python=3.11", "pyyaml", "idna"]
    if maker == "conda":
        path = tmp_path / "env"
        run(program, "create", "-qy", "-p", path, "--override-channels", "-c", "conda-forge", *specs, timeout=1800)
    else:
        path = tmp_path / "project/.pixi/envs/default"
        run(program, "init", "--channel", "conda-forge", tmp_path / "project")
        run(program, "add", *specs, cwd=tmp_path / "project", timeout=1800)
    built = cold_cswbuild.build(CondaEnvironment(path), "--registry", repository)
    assert built.findings(level="warning") == []
    shutil.rmtree(path)
    code = "import idna, ssl, yaml; print(ssl.get_default_verify_paths().cafile, yaml.load('a', yaml.CLoader))"
    assert podman.python(built.image, code) == "/opt/cswbuild/ssl/cert.pem a"
