"""`mirror -r` on the requirements files that people have."""

import re

import pytest

from rig.commands import PYTHON, run
from rig.installers import TOOLS
from rig.venvs import Venv
from rig.wheels import make_wheel


@pytest.fixture
def mirror(cswbuild, index, tmp_path):
    """Gives the releases in the folder, and the numbers of the lines that were named."""
    venv = Venv.make(tmp_path / "venv")

    def call(text, **options):
        (tmp_path / "r.txt").write_text(text)
        arguments = ["--venv", venv, "-r", tmp_path / "r.txt", "--wheel-cache", tmp_path / "folder", "--json"]
        result = cswbuild("mirror", *arguments, index=index.url, cwd=tmp_path, **options)
        named = " ".join(each["message"] for each in result.findings("no-wheel-to-mirror"))
        releases = sorted(path.name.partition("-py")[0] for path in tmp_path.glob("folder/*.whl"))
        return releases, [int(number) for number in re.findall(r"r\.txt`, line (\d+)", named)]

    return call


def test_what_uv_export_writes(mirror, index, tmp_path):
    index.publish(make_wheel(tmp_path / "made", "plain"), direct := make_wheel(tmp_path / "made", "direct"))
    local = make_wheel(tmp_path / "vendor", "local")
    (tmp_path / "pyproject.toml").write_text(
        '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.8"\n'
        f'dependencies = ["plain", "local", "direct @ {index.url}direct/{direct.name}"]\n'
        f'[tool.uv]\npackage = true\nsources.local.path = "vendor/{local.name}"\n'
    )
    options = ["--no-config", "--no-cache", "--python", PYTHON, "--default-index", index.url]
    text = run(TOOLS / "uv", "export", *options, cwd=tmp_path)
    assert mirror(text) == (["direct-1.0", "local-1.0", "plain-1.0"], [text.splitlines().index("-e .") + 1])


def test_a_range_gets_the_version_that_pip_takes(mirror, index, tmp_path):
    made = tmp_path / "made"
    index.publish(*(make_wheel(made, name, version) for name in "abc" for version in ["1", "2", "10", "11rc1"]))
    index.publish(make_wheel(made, "a", "12", tag="py2-none-win32"))
    with open(index.folder / "simple/a/index.html", "a") as page:
        page.write('<a href="a-13-py3-none-any.whl" data-yanked="bad">')
        page.write('<a href="a-14-py3-none-any.whl" data-requires-python="&gt;=4">')
    (tmp_path / "limits.txt").write_text("b<10\n")
    expected = ["a-10", "b-2", "c-1"]
    assert mirror("-c limits.txt\na>=1\nb\nc<11\nc==1\n") == (expected, [])
    options = ["--isolated", "--no-cache-dir", "--index-url", index.url, "-d", tmp_path / "by-pip"]
    run(TOOLS / "pip", "--disable-pip-version-check", "download", *options, "-r", tmp_path / "r.txt")
    assert sorted(path.name.partition("-py")[0] for path in tmp_path.glob("by-pip/*")) == expected


def test_a_source_archive_is_named_and_not_fetched(mirror, index, tmp_path):
    index.publish(make_wheel(tmp_path / "made", "a"))
    assert mirror(f"b @ {index.url}archive/v0.4.zip\na==1.0\n.[dev]\nabsent>1\n") == (["a-1.0"], [1, 3])
    assert "/simple/archive/v0.4.zip" not in index.requests


def test_the_summary_counts_an_unusable_line_as_lacking(cswbuild, index, tmp_path):
    index.publish(make_wheel(tmp_path / "made", "a"))
    (tmp_path / "r.txt").write_text(f"a\nb @ {index.url}archive/v0.4.zip\nabsent==1\n")
    result = cswbuild("mirror", "-r", tmp_path / "r.txt", "--wheel-cache", tmp_path / "folder", index=index.url)
    assert re.search(r"wheels: 1 fetched .* 2 lacking", result.stderr)


def test_find_links_no_index_and_variables(mirror, index, tmp_path):
    make_wheel(tmp_path / "vendor", "a")
    assert mirror("--no-index\n-f ${PLACE}\na\nb==1\n", env={"PLACE": "vendor"}) == (["a-1.0"], [])
    assert index.requests == []
