"""The air-gap trip of examples/air-gap with a real data loader venv, and the index that pip is set up with.

    CSWBUILD_TEST_BIN=build/release/cswbuild scripts/pytest -s tests/trials/test_air_gap.py

TRIAL_VENV names a venv of tests/workloads/loader.txt to copy; without it, pip makes one.
"""

import json
import os
import time
from collections import Counter

from rig.commands import ROOT, run
from rig.product import program
from rig.venvs import loader_venv


def test_the_loader_crosses_the_gap(debian_layout, public_path):
    venv = loader_venv(public_path / "venv")
    trip = public_path / "trip"
    env = os.environ | {"CSWBUILD": str(program()), "CSWBUILD_CACHE_DIR": str(public_path / "cache")}
    start = time.monotonic()
    run(ROOT / "examples/air-gap/run.sh", venv, debian_layout, trip, env=env, timeout=3600)
    print(f"the whole trip: {time.monotonic() - start:.0f} s")

    mirror, outside, inside = (
        json.loads((trip / f"{name}.json").read_text()) for name in ("mirror", "outside", "inside")
    )
    print(f"wheels: {Counter(wheel['action'] for wheel in mirror['wheels'])}, {mirror['fetched_bytes']} bytes")
    print(f"findings: {[(finding['code'], finding['package']) for finding in mirror['findings']]}")
    print(
        f"inside: {len(inside['packages'])} packages, {len(inside['layers'])} layers, {inside['uploaded_bytes']} bytes"
    )
    assert {package["origin"] for package in inside["packages"]} == {"wheel-cache"}
    assert [layer["digest"] for layer in inside["layers"]] == [layer["digest"] for layer in outside["layers"]]

    start = time.monotonic()
    again = json.loads(
        run(program(), "mirror", "--venv", venv, "--wheel-cache", trip / "carried/wheels", "--json", env=env)
    )
    print(f"a second mirror: {time.monotonic() - start:.1f} s")
    assert again["fetched_bytes"] == 0
