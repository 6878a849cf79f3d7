"""2,000 random changes to a venv, with a warm and a cold build after each. It takes half an hour or more.

CSWBUILD_TEST_BIN=build/release/cswbuild scripts/pytest -s tests/trials/test_churn.py
"""

import pytest

from rig.churn import Churn


@pytest.mark.parametrize("seed", range(1, 11))
def test_warm_and_cold_builds_agree(cold_cswbuild, tmp_path, seed):
    tally = Churn(cold_cswbuild, tmp_path, seed).run(200)
    print(dict(tally))
    assert tally["agreed"] >= 200
