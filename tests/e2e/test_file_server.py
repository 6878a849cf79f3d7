"""Work follows the change on a file server too: a snapshot's build makes few requests, and still misses nothing."""

import os
import random
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest

from rig.commands import run
from rig.faults import proxying
from rig.mounts import CACHING_BINDFS, mounted
from rig.product import settle
from rig.snapshots import unpack
from rig.venvs import Venv

MODULES = [f"module_{n}.py" for n in range(40)]


@pytest.fixture
def project(tmp_path):
    (tmp_path / "project/mine").mkdir(parents=True)
    for name in MODULES:
        (tmp_path / "project/mine" / f"my_{name}").write_text("N = 1\n")
    return tmp_path / "project"


@pytest.fixture
def venv(tmp_path, project):
    venv = Venv.make(tmp_path / "venv")
    files = {f"app/inner/{name}": "N = 1\n" for name in MODULES}
    unpack(venv, "app", files | {"app/table": random.Random(1).randbytes(2_000_000)})
    unpack(venv, "mine", {"mine.pth": str(project)}, project)
    run(venv.python, "-m", "compileall", "-q", venv.site / "app")
    settle()
    return venv


@pytest.fixture
def export(cold_cswbuild, tmp_path):
    cold_cswbuild.env["CSWBUILD_OUTPUT"] = f"dir:{tmp_path}/out"
    return cold_cswbuild


def shipped(result, name):
    return next(Path(result.report["snapshot"]["path"]).glob("lib/*/site-packages")) / name


def slow_server(log, calls="statx"):
    """Makes a local disk answer as late as a file server, and logs these calls."""
    return ["strace", "-f", "-qq", "-y", "-o", log, "-e", f"trace={calls}", "-e", "inject=statx:delay_exit=300"]


def asked_in_output(export, venv, tmp_path, *words):
    """The result, and the packages' modules that the build named in the output."""
    log = tmp_path / "calls"
    result = export.build(venv, *words, under=["strace", "-f", "-qq", "-y", "-o", log, "-e", "trace=%file"])
    lines = [line for line in log.read_text().splitlines() if f"{tmp_path}/out" in line]
    return result, set(re.findall(r"\bmodule_\d+\.py\b", "\n".join(lines)))


def test_the_scan_asks_once_about_a_file_and_never_about_bytecode(export, venv, tmp_path):
    log = tmp_path / "requests"
    for _ in ("first", "no change"):
        with log.open("w") as out, mounted([*CACHING_BINDFS, "-d", venv], tmp_path / "mount", stderr=out) as far:
            export.build(far)
    requests = re.findall(r"^\s*(?:getattr|fgetattr|open)\b.* (/\S+)", log.read_text(), re.MULTILINE)
    assert not [path for path in requests if path.endswith(".pyc")]
    about_modules = [path for path in requests if "module_" in path]
    assert len(set(about_modules)) == len(MODULES)
    assert len(about_modules) < len(MODULES) * 1.5


def test_edits_are_seen_whichever_files_the_client_has_cached(export, venv, tmp_path):
    with mounted([*CACHING_BINDFS, venv], tmp_path / "mount") as far:
        export.build(far)
    with mounted([*CACHING_BINDFS, venv], tmp_path / "mount") as far:
        for name in random.Random(2).sample(MODULES, 20):
            (far.site / "app/inner" / name).stat()
        for name in MODULES:
            venv.edit(f"app/inner/{name}", "1", "2")
        result = export.build(far)
    assert {shipped(result, f"app/inner/{name}").read_text() for name in MODULES} == {"N = 2\n"}


def test_no_file_is_read_twice(export, venv, project, tmp_path):
    log = tmp_path / "calls"
    result = export.build(venv, under=slow_server(log, "statx,openat"))
    opened = Counter(Path(path) for path in re.findall(r"= \d+<(.*)>$", log.read_text(), re.MULTILINE))
    sources = [venv.site / "app/table", *venv.site.glob("app/inner/*.py"), *project.glob("mine/*")]
    assert {opened[path] for path in sources} == {1}
    written = [count for path, count in opened.items() if path.suffix == ".pyc" and tmp_path / "out" in path.parents]
    assert set(written) == {1}
    packs = b"".join(pack.read_bytes() for pack in tmp_path.glob("out/parts/*/cswbuild-packs/*"))
    assert sum(pyc.read_bytes() in packs for pyc in shipped(result, "app/inner").glob("*/*.pyc")) == len(MODULES)
    assert shipped(result, "app/table").read_bytes() == sources[0].read_bytes()
    assert export.build(venv, "--no-cache").report["snapshot"]["path"] == result.report["snapshot"]["path"]


def test_a_file_that_changes_before_it_is_read_does_not_ship(export, venv, registry, debian_base, tmp_path):
    edits = [f"app/inner/{MODULES[0]}"]

    def rule(request):
        # The base's layer is asked for after the scan. Its config, which comes first, is asked for beside it.
        blobs.extend([request.path] if "/blobs/" in request.path else [])
        while len(set(blobs)) > 1 and edits:
            venv.edit(edits.pop(), "1", "2")

    blobs = []
    with proxying(registry, rule) as proxy:
        base = debian_base.replace(registry.host, proxy.host)
        result = export.build(venv, "--base", base, under=slow_server(tmp_path / "calls"), status=1)
    assert result.findings("file-changed")
    assert not list(tmp_path.glob("out/*/*"))


def test_only_no_cache_checks_an_untouched_part_file_by_file(export, venv, project, tmp_path):
    first = export.build(venv)
    assert asked_in_output(export, venv, tmp_path)[1] == set()
    assert asked_in_output(export, venv, tmp_path, "--no-cache")[1] == set(MODULES)

    (project / "mine/my_module_0.py").write_text("N = 2\n")
    edited, asked = asked_in_output(export, venv, tmp_path)
    assert asked == set()
    assert shipped(edited, "app").resolve() == shipped(first, "app").resolve()


def test_a_tree_of_another_boot_is_checked_for_what_a_crash_leaves(export, venv, tmp_path):
    first = export.build(venv)
    shutil.rmtree(export.cache)  # It alone knows that the trees were written since this machine started.
    assert asked_in_output(export, venv, tmp_path)[1] == set(MODULES)
    file = shipped(first, f"app/inner/{MODULES[0]}")
    before = file.stat()
    file.chmod(0o644)
    file.write_text("")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    result = export.build(venv)
    assert result.findings("snapshot-damaged")
    assert shipped(result, f"app/inner/{MODULES[0]}").read_text() == "N = 1\n"


def test_a_source_that_the_server_fails_on_is_not_left_out(export, venv, project, tmp_path):
    # Files are asked about by their bare names in an open folder.
    failing = [
        "strace",
        "-f",
        "-o",
        tmp_path / "calls",
        "-P",
        "my_module_7.py",
        "-e",
        "inject=statx,newfstatat:error=EIO",
    ]
    result = export.build(venv, under=failing, status=1)
    assert f"{project}/mine/my_module_7.py`: Input/output error" in result.stderr


def test_a_harmless_touch_costs_one_closer_look(export, venv, tmp_path):
    first = export.build(venv)
    folder = shipped(first, "app/inner")
    os.link(folder / MODULES[0], tmp_path / "link")
    folder.chmod(0o755)
    settle()
    for expected in (set(MODULES), set()):
        result, asked = asked_in_output(export, venv, tmp_path)
        assert (asked, result.report["snapshot"]["path"]) == (expected, first.report["snapshot"]["path"])
        assert not result.findings("snapshot-damaged")
    (folder / MODULES[1]).unlink()
    assert export.build(venv).findings("snapshot-damaged")


@pytest.mark.parametrize("harm", ["purged", "purged and touched", "replaced", "folder gone"])
def test_damage_shows_in_its_folder(export, venv, tmp_path, harm):
    file = shipped(export.build(venv), f"app/inner/{MODULES[0]}")
    before = file.parent.stat()
    settle()
    run("chmod", "u+w", file.parent, file.parent / "__pycache__", file.parent.parent)
    file.unlink()
    if harm == "replaced":
        file.write_text("N = 3\n")
    os.utime(file.parent, ns=(before.st_atime_ns, before.st_mtime_ns))  # As tmpwatch does.
    if harm == "folder gone":
        shutil.rmtree(file.parent)
    if harm == "purged and touched":
        run("find", tmp_path / "out", "-type", "f", "-exec", "touch", "{}", "+")
    result = export.build(venv)
    assert result.findings("snapshot-damaged")
    assert shipped(result, f"app/inner/{MODULES[0]}").read_text() == "N = 1\n"
