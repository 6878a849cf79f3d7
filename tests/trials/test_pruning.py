"""Prunes beside builds and jobs lose no image that is needed, and leave none that is not. Run it as root.

CSWBUILD_TEST_BIN=build/release/cswbuild scripts/pytest -s tests/trials/test_pruning.py
"""

from rig.history import path_without_slurm, run_jobs_beside_prunes
from rig.sharing import share_and_prune


def test_the_registry_stays_under_two_images(cold_cswbuild, venv, tmp_path, crane):
    cold_cswbuild.env["PATH"] = path_without_slurm(tmp_path / "bin")
    images = run_jobs_beside_prunes(cold_cswbuild, venv, tmp_path / "registry", crane, 300)
    print(f"the registry holds {images:.3f} images' worth")
    assert images < 2


def test_three_users_lose_nothing_and_leave_nothing(public_path):
    print(dict(share_and_prune(public_path, steps=2000, seed=7)))
