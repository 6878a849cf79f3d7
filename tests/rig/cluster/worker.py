"""Runs a job's input function in a container that has only what the job's request gives a worker."""

import json
from pathlib import Path

from rig.commands import run

# dill, which the client imports, does not load without a folder for temporary files.
SCRATCH = "--tmpfs=/tmp:mode=1777"


def first_batch(podman, execution, image=None):
    """The batch as JSON data. `image` is for a request that names none."""
    assert execution.input, "the job sent no input function"
    return run_script(podman, execution, image, "deserializer.py", execution.input)


def streamed_batch(podman, execution, tensors, image=None):
    """Like `first_batch`, from cerebras.pytorch's own streamer. `tensors` gives each name a numpy dtype and a shape."""
    arguments = streamer_arguments(execution, tensors)
    return run_script(podman, execution, image, "streamer.py", arguments, ["--tmpfs=/dev/shm:mode=1777"])


def live_batch(venv, execution, tensors, **variables):
    """What `streamed_batch` would be if the workers ran the venv as it is now."""
    env = {"PATH": f"{venv}/bin:/usr/bin:/bin", "PYTHONDONTWRITEBYTECODE": "1"} | {
        name: str(value) for name, value in variables.items()
    }
    script = Path(__file__).with_name("streamer.py")
    return json.loads(run("python", script, *streamer_arguments(execution, tensors), env=env))


def run_worker(podman, execution, image, code, *options, status=0):
    """As a worker of that request, which can write in the job's record folder and nowhere else."""
    (record,) = execution.report_folders
    record.chmod(0o777)
    options = [SCRATCH, f"--env=PYTHONPATH={':'.join(execution.whole_path)}", *options]
    options += [f"--volume={host}:{inside}:ro" for host, inside in dict.fromkeys(execution.mounts)]
    return podman.run(image, "python3", "-c", code, options=[*options, f"--volume={record}:{record}"], status=status)


def streamer_arguments(execution, tensors):
    assert execution.run, "the job sent no UnaryRun"
    return execution.run.hex(), json.dumps(execution.request["debug_args_json"]), json.dumps(tensors)


def run_script(podman, execution, image, script, arguments, options=()):
    """The last line that the script prints, as JSON. It goes on the command line, so that it needs no mount."""
    python = "python3" if image else "python"  # The client's commands say `python`, which the Debian base lacks.
    if image is None:
        assert len(execution.images) == 1, execution.images
        (image,) = execution.images
    options = [SCRATCH, *options]
    options += [f"--volume={host}:{inside}:ro" for host, inside in dict.fromkeys(execution.mounts)]
    if execution.whole_path:
        options.append("--env=PYTHONPATH=" + ":".join(execution.whole_path))
    code = Path(__file__).with_name(script).read_text()
    return json.loads(podman.run(image, python, "-c", code, *arguments, options=options).stdout.splitlines()[-1])
