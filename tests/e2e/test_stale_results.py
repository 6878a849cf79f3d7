"""Neither the cache nor the bytecode on disk can make an image differ from the venv's sources."""

import base64
import hashlib
import os
import py_compile
import shutil
import subprocess
import time
from functools import partial

import pytest

from rig.churn import Churn
from rig.commands import run
from rig.images import read_image
from rig.installers import offline, uv_venv
from rig.mounts import CACHING_BINDFS, mounted
from rig.venvs import Venv
from rig.wheels import make_wheel


@pytest.fixture
def build(cswbuild, debian_base, repository):
    return lambda venv, *words, **options: cswbuild.build(
        venv, "--base", debian_base, "--registry", repository, *words, **options
    )


@pytest.fixture
def pip_venv(tmp_path):
    return Venv.make(tmp_path / "pip-venv", make_wheel(tmp_path, "word", files={"word.py": '"""Doc."""\nN = 1\n'}))


def test_warm_and_cold_builds_agree_after_random_changes(cold_cswbuild, tmp_path):
    assert Churn(cold_cswbuild, tmp_path, seed=0).run(23)["agreed"] >= 23


def test_an_edit_that_was_imported_and_undone_does_not_ship(build, pip_venv, podman):
    source = pip_venv.site / "word.py"
    run("sed", "-i.bak", "s/1/2/", source)
    os.utime(source, ns=(0, source.with_suffix(".py.bak").stat().st_mtime_ns))
    py_compile.compile(source)
    source.with_suffix(".py.bak").replace(source)
    assert run(pip_venv.python, "-c", "import word; print(word.N)") == "2\n"
    assert podman.python(build(pip_venv).image, "import word; print(word.N)") == "1"


def test_bytecode_that_was_optimised_under_the_plain_name_does_not_ship(build, pip_venv, podman):
    py_compile.compile(pip_venv.site / "word.py", next(pip_venv.site.glob("__pycache__/word.*")), optimize=2)
    assert podman.python(build(pip_venv).image, "import word; print(word.__doc__)") == "Doc."


def test_pips_own_bytecode_spares_the_compiler(cold_cswbuild, debian_base, tmp_path):
    files = {"a.py": "A = 1\n", "z.py": "Z = [1, 2]\n" * 5000}  # The second outlasts a tick of the clock.
    venv = Venv.make(tmp_path / "venv", make_wheel(tmp_path, "two", files=files))
    _, opened = cold_cswbuild.traced_build(venv, "--base", debian_base)
    assert next(venv.site.glob("__pycache__/a.*")) in opened


def test_a_lack_of_memory_fails_the_build_and_is_not_remembered(build, pip_venv, tmp_path):
    build(pip_venv)
    (pip_venv.site / "long.py").write_text(f"X = {str(tmp_path)!r}\n" + "X = [X, 1]\n" * 100_000)
    (pip_venv.site / "deep.py").write_text("-" * 20_000 + "1")  # The parser calls this a lack of memory too.
    starved = build(pip_venv, "-j1", under=["prlimit", f"--as={300 << 20}"], status=1)
    assert "cannot compile" in starved.error and "long.py" in starved.error
    names = [member.name for member in read_image(build(pip_venv).image).layers[-1]]
    assert [name.split("/")[-1].split(".")[0] for name in names if name.endswith(".pyc")] == ["long"]


def test_a_module_whose_bytecode_could_have_no_name_ships_without(build, pip_venv, podman):
    (pip_venv.site / f"{'m' * 252}.py").write_text("N = 7\n")
    assert podman.python(build(pip_venv).image, f"import {'m' * 252} as m; print(m.N)") == "7"


def test_a_squashfs_that_is_made_again_with_the_same_times_is_read(build, pip_venv, podman, tmp_path):
    for value in "12":
        pip_venv.edit("word.py", "1", value)
        run("mksquashfs", pip_venv, tmp_path / "venv.sqfs", "-noappend", env=os.environ | {"SOURCE_DATE_EPOCH": "1000"})
        with mounted(["squashfuse", "-f", tmp_path / "venv.sqfs"], tmp_path / "mount") as venv:
            image = build(venv).image
            assert "none rebuilt" in build(venv).stderr
        assert podman.python(image, "import word; print(word.N)") == value


def test_an_edit_behind_cached_attributes_is_seen(build, pip_venv, podman, tmp_path):
    with mounted([*CACHING_BINDFS, pip_venv], tmp_path / "mount") as venv:
        build(venv)
        before = (venv.site / "word.py").stat().st_mtime_ns
        pip_venv.edit("word.py", "1", "2")
        assert (venv.site / "word.py").stat().st_mtime_ns == before
        assert podman.python(build(venv).image, "import word; print(word.N)") == "2"


def test_new_hard_links_cost_a_hash_and_no_packing(build, wheels, tmp_path):
    install = partial(uv_venv, cache=tmp_path / "uv")
    venv = install(tmp_path / "first", "--link-mode=hardlink", *offline(list(wheels.values())))
    first = build(venv)
    install(tmp_path / "second", "--link-mode=hardlink", *offline(list(wheels.values())))
    second = build(venv)
    assert second.image == first.image
    assert "none rebuilt" in second.stderr


def test_hard_links_that_come_and_go_during_a_build_are_no_error(build, venv, tmp_path):
    (venv.site / "noise.bin").write_bytes(os.urandom(5_000_000))
    right = build(venv).image
    script = 'while :; do cp -al "$0" "$1"; rm -r "$1"; done'
    with subprocess.Popen(["sh", "-c", script, venv.path, tmp_path / "links"]) as linker:
        try:
            assert build(venv, "--no-cache").image == right
        finally:
            linker.kill()


def test_the_cache_keeps_what_is_used_however_old(cold_cswbuild, debian_base, venv, tmp_path):
    build = partial(cold_cswbuild.build, venv, "--base", debian_base)
    build()
    for file in cold_cswbuild.cache.glob("*/*"):
        os.utime(file, (time.time() - 91 * 86400,) * 2)
    (unused := cold_cswbuild.cache / "blobs-v1" / ("0" * 64)).write_text("old")
    os.utime(unused, (0, 0))
    (venv.site / "new.txt").write_text("")
    build()
    assert not unused.exists()
    assert "; 0 rebuilt" in build("--output", f"oci:{tmp_path}/elsewhere").stderr


@pytest.mark.parametrize("algorithm", ["sha512", "sha3_256", "blake2b"])
def test_an_edit_is_reported_whatever_hash_the_record_has(build, pip_venv, algorithm):
    content = (pip_venv.site / "word.py").read_bytes()
    old, new = (base64.urlsafe_b64encode(hashlib.new(name, content).digest()) for name in ("sha256", algorithm))
    pip_venv.edit(
        "word-1.0.dist-info/RECORD", f"sha256={old.decode().rstrip('=')}", f"{algorithm}={new.decode().rstrip('=')}"
    )
    assert build(pip_venv).packages["word"]["modified"] == []
    pip_venv.edit("word.py", "1", "2")
    assert build(pip_venv).packages["word"]["modified"] == ["word.py"]


@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_scripts_that_were_mended_after_a_move_are_no_edits(build, tmp_path, installer):
    files = {"tool.py": "def main(): pass\n"} | (
        {"tool-1.0.data/scripts/own": "#!python\npass\n"} if installer == "pip" else {}
    )
    wheel = make_wheel(tmp_path / "wheels", "tool", files=files, scripts={"tool": "tool:main"})
    old = tmp_path / "o"
    venv = Venv.make(old, wheel) if installer == "pip" else uv_venv(old, *offline([wheel]), cache=tmp_path / "uv")
    before = build(venv)
    new = shutil.move(old, tmp_path / "new")
    run(
        "sed",
        "-i",
        f"s|{old}|{new}|",
        new / "pyvenv.cfg",
        *(file for file in new.glob("bin/*") if not file.is_symlink()),
    )
    after = build(new)
    assert (after.image, after.findings()) == (before.image, [])

    run("sed", "-i", "s/main()/main() or 1/", new / "bin/tool")
    assert build(new).packages["tool"]["modified"] == ["../../../bin/tool"]


def test_a_line_that_was_added_to_a_launcher_ships(cswbuild, venv, tmp_path):
    script = venv.path / "bin/greet"
    line = "print(sys.executable, sys.argv[0])\n"
    script.write_text(script.read_text().replace("if __name__", line + "if __name__"))
    result = cswbuild.build(venv, "--output", f"dir:{tmp_path}/out")
    assert result.packages["greeter"]["modified"] == ["../../../bin/greet"]
    assert line in (tmp_path / "out/current/bin/greet").read_text()
