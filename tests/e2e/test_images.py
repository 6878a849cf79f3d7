"""What an image holds, and that it runs as a worker would run it."""

import pytest

from rig.bases import derive_base
from rig.commands import PYTHON, run
from rig.images import read_image
from rig.product import Cswbuild
from rig.wheels import make_wheel


@pytest.fixture(scope="module")
def edited_venv(tmp_path_factory, sample_venv):
    venv = sample_venv.copy(tmp_path_factory.mktemp("edited") / "venv")
    venv.edit("greeter/__init__.py", "hello", "howdy")
    (venv.site / "stray.py").write_text("OWNER = None\n")
    return venv


@pytest.fixture(scope="module", params=["host", "debian_base"])
def built(request, tmp_path_factory, edited_venv, registry):
    """One build for each base, which the tests only read."""
    base = [] if request.param == "host" else ["--base", request.getfixturevalue(request.param)]
    cswbuild = Cswbuild(tmp_path_factory.mktemp("home"), cache=tmp_path_factory.getbasetemp() / "cache")
    return cswbuild.build(edited_venv, "--registry", registry.new_repository(), *base)


@pytest.fixture(scope="module")
def image(built):
    return read_image(built.image)


on_debian = pytest.mark.parametrize("built", ["debian_base"], indirect=True)


def test_the_report_describes_the_image_in_the_registry(built, image):
    assert built.report["schema"] == 1
    assert built.report["digest"] == image.digest
    assert built.image.endswith(f"@{image.digest}")
    reported = [(layer["digest"], layer["size"]) for layer in built.report["layers"]]
    assert reported == [(layer["digest"], layer["size"]) for layer in image.manifest["layers"]]
    assert {name for layer in built.report["layers"] for name in layer["packages"]} == set(built.packages)
    assert {package["source"] for package in built.packages.values()} == {"venv"}


def test_packages_extensions_and_unowned_files_import(built, podman):
    code = "import doubler, stray, word_table, sys; print(doubler.twice(21), stray.OWNER, sys.prefix)"
    assert podman.python(built.image, code) == "42 None /opt/cswbuild"


def test_a_hand_edit_ships_and_is_reported(built, podman):
    assert podman.run(built.image, "python3", "-c", "import greeter; greeter.main()").stdout == "howdy\n"
    modified = {name: package["modified"] for name, package in built.packages.items()}
    assert modified == {"doubler": [], "greeter": ["greeter/__init__.py"], "word-table": []}
    [finding] = built.findings("modified-files")
    assert (finding["level"], finding["package"]) == ("warning", "greeter")


def test_a_console_script_runs_from_path(built, podman):
    assert podman.run(built.image, "sh", "-c", "greet worker").stdout == "howdy worker\n"


def test_the_bases_interpreter_sees_the_packages_with_an_empty_environment(built, podman):
    python = podman.python(built.image, "import os, sys; print(os.path.realpath(sys.executable))")
    assert not python.startswith("/opt/cswbuild")
    code = "import doubler, greeter; print(greeter.__file__)"
    assert podman.run(built.image, "/usr/bin/env", "-i", python, "-c", code).stdout.startswith("/opt/cswbuild/")


def test_the_standard_library_is_whole(built, podman):
    code = "import bz2, ctypes, lzma, multiprocessing, sqlite3, ssl, zlib; print(zlib.crc32(b'a'))"
    assert podman.python(built.image, code) == "3904355907"


def test_no_file_names_the_venvs_old_place(built, podman, edited_venv):
    code = f"""
import pathlib
files = [path for path in pathlib.Path("/opt/cswbuild").rglob("*") if path.is_file()]
print(len(files) > 10, [str(path) for path in files if {bytes(edited_venv.path)!r} in path.read_bytes()])
"""
    assert podman.python(built.image, code) == "True []"


def test_the_venvs_files_have_one_owner_one_date_and_two_modes(image):
    files = [file for layer in image.layers for file in layer if file.name.startswith("opt/cswbuild")]
    assert {(file.uid, file.gid, file.mtime) for file in files} == {(0, 0, 946_684_800)}
    assert {file.mode for file in files if not file.issym()} == {0o644, 0o755}


@on_debian
def test_the_base_is_kept_as_it_was(image, debian_base):
    base = read_image(debian_base)
    assert image.manifest["layers"][0] == base.manifest["layers"][0]
    settings = image.config["config"]
    assert (settings["Cmd"], settings["WorkingDir"]) == (["bash"], "/srv")
    *variables, image_id = sorted(settings["Env"])
    assert variables == ["FROM_BASE=kept", "PATH=/opt/cswbuild/bin:/usr/sbin:/usr/bin:/sbin:/bin"]
    assert image_id.startswith("_CSWBUILD_IMAGE=")
    added = [file.name for layer in image.layers[1:] for file in layer if not file.isdir()]
    [outside] = [name for name in added if not name.startswith("opt/cswbuild/")]
    assert outside.endswith(".pth")


def test_a_layout_serves_as_base_and_as_output(cswbuild, sample_venv, debian_layout, podman, tmp_path):
    result = cswbuild.build(sample_venv, "--base", debian_layout, "--output", f"oci:{tmp_path}/out:mine")
    assert result.image.startswith(f"oci:{tmp_path}/out:")
    assert read_image(f"oci:{tmp_path}/out:mine").digest == result.report["digest"]
    assert podman.run(result.image, "greet").stdout == "hello\n"


def test_zstd_layers_run(cswbuild, sample_venv, debian_base, repository, podman):
    result = cswbuild.build(sample_venv, "--base", debian_base, "--registry", repository, "--compression", "zstd")
    layers = read_image(result.image).manifest["layers"]
    assert {layer["mediaType"] for layer in layers[1:]} == {"application/vnd.oci.image.layer.v1.tar+zstd"}
    assert podman.run(result.image, "greet").stdout == "hello\n"


def test_a_large_package_gets_a_layer_of_its_own(cswbuild, venv, debian_base, repository, tmp_path):
    small = [make_wheel(tmp_path, f"small{number}") for number in range(40)]
    venv.install(make_wheel(tmp_path, "large", files={"large/zeros.bin": bytes(64 << 20)}), *small)
    layers = cswbuild.build(venv, "--base", debian_base, "--registry", repository).report["layers"]
    assert ["large"] in [layer["packages"] for layer in layers]
    assert len(layers) < len(small)


def test_an_unprivileged_user_builds_and_the_venv_is_untouched(public_path, sample_venv, repository, podman):
    venv = sample_venv.copy(public_path / "venv")
    before = venv.snapshot()
    result = Cswbuild(public_path / "home").unprivileged().build(venv, "--registry", repository)
    assert venv.snapshot() == before
    assert podman.run(result.image, "greet").stdout == "hello\n"


def test_an_empty_venv_builds(cswbuild, tmp_path):
    run(PYTHON, "-m", "venv", "--without-pip", tmp_path / "empty")
    assert cswbuild.build(tmp_path / "empty").findings(level="error") == []


def test_a_base_that_sets_path_twice(cswbuild, sample_venv, debian_layout, repository, podman, tmp_path):
    base = derive_base(tmp_path / "base", debian_layout, env=["PATH=/usr/bin"])
    image = cswbuild.build(sample_venv, "--base", base, "--registry", repository).image
    assert podman.run(image, "sh", "-c", "echo $PATH").stdout == "/opt/cswbuild/bin:/usr/bin\n"
