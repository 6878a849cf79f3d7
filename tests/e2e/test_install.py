"""Installing from source. tests/trials/test_portable.py has the portable wheel and the tarball."""

import os
import subprocess

import pytest

from rig.commands import ROOT, run
from rig.installs import FILES, check_files, check_packs_its_own_venv, git_url, install_from_source
from rig.product import program


def test_pip_installs_from_a_git_url_and_stays_out_of_the_image(
    cswbuild, venv, sample_venv, tls_registry, podman, tmp_path
):
    install_from_source(venv, git_url(tmp_path / "cswbuild.git"))
    check_packs_its_own_venv(cswbuild, venv, sample_venv, tls_registry, podman)


def test_cmake_installs_the_program_and_its_manual(cswbuild, tmp_path):
    prefix = tmp_path / "a prefix"
    run("cmake", "--install", program().parent, "--prefix", prefix)
    assert sorted(str(path.relative_to(prefix)) for path in prefix.rglob("*") if path.is_file()) == FILES
    check_files(prefix)
    assert run(prefix / "bin/cswbuild", "--version") == cswbuild("--version").stdout


@pytest.mark.parametrize(
    ("env", "named"),
    [
        ({"CXX": "absent++"}, ["a C++20 compiler"]),
        ({"CXX": "g++ -U__GNUC__ -D__GNUC__=8"}, ["a C++20 compiler", " is 8."]),
        ({"PKG_CONFIG_LIBDIR": os.devnull}, ["libarchive", "libcurl >= 7.87", "libzstd"]),
    ],
    ids=["no compiler", "old compiler", "no libraries"],
)
def test_a_machine_that_cannot_build_it_is_told_once_what_to_do(tmp_path, env, named):
    done = subprocess.run(
        ["cmake", "-GNinja", ROOT], cwd=tmp_path, env=os.environ | env, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr.count("CMake Error")) == (1, 1), done.stderr
    for text in [*named, "portable wheel", "scripts/install-packages build"]:
        assert text in done.stderr
