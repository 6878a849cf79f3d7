"""`restore` gives back a venv that works, can be edited, and ships what the old one did."""

import gzip
import io
import json
import os
import re
import shutil
import signal
import tarfile
import time

import pytest

from rig.bases import Layout
from rig.clients import TO_RUN, client_venv_at
from rig.cluster import first_batch
from rig.commands import PYTHON, run
from rig.images import digest_of
from rig.jobs import FLAGGED, SUBMITTED, Submitter
from rig.natives import library
from rig.product import Cswbuild
from rig.snapshots import FINDER, files_of_snapshot, unpack
from rig.venvs import Venv, plain_editable
from rig.wheels import make_wheel

SEEN = "import app, doubler, greeter, mapped, stray; print(greeter.GREETING, app.WORD, mapped.WORD, doubler.twice(2))"
TOOL = '#!python\n"""Its own words."""\nfrom __future__ import annotations\nprint(__doc__)\n'


@pytest.fixture
def venv(venv, tmp_path):
    """With a hand edit, a script, an unowned file, and an editable of each kind."""
    venv.edit("greeter/__init__.py", "hello", "howdy")
    venv.install(make_wheel(tmp_path / "wheels", "tool", files={"tool-1.0.data/scripts/tool": TOOL}))
    (venv.path / "bin/tool").chmod(0o755)
    (venv.site / "stray.py").write_text("")
    for project, file in (("project", "app.py"), ("other", "mapped/__init__.py")):
        (tmp_path / project / file).parent.mkdir(parents=True)
        (tmp_path / project / file).write_text(f"WORD = {project!r}\n")
    plain_editable(venv, tmp_path / "project")
    finder = {
        "__editable___mapped_finder.py": FINDER.format(mapping={"mapped": f"{tmp_path}/other/mapped"}),
        "__editable__.mapped.pth": "import __editable___mapped_finder; __editable___mapped_finder.install()\n",
    }
    unpack(venv, "mapped", finder, tmp_path / "other")
    return venv


def restore(cswbuild, image, folder, *options):
    result = cswbuild("restore", image, folder, "--json", *options)
    assert result.report["venv"] == str(folder)
    return result


def patch_to(cswbuild, venv, image):
    result = cswbuild("diff", "--patch", image, venv)
    return result.stdout + result.stderr.splitlines()[-1]


def test_it_works_when_the_old_one_is_gone(cswbuild, venv, build_either, tmp_path, wheels):
    image = build_either()
    for folder in (venv.path, tmp_path / "project", tmp_path / "other"):
        shutil.rmtree(folder)
    result = restore(cswbuild, image, tmp_path / "old run/é")
    old = Venv(tmp_path / "old run/é")
    assert result.findings() == []
    assert result.report["sources"] == [f"{old}/src/app", f"{old}/src/mapped"]
    assert run(old.python, "-c", SEEN) == "howdy project other 4\n"
    assert run(old.path / "bin/greet", "you") == "howdy you\n"
    assert run(old.path / "bin/tool") == "Its own words.\n"
    assert run("bash", "-c", 'source "$0/bin/activate"; echo "$VIRTUAL_ENV"; command -v greet', old).splitlines() == [
        str(old),
        f"{old}/bin/greet",
    ]
    assert "cswbuild-partial" not in "".join(file.read_text() for file in old.path.glob("bin/[aA]ctivate*"))

    edits = {name: each["modified"] for name, each in cswbuild("scan", "--venv", old, "--json").packages.items()}
    assert {name: files for name, files in edits.items() if files} == {"greeter": ["greeter/__init__.py"]}
    assert patch_to(cswbuild, old, image) == "no file differs"

    (old.path / "src/app/app.py").write_text("WORD = 'changed'\n")  # Of the same size as before.
    old.edit("greeter/__init__.py", "howdy", "hiya!")
    assert run(old.python, "-c", SEEN) == "hiya! changed other 4\n"
    pip = old.path / "bin/pip"
    assert "No broken requirements" in run(pip, "check")
    listed = {each["name"]: each for each in json.loads(run(pip, "list", "--format=json"))}
    assert listed["app"]["editable_project_location"] == f"{old}/src/app"
    run(pip, "uninstall", "-y", "greeter")
    assert not (old.path / "bin/greet").exists()
    run(pip, "install", "--no-index", wheels["greeter"])
    assert run(old.path / "bin/greet") == "hello\n"


def test_its_image_is_the_old_image(cswbuild, venv, debian_layout, tmp_path):
    (tmp_path / "project/.gitignore").write_text("*.json\n")
    (tmp_path / "project/tracked.json").write_text("{}")
    run("git", "init", "-q", tmp_path / "project")
    run("git", "-C", tmp_path / "project", "add", "-f", ".")
    (venv.path / "added").mkdir()
    (venv.path / "added/notes.txt").write_text("mine")
    record = next(venv.site.glob("greeter-*/RECORD"))  # virtualenv gives its scripts no hash.
    record.write_text(re.sub(r"(bin/greet),.*", r"\1,,", record.read_text()))
    (tmp_path / "code").mkdir()
    (tmp_path / "code/included.py").write_text("WORD = 'included'\n")
    (tmp_path / "vocab.txt").write_text("words")
    (cswbuild.home / "corpora").mkdir()
    (cswbuild.home / "corpora/english").write_text("text")
    additions = ["--include", tmp_path / "code", "--add-file", f"{tmp_path}/vocab.txt:/srv/vocab.txt"]
    additions += ["--add-file", cswbuild.home / "corpora", "--env", 'TEAM=a "b": #c']
    first = cswbuild.build(venv, "--base", debian_layout, *additions)

    colleague = Cswbuild(tmp_path / "colleague", cache=cswbuild.cache.parent)
    shutil.rmtree(cswbuild.home / "corpora")
    assert restore(colleague, first.image, tmp_path / "old").findings() == []
    old = Venv(tmp_path / "old")
    assert run(old.python, "-c", "import included; print(included.WORD)") == "included\n"
    (old.path / "src/app/results.json").write_text("{}")
    assert "src/app" not in colleague("scan", "--venv", old).stdout.partition("no package owns")[2]
    assert colleague.build(old, "--base", debian_layout).report["digest"] == first.report["digest"]


def test_neither_python_nor_a_build_compiles_it_again(cold_cswbuild, venv, tmp_path):
    cswbuild = cold_cswbuild
    restore(cswbuild, cswbuild.build(venv).image, tmp_path / "old")
    old = Venv(tmp_path / "old")
    bytecode = old.site / "word_table/__pycache__/__init__.cpython-311.pyc"
    written = bytecode.stat().st_mtime_ns
    run(old.python, "-c", "import word_table")
    assert bytecode.stat().st_mtime_ns == written
    for name in ("RECORD", "INSTALLER"):  # So small a venv may be written within one tick of the clock.
        os.utime(next(old.site.glob(f"Word_Table-*/{name}")))
    assert bytecode in cswbuild.traced_build(old, "--no-cache", "--output", "dir:again")[1]


def test_the_script_of_a_develop_install_finds_its_source(cswbuild, venv, tmp_path):
    (tmp_path / "project/job").write_text("print('its own')\n")
    in_image = "exec(open('/opt/cswbuild/src/app/job').read())"  # A build makes this of such a script.
    (venv.path / "bin/job").write_text(f"#!{venv.python}\n{in_image}\n")
    (venv.path / "bin/job").chmod(0o755)
    restore(cswbuild, cswbuild.build(venv).image, tmp_path / "old")
    assert run(tmp_path / "old/bin/job") == "its own\n"


def test_inherited_packages_become_its_own(cswbuild, venv, tmp_path):
    site = tmp_path / "module/lib/python3.11/site-packages"
    shutil.unpack_archive(make_wheel(tmp_path / "wheels", "helper"), site, "zip")
    shutil.unpack_archive(make_wheel(tmp_path / "wheels", "loose"), tmp_path / "target", "zip")
    built = cswbuild.build(venv, "--inherit", "all", env={"PYTHONPATH": f"{site}:{tmp_path}/target"})
    restore(cswbuild, built.image, tmp_path / "old")
    old = Venv(tmp_path / "old")
    assert run(old.python, "-c", "import helper, loose; print(helper.__file__)") == f"{old.site}/helper.py\n"
    assert not (old.path / "inherited").exists()
    again = cswbuild.build(old)
    assert (again.packages["helper"]["place"], again.packages["loose"]["place"]) == ("venv", "venv")


def test_it_says_what_it_cannot_give_back(cswbuild, venv, tmp_path):
    fatbin = '__attribute__((section(".nv_fatbin"))) const char device[8 << 20] = {1}; int ncclInit(void) { return 0; }'
    files = {"nccl/libnccl.so.2": library(tmp_path / "libnccl.so.2", fatbin).read_bytes()}
    venv.install(make_wheel(tmp_path, "nvidia-nccl", files=files))
    (tmp_path / "gone").write_text("#!/bin/sh\n")
    (tmp_path / "gone").chmod(0o755)
    built = cswbuild.build(venv, "--cpu-only", "--add-program", tmp_path / "gone")
    gpu, program = restore(cswbuild, built.image, tmp_path / "old").findings("not-restored", "warning")
    assert "the GPU code of `nvidia-nccl` was left out" in gpu["message"]
    assert "--force-reinstall --no-deps nvidia-nccl==1.0" in gpu["hint"]
    assert "`gone`" in program["message"]
    assert not (tmp_path / "old/bin/gone").is_symlink()
    compared = cswbuild("diff", "--patch", "--json", built.image, tmp_path / "old").report
    assert (compared["patched"], compared["not_patched"]) == ([], [])


def test_it_needs_the_right_python(cswbuild, build_either, registry, tmp_path):
    image = build_either()
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/python3").write_text("#!/bin/sh\necho cpython 3.9\n")
    (tmp_path / "bin/python3").chmod(0o755)
    registry.take_requests()
    absent = cswbuild("restore", image, "old", env={"PATH": tmp_path / "bin"}, status=2)
    assert "need Python 3.11, and none is on `PATH`" in absent.error
    other = cswbuild("restore", image, "old", "--python", tmp_path / "bin/python3", status=2)
    assert "is Python 3.9" in other.error
    assert not (cswbuild.home / "old").exists()
    assert len([each for each in registry.take_requests() if each.fetches_blob]) <= 2  # The config, each time.
    assert cswbuild("restore", image, "old", "--python", PYTHON, env={"PATH": tmp_path / "bin"}).stdout.endswith(
        "/old\n"
    )


def test_it_writes_only_in_a_folder_that_holds_nothing(cswbuild, venv, tmp_path):
    image = cswbuild.build(venv).image
    (tmp_path / "full").mkdir()
    (tmp_path / "full/.notes").write_text("mine")
    (tmp_path / "link").symlink_to("full")
    for taken in ("full", "link", "full/.notes", "a:b"):
        assert cswbuild("restore", image, tmp_path / taken, status=2).error
    assert [file.name for file in (tmp_path / "full").iterdir()] == [".notes"]
    assert "is a venv" in cswbuild("restore", venv, tmp_path / "old", status=2).error

    (tmp_path / "empty").mkdir()
    with cswbuild.start("restore", image, ".", cwd=tmp_path / "empty") as killed:
        while not any((tmp_path / "empty").iterdir()):
            time.sleep(0.005)
        killed.send_signal(signal.SIGKILL)
    assert not (tmp_path / "empty/pyvenv.cfg").exists()
    cswbuild("restore", image, ".", cwd=tmp_path / "empty")
    assert run(tmp_path / "empty/bin/greet") == "howdy\n"


def with_last_layer(image, folder, members):
    """A copy of the image whose last layer has these members: for each name, bytes or a link's target."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            if isinstance(content, bytes):
                member.size = len(content)
            else:
                member.type, member.linkname = tarfile.SYMTYPE, str(content)
            tar.addfile(member, io.BytesIO(content) if member.isreg() else None)
    layout = Layout(folder, image)
    manifest = layout.get(layout.parent)
    config = layout.get(manifest["config"])
    manifest["layers"][-1] = layout.put("layer.v1.tar+gzip", gzip.compress(buffer.getvalue()))
    config["rootfs"]["diff_ids"][-1] = digest_of(buffer.getvalue())
    manifest["config"] = layout.put("config.v1+json", config)
    return layout.name(layout.put("manifest.v1+json", manifest))


def test_no_name_leads_outside(cswbuild, sample_venv, debian_layout, tmp_path):
    cswbuild.build(sample_venv, "--base", debian_layout, "--output", f"oci-archive:{tmp_path}/image.tar")
    run("skopeo", "copy", "-q", f"oci-archive:{tmp_path}/image.tar", f"oci:{tmp_path}/image:own")
    outside = tmp_path / "outside"
    outside.mkdir()
    site = "opt/cswbuild/lib/python3.11/site-packages"
    refused = [
        {"opt/cswbuild/../../../outside/file": b"x"},
        {f"{outside}/file": b"x"},
        {"opt/cswbuild/door": outside, "opt/cswbuild/door/file": b"x"},
        {"opt/cswbuild/door": "../outside", "opt/cswbuild/door/link": "x"},
        {"opt/cswbuild/lib": outside},
        {"opt/cswbuild/bin/python/file": b"x", "opt/cswbuild/lib64/file": b"x", f"{site}/greeter": outside},
    ]
    for number, members in enumerate(refused):
        image = with_last_layer(f"oci:{tmp_path}/image:own", tmp_path / f"odd{number}", members)
        assert cswbuild("restore", image, tmp_path / "old", status=2).error, members
        assert not (tmp_path / "old").exists()
    replaced = {f"opt/cswbuild/{name}": outside / "file" for name in ("cswbuild.yaml", "pyvenv.cfg", "bin/activate")}
    cswbuild("restore", with_last_layer(f"oci:{tmp_path}/image:own", tmp_path / "odd", replaced), tmp_path / "old")
    assert list(outside.iterdir()) == []
    assert "cswbuild did not make" in cswbuild("restore", debian_layout, tmp_path / "base", status=2).error


def test_a_damaged_snapshot_is_refused(cswbuild, venv, tmp_path):
    snapshot = cswbuild.build(venv, "--output", f"dir:{tmp_path}/out").report["snapshot"]["path"]
    file = files_of_snapshot(snapshot)["lib/python3.11/site-packages/word_table/table.bin"]
    file.chmod(0o644)
    file.write_bytes(b"cut")
    assert "table.bin" in cswbuild("restore", f"dir:{snapshot}", "old", status=1).error


@pytest.mark.parametrize("form", ["image", "snapshot"])
def test_a_colleague_runs_an_old_job_from_its_model_folder(public_path, repository, podman, debian_base, form):
    owner = Cswbuild(public_path / "owner")
    user = Submitter(owner, client_venv_at(public_path / "venv", TO_RUN), repository if form == "image" else None)
    user.install_hook()
    user.submit(*FLAGGED, "--model_dir", "tuesday", volume=owner.home)
    for folder in (user.venv.path, user.source):
        shutil.rmtree(folder)

    colleague = Cswbuild(public_path / "colleague").unprivileged()
    restored = colleague("restore", owner.home / "tuesday", "old")
    user.venv = Venv(colleague.home / "old")
    assert restored.stdout == f"{user.venv}\n"
    assert re.search(r"^command: .* run.py CSX .*--model_dir tuesday", restored.stderr, re.MULTILINE)
    assert "unstarted-job" not in restored.stderr
    next(owner.home.glob("tuesday/cswbuild/*/cluster.json")).unlink()
    assert "warning[unstarted-job]" in owner("restore", "tuesday", "other").stderr
    user.install_hook()
    result = user.submit(*FLAGGED, "--model_dir", "again", volume=owner.home)
    assert first_batch(podman, result.executions[-1], debian_base if form == "snapshot" else None) == SUBMITTED
    compared = owner("diff", "--patch", "tuesday", "again")
    assert (compared.stdout, compared.stderr) == ("", "no file differs\n")
