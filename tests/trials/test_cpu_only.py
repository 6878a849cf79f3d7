"""Real frameworks compute the same bytes in a `--cpu-only` image as in their venvs. Each venv takes several GB.

    CSWBUILD_TEST_BIN=build/release/cswbuild scripts/pytest -s tests/trials/test_cpu_only.py

TRIAL_FRAMEWORKS names a folder in which the venvs are kept, by the names below. `python3.8` must be on PATH.
"""

import os
from pathlib import Path

import pytest

from rig.commands import PYTHON, run

TORCH = """
import hashlib, torch
torch.manual_seed(0)
torch.set_num_threads(1)
model = torch.nn.Conv2d(1, 2, 3)
optimiser = torch.optim.AdamW(model.parameters())
for batch in torch.utils.data.DataLoader(torch.randn(8, 1, 9, 9), batch_size=4, num_workers=2, pin_memory=True):
    torch.linalg.svd(torch.fft.fft2(model(batch)).abs())[1].sum().backward()
    optimiser.step()
    print(hashlib.sha256(str([batch.tolist(), model.weight.tolist()]).encode()).hexdigest())
print(torch.cuda.is_available())
"""
TENSORFLOW = """
import tensorflow as tf
weights = tf.Variable([1.0, 2.0])
for batch in tf.data.Dataset.range(4, output_type=tf.float32).batch(2):
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(tf.sin(weights * batch))
    print(weights.assign_sub(tape.gradient(loss, weights)).numpy().tobytes().hex())
"""
JAX = """
import jax
print(jax.jit(jax.grad(lambda w: jax.numpy.sin(w @ w).sum()))(jax.numpy.eye(2)).tobytes().hex(), jax.default_backend())
"""
FRAMEWORKS = {
    "epcc": ("python3.8", "cerebras_pytorch==2.1.1", TORCH),
    "torch-2.4.0": (PYTHON, "torch==2.4.0", TORCH),
    "torch": (PYTHON, "torch", TORCH),
    "tensorflow": (PYTHON, "tensorflow[and-cuda]", TENSORFLOW),
    "jax": (PYTHON, "jax[cuda12]", JAX),
}


@pytest.mark.parametrize("name", FRAMEWORKS)
def test_the_same_bytes(cold_cswbuild, repository, podman, tmp_path, name):
    python, requirement, code = FRAMEWORKS[name]
    venv = Path(os.environ.get("TRIAL_FRAMEWORKS", tmp_path)) / name
    if not venv.exists():
        run(python, "-m", "venv", venv)
        run(venv / "bin/pip", "install", requirement, timeout=3600)
    built = cold_cswbuild.build(venv, "--cpu-only", "--registry", repository, timeout=3600)
    print(built.stderr)
    worker = {"options": ["--tmpfs=/tmp"], "timeout": 900}
    seen = podman.run(built.image, "python", "-c", code, **worker)
    assert seen.stdout == run(venv / "bin/python", "-Bc", code, timeout=900)
    assert podman.run(built.image, "python", "-m", "pip", "check", **worker).stdout == "No broken requirements found.\n"
