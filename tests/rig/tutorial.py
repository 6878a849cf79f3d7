"""Follows docs/tutorial.md, with the real client, the stand-in cluster and a container for each job's worker."""

import json
import re
import subprocess
import time

from rig.cluster import JOB, StandInCluster
from rig.cluster.worker import run_worker
from rig.product import TIMEOUT, settle

# A block of commands, and the block of output right after it, if there is one.
STEP = re.compile(r"^```sh\n(?P<commands>.*?)^```\n(?:\n```text\n(?P<output>.*?)^```\n)?", re.MULTILINE | re.DOTALL)

# Makes the rig's job stand for the page's `run.py`, which needs torch: tests/trials/test_tutorial.py runs that one. The
# client's log is turned off, since it is about the stand-in.
START_OF_RUN_PY = """
import logging, os, sys, words

def loader():
    return words.batches()

logging.disable()
sys.argv += ["--mgmt_address", os.environ["STAND_IN_ADDRESS"], "--input", "__main__:loader"]
"""

# pip reads the first variable backwards: 0 builds the editable with the venv's own setuptools, and so with no index.
OFFLINE_PIP = {"PIP_NO_BUILD_ISOLATION": "0", "PIP_NO_INDEX": "1", "PIP_DISABLE_PIP_VERSION_CHECK": "1"}

WORKER = "import json, words; print(json.dumps(words.batches()[0]))"

MASKS = {
    r"\d{8}T\d{6}Z|(\w{3} )?\d{4}-\d\d-\d\d[ T][\d:]+Z?": "DATE",
    r"\b[0-9a-f]{8,}\b": "DIGEST",
    r"\b[\d.]+ ([kMG]?B|m?s)\b": "AMOUNT",
    r"\b\d[\d,]{2,} files\b": "MANY files",
    r"\b(Python 3\.\d+)\.\d+": r"\1",
}


def masked(output):
    """Without what differs from one run to the next."""
    for pattern, mask in MASKS.items():
        output = re.sub(pattern, mask, output)
    return output


class Learner:
    """Types one block after another into a shell. `batches` has the first batch of each job that got a worker."""

    def __init__(self, cswbuild, venv, podman, workers_image):
        self.cswbuild, self.venv, self.podman, self.workers_image = cswbuild, venv, podman, workers_image
        self.home = cswbuild.home
        self.batches = []
        self.state = self.home.parent / "variables.sh"
        self.state.touch()
        (self.home / "run.py").write_text(START_OF_RUN_PY + JOB.read_text())
        (self.home / "bin").mkdir()
        (self.home / "bin/cswbuild").symlink_to(cswbuild.program)

    def type(self, commands):
        """Their exit status, and what they printed, as it would be in `/home/me`."""
        settle()
        if "run.py" in commands:
            with StandInCluster(self.venv, self.home) as cluster:
                status, output = self.run_shell(commands, cluster)
        else:
            status, output = self.run_shell(commands)
        output = output.replace(str(self.cswbuild.program), "/home/me/venv/bin/cswbuild")
        return status, output.replace(str(self.home), "/home/me")

    def run_shell(self, commands, cluster=None):
        script = f"source {self.state}; trap 'export -p >{self.state}' EXIT\n"
        if cluster:
            cluster.hold.touch()
            script += f"export STAND_IN_ADDRESS={cluster.address}\n"
        variables = {name: str(value) for name, value in self.cswbuild.env.items()}
        variables["PATH"] = f"{self.home}/bin:/usr/bin:/bin"
        log = self.state.with_name("output.txt")
        with log.open("w") as file:
            streams = {"stdin": subprocess.DEVNULL, "stdout": file, "stderr": file}
            with subprocess.Popen(["bash", "-ec", script + commands], env=variables, cwd=self.home, **streams) as shell:
                try:
                    if cluster:
                        self.serve(cluster, shell)
                    return shell.wait(TIMEOUT), log.read_text()
                finally:
                    shell.kill()

    def serve(self, cluster, shell):
        """The job is kept waiting until its worker has reported, as a real job outlasts the start of its workers."""
        deadline = time.monotonic() + TIMEOUT
        while not cluster.executions and shell.poll() is None:
            assert time.monotonic() < deadline
            time.sleep(0.05)
        for execution in cluster.executions:
            self.batches.append(json.loads(run_worker(self.podman, execution, self.workers_image, WORKER).stdout))
        cluster.hold.unlink()
