"""Images stay within the limits of the programs that pull and start them."""

import json
import shutil

import pytest

from rig.bases import derive_base
from rig.commands import run
from rig.containerd import Containerd
from rig.images import copy_image, read_image, with_transport
from rig.sboms import valid_bom
from rig.venvs import Venv
from rig.wheels import make_wheel

LONGEST_LABEL = 4096


def unpack(venv, *arguments, **options):
    """Quicker than pip."""
    shutil.unpack_archive(make_wheel(venv.path.parent / "wheels", *arguments, **options), venv.site, "zip")


def config_of(image):
    return run("skopeo", "inspect", "--tls-verify=false", "--config", "--raw", with_transport(image))


def assert_within_limits(image):
    config = config_of(image)
    assert len(config) < 2**20
    labels = json.loads(config)["config"]["Labels"]
    assert max(len((name + value).encode()) for name, value in labels.items()) <= LONGEST_LABEL
    return labels


@pytest.fixture(scope="module")
def crowded_venv(tmp_path_factory):
    """Its licences are such that a label could end within a character."""
    venv = Venv.make(tmp_path_factory.mktemp("crowded") / "venv")
    for number in range(60):
        unpack(venv, f"part{number}")
        venv.edit(f"part{number}-1.0.dist-info/METADATA", "Name:", f"License-Expression: {'€' * 200}\nName:")
    return venv


@pytest.mark.root
def test_containerd_starts_an_image_of_many_packages(cswbuild, crowded_venv, repository):
    image = cswbuild.build(crowded_venv, "--registry", repository).image
    with Containerd() as containerd:
        assert containerd.run(image, "python", "-c", "import part59; print(part59.VERSION)") == "1.0\n"


def test_labels_are_short_whatever_the_base_has(cswbuild, crowded_venv, debian_layout, tmp_path):
    inherited = {
        "kept": "x" * (LONGEST_LABEL - 4),
        "long": "x" * LONGEST_LABEL,
        "cswbuild.inventory.v1": "{}",
        "cswbuild.inventory.v2.layer": "sha256:" + "0" * 64,
    }
    base = derive_base(tmp_path / "base", debian_layout, config={"Labels": inherited})
    built = cswbuild.build(crowded_venv, "--base", base, "--output", f"oci:{tmp_path}/built")
    assert assert_within_limits(built.image).keys() & inherited.keys() == {"kept"}
    components = valid_bom(cswbuild("sbom", built.image).stdout)["components"]
    assert [each["licenses"] for each in components] == [[{"license": {"name": "€" * 200}}]] * 60


def test_an_image_of_very_many_edits_is_pulled_and_names_them(cswbuild, tmp_path, registry, repository, podman):
    venv = Venv.make(tmp_path / "venv")
    names = [f"table/{('é' * 120 + '/') * 4}{number:04}" for number in range(1500)]  # Listing them takes over 4 MiB.
    unpack(venv, "table", files=dict.fromkeys(names, "old"))
    before = cswbuild.build(venv, "--registry", repository)
    for name in names:
        (venv.site / name).write_text("edited")
    built = cswbuild.build(venv, "--registry", repository)
    assert_within_limits(built.image)
    assert (
        podman.python(built.image, f"import table; print(open(table.__path__[0] + '/../{names[0]}').read())")
        == "edited"
    )

    registry.take_requests()
    changes = cswbuild("diff", before.image, built.image, "--json").report["changes"]
    assert [change["file"] for change in changes] == names
    asked = str([request for request in registry.take_requests() if request.fetches_blob])
    assert [layer["name"] for layer in built.report["layers"] if layer["digest"] in asked] == ["inventory"]

    copy_image(built.image, f"oci:{tmp_path}/copy:v1")
    saved = f"docker-archive:{tmp_path}/saved.tar"
    run("skopeo", "copy", "--quiet", f"oci:{tmp_path}/copy:v1", saved)  # Its layers get other digests.
    for image in saved, cswbuild("copy", built.image, f"oci-archive:{tmp_path}/a.tar", "--json").image:
        seen = cswbuild("inspect", image, "--json")
        assert seen.packages["table"]["modified"] == names
        assert not seen.findings("derived-image")

    assert "needs a layer" in cswbuild("--venv", venv, "--max-layers", "2", status=2).error
    assert [layer["name"] for layer in cswbuild.build(venv, "--max-layers", "3").report["layers"]][-1] == "inventory"


def test_an_archive_with_tags_is_one_image(cswbuild, sample_venv, tmp_path, podman, registry, repository):
    archive = tmp_path / "worker.tar"
    built = cswbuild.build(sample_venv, "--output", f"oci-archive:{archive}", "--tag", "v1", "--tag", "v2")
    assert built.image == f"oci-archive:{archive}:v1"
    assert "v1" in run(*podman.command, "load", "--quiet", "--input", archive)
    assert read_image(f"oci-archive:{archive}").digest == read_image(built.image).digest == built.report["digest"]

    tags = [built.report["tag"], "v1", "v2"]
    for tag in tags:
        assert cswbuild("inspect", f"oci-archive:{archive}:{tag}", "--json").report["digest"] == built.report["digest"]
    cswbuild("copy", f"oci-archive:{archive}", repository)
    assert registry.tags(repository) == tags
    named = cswbuild.build(sample_venv, "--output", f"oci-archive:{archive}:v2", "--tag", "v1")
    assert read_image(f"oci-archive:{archive}:v2").digest == named.report["digest"]


@pytest.mark.conda
def test_apptainer_builds_from_an_archive_with_tags(cswbuild, sample_venv, apptainer, tmp_path):
    archive = f"oci-archive:{tmp_path}/worker.tar"
    cswbuild.build(sample_venv, "--output", archive, "--tag", "v1")
    options = {"env": {"PATH": f"{apptainer.parent}:/usr/sbin:/usr/bin:/bin", "HOME": tmp_path}, "cwd": tmp_path}
    run(apptainer, "build", "--sandbox", tmp_path / "root", archive, **options)
    assert run(apptainer, "exec", "--userns", "--home", tmp_path, tmp_path / "root", "greet", **options) == "hello\n"
