"""A user who submits jobs to the stand-in cluster, with a real client."""

import json
import shutil
import subprocess
import time
from contextlib import contextmanager

from rig.cluster import JOB, StandInCluster
from rig.commands import ROOT
from rig.product import Result, settle
from rig.venvs import plain_editable
from rig.wheels import make_wheel

FIELD = "debug_usr { build_custom_worker: true }\n"
LABEL = 'debug_mgr { labels { key: "build_custom_worker" value: "true" } }\n'
FLAGGED = ("--debug_args_path", "field.txt")
SUBMITTED = ["the venv as submitted", "the editable as submitted"]
RELEASED_HOOKS = {"0.1": "cswbuild_hook.pth", "0.2": "cswbuild_hook-0.2.pth"}
WAIT_FOR_PACKAGES = "__import__('sys').modules['cswbuild_job.link'].status_of_pre_step()"  # A line for a job's script.
LOADER = """
import tokens

WORD = "the editable as submitted"


def batches():
    return [[tokens.WORD, WORD]]
"""


class WaitingJob:
    def __init__(self, log):
        self.log = log
        self.execution = None

    @property
    def said(self):
        """Its standard error so far."""
        return self.log.read_text()

    def wait_until(self, condition):
        deadline = time.monotonic() + 120
        while not condition():
            assert time.monotonic() < deadline, self.said
            time.sleep(0.02)


class Submitter:
    """Adds a package and an editable to `venv`. The job's batch has a word from each.

    A rehearsal takes seconds, so a job has none unless it `rehearses`.
    """

    def __init__(self, cswbuild, venv, repository=None, rehearses=False):
        cswbuild.env |= {} if rehearses else {"CSWBUILD_REHEARSE": "0"}
        self.cswbuild, self.venv, self.home = cswbuild, venv, cswbuild.home
        self.cluster_version = ""  # The stand-in's own, unless a test upgrades it.
        self.source = self.home / "project/src"
        (self.source / "zoo").mkdir(parents=True)
        (self.source / "zoo/loader.py").write_text(LOADER)
        plain_editable(venv, self.source)
        wheel = make_wheel(self.home / "wheels", "tokens", files={"tokens.py": f"WORD = {SUBMITTED[0]!r}\n"})
        shutil.unpack_archive(wheel, venv.site, "zip")
        for name in ("run.py", "train.py"):
            shutil.copy(JOB, self.home / name)
        (self.home / "field.txt").write_text(FIELD)
        (self.home / "label.txt").write_text(LABEL)
        if repository:
            cswbuild.config.write_text(f"registry: {repository}\nbase: host\n")

    def install_hook(self, *options):
        self.cswbuild("hook", "install", "--venv", self.venv, *options)

    def install_released_hook(self, release="0.1", program=None):
        """Writes the hook as that release did, naming `program` or else the one under test."""
        text = (ROOT / "tests/released" / RELEASED_HOOKS[release]).read_text()
        text = text.replace("/usr/local/bin/cswbuild", str(program or self.cswbuild.program))
        (self.venv.site / "cswbuild_hook.pth").write_text(text)

    def launch(self, *options):
        """What to put in front of a job."""
        return [self.cswbuild.program, "launch", *options, "--"]

    def command_for(self, cluster, arguments, under=(), script=("run.py",), env=None):
        """A job's words and variables."""
        words = [*under, self.venv.python, *script, "CSX", "--mgmt_address", cluster.address, *arguments]
        words += ["--input", "zoo.loader:batches"]
        variables = self.cswbuild.env | {"PATH": f"{cluster.programs}:/usr/bin:/bin"} | (env or {})
        return words, {name: str(value) for name, value in variables.items()}

    def submit(self, *arguments, under=(), script=("run.py",), env=None, volume=None, for_venvs=False, status=0):
        """The job's result, which has the cluster's `executions` and `calls` too."""
        settle()
        with StandInCluster(self.venv, volume, for_venvs, self.cluster_version) as cluster:
            words, variables = self.command_for(cluster, arguments, under, script, env)
            done = subprocess.run(words, env=variables, cwd=self.home, capture_output=True, text=True, timeout=300)
        assert status in (None, done.returncode), done.stdout + done.stderr
        result = Result(done.returncode, done.stdout, done.stderr)
        result.executions, result.calls = cluster.executions, cluster.calls
        return result

    @contextmanager
    def waiting_job(self, *arguments, volume=None, env=None):
        """A job that has asked for workers. It waits for them until the block ends, and then runs to its end."""
        settle()
        with StandInCluster(self.venv, volume, version=self.cluster_version) as cluster:
            cluster.hold.touch()
            words, variables = self.command_for(cluster, arguments, env=env)
            job = WaitingJob(self.home / "job.log")
            with job.log.open("w") as log, subprocess.Popen(words, env=variables, cwd=self.home, stderr=log) as process:
                try:
                    job.wait_until(lambda: cluster.executions or process.poll() is not None)
                    assert cluster.executions, job.said
                    (job.execution,) = cluster.executions
                    yield job
                    cluster.hold.unlink()
                    assert process.wait(300) == 0, job.said
                finally:
                    process.kill()

    def record_folder(self):
        """That of the latest launch."""
        return max(self.home.glob("*/cswbuild/*/image.json"), key=lambda file: file.stat().st_mtime).parent

    def record(self):
        return json.loads((self.record_folder() / "image.json").read_text())

    def assert_asks_for_reports(self, result):
        """No worker runs, so the job must also say once that it has had none."""
        for execution in result.executions:
            assert [folder.resolve() for folder in execution.report_folders] == [self.record_folder()]
        assert result.stderr.count("cswbuild: what the workers ran is unconfirmed") == 1, result.stderr

    def edit_both(self):
        self.venv.edit("tokens.py", "as submitted", "edited later")
        (self.source / "zoo/loader.py").write_text(LOADER.replace("as submitted", "edited later"))

    def assert_only_a_snapshot(self, result, folder, mounts):
        """Each request has a snapshot in `folder` on its path, and just these `mounts`, each once."""
        snapshot = self.record()["snapshot"]
        assert snapshot.startswith(f"{folder}/"), snapshot
        assert result.executions
        for execution in result.executions:
            assert execution.python_paths
            assert all(path.startswith(f"{snapshot}/") for path in execution.python_paths), execution.python_paths
            assert sorted(execution.mounts) == sorted((str(mount), str(mount)) for mount in mounts), execution.mounts
            assert not execution.images
        self.assert_asks_for_reports(result)
        assert "InitImageBuildJob" not in result.calls
        assert result.stderr.count(f"cswbuild: the workers will run `{snapshot}`, with no mount of the venv\n") == 1

    def assert_only_the_image(self, result, asks_for_reports=True):
        """The adapter of release 0.2 does not ask."""
        image = self.record()["image"]
        assert result.executions
        assert "InitImageBuildJob" not in result.calls
        for execution in result.executions:
            assert execution.images == {image}
            assert str(self.venv) not in execution.text
            assert str(self.source) not in execution.text
        if asks_for_reports:
            self.assert_asks_for_reports(result)
        assert result.stderr.count(f"cswbuild: the workers will run `{image}`, with no mount of the venv\n") == 1
