"""A SIF on a SIF base runs the venv's packages, whatever the base and the runtime do, or `exec` runs nothing."""

import os
import shlex
import shutil
import subprocess

import pytest

from rig.commands import run
from rig.product import Cswbuild
from rig.sifs import make_site_sif

pytestmark = pytest.mark.conda

WHOSE = "import greeter, site_only; print(greeter.__file__.split('/')[1])"
DATE = 1_600_000_037
SITE_FILES = {
    ".singularity.d/env/91-site.sh": "export PYTHONPATH=/modules\n",
    ".singularity.d/env/99-zz-site.sh": "export PYTHONPATH=/late:$PYTHONPATH\n",
    "modules/greeter.py": "",
    "modules/site_only.py": "",
    "late/greeter.py": "",
    'odd/it\'s a "name" \\ -> #': "odd",
    "odd/two\nlines": "lines",
    "odd/empty": "",
}


@pytest.fixture(scope="module")
def base(apptainer, tmp_path_factory):
    """Its scripts put another `greeter` on PYTHONPATH, and it has files that are hard to copy."""
    folder = tmp_path_factory.mktemp("odd-sif")
    more = folder / "more"
    for name, text in SITE_FILES.items():
        (more / name).parent.mkdir(parents=True, exist_ok=True)
        (more / name).write_text(text)
        os.utime(more / name, (DATE, DATE))
    (more / "odd/hard link").hardlink_to(more / "odd/two\nlines")
    (more / "odd/soft link").symlink_to("a \\ b")
    return make_site_sif(apptainer, folder)


@pytest.fixture
def environment(apptainer, tmp_path):
    path = f"{apptainer.parent}:/usr/sbin:/usr/bin:/bin"
    return {"PATH": path, "HOME": str(tmp_path), "APPTAINER_USERNS": "1", "SLURM_JOB_ID": "1"}


def write_root(apptainer, sif, squashfs):
    """Fails unless the root is all that the SIF has."""
    (partition,) = [line for line in run(apptainer, "sif", "list", sif).splitlines() if "|FS" in line]
    assert "PrimSys" in partition
    with squashfs.open("wb") as output:
        subprocess.run([apptainer, "sif", "dump", partition.split()[0], sif], stdout=output, check=True)
    return squashfs


def files_in(squashfs):
    """The mode, owner, size, date and name of all but folders and devices."""
    lines = run("unsquashfs", "-lln", squashfs).splitlines()
    return {" ".join(line.split()) for line in lines if line.startswith(("-", "l"))}


def test_anyone_can_flatten_and_the_base_stays_as_it_was(sample_venv, base, apptainer, environment, public_path):
    venv = sample_venv.copy(public_path / "venv")
    copy = shutil.copy(base, public_path)
    cswbuild = Cswbuild(public_path / "home").unprivileged()
    sif = cswbuild.home / "flat.sif"
    options = ["--base", f"sif:{copy}", "--output", f"sif:{sif}"]

    assert "--flatten" in cswbuild("--venv", venv, *options).stderr
    report = cswbuild.build(venv, *options, "--flatten").report["sif"]
    assert (report["written"], report["needs_overlay"]) == (True, False)
    again = cswbuild("--venv", venv, *options, "--flatten").stderr
    assert "is up to date" in again
    assert "--flatten" not in again

    before = files_in(write_root(apptainer, base, public_path / "before"))
    after = files_in(write_root(apptainer, sif, public_path / "after"))
    assert before <= after
    assert all("cswbuild" in line for line in after - before)

    script = f"""python -c "{WHOSE}"; cd /odd; cat it* two*; stat -c ' %h %Y' hard*; cksum /site/libhuge.so"""
    seen = run(apptainer, "exec", "--unsquash", sif, "sh", "-c", script, env=environment, cwd=public_path)
    zeros = run("sh", "-c", "head -c 40000000 /dev/zero | cksum").strip()
    assert seen == f"opt\noddlines 2 {DATE}\n{zeros} /site/libhuge.so\n"


def test_the_venv_beats_the_bases_pythonpath(cswbuild, sample_venv, base, apptainer, environment, tmp_path):
    sif = cswbuild.build(sample_venv, "--base", f"sif:{base}", "--output", f"sif:{tmp_path}/a.sif").image
    script = f'echo $PYTHONPATH; python -c "{WHOSE}"; /usr/bin/python3 -c "{WHOSE}"'
    assert (
        run(apptainer, "exec", sif, "sh", "-c", script, env=environment, cwd=tmp_path) == "/late:/modules\nopt\nopt\n"
    )


def test_exec_runs_nothing_where_the_overlay_is_ignored(cswbuild, venv, environment, tmp_path):
    """The base has an older build of the venv, which must not pass for the overlay."""
    cswbuild.env |= environment | {"VIRTUAL_ENV": venv.path}
    (venv.site / "age.py").write_text("print('old')")
    old = cswbuild.build(venv, "--output", f"sif:{tmp_path}/old.sif").image
    (venv.site / "age.py").write_text("print('newer')")
    built = ["--base", f"sif:{old}", "--output", f"sif:{tmp_path}/new.sif"]
    command = ["--", "python", "-m", "age"]
    unpacking = {"APPTAINER_UNSQUASH": "1"}

    assert cswbuild("exec", *built, *command).stdout == "newer\n"
    for options in (built, ["--image", built[-1]]):
        refused = cswbuild("exec", *options, *command, env=unpacking, status=1)
        assert (refused.stdout, "--flatten" in refused.stderr) == ("", True)
    printed = cswbuild("exec", "--dry-run", *built, *command).stdout
    assert subprocess.run(shlex.split(printed), env=environment | unpacking, cwd=tmp_path).returncode == 1
    assert cswbuild("exec", *built, "--flatten", *command, env=unpacking).stdout == "newer\n"


def test_a_base_that_cannot_be_read_to_its_end_gives_no_file(cswbuild, sample_venv, site_sif, tmp_path):
    tool = tmp_path / "bin/unsquashfs"
    tool.parent.mkdir()
    real = shutil.which("unsquashfs")
    tool.write_text(f'#!/bin/sh\ncase "$*" in *-pf*) {real} "$@" | head -c 3000000;; *) exec {real} "$@";; esac\n')
    tool.chmod(0o755)
    options = ["--venv", sample_venv, "--base", f"sif:{site_sif}", "--flatten", "--output", f"sif:{tmp_path}/out/a.sif"]
    assert "ended early" in cswbuild(*options, env={"PATH": f"{tool.parent}:/usr/bin:/bin"}, status=1).error
    assert not list(tmp_path.glob("out/*"))
