"""A SIF on a SIF base runs the venv's packages, whatever the base and the runtime do, or `exec` runs nothing."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

from rig.commands import RIG_CACHE, run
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


@pytest.fixture(scope="module")
def public_apptainer(apptainer):
    """The folder of one that any user can run, wherever the checkout is."""
    if not apptainer.is_relative_to(RIG_CACHE):
        yield apptainer.parent
        return
    with tempfile.TemporaryDirectory() as folder:
        run("cp", "-a", f"{apptainer.parents[1]}/.", folder)
        Path(folder).chmod(0o755)
        yield Path(folder) / "bin"


@pytest.fixture
def user(public_apptainer, sample_venv, public_path):
    """The program, for someone who is not root and has the sample venv."""
    user = Cswbuild(public_path / "home").unprivileged()
    user.env |= {"PATH": f"/usr/bin:/bin:{public_apptainer}", "APPTAINER_USERNS": "1", "SLURM_JOB_ID": "1"}
    user.env |= {"APPTAINER_NO_HOME": "1", "VIRTUAL_ENV": sample_venv.copy(public_path / "venv").path}
    return user


def run_as(user, *command):
    variables = {name: str(value) for name, value in user.env.items()}
    return run(*command, env=variables, cwd=user.home, **user.identity)


def files_in(apptainer, sif):
    """The mode, owner, size, date and name of each file and link in the root, which must be the only partition."""
    (partition,) = [line for line in run(apptainer, "sif", "list", sif).splitlines() if "|FS" in line]
    offset = partition.split("|")[3].partition("-")[0]
    lines = run("unsquashfs", "-lln", "-offset", offset, sif).splitlines()
    return {" ".join(line.split()) for line in lines if line.startswith(("-", "l"))}


def test_anyone_can_flatten_and_the_base_stays_as_it_was(user, base, apptainer, public_path):
    sif = user.home / "flat.sif"
    options = ["--base", f"sif:{shutil.copy(base, public_path)}", "--output", f"sif:{sif}"]

    assert "--flatten" in user(*options).stderr
    report = user(*options, "--flatten", "--json").report["sif"]
    assert (report["written"], report["needs_overlay"]) == (True, False)
    again = user(*options, "--flatten").stderr
    assert "is up to date" in again
    assert "--flatten" not in again

    before, after = files_in(apptainer, base), files_in(apptainer, sif)
    assert before <= after
    assert all("cswbuild" in line for line in after - before)

    script = f"""python -c "{WHOSE}"; cd /odd; cat it* two*; stat -c ' %h %Y' hard*; cksum /site/libhuge.so"""
    seen = run_as(user, "apptainer", "exec", "--unsquash", sif, "sh", "-c", script)
    zeros = run("sh", "-c", "head -c 40000000 /dev/zero | cksum").strip()
    assert seen == f"opt\noddlines 2 {DATE}\n{zeros} /site/libhuge.so\n"


def test_the_venv_beats_the_bases_pythonpath(cswbuild, sample_venv, base, apptainer, tmp_path):
    sif = cswbuild.build(sample_venv, "--base", f"sif:{base}", "--output", f"sif:{tmp_path}/a.sif").image
    script = f'echo $PYTHONPATH; python -c "{WHOSE}"; /usr/bin/python3 -c "{WHOSE}"'
    env = {"PATH": f"{apptainer.parent}:/usr/bin:/bin", "HOME": tmp_path}
    seen = run(apptainer, "exec", "--userns", sif, "sh", "-c", script, env=env, cwd=tmp_path)
    assert seen == "/late:/modules\nopt\nopt\n"


def test_an_earlier_build_as_the_base_loses_its_packages(user):
    user.env |= {"CSWBUILD_EXCLUDE": "doubler", "APPTAINER_UNSQUASH": "1"}
    (site,) = user.env["VIRTUAL_ENV"].glob("lib/*/site-packages")
    (site / "gone.py").touch()
    user("--output", "sif:old.sif")
    (site / "gone.py").unlink()
    assert not user("--base", "sif:old.sif", "--output", "sif:new.sif", "--json").report["sif"]["needs_overlay"]
    listing = user("exec", "--image", "sif:new.sif", "--", "sh", "-c", "ls /opt/cswbuild/lib/*/site-packages").stdout
    assert ("greeter" in listing, "gone" in listing) == (True, False)


def test_exec_runs_nothing_where_the_overlay_is_ignored(user, base, public_path):
    user.env |= {"APPTAINER_UNSQUASH": "1"}
    (site,) = user.env["VIRTUAL_ENV"].glob("lib/*/site-packages")
    (site / "age.py").write_text("print('newer')")
    built = ["--base", f"sif:{shutil.copy(base, public_path)}", "--output", "sif:new.sif"]
    command = ["--", "python", "-m", "age"]

    for options in (built, ["--image", "sif:new.sif"]):
        refused = user("exec", *options, *command, status=255)
        assert (refused.stdout, "--flatten" in refused.stderr) == ("", True)
    assert "did not mount the overlay" in user("exec", "--dry-run", *built, *command).stdout
    assert user("exec", *built, "--flatten", *command).stdout == "newer\n"


def test_a_base_that_cannot_be_read_to_its_end_gives_no_file(cswbuild, sample_venv, site_sif, tmp_path):
    tool = tmp_path / "bin/unsquashfs"
    tool.parent.mkdir()
    real = shutil.which("unsquashfs")
    tool.write_text(f'#!/bin/sh\ncase "$*" in *-pf*) {real} "$@" | head -c 3000000;; *) exec {real} "$@";; esac\n')
    tool.chmod(0o755)
    options = ["--venv", sample_venv, "--base", f"sif:{site_sif}", "--flatten", "--output", f"sif:{tmp_path}/out/a.sif"]
    assert "ended early" in cswbuild(*options, env={"PATH": f"{tool.parent}:/usr/bin:/bin"}, status=2).error
    assert not list(tmp_path.glob("out/*"))
