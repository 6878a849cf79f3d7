"""The digest depends on the installed files alone, and the bytecode in the image is current."""

import os
import py_compile
import shutil

import pytest

from rig.commands import run
from rig.installers import TOOLS, compiled_at_start, offline, package_layers, uv_venv
from rig.product import Cswbuild
from rig.venvs import Venv
from rig.wheels import make_wheel

CODE = """
WORD = "first"
def main(word=WORD):
    print(word, word in {"one", "two", "three", "é"}, [lambda: (1.5, b"x") for _ in "a"][0]()[0])
"""


@pytest.fixture(scope="module")
def kit(tmp_path_factory):
    """Wheels with each kind of file that installers treat in their own way."""
    folder = tmp_path_factory.mktemp("kit")
    files = {
        "kit/__init__.py": CODE,
        "kit/template.py": "{% not python %}",
        "kit-1.0.data/scripts/plain": "#!python\nprint('plain')\n",
        "kit-1.0.data/scripts/shell": "#!/bin/sh\necho shell\n",
        "kit-1.0.data/data/share/kit/é.txt": "data",
        "kit-1.0.data/headers/kit.h": "",
    }
    return [make_wheel(folder, "kit", files=files, scripts={"kit": "kit:main"}), make_wheel(folder, "other")]


@pytest.fixture(scope="module")
def build(tmp_path_factory, registry):
    cswbuild = Cswbuild(tmp_path_factory.mktemp("home"), cache=tmp_path_factory.getbasetemp() / "cache")
    repository = registry.new_repository()
    return lambda venv, *arguments, **options: cswbuild.build(venv, "--registry", repository, *arguments, **options)


@pytest.fixture(scope="module")
def pip_venv(tmp_path_factory, kit):
    return Venv.make(tmp_path_factory.mktemp("pip") / "venv", *kit)


@pytest.fixture(scope="module")
def reference(build, pip_venv):
    result = build(pip_venv)
    assert sorted(sum(package_layers(result), ())) == ["kit", "other"]
    return result


@pytest.mark.parametrize("mode", ["copy", "hardlink", "symlink", "clone"])
def test_uv_gives_pips_layers_and_its_venv_is_not_written(mode, build, reference, kit, tmp_path):
    path = tmp_path / "a b" / ("é" * 100) / "venv"
    options = ["--relocatable"] if mode == "copy" else []
    venv = uv_venv(path, f"--link-mode={mode}", *offline(kit), cache=tmp_path / "uv", venv_options=options, umask=0o77)
    before = venv.snapshot()
    result = build(venv)
    assert package_layers(result) == package_layers(reference)
    assert result.findings() == []
    assert venv.snapshot() == before


def test_another_pip_venv_gives_the_same_digest_whatever_the_surroundings(build, reference, kit, tmp_path):
    venv = Venv(tmp_path / "a b" / ("é" * 100))
    run(TOOLS / "virtualenv", "--no-seed", "--copies", "--app-data", tmp_path / "data", "-p", "/usr/bin/python3", venv)
    venv.pip("install", "--isolated", *offline(kit), umask=0o77, env=os.environ | {"SOURCE_DATE_EPOCH": "1000000000"})
    surroundings = {"LC_ALL": "C.UTF-8", "TZ": "Asia/Tokyo", "PYTHONHASHSEED": "7", "PYTHONOPTIMIZE": "2"}
    assert build(venv, "--jobs", "1", env=surroundings, umask=0o77).report["digest"] == reference.report["digest"]


def test_another_user_with_an_empty_cache_gets_the_same_digest(reference, pip_venv, public_path, repository):
    cswbuild = Cswbuild(public_path / "home")
    venv = pip_venv.copy(cswbuild.home / "venv")
    result = cswbuild.unprivileged().build(venv, "--registry", repository)
    assert result.report["digest"] == reference.report["digest"]


def test_neither_a_move_nor_an_import_changes_the_digest(build, reference, pip_venv, tmp_path):
    venv = Venv(pip_venv.copy(tmp_path / "old").path.rename(tmp_path / "new"))
    shutil.rmtree(venv.site / "kit/__pycache__")
    assert build(venv).report["digest"] == reference.report["digest"]
    run(venv.python, "-I", "-c", "import kit")
    run(venv.python, "-I", "-O", "-c", "import kit")
    assert len(list(venv.site.glob("kit/__pycache__/*"))) == 2
    assert build(venv).report["digest"] == reference.report["digest"]


def test_python_compiles_nothing_in_the_container(reference, podman):
    code = "import kit, other, asyncio, json, email.parser, multiprocessing.pool"
    assert compiled_at_start(podman, reference.image, code) == []


def test_a_uv_venv_is_compiled_once(build, kit, tmp_path):
    venv = uv_venv(tmp_path / "venv", "--link-mode=copy", *offline(kit), cache=tmp_path / "uv")
    (venv.site / "unique.py").write_text(f"PLACE = {str(tmp_path)!r}\n")

    def compiles():
        build(venv, under=["strace", "-f", "--seccomp-bpf", "-s9999", "-e", "trace=execve", "-o", tmp_path / "log"])
        return "Compiles sources" in (tmp_path / "log").read_text()

    assert compiles()
    (venv.site / "same_layer.txt").write_text("")
    assert not compiles()


def test_old_bytecode_hides_no_edit(build, pip_venv, podman, tmp_path):
    venv = pip_venv.copy(tmp_path / "venv")
    edited, undone = venv.site / "kit/__init__.py", venv.site / "other.py"
    before = edited.stat()
    venv.edit("kit/__init__.py", "first", "later")
    os.utime(edited, ns=(before.st_atime_ns, before.st_mtime_ns))

    second = 1_700_000_000
    venv.edit("other.py", "1.0", "6.6")
    os.utime(undone, (second, second))
    os.utime(py_compile.compile(undone, invalidation_mode=py_compile.PycInvalidationMode.TIMESTAMP), (second, second))
    venv.edit("other.py", "6.6", "1.0")
    os.utime(undone, (second, second + 0.5))

    code = "import kit, other; print(kit.WORD, other.VERSION)"
    assert run(venv.python, "-c", code) == "first 6.6\n"
    assert podman.python(build(venv).image, code) == "later 1.0"
