"""Builds under `ulimit -v`, and inputs that are within their size limits and yet costly."""

import os
import random

import pytest

from rig.commands import run
from rig.venvs import plain_editable

MIB = 1 << 20
CAPS = ("prlimit", f"--as={512 * MIB}", "--cpu=60")  # Room for a build without optimisation.


def info_file(venv, name):
    return next(venv.site.glob(f"greeter-*.dist-info/{name}"))


def add_headers(venv, text):
    info_file(venv, "METADATA").write_text(f"Name: greeter\nVersion: 1.0\n{text}")


def outcome(cswbuild, venv, tmp_path):
    """The messages of the errors of a build under the caps."""
    result = cswbuild.build(venv, "-j8", "--output", f"dir:{tmp_path}/out", under=CAPS, status=None)
    errors = result.findings(level="error")
    assert result.status == (2 if errors else 0), result.stderr
    assert all(error["code"] == "too-large" for error in errors)
    return "".join(error["message"] for error in errors)


def test_eight_jobs_build_in_512_mb(cold_cswbuild, venv, repository):
    for number in range(400):
        (venv.site / f"data{number}").mkdir()
        (venv.site / f"data{number}/noise").write_bytes(random.Random(number).randbytes(MIB // 8))
    caps = ("prlimit", f"--as={512 * MIB}")
    capped = cold_cswbuild.build(venv, "-j8", "--registry", repository, under=caps)
    assert capped.report["digest"] == cold_cswbuild.build(venv, "--no-cache").report["digest"]


STARVER = """
#include <errno.h>
#include <stdlib.h>
void *__libc_malloc(size_t);
static long left = -1;
int mallopt(int name, int value) { /* `main` starts with it. */
  left = atol(getenv("ALLOCATIONS"));
  return 1;
}
void *malloc(size_t size) {
  if (left == 0) {
    errno = ENOMEM;
    return NULL;
  }
  left -= left > 0;
  return __libc_malloc(size);
}
"""


def test_json_is_printed_wherever_memory_runs_out(cswbuild, sample_venv, tmp_path):
    """A limit cannot be aimed at one allocation, so `malloc` is made to fail from the Nth call on."""
    (tmp_path / "starver.c").write_text(STARVER)
    run("gcc", "-shared", "-fPIC", "-o", tmp_path / "starver.so", tmp_path / "starver.c")

    def scan(allocations):
        env = {"LD_PRELOAD": tmp_path / "starver.so", "ALLOCATIONS": allocations}
        return cswbuild("scan", "--venv", sample_venv, "--json", "-q", "-j1", "--no-cache", env=env, status=None)

    allocations = 20
    while (result := scan(allocations)).status != 0:
        assert result.status == 1, (allocations, result.stderr)
        assert result.report["schema"] == 1 and result.findings(level="error"), allocations
        allocations += 1 + allocations // 20
    assert allocations > 500


def test_a_long_chain_of_extras_is_followed_to_its_end(cswbuild, venv):
    chain = "".join(f"Requires-Dist: greeter[{n + 1}];extra=='{n}'\n" for n in range(40_000))
    add_headers(venv, f"Requires-Dist: greeter[0]\n{chain}Requires-Dist: absent;extra=='40000'\n")
    result = cswbuild("check", "--venv", venv, "--json", under=CAPS)
    assert ["`absent` for its extra `40000`" in each["message"] for each in result.findings("broken-requirement")] == [
        True
    ]


def test_extras_that_must_each_be_tried_on_each_line_are_refused(cswbuild, venv, tmp_path):
    extras = ",".join(f"e{n}" for n in range(20_000))
    add_headers(venv, f"Requires-Dist: greeter[{extras}]\n" + "Requires-Dist: a; 'z' in extra\n" * 20_000)
    assert "the extras of `greeter`" in outcome(cswbuild, venv, tmp_path)


@pytest.mark.parametrize(
    ("start", "piece", "refusal"),
    [
        ("", "Unknown:\n", ""),
        ("License: a", "bc", ""),
        ("", "Requires-Dist: a\n", "limit of 2 MiB"),
        ("Requires-Dist: a>0", ",>1", "limit of 2 MiB"),
    ],
)
def test_metadata_of_15_mb(cswbuild, venv, tmp_path, start, piece, refusal):
    add_headers(venv, start + piece * (15_000_000 // len(piece)))
    errors = outcome(cswbuild, venv, tmp_path)
    assert refusal in errors and bool(errors) == bool(refusal)


def test_a_record_of_too_many_rows(cswbuild, venv, tmp_path):
    info_file(venv, "RECORD").write_text("a,,\n" * 10_000_000)
    assert "RECORD`: it is longer than the limit of 500000 rows" in outcome(cswbuild, venv, tmp_path)


def test_a_record_at_both_its_limits(cswbuild, venv, tmp_path):
    with info_file(venv, "RECORD").open("a") as record:
        record.writelines(f"{n:0>78},sha256={'A' * 43},1\n" for n in range(499_900))
    assert not outcome(cswbuild, venv, tmp_path)


@pytest.mark.parametrize(("start", "piece"), [("", "Requires-Dist:a\n"), ("Requires-Dist: doubler>0", ",>0")])
def test_requirements_at_their_limit(cswbuild, venv, tmp_path, start, piece):
    add_headers(venv, start + piece * (2_090_000 // len(piece)))
    assert not outcome(cswbuild, venv, tmp_path)


def forked_folders(top, count):
    """Each has a module, and two links to the next. Returns the first."""
    for number in range(count):
        (top / str(number)).mkdir(parents=True)
        (top / f"{number}/__init__.py").touch()
        for name in "ab" if number + 1 < count else "":
            os.symlink(f"../{number + 1}", top / str(number) / name)
    return top / "0"


@pytest.fixture(params=["venv", "editable"])
def shipped_folder(request, venv, tmp_path):
    if request.param == "venv":
        return venv.site
    (tmp_path / "project").mkdir()
    plain_editable(venv, tmp_path / "project")
    return tmp_path / "project"


def test_links_that_multiply_are_refused(cswbuild, venv, shipped_folder, tmp_path):
    (shipped_folder / "forks").symlink_to(forked_folders(tmp_path / "outside", 20))
    assert "limit of 2000 repeated folders" in outcome(cswbuild, venv, tmp_path)


def test_a_few_copies_of_a_folder_ship(cswbuild, venv, shipped_folder, tmp_path):
    (shipped_folder / "forks").symlink_to(forked_folders(tmp_path / "outside", 4))
    assert not outcome(cswbuild, venv, tmp_path)
    assert len(list((tmp_path / "out").glob("**/forks/?/?/?/__init__.py"))) >= 8
