"""`--verify` on a real data loader venv, against the index that pip is set up with.

    scripts/pytest -s tests/trials/test_verify.py

TRIAL_VENV names a venv of tests/workloads/loader.txt to copy; without it, pip makes one.
"""

import os
import re

from rig.venvs import loader_venv
from rig.wheels import record_row

# Debian patches the two that it seeds a venv with.
SEEDS = {"pip", "setuptools"}


def replace(file, content):
    file.unlink()
    file.write_bytes(content)


def test_a_tampered_file_is_found_for_a_fiftieth_of_the_wheels(cold_cswbuild, public_path):
    venv = loader_venv(public_path / "venv")
    name, [record] = "tqdm/std.py", venv.site.glob("tqdm-*.dist-info/RECORD")
    honest = (venv.site / name).read_bytes()
    forged = honest + b"FORGED = True\n"
    replace(venv.site / name, forged)
    replace(record, record.read_text().replace(record_row(name, honest), record_row(name, forged)).encode())

    pips_own = {key: value for key, value in os.environ.items() if re.match(r"PIP_|\w+_proxy$|HOME$", key, re.I)}
    env = {"CSWBUILD_OFFLINE": None, "PIP_CONFIG_FILE": None, "XDG_CONFIG_HOME": None} | pips_own
    result = cold_cswbuild("check", "--venv", venv, "--json", "--verify", env=env | {"PIP_FIND_LINKS": None})
    for finding in result.findings():
        print(f"{finding['code']}: {finding['message']}")

    assert {package["origin"] for package in result.packages.values()} == {"index"}
    assert result.findings("unverified") == result.findings("modified-files") == []
    modified = {key: package["modified"] for key, package in result.packages.items() if key not in SEEDS}
    assert {key: paths for key, paths in modified.items() if paths} == {"tqdm": [name]}
    [note] = result.findings("verified")
    assert 0 < float(re.search(r"([\d.]+) %", note["message"])[1]) < 2
