"""The real git says what ships of a checkout, and nothing that the checkout names is run."""

import os
import shutil
from pathlib import Path

import pytest

from rig.commands import run
from rig.product import Cswbuild
from rig.venvs import Venv, plain_editable

ALONE = {"PATH": "/usr/bin:/bin", "GIT_CONFIG_GLOBAL": os.devnull}


def git(folder, *arguments):
    return run("git", "-C", folder, "-c", "user.name=a", "-c", "user.email=a@a.example", *arguments, env=ALONE)


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def checkout(folder, *options):
    """It tracks `kept.log`, which its rules ignore as they do `lost.log`."""
    write(folder, {".gitignore": "*.log\n", "app.py": "", "kept.log": "", "far/away.py": ""})
    git(folder, "init", *options)
    git(folder, "add", "-f", ".")
    git(folder, "commit", "-m", "a")
    return write(folder, {"lost.log": ""})


TRACKED = {".gitignore", "app.py", "kept.log", "far/away.py"}


def venv_with(source):
    venv = Venv.make(source.parent / "venv")
    plain_editable(venv, source)
    return venv


def shipped(cswbuild, venv, *options, **settings):
    built = cswbuild.build(venv, f"--output=dir:{cswbuild.home}/out", *options, **settings)
    folder = Path(built.report["snapshot"]["path"], "src/app")
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc"}


def test_the_users_own_rules_count_and_a_change_of_them_is_seen(cswbuild, tmp_path):
    source = write(checkout(tmp_path / "source"), {"private/a": "", "other/a": "", ":odd*": ""})
    venv = venv_with(source)
    write(cswbuild.home, {".config/git/ignore": "private/\n:*\n"})
    assert shipped(cswbuild, venv) == TRACKED | {"other/a"}
    write(cswbuild.home, {".gitconfig": "[include]\npath = more\n", "more": "", "rules": "other/\n:*\n"})
    assert shipped(cswbuild, venv) == TRACKED | {"other/a"}
    write(cswbuild.home, {"more": "[core]\nexcludesFile = ~/rules\n"})
    assert shipped(cswbuild, venv) == TRACKED | {"private/a"}

    log = tmp_path / "log"
    shipped(cswbuild, venv, under=["strace", "-f", "--seccomp-bpf", "-e", "trace=execve", "-o", log])
    assert log.read_text().count("execve(") == 1


@pytest.mark.parametrize("kind", ["split", "sparse", "sha256", "linked"])
def test_a_tracked_file_ships_whatever_the_index(cswbuild, tmp_path, kind):
    source = checkout(tmp_path / "source", *(["--object-format=sha256"] if kind == "sha256" else []))
    if kind == "split":
        git(source, "update-index", "--split-index")
    elif kind == "sparse":
        git(source, "sparse-checkout", "set", "--sparse-index", "none")
    elif kind == "linked":
        git(source, "worktree", "add", tmp_path / "linked")
        write(source, {".git/info/exclude": "excluded\n"})
        source = write(tmp_path / "linked", {"lost.log": "", "excluded": ""})
    before = Venv(tmp_path / "source").snapshot()
    assert shipped(cswbuild, venv_with(source)) == TRACKED - ({"far/away.py"} if kind == "sparse" else set())
    assert Venv(tmp_path / "source").snapshot() == before


def test_a_colleagues_checkout_works_and_runs_nothing(public_path):
    source = checkout(public_path / "source")
    checkout(source / "inner")
    git(source, "submodule", "add", "./inner", "inner")
    git(source, "submodule", "absorbgitdirs")
    cswbuild = Cswbuild(public_path / "home")
    trap = write(public_path, {"trap": f"#!/bin/sh\ntouch {cswbuild.home}/ran\n"}) / "trap"
    trap.chmod(0o755)
    settings = f"[core]\nfsmonitor = {trap}\npager = {trap}\n[pager]\nconfig = true\nls-files = true\n"
    write(public_path, {"included": settings + f'[filter "a"]\nclean = {trap}\n'})
    for folder in (source, source / "inner"):
        git(folder, "config", "include.path", public_path / "included")
    write(source, {".git/info/attributes": "* filter=a\n"})
    shutil.copy(trap, source / ".git/hooks/post-index-change")
    misleading = {"GIT_DIR": public_path / "none", "GIT_INDEX_FILE": public_path / "none", "GIT_PAGER": trap}

    files = shipped(cswbuild.unprivileged(), venv_with(source), env=misleading)
    assert files == TRACKED | {f"inner/{name}" for name in TRACKED} | {".gitmodules"}
    assert not (cswbuild.home / "ran").exists()


def test_a_project_that_an_outer_checkout_ignores_keeps_its_own_rules(cswbuild, tmp_path):
    git(write(tmp_path / "outer", {".gitignore": "*\n"}), "init")
    source = write(tmp_path / "outer/source", {".gitignore": "*.log\n", "app.py": "", "lost.log": ""})
    assert shipped(cswbuild, venv_with(source)) == {".gitignore", "app.py"}


def test_it_is_an_error_if_git_cannot_answer(cswbuild, tmp_path):
    source = checkout(tmp_path / "source")
    venv = venv_with(source)
    [absent] = cswbuild.build(venv, env={"PATH": tmp_path}, status=3).findings("git-unanswered", "error")
    assert "no `git`" in absent["message"]
    write(source, {".git/index": "damaged"})
    [damaged] = cswbuild.build(venv, status=3).findings("git-unanswered", "error")
    assert str(source) in damaged["message"]
    assert shipped(cswbuild, venv, "--allow=git-unanswered") == TRACKED - {"kept.log"}
