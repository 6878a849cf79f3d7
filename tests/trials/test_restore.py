"""A colleague runs Tuesday's Model Zoo job again from its model folder, after its venv and the Model Zoo are deleted.

    sudo TRIAL_VENV_2_10=... CSWBUILD_TEST_BIN=build/release/cswbuild scripts/pytest -s tests/trials/test_restore.py

TRIAL_VENV_2_10 is as in test_model_zoo.py, and is copied. With GPU wheels in it, the trial needs about 30 GB.
It compiles release 0.2, which needs what test_compatibility.py names.
"""

import json
import os
import shutil
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

from rig.cluster import StandInCluster, live_batch, streamed_batch
from rig.commands import run
from rig.model_zoo import PARAMS_2_10, TENSORS, ModelZoo, run_batch_script
from rig.product import Cswbuild, program
from rig.released import released_program
from rig.venvs import Venv

FORMS = ["snapshot", "image", "snapshot-of-0.2", "image-of-0.2"]
FIT = ["cszoo", "fit", "params.yaml", "--target_device", "CSX", "--disable_version_check"]


@dataclass
class Tuesday:
    home: Path  # It has a model folder for each form.
    batch: object
    commit: str


def submit(user, venv, model_folder, volume, *options, **settings):
    (user.home / "params.yaml").write_text(json.dumps(PARAMS_2_10))
    started = time.monotonic()
    with StandInCluster(venv, volume) as cluster:
        command = [*FIT, "--model_dir", model_folder, "--mgmt_address", cluster.address, *options]
        log = run_batch_script(user, venv, command, settings)
    assert "UnaryRun" in cluster.calls, log[-5000:]
    print(f"\njob {model_folder}: {time.monotonic() - started:.0f} s")
    print("\n".join(line for line in log.splitlines() if line.startswith(("cswbuild", "warning[", "note[", "error["))))
    (execution,) = cluster.executions
    assert str(venv) not in execution.text
    return execution


def copy_with_its_model_zoo(original, folder):
    checkout = original.source.parent
    shutil.copytree(checkout, folder / "modelzoo", symlinks=True)
    venv = original.venv.copy(folder / "venv")
    pointers = ["*.pth", "*.egg-link", "__editable__*.py", "cerebras_modelzoo-*/direct_url.json"]
    for pointer in [file for pattern in pointers for file in venv.site.glob(pattern)]:
        pointer.write_text(pointer.read_text().replace(str(checkout), str(folder / "modelzoo")))
    zoo = ModelZoo.of(venv)
    assert zoo.source.is_relative_to(folder)
    return zoo


@pytest.fixture(scope="module")
def tuesday(registry):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        owner = Cswbuild(Path(folder, "owner"))
        zoo = copy_with_its_model_zoo(ModelZoo.of(os.environ["TRIAL_VENV_2_10"]), Path(folder, "gone"))
        owner.config.write_text("allow: [unmet-requirement]\n")
        with zoo.edited_code(), zoo.edited_venv():
            for form in FORMS:
                owner.program = released_program("0.2") if form.endswith("0.2") else program()
                settings = {"CSWBUILD_REGISTRY": registry.new_repository(), "CSWBUILD_BASE": "host"}
                if form.startswith("snapshot"):
                    settings = {"CSWBUILD_OUTPUT": f"dir:{owner.home}/{form}-packages", "CSWBUILD_CPU_ONLY": "1"}
                owner("hook", "install", "--venv", zoo.venv)
                owner("debug-args", "on.out", "--venv", zoo.venv)
                execution = submit(owner, zoo.venv, form, owner.home, "--debug_args_path", "on.out", **settings)
            batch = live_batch(zoo.venv, execution, TENSORS)
        assert live_batch(zoo.venv, execution, TENSORS) != batch
        commit = run("git", "-C", zoo.source, "rev-parse", "HEAD").strip()
        shutil.rmtree(Path(folder, "gone"))
        shutil.rmtree(owner.cache)
        yield Tuesday(owner.home, batch, commit)


@pytest.mark.parametrize("form", FORMS)
def test_its_worker_yields_tuesdays_batch(tuesday, form, public_path, podman, debian_base):
    colleague = Cswbuild(public_path / "colleague").unprivileged()
    colleague.env = {name: colleague.env[name] for name in ("PATH", "HOME", "PIP_CONFIG_FILE", "CSWBUILD_OFFLINE")}
    restored = colleague("restore", tuesday.home / form, "old")
    print(f"\n{restored.stderr}")
    assert (tuesday.commit[:12] in restored.stderr) == (not form.endswith("0.2"))
    assert ("did not record" in restored.stderr) == (form == "snapshot-of-0.2")

    old = Venv(colleague.home / "old")
    colleague("hook", "install", "--always", "--venv", old)
    execution = submit(colleague, old, "again", colleague.home)
    assert streamed_batch(podman, execution, TENSORS, debian_base) == tuesday.batch
    started = time.monotonic()
    compared = colleague("diff", "--patch", "--json", tuesday.home / form, "again").report
    print(f"diff --patch: {time.monotonic() - started:.1f} s")
    assert (compared["patched"], compared["not_patched"]) == ([], [])
