"""`cswbuild mirror`, and what pip and a build make of its folder."""

import hashlib
import json
import platform
import zipfile

import pytest

from rig.commands import PYTHON, ROOT, run
from rig.venvs import Venv
from rig.wheels import make_wheel

MACHINE = platform.machine()


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "new/wheels"


@pytest.fixture
def mirror(cswbuild, index, folder):
    def call(*arguments, into=folder, **options):
        return cswbuild("mirror", "--wheel-cache", into, "--json", *arguments, **({"index": index.url} | options))

    return call


def actions(result):
    return {wheel["name"]: wheel["action"] for wheel in result.report["wheels"]}


def wheels_in(folder):
    return sorted(path.name for path in folder.glob("*.whl"))


def test_pip_installs_from_the_folder_and_a_second_run_fetches_nothing(
    cswbuild, mirror, sample_venv, wheels, index, folder, tmp_path
):
    index.publish(*wheels.values())
    first = cswbuild("mirror", "--venv", sample_venv, "--wheel-cache", folder, index=index.url, umask=0o022)
    assert first.stdout == f"{folder}\n"
    assert all(path.stat().st_mode & 0o004 for path in folder.rglob("*"))
    digest = hashlib.sha256(wheels["greeter"].read_bytes()).hexdigest()
    assert f"#sha256={digest}" in (folder / "simple/greeter/index.html").read_text()
    inside = Venv.make(tmp_path / "inside")
    inside.pip("install", "--isolated", "--no-cache-dir", "--index-url", (folder / "simple").as_uri(), *wheels)

    index.requests.clear()
    assert set(actions(mirror("--venv", inside)).values()) == {"kept"}
    assert sorted(index.requests) == [f"/simple/{name}/" for name in sorted(wheels)]

    (folder / wheels["greeter"].name).write_text("damaged")
    (folder / wheels["doubler"].name).unlink()
    healed = mirror("--venv", inside, "--exclude", "doubler")
    assert actions(healed) == {"greeter": "fetched", "word-table": "kept"}
    assert not (folder / "simple/doubler").exists()


def test_it_takes_the_installed_wheel_and_one_for_the_base(mirror, index, folder, old_glibc_layout, tmp_path):
    made = {n: make_wheel(tmp_path / str(n), "native", tag=f"py3-none-manylinux_2_{n}_{MACHINE}") for n in (17, 34, 35)}
    index.publish(*made.values())
    venv = Venv.make(tmp_path / "venv", made[34])
    mirror("--venv", venv)
    assert wheels_in(folder) == [made[34].name]
    mirror("--venv", venv, "--base", old_glibc_layout)
    assert wheels_in(folder) == [made[17].name, made[34].name]


def test_a_failed_download_stops_no_other(mirror, sample_venv, wheels, index, folder):
    index.publish(*wheels.values())
    (index.folder / "simple/greeter" / wheels["greeter"].name).write_text("<html>log in</html>")
    result = mirror("--venv", sample_venv, status=1)
    assert actions(result) == {"doubler": "fetched", "greeter": "failed", "word-table": "fetched"}
    assert wheels["greeter"].name in result.findings("not-mirrored")[0]["message"]
    assert len(wheels_in(folder)) == len(list(folder.glob("simple/*/index.html"))) == 2


def test_a_wheel_that_cannot_be_put_in_place_stops_no_other(mirror, sample_venv, wheels, index, folder):
    index.publish(*wheels.values())
    (index.folder / "simple/greeter/index.html").unlink()  # The server lists the folder, without hashes.
    (folder / wheels["greeter"].name).mkdir(parents=True)
    result = mirror("--venv", sample_venv, status=1)
    assert actions(result) == {"doubler": "fetched", "greeter": "failed", "word-table": "fetched"}
    assert "Is a directory" in result.findings("not-mirrored")[0]["message"]


def test_the_folder_never_says_what_is_published(mirror, sample_venv, wheels, index, folder, dead_host):
    index.publish(*wheels.values())
    mirror("--venv", sample_venv)
    for url in ((folder / "simple").as_uri(), f"http://{dead_host}/simple/"):
        assert set(actions(mirror("--venv", sample_venv, "--repack", index=url, status=1)).values()) == {"failed"}
    assert len(wheels_in(folder)) == len(wheels)


def test_it_says_what_pip_will_not_recreate(mirror, venv, wheels, index, tmp_path):
    index.publish(wheels["greeter"], make_wheel(tmp_path, "Word_Table", "2.5"))
    venv.edit("greeter/__init__.py", "hello", "howdy")
    found = {(each["code"], each["package"]) for each in mirror("--venv", venv).findings()}
    assert found == {
        ("edits-not-mirrored", "greeter"),
        ("wheel-differs", "word-table"),
        ("no-wheel-to-mirror", "doubler"),
    }


def test_a_repacked_wheel_gives_the_same_image_and_stays_local(cswbuild, mirror, wheels, index, folder, tmp_path):
    index.publish(wheels["doubler"])
    files = {
        "own/__init__.py": "def main(): print('ran')\n",
        "own/caf\u00e9.txt": "",
        "own-1.0.data/scripts/tool": "#!python\nprint('tool')\n",
        "own-1.0.data/data/share/own/table": "data",
        "own-1.0.data/headers/own.h": "int own;",
    }
    original = make_wheel(tmp_path, "own", files=files, scripts={"own": "own:main"})
    venv = Venv.make(tmp_path / "venv", original)
    assert actions(mirror("--venv", venv)) == {"own": "lacking"}
    assert actions(mirror("--venv", venv, "--repack")) == {"own": "repacked"}
    assert actions(mirror("--venv", venv, "--repack")) == actions(mirror("--venv", venv)) == {"own": "kept"}
    repacked = folder / "own-1.0-0repacked-py3-none-any.whl"
    with zipfile.ZipFile(repacked) as new, zipfile.ZipFile(original) as old:
        assert set(new.namelist()) == {*old.namelist(), "own-1.0.dist-info/REPACKED"}
        assert {name: new.read(name).decode() for name in files} == files

    inside = Venv.make(tmp_path / "inside", repacked)
    mirror("--venv", inside, "--repack", into=tmp_path / "again", env={"TZ": "JST-9"})
    assert (tmp_path / "again" / repacked.name).read_bytes() == repacked.read_bytes()
    built = cswbuild.build(inside, "--wheel-cache", folder)
    assert built.packages["own"]["origin"] == "local"
    assert built.report["digest"] == cswbuild.build(venv).report["digest"]

    other = Venv.make(tmp_path / "other", make_wheel(tmp_path / "rebuilt", "own"))
    assert "another build" in mirror("--venv", other, "--repack", status=1).findings("not-mirrored")[0]["message"]


def test_an_edited_or_editable_package_is_never_repacked(mirror, venv, index, folder, tmp_path):
    index.publish(make_wheel(tmp_path, "other"))
    venv.edit("greeter/__init__.py", "hello", "howdy")
    (venv.site / "word_table/table.bin").unlink()
    editable = {"url": tmp_path.as_uri(), "dir_info": {"editable": True}}
    (venv.site / "doubler-1.0.dist-info/direct_url.json").write_text(json.dumps(editable))
    result = mirror("--venv", venv, "--repack")
    assert [each["message"].split()[-1] for each in result.findings("no-wheel-to-mirror")] == [
        "editable",
        "edited",
        "gone",
    ]
    assert wheels_in(folder) == []


def test_requirements_files_need_no_venv(mirror, wheels, index, folder, tmp_path):
    newer = make_wheel(tmp_path, "greeter", "2.0")
    index.publish(newer, *wheels.values())
    digest = hashlib.sha256(newer.read_bytes()).hexdigest()
    one, two = tmp_path / "one.txt", tmp_path / "two.txt"
    one.write_text("greeter==1.0\r\ndoubler==1.0; os_name == 'nt'\r\nabsent==1\r\n", encoding="utf-16")
    two.write_text(f"greeter==1.0\ngreeter[x]==2.0 --hash=sha256:{digest}\nword-table==2.5 --hash=sha256:{digest}\n")
    result = mirror("-r", one, "-r", two, status=1)
    assert [wheel["action"] for wheel in result.report["wheels"]] == ["lacking", "fetched", "fetched", "failed"]
    assert wheels_in(folder) == [wheels["greeter"].name, newer.name]


def test_overlapping_runs_leave_one_whole_index(cswbuild, index, folder, tmp_path):
    names = [f"p{number}" for number in range(4)]
    index.publish(*(make_wheel(tmp_path, name) for name in [*names, "shared"]))
    venv = Venv.make(tmp_path / "venv")
    runs = []
    for name in names:
        (tmp_path / name).write_text(f"{name}==1.0\nshared==1.0\n")
        arguments = ["--venv", venv, "--wheel-cache", folder, "-r", tmp_path / name]
        runs.append(cswbuild.start("mirror", *arguments, index=index.url))
    for process in runs:
        _, stderr = process.communicate(timeout=120)
        assert process.returncode == 0, stderr
    assert (folder / "simple/index.html").read_text().count("<a ") == len(wheels_in(folder)) == 5


def test_wrong_calls(cswbuild, mirror, sample_venv, folder):
    assert "no folder is named" in cswbuild("mirror", "--venv", sample_venv, status=2).error
    assert "`--offline`" in mirror("--venv", sample_venv, "--offline", status=2).error
    assert "inside the venv" in mirror("--venv", sample_venv, into=sample_venv.path / "wheels", status=2).error
    (folder / "simple").mkdir(parents=True)
    assert "did not write" in mirror("--venv", sample_venv, status=2).error
    (folder / "CSWBUILD-MIRROR").write_text("format 2\n")
    assert "format" in mirror("--venv", sample_venv, status=2).error


def test_the_air_gap_example(cswbuild, wheels, index, debian_layout, tmp_path):
    index.publish(wheels["greeter"], wheels["doubler"])
    run(PYTHON, "-m", "venv", tmp_path / "venv")
    Venv(tmp_path / "venv").install(*wheels.values())
    settings = {"CSWBUILD": cswbuild.program, "CSWBUILD_OFFLINE": "", "PIP_INDEX_URL": index.url}
    env = {name: str(value) for name, value in (cswbuild.env | settings).items()}
    env["PATH"] += ":/usr/sbin"
    output = run(ROOT / "examples/air-gap/run.sh", tmp_path / "venv", debian_layout, tmp_path / "trip", env=env)
    assert output.splitlines()[-1].startswith("the same image on both sides: sha256:")
    inside = json.loads((tmp_path / "trip/inside.json").read_text())
    origins = {package["name"]: package["origin"] for package in inside["packages"]}
    assert [origins[name] for name in ("greeter", "doubler", "word-table")] == ["wheel-cache", "wheel-cache", "local"]
