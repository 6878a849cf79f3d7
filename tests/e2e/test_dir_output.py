"""`--output dir:DIR` writes snapshots that a worker imports from with nothing but folders on its path."""

import os
import shlex
import shutil
from pathlib import Path

import pytest

from rig.commands import run
from rig.product import settle
from rig.snapshots import FINDER, files_of_snapshot, unpack
from rig.venvs import Venv

PYTHON = "/usr/bin/python3"

# In the shape that setuptools gives it.
NSPKG = (
    "import sys, types, os; p = os.path.join(sys._getframe(1).f_locals['sitedir'], 'space'); "
    "sys.modules.setdefault('space', types.ModuleType('space')).__dict__.setdefault('__path__', []).append(p)\n"
)


@pytest.fixture
def small(tmp_path):
    venv = Venv.make(tmp_path / "small")
    unpack(venv, "app", {"app/__init__.py": "WORD = 'old'\n", "app/other.py": "", "app/broken.py": "def\n"})
    return venv


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def export(cswbuild, debian_layout, out):
    cswbuild.env |= {"CSWBUILD_BASE": debian_layout, "CSWBUILD_OUTPUT": f"dir:{out}"}
    return cswbuild


@pytest.fixture
def worker(podman, debian_base):
    def python(result, code, at_start=True):
        """The base's Python, with the paths in PYTHONPATH or else added once it runs."""
        paths = result.report["python_paths"]
        options = [f"--volume={folder}:{folder}:ro" for folder in result.report["mount_dirs"]]
        if at_start:
            options.append("--env=PYTHONPATH=" + ":".join(paths))
        else:
            code = f"import sys; sys.path += {paths!r}\n{code}"
        return podman.run(debian_base, PYTHON, "-v", "-c", code, options=options)

    return python


def snapshot(result):
    return Path(result.report["snapshot"]["path"])


def site(result):
    return next(snapshot(result).glob("lib/*/site-packages"))


def inodes(folder):
    return {name: path.stat().st_ino for name, path in files_of_snapshot(folder).items()}


def faulty(cswbuild, calls, fault):
    log = cswbuild.home / "faults.log"
    return ["strace", "-f", "-o", log, "-e", f"trace={calls}", "-e", f"inject={calls}:{fault}"]


def test_a_worker_imports_with_valid_bytecode_and_keeps_its_files(export, small, out, worker):
    first = export.build(small)
    small.edit("app/__init__.py", "old", "new")
    second = export.build(small)
    assert (out / "current").resolve() == snapshot(second)
    assert second.packages["app"]["modified"] == ["app/__init__.py"]
    for result, word in [(first, "old"), (second, "new")]:
        done = worker(result, "import app.other; print(app.WORD)")
        assert done.stdout == word + "\n"
        for module in ("__init__", "other"):
            assert f"code object from '{site(result)}/app/__pycache__/{module}." in done.stderr


def test_scripts_and_extensions_work(export, sample_venv, worker):
    result = export.build(sample_venv)
    extension = next(site(result).glob("*.so")).name.partition(".")[0]
    assert worker(result, f"import {extension}; print({extension}.twice(4))").stdout == "8\n"
    script = snapshot(result) / "bin/greet"
    assert "word" in worker(result, f"import os; os.execve({str(script)!r}, ['x', 'word'], {{}})").stdout


def test_what_pth_files_do_still_works(export, small, tmp_path, worker):
    for name in ("plain/listed.py", "found/mapped/__init__.py", "found/lone.py"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("")
    found = tmp_path / "found"
    finder = FINDER.format(mapping={name: str(found / name) for name in ("mapped", "lone")})
    line = "import __editable___found_1_0_finder; __editable___found_1_0_finder.install()"
    unpack(small, "found", {"__editable___found_1_0_finder.py": finder, "__editable__.found-1.0.pth": line}, found)
    unpack(small, "plain", {"plain.pth": str(tmp_path / "plain")}, tmp_path / "plain")
    unpack(small, "spaced", {"space/part.py": "", "spaced-1.0-nspkg.pth": NSPKG})
    hooks = {"hook.pth": "import sys; sys.hooked = 1\n", "sitecustomize.py": "import sys; sys.customised = 2\n"}
    unpack(small, "hooks", hooks)
    result = export.build(small, "--output", f"dir:{tmp_path}/with space")
    shutil.rmtree(found)

    imports = "import listed, mapped, lone, space.part, sys\n"
    path = worker(result, imports + "print(mapped.__file__)", at_start=False).stdout.strip()
    assert Path(path).resolve().is_relative_to(snapshot(result) / "src")
    assert worker(result, imports + "print(sys.hooked, sys.customised)").stdout == "1 2\n"
    [finding] = result.findings("pth-not-run")
    assert "in `hook.pth` runs" in finding["message"]
    for name, path in files_of_snapshot(snapshot(result)).items():
        is_read_as_text = path.suffix not in (".pyc", ".original") and "customize.py" not in name
        assert not is_read_as_text or b"/opt/cswbuild" not in path.read_bytes(), path


def test_the_line_is_for_a_shell(export, small, tmp_path):
    folder = tmp_path / "a $b; c"
    line = export("--venv", small, "--output", f"dir:{folder}").stdout
    report = export.build(small, "--output", f"dir:{folder}").report
    words = run("sh", "-c", f"printf '%s\\n' {line}").splitlines()
    assert words == shlex.split(line) == ["--mount_dirs", str(folder), "--python_paths", *report["python_paths"]]


def test_no_change_reads_and_writes_nothing(export, small, out):
    first = export.build(small)
    before = Venv(out).snapshot()
    again, opened = export.traced_build(small)
    assert Venv(out).snapshot() == before
    assert (snapshot(again), again.report["snapshot"]["written_files"]) == (snapshot(first), 0)
    assert {path.name for path in opened if path.is_relative_to(out)} == {"cswbuild-dir", "cswbuild-manifest"}
    assert not [path for path in opened if path.is_relative_to(small.site)]
    os.utime(small.site / "app/other.py")
    assert snapshot(export.build(small, "--no-cache")) == snapshot(first)


def test_an_edit_writes_only_what_changed(export, small):
    first = export.build(small)
    small.edit("app/__init__.py", "old", "new")
    second = export.build(small)
    old, new = inodes(snapshot(first)), inodes(snapshot(second))
    changed = {Path(name).name.partition(".")[0] for name in new if new[name] != old[name]}
    # The others have the snapshot's path or its inventory in them, or are links to one that has.
    assert changed == {"__init__", "python", "python3", "cswbuild-manifest", "cswbuild-snapshot"}


def test_files_are_copied_where_links_are_refused(export, small):
    first = export.build(small)
    small.edit("app/__init__.py", "old", "new")
    second = export.build(small, under=faulty(export, "link,linkat", "error=EPERM"))
    assert second.report["snapshot"]["linked_files"] == 0
    assert inodes(snapshot(second)).keys() == inodes(snapshot(first)).keys()


def test_a_killed_build_publishes_nothing(export, small, out):
    first = export.build(small)
    small.edit("app/__init__.py", "old", "new")
    assert export.build(small, under=faulty(export, "symlink,symlinkat", "signal=KILL"), status=None).status != 0
    assert list((out / "snapshots").iterdir()) == [snapshot(first)] == [(out / "current").resolve()]
    [partial] = out.glob(".cswbuild-partial-*")
    os.utime(partial, (0, 0))
    assert "new" in (site(export.build(small)) / "app/__init__.py").read_text()
    assert not partial.exists()


@pytest.mark.parametrize("locks", [True, False])
def test_concurrent_builds_agree(export, small, out, locks):
    settle()
    under = () if locks else faulty(export, "flock", "error=ENOLCK")
    builds = [export.start("--venv", small, under=under) for _ in range(3)]
    lines = {build.communicate(timeout=300)[0] for build in builds}
    assert [build.returncode for build in builds] == [0, 0, 0]
    assert len(lines) == len(list((out / "snapshots").iterdir())) == 1
    assert export.build(small).report["snapshot"]["written_files"] == 0


def test_damage_is_not_handed_on(export, small):
    first = export.build(small)
    (site(first) / "app/__init__.py").write_text("WORD = 'bad'\n")
    second = export.build(small, "--no-cache")  # A write in place leaves no trace in the folder.
    assert second.findings("snapshot-damaged")
    assert "old" in (site(second) / "app/__init__.py").read_text()
    for _ in ("the closer look", "its result from the cache"):
        assert snapshot(export.build(small)) == snapshot(second)
    for result in (first, second):
        shutil.rmtree(next(snapshot(result).glob("cswbuild-parts/*")).resolve())
        shutil.rmtree(snapshot(result))
    assert not export.build(small).findings("snapshot-damaged")


def test_modes_follow_the_umask(export, small):
    private = export.build(small, umask=0o077)
    assert private.findings("snapshot-private")
    for result, mode in [(private, 0o400), (export.build(small, umask=0o022), 0o444)]:
        assert (site(result) / "app/other.py").stat().st_mode & 0o777 == mode


def test_a_registry_can_be_a_target_too(export, small, repository):
    result = export.build(small, env={"CSWBUILD_REGISTRY": repository})
    assert result.image.startswith(repository)
    assert (site(result) / "app").is_dir()


def test_failed_checks_write_nothing(export, small, out, tmp_path):
    (small.site / "outside.pth").write_text(f"{tmp_path}\n")
    assert export.build(small, status=3).findings("dangling-path")
    assert not out.exists()


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("taken", "is not empty"),
        ("taken/file", "cannot list"),
        ("a:b", "Python's path"),
        ("small/x", "inside the venv"),
    ],
)
def test_unfit_folders_are_refused(export, small, tmp_path, name, cause):
    (tmp_path / "taken").mkdir()
    (tmp_path / "taken/file").write_text("mine")
    assert cause in export("--venv", small, "--output", f"dir:{tmp_path / name}", status=2).error
    assert os.listdir(tmp_path / "taken") == ["file"]
