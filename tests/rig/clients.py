"""Real releases of the Cerebras client, and a job that reports the debug args that its client loads."""

import json

from rig.commands import run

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


def launch_job(cswbuild, venv, debug_args, *options, **settings):
    """The result of a launch, whose `report` is what the client's `get_debug_args` gave the job."""
    script = cswbuild.home / "run.py"
    script.write_text(JOB)
    job = [venv.python, "-B", script, "CSX", "--mode", "train", "--model_dir", "model", "--debug_args_path", debug_args]
    return cswbuild("launch", "--venv", venv, *options, "--", *job, **settings)


def write_with_client(venv, file):
    run(venv.python, "-B", "-c", WRITER, file)


def pushed_image(cswbuild):
    (record,) = cswbuild.home.glob("model/cswbuild/*/image.json")
    return json.loads(record.read_text())["image"]
