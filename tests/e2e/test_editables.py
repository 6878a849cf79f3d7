"""Editable installs are bundled and repointed, and credentials stay behind."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from rig.commands import run
from rig.images import read_image
from rig.venvs import Venv, plain_editable
from rig.wheels import make_wheel

KEY = "-----BEGIN PRIVATE KEY-----\n" + "A" * 64 + "\n-----END PRIVATE KEY-----\n"
SOURCES = "opt/cswbuild/src/"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def project(folder, name, under="."):
    layout = "" if under == "." else f"package_dir={{'': {under!r}}}, "
    setup = (
        f"import setuptools\nsetuptools.setup(name={name!r}, version='1.2', {layout}packages=[{name!r}], "
        f"py_modules=['{name}_lone'], entry_points={{'console_scripts': ['{name}={name}:main']}})\n"
    )
    code = {f"{under}/{name}/__init__.py": "def main():\n    print(__file__)\n", f"{under}/{name}_lone.py": ""}
    return write(folder / name, {"setup.py": setup, ".gitignore": "build/\n*.egg-info\n", **code})


def shipped(result, folder):
    members = [member for layer in read_image(result.image).layers for member in layer if not member.isdir()]
    return {
        member.name.removeprefix(folder): member
        for member in members
        if member.name.startswith(folder) and "__pycache__" not in member.name
    }


@pytest.fixture(scope="module")
def with_setuptools(tmp_path_factory):
    """Variables that give any Python a setuptools which can still write egg-links."""
    folder = tmp_path_factory.mktemp("setuptools")
    run(sys.executable, "-m", "pip", "install", "--no-compile", "--target", folder, "setuptools==75.8.0")
    return {**os.environ, "PYTHONPATH": str(folder), "PYTHONPYCACHEPREFIX": str(folder / "bytecode")}


@pytest.fixture
def bare_venv(tmp_path):
    return Venv.make(tmp_path / "venv")


def test_every_kind_runs_in_the_container(cswbuild, bare_venv, tmp_path, with_setuptools, repository, podman):
    home, venv = tmp_path / "my projects", bare_venv
    uv = [Path(sys.executable).with_name("uv"), "pip", "install", "--offline", "--no-cache", "--python", venv.python]
    strict = ["-C", "editable_mode=strict", "-e", project(home, "farm")]
    venv.pip("install", "--use-pep517", "--no-build-isolation", "-e", project(home, "finder"), env=with_setuptools)
    run(*uv, "--no-build-isolation", "-e", project(home, "plain", "src"), env=with_setuptools)
    run(*uv, "--no-build-isolation", *strict, env=with_setuptools)
    run(venv.python, "setup.py", "develop", "--no-deps", cwd=project(home, "linked", "src"), env=with_setuptools)
    assert list(venv.site.glob("__editable___finder_*_finder.py"))
    assert (venv.site / "linked.egg-link").exists()

    result = cswbuild.build(venv, "--registry", repository)
    names = ["farm", "finder", "linked", "plain"]
    assert [finding["package"] for finding in result.findings("editable-bundled")] == names
    assert not result.findings(level="warning")
    scripts = podman.run(result.image, "sh", "-ec", "; ".join(names)).stdout.split()
    assert scripts[0].startswith(f"/{SOURCES}farm/build/__editable__.farm-1.2")
    assert scripts[1:] == [
        f"/{SOURCES}{folder}/__init__.py" for folder in ("finder/finder", "linked/src/linked", "plain/src/plain")
    ]
    code = f"""
import farm_lone, finder_lone, linked_lone, plain_lone, importlib.metadata as m, pathlib
print(sorted(d.name + d.version for d in m.distributions()), m.distribution("plain").read_text("direct_url.json"))
print([p for p in pathlib.Path("/opt/cswbuild").rglob("*") if p.is_file() and b"{tmp_path}" in p.read_bytes()])"""
    listed, leaks = podman.python(result.image, code).splitlines()
    assert listed.startswith(str([f"{name}1.2" for name in names]))
    assert f'"file:///{SOURCES}plain"' in listed
    assert leaks == "[]"


def test_the_digest_does_not_depend_on_where_the_checkout_is(cswbuild, tmp_path, repository):
    digests = set()
    for place in ("here", "over/there"):
        venv = Venv.make(tmp_path / place / "venv")
        plain_editable(venv, write(tmp_path / place / Path(place).name, {"app.py": "X = 1\n"}))
        digests.add(cswbuild.build(venv, "--registry", repository).report["digest"])
    assert len(digests) == 1


@pytest.mark.parametrize("index_version", ["2", "4"])
def test_what_ships_is_what_git_sees_and_what_was_built(cswbuild, bare_venv, tmp_path, repository, index_version):
    rules = "*.log\n!keep.log\n/top\nout/\na/**/deep\nb/**\n!b/yes\n*.so\n_version.py\nlib/\nlocal.py\n[xy].txt \n"
    names = "x.log keep.log top app/top out/f out/tracked app/out a/deep a/1/2/deep a/f b/no b/yes x.txt z.txt private"
    names += " app/__init__.py app/x.log app/x.tmp x.tmp tracked.log app/local.py b/c/copy.so"
    built = {"app/fast.so", "app/_version.py", "app/lib/libz.so.1"}
    files = dict.fromkeys([*names.split(), *built], "") | {".gitignore": rules, "app/.gitignore": "*.tmp\n!x.log\n"}
    source = write(tmp_path / "source", files)
    git = ["git", "-C", source, "-c", "core.excludesFile=/dev/null"]
    run(*git, "init")
    write(source, {".git/info/exclude": "private\n"})
    run(*git, "add", "-f", "tracked.log", "out/tracked", "app/__init__.py")
    run(*git, "update-index", "--index-version", index_version)
    seen = set(run(*git, "ls-files", "--cached", "--others", "--exclude-standard").split())
    plain_editable(bare_venv, source)

    result = cswbuild.build(bare_venv, "--registry", repository)
    assert set(shipped(result, SOURCES + "app/")) == seen | built
    assert "app/local.py" in result.findings("editable-ignored-code")[0]["message"]
    _, opened = cswbuild.traced_build(bare_venv, "--registry", repository)
    assert not [path for path in opened if source in path.parents]


def test_a_venv_and_an_output_inside_the_source_stay_out(cswbuild, tmp_path):
    source = write(tmp_path / "source", {"app.py": ""})
    venv = Venv.make(source / "env/venv")
    plain_editable(venv, source)
    shutil.rmtree(source / "env/wheels")
    options = ["--output", f"oci:{source}/image", "--cache-dir", source / "cache"]
    first, second = (cswbuild.build(venv, *options) for _ in range(2))
    assert first.report["digest"] == second.report["digest"]
    assert set(shipped(second, SOURCES)) == {"app/app.py"}


def test_links_and_secrets(cswbuild, bare_venv, tmp_path, repository):
    secrets = {".env.local": "A=b", "id_rsa": "", ".aws/credentials": "", "a.pem": KEY, "a.json": json.dumps([KEY])}
    harmless = {"app.py": "", "ca.pem": KEY.replace("PRIVATE KEY", "CERTIFICATE"), "id_rsa.pub": ""}
    source = write(tmp_path / "source", secrets | harmless)
    outside = write(tmp_path / "outside", {"code/a.py": "", "data/a.bin": "", ".netrc": ""})
    links = {"alias.py": "app.py", "code": outside / "code", "data": outside / "data", "login": outside / ".netrc"}
    for name, target in (links | {"broken": "nowhere", "loop": "."}).items():
        (source / name).symlink_to(target)
    plain_editable(bare_venv, source)
    bare_venv.install(make_wheel(tmp_path, "owner", files={"owner/test.pem": KEY}))
    write(bare_venv.site, {"owner/mine.pem": KEY})

    result = cswbuild.build(bare_venv, "--registry", repository)
    files = shipped(result, SOURCES + "app/")
    assert set(files) == {*harmless, "alias.py", "code/a.py", "data", "loop"}
    assert (files["alias.py"].linkname, files["data"].linkname) == ("app.py", str(outside / "data"))
    assert len(result.findings("editable-link")) == len(result.findings("unshippable-file")) == 1
    named = {Path(finding["message"].split("`")[1]).name for finding in result.findings("secret-left-out")}
    assert named == {".env.local", "id_rsa", ".aws", "a.pem", "a.json", "login", "mine.pem"}
    assert set(shipped(result, f"opt/cswbuild/{bare_venv.site.relative_to(bare_venv.path)}/owner/")) == {"test.pem"}


def test_a_packages_ignored_build_folder_is_named_if_its_code_looks_there(cswbuild, bare_venv, tmp_path):
    files = {".gitignore": "build/", "app/__init__.py": "print(__file__, 'build/fast.so')", "app/build/fast.so": ""}
    plain_editable(bare_venv, write(tmp_path / "source", files))
    [finding] = cswbuild("check", "--venv", bare_venv, "--json").findings("editable-left-out")
    assert "app/build" in finding["message"]


def test_a_huge_source_and_a_missing_one_get_warnings(cswbuild, bare_venv, tmp_path):
    source = write(tmp_path / "source", {"app.py": "", "model.ckpt": ""})
    os.truncate(source / "model.ckpt", 200_000_000)
    plain_editable(bare_venv, source)
    [large] = cswbuild("check", "--venv", bare_venv, "--json").findings("editable-large")
    assert "model.ckpt` (200" in large["message"]
    shutil.rmtree(source)
    [missing] = cswbuild("check", "--venv", bare_venv, "--json").findings("editable-missing")
    assert str(source) in missing["message"]


def test_a_dangling_path_stops_the_build_and_really_fails(cswbuild, bare_venv, tmp_path, repository, podman):
    write(bare_venv.path, {"extra/inside.py": ""})
    write(bare_venv.site, {"mine.pth": f"{bare_venv.path}/extra\n{write(tmp_path / 'zoo', {'outside.py': ''})}\n/no\n"})
    run(bare_venv.python, "-B", "-c", "import inside, outside")
    refused = cswbuild.build(bare_venv, "--output", f"oci:{tmp_path}/image", status=3)
    assert len(refused.findings("dangling-path", "error")) == 1
    assert not (tmp_path / "image").exists()
    allowed = cswbuild.build(bare_venv, "--registry", repository, "--allow", "dangling-path")
    failure = podman.run(allowed.image, "python", "-c", "import inside, outside", status=1)
    assert "No module named 'outside'" in failure.stderr


def test_a_name_that_would_order_a_deletion_is_left_out_with_a_warning(cswbuild, bare_venv, tmp_path):
    plain_editable(bare_venv, write(tmp_path / "app", {"app.py": "", ".wh.app.py": ""}))
    result = cswbuild.build(bare_venv)
    assert list(shipped(result, SOURCES)) == ["app/app.py"]
    [finding] = result.findings("unshippable-file")
    assert ".wh.app.py" in finding["message"]
