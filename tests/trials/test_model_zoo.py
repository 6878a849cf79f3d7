"""A real Model Zoo job, started as always, pushes its venv and names that image to a stand-in for the cluster.

    CSWBUILD_TEST_BIN=build/release/cswbuild scripts/pytest -s tests/trials/test_model_zoo.py

It needs venvs that it may change, and leaves them as it found them:

- TRIAL_VENV_2_1: Python 3.8 with the requirements of the Model Zoo's Release_2.1.1, which is at TRIAL_MODELZOO_2_1.
- TRIAL_VENV_2_10: Python 3.11 with the Model Zoo 2.10 installed as editable, and its requirements. It needs `ping`.
"""

import gzip
import json
import os
import re
import shlex
import subprocess
import tarfile
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path

from rig.commands import run
from rig.venvs import Venv

MODEL = {"name": "fc_mnist", "depth": 1, "hidden_size": 8, "dropout": 0.0, "activation_fn": "relu"}
DATA = {"use_fake_data": True, "batch_size": 4, "shuffle": False, "drop_last_batch": True}
PARAMS_2_1 = {
    "model": MODEL | {"mixed_precision": True},
    "train_input": DATA,
    "eval_input": DATA,
    "optimizer": {"optimizer_type": "SGD", "learning_rate": 0.001, "momentum": 0.0, "loss_scaling_factor": 1.0},
    "runconfig": {"max_steps": 1, "log_steps": 1, "checkpoint_steps": 0, "seed": 1},
}
PARAMS_2_10 = {
    "trainer": {
        "init": {
            "model": MODEL,
            "optimizer": {"SGD": {"learning_rate": 0.001}},
            "loop": {"max_steps": 1},
            "logging": {"log_steps": 1},
        },
        "fit": {"train_dataloader": DATA | {"data_processor": "MNISTDataProcessor"}},
    }
}
STORAGE = "cerebras_pytorch/saver/storage.py"
CLOCK_CHECK = "if stat.st_mtime_ns > self._stat.st_mtime_ns:"
HAND_EDIT = "if False:  # The file server's clock differs from ours."


@contextmanager
def recording_cluster(venv):
    """Its address, and a list that has its calls once the block ends."""
    calls = []
    command = [venv.python, Path(__file__).with_name("recording_cluster.py")]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield f"127.0.0.1:{int(server.stdout.readline())}", calls
        finally:
            server.kill()
        calls.extend(map(json.loads, server.stdout))


@contextmanager
def edited(file, old, new):
    original = file.rename(file.parents[3] / "original")
    try:
        assert old in original.read_text()
        file.write_text(original.read_text().replace(old, new))
        yield
    finally:
        original.replace(file)


def submit(cswbuild, venv, repository, command, label):
    """Runs a batch script that activates the venv and starts a job. Returns the image that the cluster was told of."""
    home = cswbuild.home
    cswbuild.config.write_text(f"registry: {repository}\n")
    cswbuild("debug-args", "debug_args.out", "--venv", venv)
    flag_file = (home / "debug_args.out").read_text()
    env = {name: str(value) for name, value in cswbuild.env.items()}
    with recording_cluster(venv) as (address, calls):
        words = [*command, "--debug_args_path", "debug_args.out", "--model_dir", label, "--logging", "DEBUG"]
        words += ["--mgmt_address", address, "--disable_version_check", "--mount_dirs", home]
        activate = shlex.quote(f"{venv}/bin/activate")
        (home / "job.sh").write_text(f"#SBATCH --gres=cs:1\nsource {activate}\n{shlex.join(map(str, words))}\n")
        cswbuild("hook", "install", "--venv", venv)
        started = time.monotonic()
        try:
            job = subprocess.run(["bash", "job.sh"], env=env, cwd=home, capture_output=True, text=True, timeout=1800)
        finally:
            cswbuild("hook", "remove", "--venv", venv)
    log = job.stdout + job.stderr
    (home / f"{label}.log").write_text(log)
    # From 2.4 the client wants a cluster volume for the venv before it asks for a job, and the stand-in has none.
    wants_a_volume = "MissingVolumeError" in log
    assert wants_a_volume or "this is not a cluster" in log, log[-5000:]
    assert job.returncode != 0
    assert (home / "debug_args.out").read_text() == flag_file

    assert calls
    assert "InitImageBuildJob" not in [method for method, _ in calls]
    held = "\n".join(re.findall(r'^ *image: ".*"$', log, re.MULTILINE)) if wants_a_volume else calls[-1][1]
    [image] = set(re.findall(re.escape(repository) + "@sha256:[0-9a-f]{64}", held))
    assert re.search(r"skip_image_build: true", log)
    layers = manifest_of(image)["layers"]
    size = sum(layer["size"] for layer in layers) / 1e6
    print(f"\n{label}: {time.monotonic() - started:.0f} s, {len(layers)} layers, {size:.0f} MB, {image}")
    print(*re.findall(r"^done in.*", log, re.MULTILINE), [method for method, _ in calls])
    return image


def fetch(image, kind, digest):
    host, _, name = image.partition("@")[0].partition("/")
    accept = {"Accept": "application/vnd.oci.image.manifest.v1+json"}
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    return opener.open(urllib.request.Request(f"http://{host}/v2/{name}/{kind}/{digest}", headers=accept))


def manifest_of(image):
    with fetch(image, "manifests", image.partition("@")[2]) as answer:
        return json.load(answer)


def test_epccs_recipe_gives_the_job_an_image_with_the_hand_edit(cswbuild, repository):
    venv = Venv(Path(os.environ["TRIAL_VENV_2_1"]))
    script = Path(os.environ["TRIAL_MODELZOO_2_1"], "modelzoo/fc_mnist/pytorch/run.py")
    (cswbuild.home / "params.yaml").write_text(json.dumps(PARAMS_2_1))
    command = ["python", script, "CSX", "--params", "params.yaml", "--mode", "train"]
    with edited(venv.site / STORAGE, CLOCK_CHECK, HAND_EDIT):
        image = submit(cswbuild, venv, repository, command, "2.1.1")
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


def test_run_py_and_cszoo_of_the_newest_release_name_one_image(cswbuild, repository):
    venv = Venv(Path(os.environ["TRIAL_VENV_2_10"]))
    zoo = run(venv.python, "-B", "-c", "import cerebras.modelzoo as zoo; print(zoo.__path__[0])").strip()
    script = f"{zoo}/models/vision/fc_mnist/run.py"
    (cswbuild.home / "params.yaml").write_text(json.dumps(PARAMS_2_10))
    command = ["python", script, "CSX", "--params", "params.yaml", "--mode", "train"]
    image = submit(cswbuild, venv, repository, command, "2.10-run.py")
    assert (
        submit(cswbuild, venv, repository, ["cszoo", "fit", "params.yaml", "--target_device", "CSX"], "2.10-cszoo")
        == image
    )
