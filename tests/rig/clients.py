"""Real releases of the Cerebras client, and a job that reports the debug args that its client loads."""

import fcntl
import hashlib
import json
import shutil

from rig.commands import PYTHON, RIG_CACHE, run
from rig.venvs import Venv

# Enough of the newest client to load debug args, and enough to ask a cluster for a job.
TO_LOAD = ["cerebras_appliance==2.10.0", "grpcio==1.51.1", "protobuf==4.21.12", "psutil==7.1.3", "PyYAML==6.0.2"]
TO_RUN = [*TO_LOAD, "dill==0.3.8", "grpcio-tools==1.51.1", "numpy==1.25.0", "packaging==25.0", "PyJWT==2.10.1"]
TO_RUN += ["tblib==3.0.0", "tqdm==4.66.5", "typing_extensions==4.15.0", "pip==25.2"]

# The newest client for Python 3.8, with enough to ask a cluster for a job.
TO_RUN_ON_3_8 = [
    "cerebras_appliance==2.5.0",
    "grpcio==1.47.0",
    "grpcio-tools==1.47.0",
    "protobuf==3.15.6",
    "six==1.17.0",
]
TO_RUN_ON_3_8 += ["dill==0.3.8", "numpy==1.24.4", "packaging==25.0", "psutil==7.1.3", "PyJWT==2.9.0", "PyYAML==6.0.2"]
TO_RUN_ON_3_8 += ["tblib==1.7.0", "tqdm==4.66.5", "typing_extensions==4.13.2", "pip==25.0.1"]

# The Python of these scripts may be 3.8.
IMPORTS = """
import importlib, json, sys

for name in ("cerebras.appliance.utils.debug_args", "cerebras.appliance.run_utils", "cerebras_appliance.run_utils"):
    try:
        client = importlib.import_module(name)
        break
    except ModuleNotFoundError as error:
        if not name.startswith(error.name):
            raise
"""

JOB = (
    IMPORTS
    + """
import argparse
from google.protobuf.json_format import MessageToDict

parser = argparse.ArgumentParser()
parser.add_argument("--debug_args_path")
debug_args = client.get_debug_args(parser.parse_known_args()[0].debug_args_path)
print(json.dumps(MessageToDict(debug_args, preserving_proto_field_name=True)))
"""
)

WRITER = (
    IMPORTS
    + """
debug_args = client.get_debug_args(None)
assert not hasattr(debug_args.debug_usr, "build_custom_worker")
debug_args.debug_mgr.labels["build_custom_worker"] = "true"
client.write_debug_args(debug_args, sys.argv[1])
"""
)

USERS_FILE = """\
# Grown by appending, over several releases.
debug_usr { build_custom_worker: true }
debug_mgr < labels { key: 'team' value: "caf\\303\\251 " 'a' } >
debug_usr { skip_image_build: f, no_such_field: [1, 2] }
"""


def client_venv_at(path, pins, python=PYTHON):
    """A venv with the real client. pip installs each set of pins once."""
    kept = RIG_CACHE / f"client-{hashlib.sha256(repr(pins).encode()).hexdigest()[:12]}"
    with (RIG_CACHE / "client.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not kept.with_suffix(".done").exists():
            shutil.rmtree(kept, ignore_errors=True)
            venv = Venv.make(kept, python=python)
            if python == PYTHON:
                venv.pip("install", "--no-deps", *pins)
            else:  # The rig's pip does not run on 3.8, so that Python's own installs them.
                run(python, "-m", "pip", "--python", venv.python, "install", "--no-deps", *pins)
            kept.with_suffix(".done").touch()
    return Venv(kept).copy(path)


def launch_job(cswbuild, venv, debug_args, *options, **settings):
    """The result of a launch, whose `report` is what the client's `get_debug_args` gave the job.

    Behind a wrapper, the job gets the derived copy of its debug args.
    """
    script = cswbuild.home / "run.py"
    script.write_text(JOB)
    job = [venv.python, "-B", script, "CSX", "--mode", "train", "--model_dir", "model", "--debug_args_path", debug_args]
    return cswbuild("launch", "--venv", venv, *options, "--", "env", *job, **settings)


def write_with_client(venv, file):
    run(venv.python, "-B", "-c", WRITER, file)


def pushed_image(cswbuild):
    (record,) = cswbuild.home.glob("model/cswbuild/*/image.json")
    return json.loads(record.read_text())["image"]
