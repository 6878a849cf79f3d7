"""A job and a rehearsal on Python 3.8, which the Cerebras client uses up to release 2.5."""

import shutil

import pytest

from rig.clients import TO_RUN_ON_3_8, client_venv_at
from rig.cluster import first_batch
from rig.conda import conda_python
from rig.jobs import FLAGGED, SUBMITTED, Submitter
from rig.product import settle
from rig.venvs import Venv
from rig.wheels import make_wheel

pytestmark = pytest.mark.conda

CORPUS = """
import os, subprocess, sys

def words():
    subprocess.run([sys.executable, "-c", "import ssl"], check=True)
    return open(os.path.expanduser("~/corpus/words")).read()
"""


def test_the_workers_yield_what_was_submitted(cswbuild, tmp_path, repository, podman):
    user = Submitter(cswbuild, client_venv_at(tmp_path / "venv", TO_RUN_ON_3_8, conda_python("3.8")), repository)
    user.install_hook()
    # Python 3.8 does not tell the hook a module's name.
    early = user.submit(*FLAGGED, "--python_paths", user.source, script=["-m", "run"])
    user.assert_only_the_image(early)
    assert "edits no longer reach" in early.stderr
    user.assert_only_the_image(user.submit("--label-in-code", script=["train.py"]))

    user.edit_both()
    assert first_batch(podman, early.executions[0]) == SUBMITTED


def test_a_rehearsal_names_what_the_loader_would_lack(cswbuild, tmp_path):
    venv = Venv.make(tmp_path / "venv", python=conda_python("3.8"))
    shutil.unpack_archive(make_wheel(tmp_path / "wheels", "corpus", files={"corpus.py": CORPUS}), venv.site, "zip")
    (cswbuild.home / "corpus").mkdir()
    (cswbuild.home / "corpus/words").write_text("the")
    (cswbuild.home / "loader.py").write_text("import corpus\n\ndef batches():\n    yield [corpus.words()]\n")
    settle()

    check = ["check", "--venv", venv, "--import", "all", "--loader", "loader:batches", "--runtime", "none", "--json"]
    errors = cswbuild(*check, status=3).findings(level="error")
    assert [(each["code"], each["package"]) for each in errors[:-1]] == [("missing-data", "corpus")]
    assert cswbuild(*check, "--add-file", "~/corpus").findings(level="warning") == []
