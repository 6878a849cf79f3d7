"""300 jobs with small changes, each beside a prune, leave a real registry small and lose no protected image.

CSWBUILD_TEST_BIN=build/release/cswbuild scripts/pytest -s tests/trials/test_pruning.py
"""

from rig.history import path_without_slurm, run_jobs_beside_prunes


def test_the_registry_stays_under_two_images(cold_cswbuild, venv, tmp_path, crane):
    cold_cswbuild.env["PATH"] = path_without_slurm(tmp_path / "bin")
    images = run_jobs_beside_prunes(cold_cswbuild, venv, tmp_path / "registry", crane, 300)
    print(f"the registry holds {images:.3f} images' worth")
    assert images < 2
