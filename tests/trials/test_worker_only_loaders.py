"""Thirty loaders that fail only on a worker are named, and fifteen that only look suspect are not stopped.

    CSWBUILD_TEST_BIN=build/release/cswbuild scripts/pytest -n 2 tests/trials/test_worker_only_loaders.py

Each is the loader of a job with no options, under each kind of isolation. CI runs some of them.
"""

import pytest

from rig.loaders import FAILING, WORKING
from rig.loaders.trial import ISOLATIONS, is_named, is_stopped, programs_without_isolation, submit_case


@pytest.fixture(params=ISOLATIONS)
def submit(request, cswbuild, tmp_path):
    env = {"PATH": "/usr/bin:/bin"}
    if request.param != "bubblewrap":
        env["PATH"] = str(programs_without_isolation(tmp_path / "programs"))
    if request.param == "podman":
        env["CSWBUILD_RUNTIME"] = request.getfixturevalue("podman").as_runtime()
    return lambda case: submit_case(case, cswbuild, tmp_path, env)


@pytest.mark.parametrize("case", FAILING, ids=lambda case: case.name)
def test_it_is_named(submit, case):
    result = submit(case)
    print(result.stderr)
    assert is_named(case, result), result.stderr
    assert not (case.mended and is_stopped(result)), result.stderr


@pytest.mark.parametrize("case", WORKING, ids=lambda case: case.name)
def test_it_is_not_stopped(submit, case):
    result = submit(case)
    print(result.stderr)
    assert not is_stopped(result), result.stderr
    assert "the job's loader `zoo.loader:batches` on this machine" in result.stderr
