"""An installer at work, paused or killed, leaves no venv to build from."""

import os
import shutil
import signal
import subprocess
import time
import zipfile

import pytest

from rig.commands import run
from rig.pauses import stopped_pip, uv_install
from rig.venvs import Venv
from rig.wheels import make_wheel


def many(folder, version):
    files = {f"many/m{n}.py": f"VERSION = {version!r}\n" for n in range(200)}
    return make_wheel(folder / "wheels", "many", version, files, scripts={"many": "many.m0:main"})


@pytest.fixture
def empty(tmp_path):
    return Venv.make(tmp_path / "venv")


@pytest.fixture
def levels(cswbuild, empty, tmp_path):
    """Those of the findings about unfinished installs. An error must stop the build."""
    (tmp_path / "tmp").mkdir()

    def build():
        places = {"TMPDIR": tmp_path / "tmp", "UV_CACHE_DIR": tmp_path / "uv"}
        result = cswbuild.build(empty, status=None, env=places)
        found = {finding["level"] for finding in result.findings("unfinished-install")}
        assert result.status == (3 if "error" in found else 0), result.stderr
        return found

    return build


@pytest.mark.parametrize("upgrade", [False, True])
@pytest.mark.parametrize("before", ["many/m112.py", "/WHEEL", "bin/many"])
def test_a_paused_pip_is_an_error_until_it_ends(levels, empty, tmp_path, upgrade, before):
    if upgrade:
        empty.install(many(tmp_path, "1.0"))
    with stopped_pip(empty, many(tmp_path, "2.0"), before) as pip:
        assert "error" in levels()
        pip.send_signal(signal.SIGCONT)
        assert pip.wait() == 0
    assert levels() == set()


def test_a_paused_pip_is_an_error_when_the_wheel_lists_its_files_in_another_order(levels, empty, tmp_path):
    wheel = many(tmp_path, "1.0")
    with zipfile.ZipFile(wheel, "a") as archive:
        archive.filelist[:200] = reversed(archive.filelist[:200])
        archive.comment = b"A new comment has the directory written again."
    with stopped_pip(empty, wheel, "many/m112.py"):
        assert [(empty.site / "many" / name).exists() for name in ("m0.py", "m199.py")] == [False, True]
        assert levels() == {"error"}


def test_a_killed_pip_is_known_by_the_wheel_that_it_downloaded(levels, empty, tmp_path, index):
    index.publish(many(tmp_path, "1.0"))
    with stopped_pip(empty, "many", "many/m112.py", "-i", index.url, env=os.environ | {"TMPDIR": tmp_path / "tmp"}):
        pass
    assert levels() == {"error"}

    shutil.rmtree(next((tmp_path / "tmp").glob("pip-unpack-*/*.whl")).parent)
    assert levels() == {"warning"}  # A copy by hand looks the same.


def test_a_paused_uv_is_an_error_and_so_is_what_it_leaves_when_killed(levels, empty, tmp_path):
    pause = ["strace", "-f", "-qq", "-o", os.devnull, "-e", "trace=linkat", "-e", "inject=linkat:signal=STOP:when=100"]
    wheel = many(tmp_path, "1.0")
    with subprocess.Popen(uv_install(empty, wheel, tmp_path / "uv", *pause), start_new_session=True) as uv:
        try:
            while len(list(empty.site.glob("many/*.py"))) < 90:
                assert uv.poll() is None
                time.sleep(0.05)
            assert levels() == {"error"}
        finally:
            os.killpg(uv.pid, signal.SIGKILL)
    run("flock", empty.path / ".lock", "true")
    assert levels() == {"error"}
    run(*uv_install(empty, wheel, tmp_path / "uv"), "--force-reinstall")
    assert levels() == set()


@pytest.mark.parametrize("not_copied", ["", "m101.py"])
def test_a_copy_by_hand_is_no_error_while_pip_fills_another_venv(levels, empty, tmp_path, not_copied):
    wheel = many(tmp_path, "1.0")
    shutil.unpack_archive(wheel, empty.site, "zip")
    shutil.rmtree(empty.site / "many-1.0.dist-info")
    if not_copied:
        (empty.site / "many" / not_copied).unlink()
    with stopped_pip(Venv.make(tmp_path / "other"), wheel, "many/m112.py"):
        assert levels() == {"warning"}


def test_a_killed_upgrade_is_known_by_what_pip_set_aside(levels, empty, tmp_path):
    empty.install(many(tmp_path, "1.0"))
    with stopped_pip(empty, many(tmp_path, "2.0"), "many/m112.py"):
        pass
    assert levels() == {"error"}


def test_half_a_package_is_seen_in_a_shared_folder(levels, empty, tmp_path):
    empty.install(make_wheel(tmp_path / "wheels", "blas", files={"vendor/__init__.py": "", "vendor/blas/a.py": ""}))
    (empty.site / "vendor/dnn").mkdir()
    (empty.site / "vendor/dnn/libdnn.so.9").touch()
    assert levels() == {"warning"}
