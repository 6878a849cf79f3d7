"""`--source`: layers straight from wheels, and the swap of a build that cannot run on the base."""

import shutil
import zipfile

import pytest

from rig.commands import run
from rig.venvs import Venv
from rig.wheels import NEEDS_GLIBC_2_36, make_wheel, native_wheel, rewrite

TOOLBOX = {
    "toolbox/__init__.py": "def main():\n    print('launched')\n",
    "toolbox/empty.py": "",
    "toolbox/broken.py": "print 'Python 2'\n",
    "toolbox/run.sh": "#!/bin/sh\n",
    "toolbox/a b.txt": "larger than one read" * 100_000,
    "toolbox/__pycache__/stale.cpython-38.pyc": "stale",
    "toolbox-1.0.data/purelib/toolbox_pure.py": "PURE = 1\n",
    "toolbox-1.0.data/platlib/toolbox_plat.py": "PLAT = 1\n",
    "toolbox-1.0.data/scripts/tool": "#!python -u\r\nprint('tool')\n",
    "toolbox-1.0.data/scripts/tool.sh": "#!/bin/sh\necho shell\n",
    "toolbox-1.0.data/scripts/launch-script.py": "#!python\n",
    "toolbox-1.0.data/headers/toolbox.h": "int toolbox;\n",
    "toolbox-1.0.data/data/share/toolbox/notes.txt": "notes\n",
}


def downloads(index):
    return [path.rpartition("/")[2] for path in index.requests if path.endswith(".whl")]


def sources(result):
    return {name: package["source"] for name, package in result.packages.items()}


@pytest.fixture(scope="module")
def builds(tmp_path_factory):
    """Two builds of `native`, and a venv in which pip has chosen the newer."""
    folder = tmp_path_factory.mktemp("builds")
    old, new = native_wheel(folder, "2_17"), native_wheel(folder, "2_36", NEEDS_GLIBC_2_36)
    return old, new, Venv.make(folder / "venv", old, new, make_wheel(folder, "plain"))


def test_a_build_that_is_too_new_for_the_base_is_swapped(cswbuild, builds, index, old_glibc_layout, podman, repository):
    old, new, venv = builds
    index.publish(old, new)
    base = ["--base", old_glibc_layout]
    code = "import native.fast; print(native.BUILD, native.fast.twice(21))"
    assert run(venv.python, "-B", "-c", code) == "2_36 42\n"
    assert cswbuild.build(venv, *base, "--source", "venv", index=index.url, status=3).findings("symbol-version")
    assert downloads(index) == []

    built = cswbuild.build(venv, *base, "--registry", repository, index=index.url)
    [swap] = built.findings("wheel-swapped", "warning")
    assert old.name in swap["message"]
    assert "GLIBC_2.36" in swap["message"]
    assert sources(built) == {"native": "wheel", "plain": "venv"}
    assert podman.python(built.image, code) == "2_17 42"

    checked = cswbuild("check", "--venv", venv, "--json", *base, index=index.url)
    assert (checked.findings("wheel-swapped"), sources(checked)) == ([swap], sources(built))
    assert downloads(index) == [old.name]


def test_a_build_that_runs_on_the_base_is_left_alone(cswbuild, builds, index, debian_layout):
    old, new, venv = builds
    index.publish(old, new)
    check = ["check", "--venv", venv, "--json", "--base", debian_layout]
    assert sources(cswbuild(*check, index=index.url))["native"] == "venv"
    assert downloads(index) == []


def test_a_swap_waits_for_a_slow_index(cswbuild, builds, index, old_glibc_layout):
    old, new, venv = builds
    index.publish(old, new, make_wheel(index.folder, "plain"))
    index.delay = 3
    built = cswbuild.build(venv, "--base", old_glibc_layout, index=index.url)
    assert built.findings("wheel-swapped")
    assert not built.findings("index-unavailable")


def test_an_edited_package_is_never_swapped(cswbuild, builds, index, old_glibc_layout, tmp_path):
    old, new, original = builds
    index.publish(old, new)
    venv = original.copy(tmp_path / "venv")
    venv.edit("native/__init__.py", "BUILD", "EDITED")
    stopped = cswbuild.build(venv, "--base", old_glibc_layout, index=index.url, status=3)
    assert stopped.findings("symbol-version", "error")
    assert "native/__init__.py" in stopped.findings("not-swapped")[0]["message"]
    assert downloads(index) == []


def test_a_wheel_that_lacks_a_library_is_no_cure(cswbuild, builds, index, old_glibc_layout, tmp_path):
    _, new, venv = builds
    run("gcc", "-shared", "-x", "c", "-", "-o", tmp_path / "libnowhere.so", input="int answer;")
    index.publish(new, native_wheel(tmp_path, "2_17", link=[f"-L{tmp_path}", "-lnowhere"]))
    stopped = cswbuild.build(venv, "--base", old_glibc_layout, index=index.url, status=3)
    assert stopped.findings("symbol-version", "error")
    assert "libnowhere.so" in stopped.findings("not-swapped")[0]["message"]
    assert sources(stopped)["native"] == "venv"
    forced = cswbuild.build(venv, "--base", old_glibc_layout, "--source", "wheels", index=index.url, status=3)
    assert "libnowhere.so" in forced.findings("missing-library", "error")[0]["message"]


def test_wheels_give_the_image_of_a_clean_install_and_are_read_once(
    cswbuild, venv, wheels, index, tmp_path, monkeypatch
):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 100)
    toolbox = rewrite(make_wheel(tmp_path, "toolbox", files=TOOLBOX, scripts={"launch": "toolbox:main"}))
    rivals = [make_wheel(tmp_path, name, files={"both.py": f"OWNER = {name!r}\n"}) for name in ("first", "second")]
    venv.install(toolbox, *rivals)
    index.publish(toolbox, *rivals, *wheels.values())
    installed = cswbuild.build(venv, "--source", "venv")
    built = cswbuild.build(venv, "--source", "wheels", index=index.url)
    assert set(sources(built).values()) == {"wheel"}
    assert built.report["layers"] == [layer | {"action": "present"} for layer in installed.report["layers"]]
    assert built.report["digest"] == installed.report["digest"]

    index.requests.clear()
    again, opened = cswbuild.traced_build(venv, "--source", "wheels", index=index.url)
    assert again.image == built.image
    assert (index.requests, [path for path in opened if path.suffix == ".whl"]) == ([], [])


def test_edits_that_would_be_lost_are_an_error(cswbuild, venv, wheels, tmp_path):
    arguments = ["--source", "wheels", "--wheel-cache", wheels["greeter"].parent]
    clean = cswbuild.build(venv, *arguments)
    venv.edit("greeter/__init__.py", "hello", "howdy")
    venv.edit("greeter-1.0.dist-info/RECORD", "greeter/__init__.py,sha256=", "greeter/__init__.py,unknown=")
    (venv.site / "word_table/table.bin").unlink()
    lost = cswbuild.build(venv, *arguments, status=3).findings("edits-lost", "error")
    assert {each["package"]: each["message"].split("`")[-2] for each in lost} == {
        "greeter": "greeter/__init__.py",
        "word-table": "word_table/table.bin",
    }
    venv.edit("word_table/__init__.py", "", "EDITED = 1")
    allowed = cswbuild.build(venv, *arguments, "--allow", "edits-lost")
    assert allowed.report["digest"] == clean.report["digest"]
    assert (allowed.packages["word-table"]["modified"], allowed.findings("modified-files")) == ([], [])


def test_a_package_with_no_wheel_ships_from_the_venv(cswbuild, venv, wheels, index):
    index.publish(wheels["doubler"], wheels["word-table"])
    venv.edit("greeter/__init__.py", "hello", "howdy")
    built = cswbuild.build(venv, "--source", "wheels", index=index.url)
    assert [each["package"] for each in built.findings("no-wheel", "warning")] == ["greeter"]
    assert sources(built) == {"doubler": "wheel", "greeter": "venv", "word-table": "wheel"}
    assert built.packages["greeter"]["modified"] == ["greeter/__init__.py"]
    strict = cswbuild.build(venv, "--source", "wheels", "--require-published", index=index.url, status=3)
    assert [each["package"] for each in strict.findings("no-wheel", "error")] == ["greeter"]


def with_member(name):
    return lambda wheel: make_wheel(wheel.parent, "greeter", files={name: ""})


DAMAGE = {
    "would leave its folder": with_member("../outside.py"),
    "no folder that a wheel installs": with_member("greeter-1.0.data/elsewhere/a.py"),
    "twice": lambda wheel: rewrite(wheel, lambda members: [members[0], *members]),
    "does not list": lambda wheel: rewrite(wheel, lambda members: [("extra.py", b""), *members]),
    "which its RECORD lists": lambda wheel: rewrite(wheel, lambda members: members[1:]),
    "does not have the hash": lambda wheel: rewrite(wheel, lambda m: [(m[0][0], m[0][1].upper()), *m[1:]]),
    "CRC is wrong": lambda wheel: wheel.write_bytes(wheel.read_bytes().replace(b"hello", b"howdy")),
    "truncated": lambda wheel: wheel.write_bytes(wheel.read_bytes()[:-10]),
    "it holds `greeter` 2.0": lambda wheel: make_wheel(wheel.parent, "greeter", "2.0").rename(wheel),
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_an_unsound_wheel_is_refused_by_name(cswbuild, sample_venv, wheels, tmp_path, cause):
    wheel = tmp_path / "wheels" / wheels["greeter"].name
    wheel.parent.mkdir()
    shutil.copy(wheels["greeter"], wheel)
    DAMAGE[cause](wheel)
    check = ["check", "--venv", sample_venv, "--json", "--source", "wheels", "--wheel-cache", wheel.parent]
    [refusal] = cswbuild(*check, status=1).findings("bad-wheel", "error")
    assert str(wheel) in refusal["message"]
    assert cause in refusal["message"]
    shutil.copy(wheels["greeter"], wheel)
    assert sources(cswbuild(*check))["greeter"] == "wheel"


def test_cswbuild_itself_neither_ships_nor_needs_a_wheel(cswbuild, debian_layout, tmp_path):
    (tmp_path / "wheels").mkdir()
    job = make_wheel(tmp_path / "wheels", "job", requires=["cswbuild"])
    own = make_wheel(tmp_path, "cswbuild", files={"cswbuild-1.0.data/scripts/cswbuild": "program"})
    venv = Venv.make(tmp_path / "venv", job)
    options = ["--base", debian_layout, "--source", "wheels", "--require-published", "--wheel-cache", job.parent]
    without = cswbuild.build(venv, *options)
    venv.install(own)
    result = cswbuild.build(venv, *options)
    assert result.report["digest"] == without.report["digest"]
    assert (list(result.packages), result.findings(level="warning")) == (["job"], [])
