"""`analyze` on loaders whose cost is known, and on real PyTorch and `tf.data` ones. It needs two idle CPUs.

    scripts/pytest -s tests/trials/test_analyze.py

TRIAL_TORCH_VENV and TRIAL_TENSORFLOW_VENV name venvs for Debian's Python, which are mounted in a small image.
Without them, pip makes a venv, and it becomes the image. TRIAL_VENV_2_10 names one with the Model Zoo 2.10.
"""

import json
import os
import re
from pathlib import Path

import pytest

from rig.commands import PYTHON, run
from rig.model_zoo import GPT2_DATA, ModelZoo, gpt2_params
from rig.slurm import Slurm
from rig.wheels import make_wheel

KNOWN = """
import fcntl, time

def spend(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        pass

def scaling():
    while True:
        spend(0.02)
        yield [0] * 10

def sleeping():
    while True:
        time.sleep(0.05)
        yield [0] * 10

def locked():
    with open("lock", "w") as lock:
        while True:
            fcntl.flock(lock, fcntl.LOCK_EX)
            time.sleep(0.05)
            fcntl.flock(lock, fcntl.LOCK_UN)
            yield [0] * 10
"""

TORCH = """
import time, torch

class Images(torch.utils.data.Dataset):
    def __len__(self):
        return 16000

    def __getitem__(self, index):
        time.sleep(0.01)
        return torch.zeros(3, 8, 8), index

def make():
    return torch.utils.data.DataLoader(Images(), batch_size=16, num_workers=2)
"""

TENSORFLOW = """
import time, tensorflow as tf

def rows():
    for index in range(16000):
        if index % 16 == 0:
            time.sleep(0.08)
        yield index

def make():
    data = tf.data.Dataset.from_generator(rows, output_signature=tf.TensorSpec((), tf.int32))
    return data.map(lambda index: ({"image": tf.zeros((3, 8, 8))}, index)).batch(16).prefetch(2)
"""


# A data set that does not share itself out, and one that works only in the process that made it.
UNSHARED = """
import torch

class Stream(torch.utils.data.IterableDataset):
    def __iter__(self):
        return iter(range(1000))

class Rooted(list):
    def __getitem__(self, index):
        assert torch.utils.data.get_worker_info() is None
        return index

def stream():
    return torch.utils.data.DataLoader(Stream(), batch_size=4)

def rooted():
    return torch.utils.data.DataLoader(Rooted(range(1000)), batch_size=4)
"""

# Runs one of the Model Zoo's programs. In the place of training, it prints what it made of its words and params.
WITHOUT_TRAINING = """
import runpy, sys
from cerebras.modelzoo.trainer import utils, validate

def show(mode, params):
    [config] = validate.validate_trainer_params(params)
    trainer = utils.configure_trainer_from_config(config, mode)
    cluster, loader = trainer.backend.cluster_config, config.fit.train_dataloader.config
    print("taken:", cluster.num_workers_per_csx, loader.num_workers)

utils.run_trainer = show
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


@pytest.fixture
def analyze(cswbuild, sample_venv, podman):
    def call(code, function, *arguments, venv=sample_venv):
        (cswbuild.home / "subject.py").write_text(code)
        settings = ["--venv", venv, "--runtime", podman.as_runtime(), "--loader", f"subject:{function}", "--json"]
        result = cswbuild("analyze", "--no-slurm", *settings, *arguments, timeout=3600)
        print(result.stderr)
        return result.report

    return call


@pytest.mark.parametrize(("function", "rate"), [("scaling", 500), ("sleeping", 200)])
def test_a_known_cost_is_measured_and_more_tasks_are_recommended(analyze, function, rate):
    report = analyze(KNOWN, function)
    for each in report["measurements"]:
        assert each["samples_per_second"] == pytest.approx(rate * each["tasks"], rel=0.15)
    assert report["recommendation"]["tasks_per_node"] > 1


def test_one_task_is_recommended_behind_a_lock(analyze):
    report = analyze(KNOWN, "locked")
    for each in report["measurements"]:
        assert each["samples_per_second"] == pytest.approx(200, rel=0.15)
    assert (report["recommendation"]["tasks_per_node"], report["recommendation"]["cpus_per_task"]) == (1, 1)


def test_under_slurm_one_job_has_the_whole_node(cswbuild, sample_venv, podman):
    (cswbuild.home / "subject.py").write_text(KNOWN)
    settings = ["--venv", sample_venv, "--runtime", podman.as_runtime(), "--loader", "subject:sleeping"]
    with Slurm() as slurm:
        result = cswbuild("analyze", *settings, "--available-nodes=4", "--", "python", "-V", env=slurm.env)
        [job] = slurm("squeue", "--noheader", "--states=all", "--format=%i").split()
        assert slurm.finished(job)["ExitCode"] == "0:0"
    print(result.stderr, result.stdout)
    assert "--total-nodes=4 --tasks-per-node=2 --cpus-per-task=1" in result.stdout


@pytest.mark.parametrize(
    ("package", "variable", "code"),
    [("torch", "TRIAL_TORCH_VENV", TORCH), ("tensorflow-cpu", "TRIAL_TENSORFLOW_VENV", TENSORFLOW)],
    ids=["torch", "tensorflow"],
)
def test_a_real_loader(analyze, tmp_path, package, variable, code):
    if existing := os.environ.get(variable):
        [site] = Path(existing).resolve().glob("lib/*/site-packages")
        report = analyze(f"import sys\nsys.path.append({str(site)!r})\n{code}", "make", "--mount-dirs", site)
    else:
        run(PYTHON, "-m", "venv", tmp_path / "venv")
        run(tmp_path / "venv/bin/pip", "install", package, timeout=3600)
        report = analyze(code, "make", venv=tmp_path / "venv")
    for each in report["measurements"]:
        assert each["samples_per_batch"] == 16
        assert each["samples_per_second"] == pytest.approx(200 * each["tasks"], rel=0.25)


def test_the_model_zoo_takes_the_advice(cswbuild, podman, dead_host):
    venv, home = Path(os.environ["TRIAL_VENV_2_10"]), cswbuild.home
    run(venv / "bin/python", "-B", "-c", GPT2_DATA, home)
    params = gpt2_params(home)
    (home / "params.yaml").write_text(json.dumps(params))
    cswbuild.config.write_text("allow: [unmet-requirement]\ncpu-only: true\n")
    cswbuild.env["PATH"] = f"{venv}/bin:{cswbuild.env['PATH']}"
    job = ["fit", "params.yaml", "--target_device", "CSX", "--mgmt_address", dead_host]
    settings = ["--venv", venv, "--runtime", podman.as_runtime(), "--no-slurm", "--available-nodes=3"]
    said = cswbuild("analyze", *settings, "--", "cszoo", *job, timeout=3600).stdout
    print(said)
    assert re.search(r"^ +1 +2 +2 ", said, re.MULTILINE), "a task with two CPUs has two processes"

    def taken_by(*command):
        (home / "params.yaml").write_text(json.dumps(params))
        output = run(venv / "bin/python", "-B", "-c", WITHOUT_TRAINING, *command, cwd=home, timeout=600)
        return [int(word) for word in re.search(r"taken: (.*)", output)[1].split()]

    advice = {name: int(value) for name, value in re.findall(r"^  (\w+): (\d+) ", said, re.MULTILINE)}
    assert list(advice) == ["num_workers_per_csx", "num_workers"]
    params["trainer"]["fit"]["train_dataloader"]["num_workers"] = advice["num_workers"]
    script = ModelZoo.of(venv).source / "cerebras/modelzoo/models/nlp/gpt2/run.py"
    [option] = re.findall(r"`(--\S+)`", said)
    words = ["CSX", "--params", "params.yaml", "--mode", "train", "--mgmt_address", dead_host, option]
    assert taken_by(script, *words) == list(advice.values())

    section = params
    for key in re.search(r"under (\S+)", said)[1].split("."):
        section = section.setdefault(key, {})
    section["num_workers_per_csx"] = advice["num_workers_per_csx"]
    assert taken_by(venv / "bin/cszoo", *job) == list(advice.values())


@pytest.mark.parametrize("function", ["stream", "rooted"])
def test_num_workers_is_not_raised_where_that_would_do_harm(analyze, venv, tmp_path, function):
    venv.install(make_wheel(tmp_path, "cerebras_appliance", "2.10.0"))
    [site] = Path(os.environ["TRIAL_VENV_2_10"]).resolve().glob("lib/*/site-packages")
    code = f"import sys\nsys.path.append({str(site)!r})\n{UNSHARED}"
    report = analyze(code, function, "--mount-dirs", site, venv=venv)
    assert {each["num_workers"] for each in report["measurements"]} == {0}
    assert report["recommendation"]["num_workers_per_csx"] > 0
