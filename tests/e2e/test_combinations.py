"""Where features meet: the files, RECORD, the inventory and the findings agree, warm and cold."""

import pytest

from rig.combinations import check_combination, make_binaries


@pytest.fixture(scope="module")
def binaries(tmp_path_factory):
    return make_binaries(tmp_path_factory.mktemp("binaries"))


@pytest.mark.parametrize("seed", range(12))
def test_all_accounts_of_a_build_agree(cold_cswbuild, tmp_path, seed, binaries, repository):
    check_combination(cold_cswbuild, tmp_path, seed, binaries, repository)
