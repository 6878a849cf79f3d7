"""A Model Zoo job that needs a Hugging Face tokenizer is stopped, and its hint, followed once, mends it.

    CSWBUILD_TEST_BIN=build/release/cswbuild scripts/pytest -s tests/trials/test_tokenizer_job.py

Run it as root, which it gives up. It needs the hub, and TRIAL_VENV_2_10 as in test_model_zoo.py, readable by anybody.
"""

import json
import os
import re
import shutil
import time

import pytest

from rig.cluster import StandInCluster, live_batch, streamed_batch
from rig.commands import run
from rig.loaders.trial import programs_without_isolation
from rig.model_zoo import PARAMS_2_10, TENSORS, ModelZoo, edited, run_batch_script
from rig.product import Cswbuild

SEED = "torch.manual_seed(self.config.fake_data_seed)"
TOKENIZED_SEED = (
    "torch.manual_seed(sum(__import__('transformers').AutoTokenizer"
    ".from_pretrained('openai-community/gpt2')('a wafer').input_ids))"
)
NO_NAMESPACES = ["/usr/bin/bwrap", "--dev-bind", "/", "/", "--unshare-user", "--disable-userns"]
HUB_SETTINGS = ("HF_HUB_", "HF_ENDPOINT", "SSL_CERT_", "REQUESTS_CA_", "CURL_CA_")


@pytest.fixture
def zoo():
    return ModelZoo.of(os.environ["TRIAL_VENV_2_10"])


@pytest.fixture
def user(public_path):
    """Has bubblewrap, and no container runtime."""
    user = Cswbuild(public_path / "home")
    (user.home / "params.yaml").write_text(json.dumps(PARAMS_2_10))
    programs = programs_without_isolation(public_path / "programs")
    shutil.copy("/usr/bin/bwrap", programs)
    user.unprivileged()
    user.env = {name: user.env[name] for name in ("HOME", "PIP_CONFIG_FILE", "CSWBUILD_OFFLINE")} | {"PATH": programs}
    user.env |= {name: value for name, value in os.environ.items() if name.startswith(HUB_SETTINGS)}
    return user


def submit(user, zoo, under, settings):
    started = time.monotonic()
    with StandInCluster(zoo.venv, user.home) as cluster:
        options = ["--model_dir", "model", "--mgmt_address", cluster.address, "--disable_version_check"]
        log = run_batch_script(user, zoo.venv, [*under, *zoo.commands()[0][:-4], *options], settings)
    said = re.findall(r"^(?:cswbuild:|starting|(?:error|warning|note)\[|  hint:).*", log, re.MULTILINE)
    print(f"\n{time.monotonic() - started:.0f} s", *said, sep="\n")
    return log, cluster.executions, said


@pytest.mark.parametrize("has_namespaces", [True, False])
@pytest.mark.parametrize("form", ["snapshot", "image"])
def test_it_is_stopped_and_then_streams(user, zoo, repository, debian_base, podman, form, has_namespaces):
    under = [] if has_namespaces else NO_NAMESPACES
    settings = {"CSWBUILD_REGISTRY": repository} if form == "image" else {}
    run(user.program, "hook", "install", "--always", "--venv", zoo.venv)
    try:
        with edited(zoo.mnist / "data.py", SEED, TOKENIZED_SEED):
            log, executions, _ = submit(user, zoo, under, settings)
            assert not executions
            hint = re.search(r"error\[needs-network\].*\n  hint: .* or put (.*) in `", log)
            assert hint, log[-8000:]
            (user.home / ".config/cswbuild/config.yaml").write_text("\n".join(re.findall("`(.*?)`", hint[1])))

            log, executions, _ = submit(user, zoo, under, settings)
            assert (f"and in the {form} with bubblewrap" in log) == has_namespaces, log[-8000:]
            again, _, said = submit(user, zoo, under, settings)
            assert (len(said) <= 3, "rehearsed" in again) == (True, False)
            wanted = live_batch(zoo.venv, executions[0], TENSORS, HOME=user.home, HF_HUB_OFFLINE="1")
    finally:
        run(user.program, "hook", "remove", "--venv", zoo.venv)
    shutil.rmtree(user.home / ".cache/huggingface")
    assert streamed_batch(podman, executions[0], TENSORS, debian_base if form == "snapshot" else None) == wanted
