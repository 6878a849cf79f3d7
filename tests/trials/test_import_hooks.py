"""The test suites of real packages that inspect or hook imports give the same results from a snapshot as from the venv.

    CSWBUILD_TEST_BIN=build/release/cswbuild scripts/pytest -s tests/trials/test_import_hooks.py

The packages and their sdists come from pip's index. Each suite is installed in the venv beside its package, so that its
own modules come from the snapshot too, through pytest's rewriting of assertions and through the package's hooks.
"""

import shutil
import subprocess
import tarfile
from collections import Counter
from xml.etree import ElementTree

import pytest

from rig.conda import conda_python
from rig.venvs import Venv

pytestmark = pytest.mark.conda

# For each release: the folder of its sdist that has the tests, where they are installed, and what they need.
SUITES = {
    "typeguard==4.4.2": ("tests", "tests", ["mypy"]),
    "importlib_resources==6.5.2": ("importlib_resources/tests", "importlib_resources/tests", ["jaraco.test", "zipp"]),
    "wrapt==1.17.2": ("tests", "wrapt_tests", []),
    "beartype==0.19.0": ("beartype_test", "beartype_test", []),
}


def install_suite(venv, release, folder):
    source, place, needs = SUITES[release]
    venv.pip("install", release, "pytest==8.3.4", *needs)
    venv.pip("download", "--no-deps", "--no-binary", release.partition("==")[0], "--dest", folder, release)
    with tarfile.open(next(folder.glob("*.tar.gz"))) as sdist:
        sdist.extractall(folder)
        top = sdist.getnames()[0].partition("/")[0]
    shutil.copytree(folder / top / source, venv.site / place, dirs_exist_ok=True)
    return (venv.site / place).relative_to(venv.path)


def results_of(python, suite, folder, **variables):
    """For each test, by its module and name, whether it passed, failed or was skipped."""
    folder.mkdir()
    options = ["-p", "no:cacheprovider", "--continue-on-collection-errors", f"--rootdir={suite}", "--junitxml=all.xml"]
    env = {"PATH": "/usr/bin:/bin", "HOME": str(folder), "PYTHONDONTWRITEBYTECODE": "1", **variables}
    done = subprocess.run([python, "-m", "pytest", *options, suite], cwd=folder, env=env, capture_output=True)
    (folder / "log").write_bytes(done.stdout + done.stderr)
    return {
        (case.get("classname"), case.get("name")): next((child.tag for child in case), "passed")
        for case in ElementTree.parse(folder / "all.xml").iter("testcase")
    }


@pytest.mark.parametrize("release", SUITES)
def test_each_test_has_the_same_result(cswbuild, tmp_path, release):
    python = conda_python("3.12")  # Debian's lacks a part of `test.support` that one suite needs.
    venv = Venv.make(tmp_path / "venv", python=python)
    suite = install_suite(venv, release, tmp_path / "sdist")
    report = cswbuild.build(venv, "--output", f"dir:{tmp_path}/out").report
    live = results_of(venv.python, venv.path / suite, tmp_path / "live")
    paths = ":".join(report["python_paths"])
    shipped = results_of(python, f"{report['snapshot']['path']}/{suite}", tmp_path / "shipped", PYTHONPATH=paths)
    print(f"\n{release}: {dict(Counter(live.values()))}")
    assert shipped == live
    assert Counter(live.values())["passed"] > len(live) / 2
