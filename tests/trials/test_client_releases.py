"""Each release of the Cerebras client loads the debug args that a launch derives, with the image in the right field.

    CSWBUILD_TEST_BIN=build/release/cswbuild scripts/pytest tests/trials/test_client_releases.py

TRIAL_CLIENTS names a folder with a venv for each release, such as `2.1.1`; they are only read. Without it, pip makes
them, which needs `python3.8` and `python3.11` on PATH. docs/pre-step.md has the same table.
"""

import os
from pathlib import Path

import pytest

from rig.clients import IMPORTS, USERS_FILE, launch_job, pushed_image, write_with_client
from rig.commands import run
from rig.venvs import Venv

CONTAINER = ["task_spec_hints.worker.container_image"]
STREAMER = ["custom_streamer_image"]
SIDECARS = [f"{task}_sidecar.image" for task in ("worker", "weight", "activation", "swdriver")]

# The Python, the fields that the release's own build fills, and whether it runs without mounting the venv.
RELEASES = {
    "2.0.1": ("python3.8", CONTAINER, True),
    "2.1.1": ("python3.8", CONTAINER, True),
    "2.2.1": ("python3.8", STREAMER, True),
    "2.3.1": ("python3.8", STREAMER, True),
    "2.4.3": ("python3.8", STREAMER, False),
    "2.5.0": ("python3.8", SIDECARS[:2], False),
    "2.6.0": ("python3.11", SIDECARS[:3], False),
    "2.7.1": ("python3.11", SIDECARS[:3], False),
    "2.8.0": ("python3.11", SIDECARS[:3], False),
    "2.9.0": ("python3.11", SIDECARS, False),
    "2.10.0": ("python3.11", SIDECARS, False),
}

# The client counts on torch to bring these.
UNDECLARED = ["packaging", "typing_extensions"]

# Packing these would take most of the time, and has no bearing on debug args.
BULKY = ["grpcio", "grpcio-tools", "h5py", "hdf5plugin", "numpy", "pip", "setuptools"]

# The client's own image step, with a mock for the cluster. It raises if it refuses the debug args.
IMAGE_STEP = (
    IMPORTS
    + """
from unittest import mock

package = "cerebras.appliance" if name.startswith("cerebras.") else "cerebras_appliance"
module = importlib.import_module(package + ".appliance_manager")
manager = mock.MagicMock(_debug_args=client.get_debug_args(sys.argv[1]), _mgmt_client_args={})
with mock.patch.object(module, "ClusterManagementClient") as cluster:
    with module.ApplianceManager.build_worker_image(manager):
        pass
assert "init_image_build_job" not in str(cluster.mock_calls)
assert manager._debug_args == client.get_debug_args(sys.argv[1])
print("mounts" if manager.copy_user_venv.called else "leaves the mount to the debug args")
"""
)


@pytest.fixture(scope="module", params=RELEASES)
def release(request):
    return request.param


@pytest.fixture(scope="module")
def client_venv(release, tmp_path_factory):
    if given := os.environ.get("TRIAL_CLIENTS"):
        return Venv(Path(given).resolve() / release)
    path = tmp_path_factory.mktemp("client") / "venv"
    run(RELEASES[release][0], "-m", "venv", path)
    run(path / "bin/pip", "install", "--quiet", f"cerebras_appliance=={release}", *UNDECLARED, timeout=1800)
    return Venv(path)


def flattened(message, prefix=""):
    flat = {}
    for name, value in message.items():
        flat |= flattened(value, f"{prefix}{name}.") if isinstance(value, dict) else {prefix + name: value}
    return flat


@pytest.mark.parametrize("writer", ["user", "client"])
def test_the_job_holds_the_pushed_image(cswbuild, registry, release, client_venv, writer):
    _, fields, skips_mount = RELEASES[release]
    file = cswbuild.home / "debug_args.out"
    if writer == "user":
        file.write_text(USERS_FILE)
    else:
        write_with_client(client_venv, file)
    options = [f"--registry={registry.host}/clients/worker", "--allow=unmet-requirement"]
    options += [f"--exclude={name}" for name in BULKY]
    loaded = launch_job(cswbuild, client_venv, file, *options).report

    image = pushed_image(cswbuild)
    run("skopeo", "inspect", "--raw", "--tls-verify=false", f"docker://{image}")
    wanted = {f"debug_mgr.{field}": image for field in fields} | {"debug_usr.skip_image_build": True}
    if skips_mount:
        wanted["debug_usr.skip_user_venv_mount"] = True
    label, value = ("team", "café a") if writer == "user" else ("build_custom_worker", "false")
    assert flattened(loaded) == wanted | {f"debug_mgr.labels.{label}": value}

    (derived,) = cswbuild.home.glob("model/cswbuild/*/debug_args*")
    assert ("mounts" in run(client_venv.python, "-B", "-c", IMAGE_STEP, derived)) != skips_mount
