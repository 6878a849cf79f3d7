"""The search for credentials raises no false alarm on real venvs, and hardly slows a first build.

    CSWBUILD_TEST_BIN=build/release/cswbuild scripts/pytest -s tests/trials/test_credentials.py

TRIAL_VENVS names venvs, separated by colons; they are only read. Give those of the loader, media and cerebras-2.10
workloads, the last with the Model Zoo as an editable. TRIAL_BEFORE names a release build of a commit that has no such
search, to compare with. The timing needs an idle machine.
"""

import os
import shutil
import statistics
import time
from pathlib import Path

import pytest

VENVS = [Path(path) for path in os.environ["TRIAL_VENVS"].split(":")]
ROUNDS = 5


@pytest.mark.parametrize("venv", VENVS, ids=lambda path: path.name)
def test_no_false_alarm(cold_cswbuild, venv):
    checked = cold_cswbuild("check", "--venv", venv, "--json", status=None, timeout=3600)
    assert checked.status in (0, 3), checked.stderr
    assert checked.packages
    assert checked.findings("secret-left-out") + checked.findings("git-unanswered") == []


@pytest.mark.parametrize("venv", VENVS, ids=lambda path: path.name)
def test_a_first_build_is_under_3_percent_slower(cold_cswbuild, venv, tmp_path):
    cswbuild = cold_cswbuild
    errors = cswbuild("check", "--venv", venv, "--json", status=None, timeout=3600).findings(level="error")
    options = [f"--output=oci:{tmp_path}/image", *{f"--allow={error['code']}" for error in errors}]
    before, now = Path(os.environ["TRIAL_BEFORE"]).resolve(), cswbuild.program
    seconds = {before: [], now: []}
    for _ in range(ROUNDS):
        for program, times in seconds.items():
            shutil.rmtree(cswbuild.cache)
            cswbuild.program = program
            start = time.monotonic()
            cswbuild.build(venv, *options, timeout=3600)
            times.append(time.monotonic() - start)
            shutil.rmtree(tmp_path / "image")
    old, new = (statistics.median(times) for times in seconds.values())
    print(f"\n{venv.name}: {old:.2f} s before, {new:.2f} s now")
    assert new < old * 1.03
