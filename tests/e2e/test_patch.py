"""`diff --patch A B`, applied to A restored, gives B restored."""

import os
import random
import re
import shutil
import subprocess
import sys

import pytest

from rig.commands import run
from rig.venvs import Venv, plain_editable
from rig.wheels import make_wheel

NAMES = ["plain.py", "with space.py", 'quo"te.txt', "tab\tbed", "é.txt", "-dash", "back\\slash", "deep/er/file.py"]
TEXTS = [
    b"",
    b"one\n",
    b"one\ntwo\n",
    b"no end",
    b"dos\r\nlines\r\n",
    b"latin \xe9\n",
    b"--- a\n+++ b\n@@ -1 +1 @@\n",
    b"\n",
]


@pytest.fixture
def venv(venv, tmp_path):
    """It has a pip, so that no `restore` needs to install one."""
    (tmp_path / "project").mkdir()
    (tmp_path / "project/app.py").write_text("WORD = 'monday'\n")
    plain_editable(venv, tmp_path / "project")
    shutil.unpack_archive(make_wheel(tmp_path, "pip", files={"pip/__init__.py": ""}), venv.site, "zip")
    return venv


def text_files(folder):
    """With each file's mode, and without the venv's own path."""
    files = [path for path in folder.rglob("*") if path.is_file() and not path.is_symlink()]
    contents = {path: path.read_bytes().replace(os.fsencode(folder), b"VENV") for path in files}
    return {
        str(path.relative_to(folder)): (content, os.access(path, os.X_OK))
        for path, content in contents.items()
        if b"\0" not in content and not path.name.lower().startswith(("activate", "pyvenv", "cswbuild-restored"))
    }


def assert_patch_leads_there(cswbuild, one, other, folder, *options):
    for image, name in ((one, "a"), (other, "b")):
        cswbuild("restore", image, folder / name)
    with (folder / "patch").open("wb") as output:
        result = cswbuild("diff", "--patch", one, other, *options, stdout=output)
    run("patch", "-p1", "--force", "--fuzz=0", "-d", folder / "a", "-i", folder / "patch")
    assert text_files(folder / "a") == text_files(folder / "b")
    return result


def test_it_shows_the_changed_lines(cswbuild, venv, build_either, tmp_path):
    image = build_either()
    venv.edit("greeter/__init__.py", "hello", "howdy")
    (tmp_path / "project/app.py").write_text("WORD = 'tuesday'\n")
    (tmp_path / "project/.env").write_text("TOKEN=hunter2hunter2\n")
    patch = cswbuild("diff", "--patch", image, venv).stdout
    assert re.findall(r"^[-+].*", patch, re.MULTILINE) == [
        "--- a/lib/python3.11/site-packages/greeter/__init__.py",
        "+++ b/lib/python3.11/site-packages/greeter/__init__.py",
        '-GREETING = "hello"',
        '+GREETING = "howdy"',
        "--- a/src/app/app.py",
        "+++ b/src/app/app.py",
        "-WORD = 'monday'",
        "+WORD = 'tuesday'",
    ]
    assert cswbuild("diff", "--patch", image, build_either()).stdout == patch
    assert cswbuild("diff", "--patch", "--json", image, venv).report["patch"] == patch
    assert cswbuild("diff", "--patch", venv, venv).stdout == ""
    restored = cswbuild("restore", image, tmp_path / "old").stdout.strip()
    assert cswbuild("diff", "--patch", restored, venv).stdout == patch


def test_it_upgrades_adds_and_removes_packages(cswbuild, venv, build_either, tmp_path):
    before = build_either()
    files = {"greeter/__init__.py": "def main():\n    print('new')\n", "greeter/empty.py": ""}
    venv.install(
        make_wheel(tmp_path, "greeter", "2.0", files, scripts={"greet": "greeter:main", "hail": "greeter:main"}),
        make_wheel(tmp_path, "fresh"),
    )
    venv.pip("uninstall", "-y", "word-table")
    result = assert_patch_leads_there(cswbuild, before, build_either(), tmp_path)
    assert "word_table/table.bin" in result.stderr
    assert run(tmp_path / "a/bin/hail") == "new\n"
    assert not any(each["modified"] for each in cswbuild("scan", "--json", "--venv", tmp_path / "a").packages.values())


def test_a_new_editable_needs_the_venvs_path(cswbuild, sample_venv, venv, tmp_path):
    before, after = (cswbuild.build(each).image for each in (sample_venv, venv))
    note = cswbuild("diff", "--patch", "--json", before, after).findings("not-patched")
    assert ["app.pth" in each["message"] and "--venv" in each["hint"] for each in note] == [True]
    shutil.rmtree(venv.site / "pip")
    shutil.rmtree(venv.site / "pip-1.0.dist-info")
    assert_patch_leads_there(cswbuild, before, cswbuild.build(venv).image, tmp_path, "--venv", tmp_path / "a")
    assert run(Venv(tmp_path / "a").python, "-c", "import app; print(app.WORD)") == "monday\n"


@pytest.mark.parametrize("seed", range(3))
def test_any_text_file_comes_through(cswbuild, venv, tmp_path, seed):
    draw = random.Random(seed)
    images = []
    for output in draw.choices([f"oci:{tmp_path}/images", f"dir:{tmp_path}/packages"], k=2):
        for folder in (tmp_path / "project/data", venv.site / "loose"):
            shutil.rmtree(folder, ignore_errors=True)
            for name in draw.sample([f"{part}/{name}" for part in "abcd" for name in NAMES], 24):
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(draw.choice(TEXTS))
                (folder / name).chmod(draw.choice([0o644, 0o644, 0o755]))
        report = cswbuild.build(venv, "--output", output).report
        images.append(report.get("image") or "dir:" + report["snapshot"]["path"])
    assert_patch_leads_there(cswbuild, *images, tmp_path)


def test_it_names_what_it_leaves_out(cswbuild, venv, tmp_path):
    project = tmp_path / "project"
    (project / "conf").write_text("a file\n")
    before = cswbuild.build(venv).image
    (project / "conf").unlink()
    (project / "conf").mkdir()
    (project / "conf/inner").write_text("in a folder\n")
    (project / ".env").write_text("TOKEN=hunter2hunter2\n")
    after = cswbuild.build(venv, "--allow", f"secret-left-out:{project}/.env", "--env", "TEAM=vision").image
    result = cswbuild("diff", "--patch", "--json", before, after)
    assert result.report["patch"] == ""
    assert result.report["not_patched"] == ["src/app/conf", "src/app/conf/inner", "src/app/.env"]
    assert "TEAM" in result.findings("not-patched")[-1]["message"]


def test_it_sees_what_no_hash_of_a_package_covers(cswbuild, venv, tmp_path):
    files = {"pip/__init__.py": "", "pip/_vendor/six.py": "one\n"}
    shutil.unpack_archive(make_wheel(tmp_path, "pip", files=files), venv.site, "zip")
    image = cswbuild.build(venv).image
    cswbuild.build(venv, "--output", "dir:packages")
    venv.edit("pip/_vendor/six.py", "one", "two")
    assert "+two" in cswbuild("diff", "--patch", image, venv).stdout
    (tmp_path / "project/app.py").chmod(0o755)
    assert "new mode 100755" in cswbuild("diff", "--patch", "dir:packages", venv).stdout


def test_it_fetches_only_the_layers_that_differ(cswbuild, venv, registry, repository, debian_base, tmp_path):
    def fetched_by(*sides):
        registry.take_requests()
        assert "tuesday" in cswbuild("diff", "--patch", *sides, "--base", debian_base).stdout
        digests = {each.path.rpartition("/")[2] for each in registry.take_requests() if each.fetches_blob}
        return sorted(names[digest] for digest in digests & names.keys())

    before = cswbuild.build(venv, "--registry", repository, "--base", debian_base)
    (tmp_path / "project/app.py").write_text("WORD = 'tuesday'\n")
    after = cswbuild.build(venv, "--registry", repository, "--base", debian_base)
    cswbuild.build(venv, "--output", "dir:packages")
    names = {layer["digest"]: layer["name"] for built in (before, after) for layer in built.report["layers"]}
    assert fetched_by(before.image, after.image) == ["app (editable)"] * 2
    for whole in (venv, "dir:packages"):  # An inventory does not show every edit to pip.
        assert fetched_by(before.image, whole) == ["app (editable)", "scaffolding"]


def test_scan_says_how_to_see_an_edit_against_the_wheel(cswbuild, venv, wheels, index, tmp_path):
    index.publish(wheels["greeter"])
    venv.edit("greeter/__init__.py", "hello", "howdy")
    (edit,) = cswbuild("scan", "--json", "--venv", venv).findings("modified-files")
    (command,) = re.findall(r"`(pip .*)`", edit["hint"])
    env = {"PATH": "/usr/bin:/bin", "PIP_INDEX_URL": index.url, "PIP_CONFIG_FILE": os.devnull, "HOME": tmp_path}
    script = f'pip() {{ {sys.executable} -m pip --disable-pip-version-check "$@"; }}; {command}'
    shown = subprocess.run(["bash", "-c", script], cwd=tmp_path, env=env, capture_output=True, text=True)
    assert '-GREETING = "hello"\n+GREETING = "howdy"\n' in shown.stdout, shown.stderr
