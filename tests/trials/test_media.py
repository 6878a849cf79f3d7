"""A loader that needs programs, libraries and data is rehearsed, mended and run, by a user who is not root.

    CSWBUILD_TEST_BIN=build/release/cswbuild scripts/pytest -s tests/trials/test_media.py

It needs Debian's ffmpeg, libgl1, libglib2.0-0, libmagic1, libvips42 and openmpi-bin.
TRIAL_MEDIA_VENV names a venv of tests/workloads/media.txt that anybody can read; without it, pip makes one.
"""

import json
import os
import shutil
from pathlib import Path

import pytest

from rig.commands import PYTHON, ROOT, run
from rig.product import Cswbuild
from rig.snapshots import run_on_worker

FIRST_BATCH = "import media_loader; print(next(media_loader.batches()))"
REHEARSE = ["--import", "all", "--loader", "media_loader:batches", "--loader-timeout", "600", "--json"]
FAULTS = {
    ("missing-library", "python-magic"),
    ("missing-library", "pyvips"),
    ("missing-program", "gitpython"),
    ("missing-program", "pydub"),
    ("missing-data", "nltk"),
}


@pytest.fixture
def user(public_path):
    venv = Path(os.environ.get("TRIAL_MEDIA_VENV", public_path / "venv"))
    if not venv.exists():
        run(PYTHON, "-m", "venv", venv)
        run(venv / "bin/pip", "install", "-r", ROOT / "tests/workloads/media.txt", timeout=3600)
    user = Cswbuild(public_path / "home")
    words = user.home / "nltk_data/corpora/stopwords/english"
    words.parent.mkdir(parents=True)
    words.write_text("a\nthe\n")
    (user.home / "project").mkdir()
    shutil.copy(ROOT / "tests/workloads/media_loader.py", user.home / "project")
    user.env |= {"VIRTUAL_ENV": venv, "CSWBUILD_RUNTIME": os.environ.get("TRIAL_RUNTIME", "none")}
    return user.unprivileged()


@pytest.mark.parametrize("base", ["host", "debian"])
def test_from_the_first_failure_to_the_same_batch(user, debian_base, repository, podman, base):
    project = user.home / "project"
    options = [*REHEARSE, "--base", debian_base if base == "debian" else base]
    refused = user("check", *options, cwd=project, timeout=3600, status=3)
    print(refused.stderr)
    errors = {(each["code"], each["package"]) for each in refused.findings(level="error")}
    linked = {("missing-library", "opencv-python"), ("missing-library", "mpi4py")} if base == "debian" else set()
    assert {error for error in errors if error[0].startswith("missing")} == FAULTS | linked

    mends = ["--add-needed", "--add-file", "~/nltk_data"]
    built = user(*options, *mends, "--registry", repository, cwd=project, timeout=3600)
    print(built.stderr)
    env = {"HOME": user.home, "PATH": "/usr/bin:/bin"}
    here = run(user.env["VIRTUAL_ENV"] / "bin/python", "-Bc", FIRST_BATCH, env=env, cwd=project, **user.identity)
    worker = ["--tmpfs=/tmp:notmpcopyup", "--passwd=false", f"--volume={project}:/job:ro", "--workdir=/job"]
    assert podman.run(built.image, "python", "-c", FIRST_BATCH, options=worker, timeout=900).stdout == here


def test_a_snapshot_gives_the_same_batch_on_a_bare_python(user, debian_base, podman):
    project = user.home / "project"
    mends = ["--add-needed", "--add-file", "~/nltk_data", "--include", project, "--allow", "not-in-snapshot"]
    built = user(*REHEARSE, *mends, "--output", f"dir:{user.home}/packages", cwd=project, timeout=3600)
    print(built.stderr)
    env = {"HOME": user.home, "PATH": "/usr/bin:/bin"}
    here = run(user.env["VIRTUAL_ENV"] / "bin/python", "-Bc", FIRST_BATCH, env=env, cwd=project, **user.identity)
    # A job would add these mounts.
    snapshot = Path(built.report["snapshot"]["path"])
    placements = json.loads((snapshot / "cswbuild-snapshot.json").read_text())["placements"]
    mounts = [f"--volume={snapshot / path}:{place}:ro" for place, path in placements.items()]
    print(*mounts, sep="\n")
    # A worker has the submitter's uid, and NLTK reads no data that another account owns.
    options = ["--passwd=false", f"--user={snapshot.stat().st_uid}", *mounts]
    assert run_on_worker(podman, debian_base, built.report, FIRST_BATCH, options) == here.strip()
