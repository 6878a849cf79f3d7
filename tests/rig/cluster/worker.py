"""Runs a job's input function in a container that has only what the job's request gives a worker."""

import json
from pathlib import Path

# dill, which the client imports, does not load without a folder for temporary files.
SCRATCH = "--tmpfs=/tmp:mode=1777"


def first_batch(podman, execution, image=None):
    """The batch as JSON data. `image` is for a request that names none."""
    assert execution.input, "the job sent no input function"
    return run_script(podman, execution, image, "deserializer.py", execution.input)


def run_script(podman, execution, image, script, arguments, options=()):
    """The last line that the script prints, as JSON. It goes on the command line, so that it needs no mount."""
    if image is None:
        assert len(execution.images) == 1, execution.images
        (image,) = execution.images
    options = [SCRATCH, *options]
    options += [f"--volume={host}:{inside}:ro" for host, inside in dict.fromkeys(execution.mounts)]
    if execution.python_paths:
        options.append("--env=PYTHONPATH=" + ":".join(execution.python_paths))
    code = Path(__file__).with_name(script).read_text()
    return json.loads(podman.run(image, "python", "-c", code, *arguments, options=options).stdout.splitlines()[-1])
