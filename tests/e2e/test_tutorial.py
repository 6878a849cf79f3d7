"""The tutorial's commands print what it shows, and its workers yield the batches that it promises."""

import difflib

from rig.clients import TO_RUN, client_venv_at
from rig.manual import TUTORIAL, runnable
from rig.tutorial import OFFLINE_PIP, STEP, Learner, masked


def test_the_tutorial(cswbuild, podman, debian_base, tmp_path):
    venv = client_venv_at(cswbuild.home / "venv", [*TO_RUN, "setuptools==80.9.0"])
    cswbuild.env |= OFFLINE_PIP
    cswbuild.site_config.write_text("mute: [broken-requirement:cerebras-appliance]")  # The rig leaves h5py out.
    learner = Learner(cswbuild, venv, podman, debian_base)
    failures = []

    def with_real_output(step):
        status, output = learner.type(runnable(step["commands"]))
        if bool(status) != ("error[" in (step["output"] or "")):
            failures.append(f"exit status {status}:\n{step['commands']}{output}")
        if step["output"] is None or masked(output) == masked(step["output"]):
            return step[0]
        return f"```sh\n{step['commands']}```\n\n```text\n{output}```\n"

    shown = TUTORIAL.path.read_text()
    real = STEP.sub(with_real_output, shown)
    (tmp_path / "tutorial.md").write_text(real)
    changes = "".join(difflib.unified_diff(shown.splitlines(True), real.splitlines(True), "shown", "real"))
    advice = f"to show the real output: cp {tmp_path / 'tutorial.md'} {TUTORIAL.path}"
    assert not failures and not changes, "\n".join([*failures, changes, advice])
    tuesday = ["the", "quick", "brown", "fox"]
    assert learner.batches == [tuesday, tuesday[:2], tuesday]
    assert len(TUTORIAL.blocks("text")) == sum(step["output"] is not None for step in STEP.finditer(shown))
