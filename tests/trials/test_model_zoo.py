"""Real Model Zoo jobs, started as always, ask a stand-in cluster for workers, which get the packages of that moment.

    CSWBUILD_TEST_BIN=build/release/cswbuild scripts/pytest -s tests/trials/test_model_zoo.py

It edits these venvs and the Model Zoo 2.10, and undoes its edits:

- TRIAL_VENV_2_1: Python 3.8 with the requirements of the Model Zoo's Release_2.1.1, which is at TRIAL_MODELZOO_2_1.
- TRIAL_VENV_2_10: Python 3.11 with the Model Zoo 2.10 installed as editable, and its requirements. Those from GitHub
  need only be there to import: `lm_eval` and `bigcode_eval`.
"""

import gzip
import json
import os
import re
import tarfile
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import pytest

from rig.cluster import StandInCluster, live_batch, streamed_batch
from rig.commands import run
from rig.model_zoo import DATA, MODEL, PARAMS_2_10, TENSORS, ModelZoo, edited, run_batch_script
from rig.product import Cswbuild
from rig.snapshots import run_on_worker
from rig.venvs import Venv

PARAMS_2_1 = {
    "model": MODEL | {"mixed_precision": True},
    "train_input": DATA,
    "eval_input": DATA,
    "optimizer": {"optimizer_type": "SGD", "learning_rate": 0.001, "momentum": 0.0, "loss_scaling_factor": 1.0},
    "runconfig": {"max_steps": 1, "log_steps": 1, "checkpoint_steps": 0, "seed": 1},
}
STORAGE = "cerebras_pytorch/saver/storage.py"
CLOCK_CHECK = "if stat.st_mtime_ns > self._stat.st_mtime_ns:"
HAND_EDIT = "if False:  # The file server's clock differs from ours."


@pytest.fixture
def zoo(cswbuild):
    (cswbuild.home / "params.yaml").write_text(json.dumps(PARAMS_2_10))
    cswbuild.config.write_text("allow: [unmet-requirement]\n")
    return ModelZoo.of(os.environ["TRIAL_VENV_2_10"])


@contextmanager
def hooked(cswbuild, venv):
    cswbuild("hook", "install", "--venv", venv)
    try:
        yield
    finally:
        cswbuild("hook", "remove", "--venv", venv)


def submit(cswbuild, venv, command, **settings):
    """What the job asked of a cluster with no volume. The job itself fails, as the stand-in gives it no results."""
    cswbuild("debug-args", "debug_args.out", "--venv", venv)
    files = {file: file.read_bytes() for file in (cswbuild.home / "debug_args.out", cswbuild.home / "params.yaml")}
    started = time.monotonic()
    with StandInCluster(venv) as cluster, hooked(cswbuild, venv):
        options = ["--debug_args_path", "debug_args.out", "--mgmt_address", cluster.address, "--disable_version_check"]
        log = run_batch_script(cswbuild, venv, [*command, "--model_dir", "model", *options], settings)
    (cswbuild.home / f"{command[0]}.log").write_text(log)
    assert "UnaryRun" in cluster.calls, log[-5000:]
    assert {file: file.read_bytes() for file in files} == files
    (execution,) = cluster.executions
    print(f"\n{command[0]}: {time.monotonic() - started:.0f} s")
    print(f"images {execution.images}, mounts {execution.mounts}, Python paths {execution.python_paths}")
    assert "InitImageBuildJob" not in cluster.calls
    assert str(venv) not in execution.text
    return execution


def named_image(execution, repository):
    (image,) = execution.images
    assert re.fullmatch(re.escape(repository) + "@sha256:[0-9a-f]{64}", image)
    return image


def assert_edits_reach_no_worker(zoo, podman, executions, image=None):
    wanted = live_batch(zoo.venv, executions[0], TENSORS)
    for edit in (zoo.edited_code, zoo.edited_venv):
        with edit():
            assert live_batch(zoo.venv, executions[0], TENSORS) != wanted
    with zoo.edited_code(), zoo.edited_venv():
        assert live_batch(zoo.venv, executions[0], TENSORS) != wanted
        for execution in executions:
            assert streamed_batch(podman, execution, TENSORS, image) == wanted


def test_workers_stream_from_the_image_whatever_is_edited_later(cswbuild, repository, podman, zoo):
    executions = [submit(cswbuild, zoo.venv, command, CSWBUILD_REGISTRY=repository) for command in zoo.commands()]
    assert len({named_image(execution, repository) for execution in executions}) == 1
    assert [execution.python_paths for execution in executions] == [[], []]
    assert_edits_reach_no_worker(zoo, podman, executions)


def test_workers_stream_from_a_folder_whatever_is_edited_later(cswbuild, debian_base, podman, zoo, public_path):
    settings = {"CSWBUILD_OUTPUT": f"dir:{public_path}", "CSWBUILD_BASE": debian_base}
    executions = [submit(cswbuild, zoo.venv, command, **settings) for command in zoo.commands()]
    for execution in executions:
        assert not execution.images
        assert execution.python_paths
        assert all(Path(path).is_relative_to(public_path) for path in execution.python_paths)
    assert_edits_reach_no_worker(zoo, podman, executions, debian_base)


def test_three_commands_serve_a_user_with_nothing_set_up(public_path, debian_base, podman, zoo):
    """The venv and the Model Zoo must be readable by anybody. The hook is installed by their owner."""
    user = Cswbuild(public_path / "home")
    (user.home / "params.yaml").write_text(json.dumps(PARAMS_2_10))
    user.unprivileged()
    user.env = {name: user.env[name] for name in ("PATH", "HOME", "PIP_CONFIG_FILE", "CSWBUILD_OFFLINE")}
    run(user.program, "hook", "install", "--always", "--venv", zoo.venv)
    executions = []
    try:
        for command in zoo.commands():
            started = time.monotonic()
            with StandInCluster(zoo.venv, user.home) as cluster:
                options = ["--model_dir", "model", "--mgmt_address", cluster.address, "--disable_version_check"]
                log = run_batch_script(user, zoo.venv, [*command[:-4], *options], {})
            print(f"\n{command[0]}: {time.monotonic() - started:.0f} s\n{log[:6000]}")
            assert "UnaryRun" in cluster.calls, log[-5000:]
            executions += cluster.executions
    finally:
        run(user.program, "hook", "remove", "--venv", zoo.venv)
    for execution in executions:
        assert execution.mounts == [(str(user.home),) * 2]
        assert all(Path(path).is_relative_to(user.home) for path in execution.python_paths)
        assert str(zoo.venv) not in execution.text
    assert_edits_reach_no_worker(zoo, podman, executions, debian_base)
    report = {"mount_dirs": [user.home], "python_paths": executions[0].for_sidecar("python_path")}
    code = "import cerebras.pytorch.utils._app.cs_weight_app as app; print(app.__file__)"
    assert run_on_worker(podman, debian_base, report, code).startswith(str(user.home))


def fetch(image, kind, digest):
    host, _, name = image.partition("@")[0].partition("/")
    accept = {"Accept": "application/vnd.oci.image.manifest.v1+json"}
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    return opener.open(urllib.request.Request(f"http://{host}/v2/{name}/{kind}/{digest}", headers=accept))


def test_epccs_recipe_gives_the_job_an_image_with_the_hand_edit(cswbuild, repository):
    venv = Venv(Path(os.environ["TRIAL_VENV_2_1"]))
    script = Path(os.environ["TRIAL_MODELZOO_2_1"], "modelzoo/fc_mnist/pytorch/run.py")
    (cswbuild.home / "params.yaml").write_text(json.dumps(PARAMS_2_1))
    cswbuild.config.write_text(f"registry: {repository}\n")
    command = ["python", script, "CSX", "--params", "params.yaml", "--mode", "train", "--mount_dirs", cswbuild.home]
    with edited(venv.site / STORAGE, CLOCK_CHECK, HAND_EDIT):
        image = named_image(submit(cswbuild, venv, command), repository)
        wanted = (venv.site / STORAGE).read_bytes()
        built = cswbuild.build(venv)
    assert built.image == image
    assert STORAGE in built.packages["cerebras-pytorch"]["modified"]

    shipped = []
    for layer in built.report["layers"]:
        if "cerebras-pytorch" in layer["packages"]:
            with (
                fetch(image, "blobs", layer["digest"]) as blob,
                tarfile.open(fileobj=gzip.open(blob), mode="r|") as tar,
            ):
                shipped += [tar.extractfile(member).read() for member in tar if member.name.endswith(STORAGE)]
    assert shipped == [wanted]
    assert HAND_EDIT.encode() in wanted
