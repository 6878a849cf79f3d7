"""A small job of the real Model Zoo."""

import os
import shlex
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from rig.commands import run
from rig.venvs import Venv

MODEL = {"name": "fc_mnist", "depth": 1, "hidden_size": 8, "dropout": 0.0, "activation_fn": "relu"}
DATA = {"use_fake_data": True, "batch_size": 4, "shuffle": False, "drop_last_batch": True}
PARAMS_2_10 = {
    "trainer": {
        "init": {
            "model": MODEL,
            "optimizer": {"SGD": {"learning_rate": 0.001}},
            "loop": {"max_steps": 1},
            "logging": {"log_steps": 1},
        },
        "fit": {"train_dataloader": DATA | {"data_processor": "MNISTDataProcessor", "fake_data_seed": 1}},
    }
}
TENSORS = {"input_0": ["float16", [4, 1, 28, 28]], "input_1": ["int32", [4]]}

# A tiny GPT-2 with the loader of the Model Zoo's language models, which imports h5py, torchvision and transformers.
GPT2 = {"name": "gpt2", "hidden_size": 32, "num_hidden_layers": 1, "num_heads": 2, "filter_size": 64}
GPT2 |= {"vocab_size": 256, "max_position_embeddings": 16}
GPT2_TENSORS = {f"input_{name}": ["int32", [4, 16]] for name in ("input_ids", "attention_mask", "labels")}
# A program that writes its data in the folder that is its argument.
GPT2_DATA = """
import h5py, numpy, sys
with h5py.File(sys.argv[1] + "/0.h5", "w") as file:
    file["data"] = numpy.arange(64 * 3 * 16, dtype="int32").reshape(64, 3, 16) % 251
    file.attrs["n_examples"] = 64
"""


def gpt2_params(data):
    loader = {"data_processor": "GptHDF5MapDataProcessor", "data_dir": str(data), "batch_size": 4, "shuffle": False}
    return {"trainer": {"init": PARAMS_2_10["trainer"]["init"] | {"model": GPT2}, "fit": {"train_dataloader": loader}}}


@contextmanager
def edited(file, old, new):
    """In place, so that the edit would reach a hard link too."""
    original, stat = file.read_bytes(), file.stat()
    assert old.encode() in original
    try:
        file.write_bytes(original.replace(old.encode(), new.encode()))
        yield
    finally:
        file.write_bytes(original)
        os.utime(file, ns=(stat.st_atime_ns, stat.st_mtime_ns))


@dataclass
class ModelZoo:
    venv: Venv
    source: Path

    @classmethod
    def of(cls, path):
        """That which a venv has as an editable."""
        venv = Venv(Path(path).resolve())
        package = run(venv.python, "-B", "-c", "import cerebras.modelzoo as zoo; print(zoo.__path__[0])").strip()
        return cls(venv, Path(package).resolve().parents[1])

    @property
    def mnist(self):
        return self.source / "cerebras/modelzoo/models/vision/fc_mnist"

    def edited_code(self):
        return edited(self.mnist / "data.py", "(self.config.fake_data_seed)", "(self.config.fake_data_seed + 1)")

    def edited_venv(self):
        return edited(self.venv.site / "torch/random.py", "seed = int(seed)", "seed = int(seed) + 2")

    def commands(self):
        """Both ways to train, with the paths that the sites' guides give."""
        paths = ["--python_paths", self.source, "--mount_dirs", self.source.parent]
        return [
            ["python", self.mnist / "run.py", "CSX", "--params", "params.yaml", "--mode", "train", *paths],
            ["cszoo", "fit", "params.yaml", "--target_device", "CSX", *paths],
        ]


def run_batch_script(cswbuild, venv, command, settings):
    """All that it printed."""
    activate = shlex.quote(f"{venv}/bin/activate")
    (cswbuild.home / "job.sh").write_text(f"#SBATCH --gres=cs:1\nsource {activate}\n{shlex.join(map(str, command))}\n")
    env = {name: str(value) for name, value in (cswbuild.env | settings).items()}
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.run(
        ["bash", "job.sh"], env=env, cwd=cswbuild.home, timeout=1800, **streams, **cswbuild.identity
    ).stdout
