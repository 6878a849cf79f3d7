"""A thousand more combinations of environment, options and output than CI draws. It takes about a quarter of an hour.

CSWBUILD_TEST_BIN=build/release/cswbuild scripts/pytest -n auto tests/trials/test_combinations.py
"""

import pytest

from rig.combinations import check_combination, make_binaries


@pytest.fixture(scope="module")
def binaries(tmp_path_factory):
    return make_binaries(tmp_path_factory.mktemp("binaries"))


@pytest.mark.parametrize("seed", range(100, 1100))
def test_all_accounts_of_a_build_agree(cold_cswbuild, tmp_path, seed, binaries, repository):
    check_combination(cold_cswbuild, tmp_path, seed, binaries, repository)
