"""A snapshot is a whole image but for the base, and each command that takes an image takes one."""

import json
import os
import shutil
import time
from pathlib import Path

import pytest

from rig.bases import derive_base
from rig.commands import run
from rig.history import names, prune
from rig.images import read_image
from rig.natives import library, site_module
from rig.snapshots import FINDER, files_of_snapshot, run_on_worker, unpack
from rig.venvs import Venv
from rig.wheels import make_extension_wheel, make_wheel

USE_ALL = """
import ctypes, ctypes.util, os, subprocess, sys, app, linked, mine
print(linked.twice(2), app.WORD, mine.WORD, os.environ["MODE"], ctypes.CDLL(ctypes.util.find_library("codec")).codec(),
      subprocess.getoutput("decode"), subprocess.getoutput("greet you").split()[-1],
      open(os.path.expanduser("~/vocab.txt")).read(), open(sys.prefix + "/share/table").read())
"""
SAID = "4 editable mine it's $fast 43 42 you vocabulary shared"


@pytest.fixture
def whole(cswbuild, venv, tmp_path):
    """Options for a venv whose extension links a library that only this machine has, with each kind of addition."""
    cswbuild.env |= site_module(tmp_path / "module")
    curl = library(
        tmp_path / "module/lib/libfetch.so.4",
        "int deep(void); int fetch(void) { return deep(); }",
        tmp_path / "module/lib/libdeep.so.2",
    )
    shutil.unpack_archive(
        make_extension_wheel(tmp_path / "wheels", "linked", link=["-x", "none", curl]), venv.site, "zip"
    )
    texts = {"home/vocab.txt": "vocabulary", "code/mine.py": "WORD = 'mine'", "project/app.py": "WORD = 'editable'"}
    for path, text in (texts | {"venv/share/table": "shared"}).items():
        (tmp_path / path).parent.mkdir(exist_ok=True)
        (tmp_path / path).write_text(text)
    finder = FINDER.format(mapping={"app": str(tmp_path / "project/app")})
    line = "import __editable___app_1_0_finder; __editable___app_1_0_finder.install()"
    unpack(
        venv, "app", {"__editable___app_1_0_finder.py": finder, "__editable__.app-1.0.pth": line}, tmp_path / "project"
    )
    return [
        *("--venv", venv, "--add-program", "decode", "--add-library", "libcodec.so.1", "--include", tmp_path / "code"),
        *("--add-file", "~/vocab.txt", "--env", "MODE=it's $fast", "--json"),
    ]


def test_it_brings_all_that_a_bare_python_lacks(cswbuild, whole, podman, debian_base, tmp_path):
    built = cswbuild(*whole, "--output", f"dir:{tmp_path}/josé/out")
    assert "libfetch.so.4" in built.findings("added")[-1]["message"]
    (unchecked,) = built.findings("workers-unchecked")
    assert "Python 3.11, `GLIBC_2." in unchecked["message"]
    shutil.rmtree(tmp_path / "module")
    assert run_on_worker(podman, debian_base, built.report, USE_ALL) == SAID
    # The weight servers get only this folder.
    only_site = built.report | {"python_paths": [path for path in built.report["python_paths"] if "site-" in path]}
    assert run_on_worker(podman, debian_base, only_site, USE_ALL) == SAID
    files = files_of_snapshot(built.report["snapshot"]["path"])
    assert not [name for name in files if "libc.so" in name]
    assert min(file.stat().st_mtime for file in files.values()) > time.time() - 3600


def test_a_workers_own_library_comes_first(cswbuild, whole, podman, debian_layout, tmp_path):
    built = cswbuild(*whole, "--output", f"dir:{tmp_path}/out")
    own = library(tmp_path / "own/libdeep.so.2", "int deep(void) { return 7; }")
    base = derive_base(
        tmp_path / "base", debian_layout, {f"usr/lib/{os.uname().machine}-linux-gnu/{own.name}": own.read_bytes()}
    )
    assert run_on_worker(podman, base, built.report, USE_ALL) == SAID.replace("43 42", "8 7")


def test_the_venvs_packages_come_before_the_workers(cswbuild, podman, debian_layout, tmp_path):
    venv = Venv.make(tmp_path / "venv")
    files = {"space/part.py": "BY = 'venv'", "deep/er/part.py": "BY = 'venv'", "colorsys.py": "BY = 'a backport'"}
    shutil.unpack_archive(make_wheel(tmp_path, "spaces", files=files), venv.site, "zip")
    theirs = {
        "space/__init__.py": b"",
        "space/part.py": b"BY = 'base'",
        "deep/er/__init__.py": b"",
        "deep/more.py": b"",
    }
    base = derive_base(
        tmp_path / "base",
        debian_layout,
        {f"usr/lib/python3/dist-packages/{name}": text for name, text in theirs.items()},
    )
    report = cswbuild.build(venv, "--output", f"dir:{tmp_path}/out").report
    code = "import space.part as a, deep.er.part as b, deep.more, colorsys; print(a.BY, b.BY, hasattr(colorsys, 'BY'))"
    assert run_on_worker(podman, base, report, code) == "venv venv False"


def test_links_between_modules_and_children_with_no_variables_work(cswbuild, podman, debian_base, tmp_path):
    venv = Venv.make(tmp_path / "venv")
    unpack(venv, "outer", {"outer/__init__.py": "", "lone.py": "WORD = 'lone'"})
    (venv.site / "outer/lone.py").symlink_to("../lone.py")
    report = cswbuild.build(venv, "--output", f"dir:{tmp_path}/out").report
    child = "import outer.lone as module; print(module.WORD)"
    code = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {child!r}], env={{}})"
    assert run_on_worker(podman, debian_base, report, code) == "lone"


def test_an_edit_of_the_users_code_links_no_package(cswbuild, whole, tmp_path):
    out = tmp_path / "out"
    cswbuild(*whole, "--output", f"dir:{out}")
    (tmp_path / "project/app.py").write_text("WORD = 'edited'")
    second = cswbuild(*whole, "--output", f"dir:{out}")
    assert (len(list(out.glob("parts/*"))), len(list(out.glob("snapshots/*")))) == (1, 2)
    assert (Path(second.report["python_paths"][2]) / "greeter").resolve().is_relative_to(out / "parts")

    def prune():
        cswbuild("images", "prune", "--keep", "0", "--older-than", "0", "--ignore-queue")
        return len(list(out.glob("parts/*"))), len(list(out.glob("snapshots/*")))

    assert prune() == (1, 1)
    (out / "current").unlink()
    assert prune() == (0, 0)


def test_each_form_is_explained_run_and_copied_to_the_other(
    cswbuild, whole, venv, podman, debian_base, repository, tmp_path
):
    image = cswbuild(*whole, "--registry", repository).image
    snapshot = "dir:" + cswbuild(*whole, "--output", f"dir:{tmp_path}/out").report["snapshot"]["path"]
    assert snapshot in cswbuild("images").stdout or snapshot in cswbuild("images", "--json").stdout
    as_image = cswbuild("copy", snapshot, f"oci:{tmp_path}/copy:it", "--base", debian_base).stdout.strip()
    as_snapshot = cswbuild("copy", image, f"dir:{tmp_path}/copied", "--json")

    def account(name):
        components = json.loads(cswbuild("sbom", name).stdout)["components"]
        return cswbuild("inspect", name, "--json").packages, components

    for name in (snapshot, f"dir:{tmp_path}/out", tmp_path / "out/current", as_image, as_snapshot.image):
        assert account(name) == account(image)
    for pair in [(snapshot, as_image), (as_snapshot.image, image), (snapshot, venv)]:
        assert cswbuild("diff", *pair, *whole[2:]).report["changes"] == []
    venv.edit("greeter/__init__.py", "hello", "howdy")
    (change,) = cswbuild("diff", snapshot, venv, *whole[2:]).report["changes"]
    assert (change["kind"], change["package"]) == ("edited", "greeter")

    shutil.rmtree(tmp_path / "module")
    assert podman.python(as_image, USE_ALL, options=["--tmpfs=/tmp:mode=1777"]) == SAID
    assert "code object from '/opt/cswbuild/lib" in podman.run(as_image, "python", "-vc", "import greeter").stderr
    assert not [path for layer in read_image(as_image).layers for path in layer if "cswbuild-" in path.name]
    assert run_on_worker(podman, debian_base, as_snapshot.report, USE_ALL) == SAID
    for base in ("host", debian_base):
        words = ["exec", "--runtime", podman.as_runtime(), "--base", base, "--image", snapshot, "--"]
        assert cswbuild(*words, "python", "-c", USE_ALL, env={"SLURM_JOB_ID": "1"}).stdout.strip() == SAID


def test_a_copy_into_a_snapshot_fetches_each_layer_once(cswbuild, venv, registry, repository, tmp_path):
    built = cswbuild.build(venv, "--registry", repository)
    layers = sorted(layer["digest"] for layer in built.report["layers"])
    registry.take_requests()
    cswbuild("copy", built.image, f"dir:{tmp_path}/copied")
    fetched = [each.path.rpartition("/")[2] for each in registry.take_requests() if each.fetches_blob]
    assert sorted(digest for digest in fetched if digest in layers) == layers


def test_a_copy_into_a_snapshot_unpacks_only_what_it_needs_of_the_base(
    cswbuild, venv, podman, debian_base, debian_layout, tmp_path
):
    """No file may pass the limit, or the kernel ends the copy. The library is a hard link to a file that is none."""
    deep = library(tmp_path / "lib/libdeep.so.2", "int deep(void) { return 1; }")
    shutil.unpack_archive(make_extension_wheel(tmp_path / "w", "linked", link=["-x", "none", deep]), venv.site, "zip")
    files = {"srv/data": bytes(100_000_000), "srv/deep": deep.read_bytes(), f"usr/lib/{deep.name}": Path("srv/deep")}
    image = cswbuild.build(venv, "--base", derive_base(tmp_path / "base", debian_layout, files)).image
    copied = cswbuild("copy", image, f"dir:{tmp_path}/copied", "--json", under=["prlimit", "--fsize=90000000"])
    assert run_on_worker(podman, debian_base, copied.report, "import linked; print(linked.twice(2))") == "4"


def test_what_cannot_be_done_is_an_error_with_a_remedy(cswbuild, venv, tmp_path):
    out = ["--output", f"dir:{tmp_path}/out"]
    (tmp_path / "words").write_text("")
    (lost,) = cswbuild.build(venv, *out, "--add-file", f"{tmp_path}/words:/data/words", status=3).findings(
        "not-in-snapshot"
    )
    assert (lost["level"], "/data/words" in lost["message"]) == ("error", True)
    assert "not checked: the workers' Python" in cswbuild("check", "--venv", venv, *out).stdout
    assert "there is no snapshot" in cswbuild("inspect", f"dir:{tmp_path}/out", status=2).error

    cswbuild.build(venv, *out)
    assert "give `--base`" in cswbuild("copy", f"dir:{tmp_path}/out", f"oci:{tmp_path}/copy", status=2).stderr
    assert "no system to be a base" in cswbuild("--venv", venv, "--base", f"dir:{tmp_path}/out", status=2).error
    next(tmp_path.glob("out/parts/*/lib/*/site-packages/greeter/__init__.py")).unlink()
    words = ["exec", "--runtime=podman", "--image", f"dir:{tmp_path}/out", "--", "true"]
    assert "is damaged" in cswbuild(*words, status=1, env={"SLURM_JOB_ID": "1"}).error


def test_the_printed_options_need_no_quotes_for_a_name_beyond_ascii(cswbuild, venv, tmp_path):
    line = cswbuild("--venv", venv, "--output", f"dir:{tmp_path}/josé/packages").stdout
    words = run("sh", "-c", 'printf "%s\\n" $options', env={"options": line}).splitlines()
    assert words[:2] == ["--mount_dirs", f"{tmp_path}/josé/packages"]
    assert all(Path(word).is_dir() for word in words[3:])


@pytest.mark.root
def test_a_full_volume_is_left_empty(cswbuild, venv, tmp_path):
    (tmp_path / "code").mkdir()
    (tmp_path / "code/table.bin").write_bytes(os.urandom(2_000_000))
    (volume := tmp_path / "volume").mkdir()
    script = 'mount -t tmpfs -o size=1m tmpfs "$0" && "$@"; find "$0" -type f -size +0 -printf "%f\\n"'
    under = ["unshare", "--mount", "sh", "-c", script, volume]
    result = cswbuild("--venv", venv, "--include", tmp_path / "code", "--output", f"dir:{volume}/out", under=under)
    assert "a whole snapshot needs up to 3." in result.stderr
    assert sorted(result.stdout.split()) == [".gitignore", "cswbuild-dir"]


def test_a_note_says_when_much_is_stored(cswbuild, venv, tmp_path):
    first = cswbuild.build(venv, "--output", f"dir:{tmp_path}/out")
    assert not first.findings("storage-grows")
    sif = Path(cswbuild.build(Venv.make(tmp_path / "empty"), "--output", f"sif:{tmp_path}/a.sif").image)
    os.truncate(sif, 20_000_000_000)
    venv.edit("greeter/__init__.py", "hello", "howdy")
    (note,) = cswbuild.build(venv, "--output", f"dir:{tmp_path}/out").findings("storage-grows")
    assert ("20.0 GB" in note["message"], "images prune" in note["hint"]) == (True, True)
    assert Path(first.report["snapshot"]["path"]).exists()


def test_an_old_snapshot_gets_a_tag_that_keeps_it(cswbuild, venv, tmp_path):
    out = f"dir:{tmp_path}/out"
    built = []
    for text in "abc":
        (venv.site / "edited.py").write_text(text)
        built.append("dir:" + cswbuild.build(venv, "--output", out).report["snapshot"]["path"])
    assert "give `--tag`" in cswbuild("copy", built[0], out, status=2).stderr
    tagged = cswbuild("copy", built[0], out, "--tag", "paper")
    assert (tagged.stdout, "tagged `paper`" in tagged.stderr) == (f"{built[0]}\n", True)
    assert names(prune(cswbuild, "--older-than", "0", "--ignore-queue")["removed"]) == [built[1]]
    assert [f"dir:{(tmp_path / 'out' / link).resolve()}" for link in ("tags/paper", "current")] == built[::2]
    assert "another folder of snapshots" in cswbuild("copy", built[0], f"dir:{tmp_path}/other", status=2).error
