"""`analyze` on loaders whose cost is known, and on real PyTorch and `tf.data` ones. It needs two idle CPUs.

    scripts/pytest -s tests/trials/test_analyze.py

TRIAL_TORCH_VENV and TRIAL_TENSORFLOW_VENV name venvs for Debian's Python, which are mounted in a small image.
Without them, pip makes a venv, and it becomes the image.
"""

import os
from pathlib import Path

import pytest

from rig.commands import PYTHON, run
from rig.slurm import Slurm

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


@pytest.fixture
def analyze(cswbuild, sample_venv, podman):
    def call(code, function, *arguments, venv=sample_venv):
        (cswbuild.home / "subject.py").write_text(code)
        settings = ["--venv", venv, "--runtime", podman.as_runtime(), "--loader", f"subject:{function}", "--json"]
        result = cswbuild("analyze", *settings, *arguments, env={"SLURM_JOB_ID": "1"}, timeout=3600)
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
