"""`--output sif:FILE` writes what a real Apptainer runs, and `--base sif:FILE` builds on what it made."""

import os
import shutil
import subprocess

import pytest

from rig.bases import derive_base, whiteout
from rig.commands import run
from rig.venvs import Venv

pytestmark = pytest.mark.conda

WHERE = "import greeter, doubler; print(greeter.__file__)"
GREETER = "/opt/cswbuild/lib/python3.11/site-packages/greeter/__init__.py\n"
STALE_BYTECODE = """
import glob, importlib.util, os
sources = glob.glob('/opt/cswbuild/lib/*/site-packages/*/*.py') + [os.__file__, glob.__file__]
stamp = lambda source: int.from_bytes(open(importlib.util.cache_from_source(source), 'rb').read(12)[8:], 'little')
print([source for source in sources if stamp(source) != os.stat(source).st_mtime])
"""


@pytest.fixture
def contained(apptainer, tmp_path):
    """Runs an Apptainer action as a user whose home is `tmp_path`."""

    def act(action, *words, typed="", **variables):
        env = {"PATH": f"{apptainer.resolve().parent}:/usr/sbin:/usr/bin:/bin", "HOME": tmp_path} | variables
        return run(apptainer, action, "--userns", "--home", tmp_path, *words, env=env, cwd=tmp_path, input=typed)

    return act


def test_a_host_base_runs_and_the_packages_beat_the_hosts(cswbuild, sample_venv, contained, tmp_path):
    sif = tmp_path / "a b/worker.sif"
    result = cswbuild("--venv", sample_venv, "--output", f"sif:{sif}", env={"SOURCE_DATE_EPOCH": "1700000000"})
    assert result.stdout == f"{sif}\n"
    for folder in (tmp_path / ".local/lib/python3.11/site-packages", tmp_path / "code"):
        folder.mkdir(parents=True)
        (folder / "greeter.py").write_text("raise SystemExit('shadowed')")
    (tmp_path / "code/job.py").write_text("")
    habits = {"PYTHONPATH": tmp_path / "code", "PYTHONHOME": "/nowhere"}
    for python in ("python", "/usr/bin/python3.11"):
        assert contained("exec", sif, python, "-c", f"import job; {WHERE}", **habits) == GREETER
    assert contained("run", sif, "python", "-c", STALE_BYTECODE) == "[]\n"
    assert contained("shell", sif, typed="command -v greet") == "/opt/cswbuild/bin/greet\n"


def test_an_oci_base_is_flattened(cswbuild, sample_venv, debian_layout, contained, tmp_path):
    long_name = "srv/" + "n" * 150
    files = whiteout("usr/bin/tac") | {"etc/issue": b"new\n", "bin/through-link": b"linked\n", long_name: b"long\n"}
    base = derive_base(tmp_path / "base", debian_layout, files, env=["ODD=it's $(a) `b`"])
    sif = cswbuild.build(sample_venv, "--base", base, "--output", f"sif:{tmp_path}/a.sif").image
    script = f'cat /etc/issue /usr/bin/through-link /{long_name}; command -v tac; echo "$ODD"; python -c "{WHERE}"'
    assert contained("exec", sif, "sh", "-c", script) == f"new\nlinked\nlong\nit's $(a) `b`\n{GREETER}"


def test_a_sif_base_gains_an_overlay_only_when_the_venv_changes(cswbuild, venv, site_sif, contained, tmp_path):
    sif = tmp_path / "a.sif"
    options = ["--base", f"sif:{site_sif}", "--output", f"sif:{sif}"]
    assert cswbuild.build(venv, *options).report["sif"]["written"]
    assert 0 < sif.stat().st_size - site_sif.stat().st_size < 1_000_000
    script = f'echo $PATH; python -c "{WHERE}"'
    path, where = contained("exec", sif, "sh", "-c", script).splitlines(keepends=True)
    assert (path.split(":")[:2], where) == (["/opt/cswbuild/bin", "/site/bin"], GREETER)

    before = sif.stat()
    again, opened = cswbuild.traced_build(venv, *options)
    assert not again.report["sif"]["written"]
    assert (sif.stat().st_ino, sif.stat().st_ctime_ns) == (before.st_ino, before.st_ctime_ns)
    assert not [path for path in opened if "liblzo" in path.name], "squashfs-tools ran"

    cswbuild.build(venv, *options[:2], "--output", f"sif:{tmp_path}/b.sif", "--jobs", "1")
    run("cmp", sif, tmp_path / "b.sif")

    (venv.site / "added.py").write_text("print('added')")
    assert cswbuild.build(venv, *options).report["sif"]["written"]
    assert contained("exec", sif, "python", "-m", "added") == "added\n"
    refused = cswbuild("check", "--venv", venv, "--base", f"sif:{sif}", status=2)
    assert "has an overlay already" in refused.error


def test_a_signed_base_is_left_alone(cswbuild, sample_venv, site_sif, apptainer, contained, tmp_path):
    signed, overlay = shutil.copy(site_sif, tmp_path / "signed.sif"), tmp_path / "packages.sif"
    run("openssl", "genpkey", "-algorithm", "ed25519", "-out", tmp_path / "key")
    run(apptainer, "sign", "--key", tmp_path / "key", signed, env=os.environ | {"HOME": str(tmp_path)})
    before = signed.stat().st_ctime_ns
    result = cswbuild("--venv", sample_venv, "--base", f"sif:{signed}", "--output", f"sif:{overlay}")
    assert result.stdout == f"--overlay {overlay}:ro {signed}\n"
    assert f"apptainer exec --overlay {overlay}:ro {signed}" in result.stderr
    assert signed.stat().st_ctime_ns == before
    assert contained("exec", *result.stdout.split(), "python", "-c", WHERE) == GREETER
    assert not cswbuild.build(sample_venv, "--base", f"sif:{signed}", "--output", f"sif:{overlay}").report["sif"][
        "written"
    ]


def test_the_checks_read_a_sif_base(cswbuild, site_sif, tmp_path):
    venv = Venv.make(tmp_path / "venv")
    (venv.site / "empty.c").write_text("")
    compile_ = ["gcc", "-shared", venv.site / "empty.c", "-Wl,--no-as-needed", "-o"]
    run(*compile_, tmp_path / "libabsent.so")
    libraries = [f"-L{tmp_path}", f"-Wl,-rpath,{tmp_path}", "-labsent", "-lm"]
    run(*compile_, venv.site / "needy.so", *libraries)
    result = cswbuild("check", "--venv", venv, "--base", f"sif:{site_sif}", status=3)
    assert "libabsent.so" in result.stderr
    assert "libm.so" not in result.stderr


def test_wrong_calls_write_nothing(cswbuild, sample_venv, site_sif, tmp_path):
    def error(*options):
        return cswbuild("--venv", sample_venv, *options, status=2).error

    base, cut = ["--base", f"sif:{site_sif}"], tmp_path / "cut.sif"
    cut.write_bytes(subprocess.check_output(["head", "-c", "100000", site_sif]))
    assert "no layers" in error(*base)
    assert "no layers" in error(*base, "--output", f"oci:{tmp_path}/layout")
    assert "both the base and the output" in error(*base, "--output", f"sif:{site_sif}")
    assert "not as cswbuild wrote it" in error("--output", f"sif:{site_sif}")
    assert "not as cswbuild wrote it" in error("--output", f"sif:{tmp_path}")
    assert "names no file" in error("--output", "sif:")
    assert "cut short" in error("--base", f"sif:{cut}", "--output", f"sif:{tmp_path}/a.sif")
    assert "there is no file" in error("--base", "sif:absent", "--output", f"sif:{tmp_path}/a.sif")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["cut.sif", "home"]


@pytest.mark.parametrize(("version", "status", "message"), [("4.4", 2, "too old"), ("4.6", 1, "No space left")])
def test_a_failing_tool_leaves_no_file(cswbuild, sample_venv, site_sif, tmp_path, version, status, message):
    tool = tmp_path / "bin/mksquashfs"
    tool.parent.mkdir()
    tool.write_text(f'#!/bin/sh\necho "mksquashfs version {version} (a)"; echo "No space left" >&2; exit 1\n')
    tool.chmod(0o755)
    (tool.parent / "unsquashfs").symlink_to(shutil.which("unsquashfs"))
    options = ["--venv", sample_venv, "--base", f"sif:{site_sif}", "--output", f"sif:{tmp_path}/out/a.sif"]
    assert message in cswbuild(*options, env={"PATH": tool.parent}, status=status).error
    assert not list(tmp_path.glob("out/*"))
