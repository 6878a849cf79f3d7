"""The tests of e2e/test_compatibility.py, on records that the released programs make now.

Only here does a release's cache know the venv's files and the `host` base, and its snapshot lie where it was written.
It needs a checkout that has the released commits, and Debian's `libtomlplusplus-dev` and `libcli11-dev` to compile
them, which takes some minutes the first time.

CSWBUILD_TEST_BIN=build/release/cswbuild scripts/pytest tests/trials/test_compatibility.py
"""

import pytest

from e2e.test_compatibility import *  # noqa: F403
from rig import released


@pytest.fixture(scope="module", params=list(released.COMMITS))
def release(request, tmp_path_factory, podman):
    return released.record(released.released_program(request.param), tmp_path_factory.mktemp("built"), podman)
