"""The tutorial with its own `run.py` and the whole of cerebras_pytorch, whose streamer yields each job's batch.

    CSWBUILD_TEST_BIN=build/release/cswbuild scripts/pytest -s tests/trials/test_tutorial.py

It installs torch from the package index, and needs about 15 GB.
"""

import re

from rig.cluster import streamed_batch
from rig.manual import TUTORIAL, runnable
from rig.product import Cswbuild
from rig.tutorial import OFFLINE_PIP, STEP, Learner
from rig.venvs import Venv

# A site's cluster config would give the client these.
FOR_THE_STAND_IN = """
import os, yaml
read, more = yaml.safe_load, {"mgmt_address": os.environ["STAND_IN_ADDRESS"], "disable_version_check": True}
yaml.safe_load = lambda file: read(file) | more
"""


class TorchLearner(Learner):
    def serve(self, cluster, shell):
        """The streamer needs all that the job sends, so the job ends first."""
        cluster.hold.unlink()
        shell.wait(600)
        for execution in cluster.executions:
            tensors = {"input": ["float32", [2 if len(self.batches) == 1 else 4, 1]]}
            self.batches += streamed_batch(self.podman, execution, tensors, self.workers_image).values()


def test_the_tutorial_with_torch(public_path, podman, debian_base):
    cswbuild = Cswbuild(public_path / "home")
    venv = Venv.make(cswbuild.home / "venv")
    (client,) = re.findall(r"^pip install (cerebras_pytorch\S+)", TUTORIAL.path.read_text(), re.MULTILINE)
    venv.pip("install", client, "setuptools==80.9.0", timeout=1800)
    cswbuild.env |= OFFLINE_PIP
    learner = TorchLearner(cswbuild, venv, podman, debian_base)
    (script,) = TUTORIAL.blocks("python")
    (cswbuild.home / "run.py").write_text(FOR_THE_STAND_IN + script)
    for step in STEP.finditer(TUTORIAL.path.read_text()):
        status, output = learner.type(runnable(step["commands"]))
        print(step["commands"], output, sep="\n")
        assert re.findall(r"error\[.*", output) == re.findall(r"error\[.*", step["output"] or "")
        assert bool(status) == ("error[" in output)
    tuesday = [[3], [5], [5], [3]]
    assert learner.batches == [tuesday, tuesday[:2], tuesday]
