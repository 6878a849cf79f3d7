"""A real job of the Model Zoo against the stand-in cluster, and a worker for it."""

import json
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from builders import Stage
from measure import Word, measure, plain_variables
from rig.cluster import Execution, StandInCluster
from rig.cluster.worker import streamer_arguments
from rig.commands import PYTHON, ROOT, run
from rig.model_zoo import GPT2_DATA, GPT2_TENSORS, ModelZoo, gpt2_params
from storage import LATENCY, Usage, mounted
from workloads import copy_venv, publish

LONGEST_JOB = 1800  # Seconds.


@dataclass
class Site:
    """All that a user has is in `folder`, which is the cluster's one volume."""

    stage: Stage
    folder: Path
    logs: Path
    original: Path  # The venv that was copied. It runs the stand-in cluster, which must not load the file server.

    @property
    def venv(self) -> Path:
        return self.folder / "venv"

    @property
    def zoo(self) -> Path:
        return self.folder / "modelzoo/src"

    @property
    def home(self) -> Path:
        return self.folder / "home"

    @property
    def variables(self) -> dict[str, str]:
        """Those of a shell in which the venv is active. pip's index is on loopback."""
        active = {"PATH": f"{self.venv}/bin:/usr/bin:/bin", "VIRTUAL_ENV": str(self.venv)}
        return plain_variables(self.home) | active | {"PIP_INDEX_URL": self.stage.index_url}

    def empty_home(self) -> None:
        run("rm", "-rf", self.home)
        self.home.mkdir()


@dataclass
class Job:
    usage: Usage  # From its start to its request for workers.
    execution: Execution
    log: str


def copy_site(stage: Stage, venv: Path, logs: Path) -> Site:
    site, project = Site(stage, stage.scratch / "site", logs, venv), ModelZoo.of(venv).source.parent
    (site.folder / "data").mkdir(parents=True)
    logs.mkdir(parents=True, exist_ok=True)
    run("cp", "--archive", project, site.zoo.parent)
    copy_venv(venv, site.venv, moved={project: site.zoo.parent})
    publish(site.venv, stage.index)
    run(site.venv / "bin/python", "-c", GPT2_DATA, site.folder / "data")
    (site.folder / "params.yaml").write_text(json.dumps(gpt2_params(site.folder / "data")))
    site.empty_home()
    return site


def job_command(site: Site, cluster: StandInCluster) -> list[Word]:
    """With the paths that the sites' guides give, since the workers of a job without cswbuild need them."""
    script = site.zoo / "cerebras/modelzoo/models/nlp/gpt2/run.py"
    training: list[Word] = ["--params", site.folder / "params.yaml", "--mode", "train", "--model_dir", "model"]
    paths: list[Word] = ["--python_paths", site.zoo, "--mount_dirs", site.folder]
    return ["python", script, "CSX", *training, *paths, "--mgmt_address", cluster.address, "--disable_version_check"]


@contextmanager
def running(command: list[Word], folder: Path, env: Mapping[str, str], log: Path) -> Iterator[subprocess.Popen[bytes]]:
    """Kills the command and its children at the end of the block."""
    with log.open("w") as file:
        streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": file, "stderr": file}
        process = subprocess.Popen(command, cwd=folder, env=env, start_new_session=True, **streams)
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def time_of_call(cluster: StandInCluster, method: str, job: subprocess.Popen[bytes], log: Path) -> float:
    deadline = time.monotonic() + LONGEST_JOB
    while (called := cluster.time_of(method)) is None:
        assert job.poll() is None, f"the job ended before its `{method}`:\n{log.read_text()[-4000:]}"
        assert time.monotonic() < deadline, f"the job hangs before its `{method}`; see {log}"
        time.sleep(0.2)
    return float(called)


def submit(site: Site, name: str, compile_seconds: int, latency: int | None, **settings: str) -> Job:
    """Ends the job once it has asked for workers and sent them its loader, which it does at once."""
    log = site.logs / f"{name}.log"
    with (
        StandInCluster(site.original, site.folder, compile_seconds=compile_seconds) as cluster,
        mounted(site.folder, latency) as requests,
    ):
        cluster.hold.touch()
        started = time.monotonic()
        with running(job_command(site, cluster), site.home, site.variables | settings, log) as job:
            usage = Usage(time_of_call(cluster, "InitExecuteJob", job, log) - started, requests())
            cluster.hold.unlink()
            time_of_call(cluster, "UnaryRun", job, log)
    return Job(usage, cluster.executions[0], log.read_text())


def worker_python(site: Site, execution: Execution, shared: str) -> list[Word]:
    """This machine's Python, which sees of the site only what the request mounts, and has only the request's path."""
    sandbox: list[Word] = ["bwrap", "--die-with-parent", "--unshare-pid", "--unshare-net", "--ro-bind", "/", "/"]
    sandbox += ["--dev-bind", "/dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp", "--tmpfs", site.folder]
    for host, inside in [*dict.fromkeys(execution.mounts), (shared, shared)]:
        sandbox += ["--bind", host, inside]
    variables = ["PATH=/usr/bin:/bin", "HOME=/tmp", "PYTHONPATH=" + ":".join(execution.whole_path)]
    return [*sandbox, "env", "--ignore-environment", *variables, PYTHON]


def start_worker(site: Site, execution: Execution) -> tuple[Usage, Any]:
    """What it takes to reach the first batch, and that batch."""
    driver: list[Word] = [site.original / "bin/python", "-B", Path(__file__).with_name("timed_worker.py")]
    with tempfile.TemporaryDirectory() as shared, mounted(site.folder, LATENCY) as requests:
        arguments = [shared, *streamer_arguments(execution, GPT2_TENSORS), *worker_python(site, execution, shared)]
        result = json.loads(measure("env", f"PYTHONPATH={ROOT}/tests", *driver, *arguments, home=Path(shared)).stdout)
        return Usage(result["seconds"], requests()), result["batch"]


def shipped_text(python_paths: list[str], package: str, file: str) -> str:
    """A file of the package that a Python with these paths would import."""
    code = "import importlib.util, sys; print(*importlib.util.find_spec(sys.argv[1]).submodule_search_locations)"
    folder = run(PYTHON, "-B", "-c", code, package, env={"PYTHONPATH": ":".join(python_paths)}).strip()
    return Path(folder, file).read_text()
