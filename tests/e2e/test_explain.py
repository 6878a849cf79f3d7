"""`inspect`, `diff` and `sbom` answer from an image's manifest and config."""

import json

import pytest

from rig.images import read_image


@pytest.fixture
def build(cswbuild, venv, debian_base, repository):
    return lambda *arguments: cswbuild.build(venv, "--base", debian_base, "--registry", repository, *arguments)


def changes(result):
    return [(each["kind"], each["package"], each["file"]) for each in result.report["changes"]]


def test_inspect_tells_what_the_build_did(cswbuild, venv, build, debian_base):
    venv.edit("greeter/__init__.py", "hello", "howdy")
    built = build()
    seen = cswbuild("inspect", built.image, "--json")

    def facts(result):
        packages = {name: (each["version"], each["modified"]) for name, each in result.packages.items()}
        layers = [(each["digest"], each["size"], each["name"], each["packages"]) for each in result.report["layers"]]
        return result.report["digest"], packages, layers

    assert facts(seen) == facts(built)
    assert "`greeter/__init__.py`" in cswbuild("inspect", built.image).stdout
    base_digest = cswbuild("inspect", debian_base, "--json").report["digest"]
    assert read_image(built.image).manifest["annotations"]["org.opencontainers.image.base.digest"] == base_digest


def test_diff_names_the_edited_file_and_pulls_no_layer(cswbuild, venv, build, registry, debian_base):
    first = build()
    venv.edit("greeter/__init__.py", "hello", "howdy")
    foreseen = cswbuild("diff", first.image, venv, "--base", debian_base, "--json")
    second = build()
    registry.take_requests()
    found = cswbuild("diff", first.image, second.image, "--json")
    asked = str(registry.take_requests())
    assert "blobs" in asked
    assert not [layer for layer in second.report["layers"] if layer["digest"] in asked]
    assert changes(found) == changes(foreseen) == [("edited", "greeter", "greeter/__init__.py")]
    assert found.report["push_bytes"] == foreseen.report["push_bytes"] == second.report["uploaded_bytes"]

    venv.edit("greeter/__init__.py", "howdy", "hullo")
    assert changes(cswbuild("diff", second.image, build().image, "--json")) == changes(found)
    assert changes(cswbuild("diff", second.image, first.image, "--json"))[0][0] == "restored"
    without = build("--exclude", "greeter", "--allow", "unmet-requirement").image
    assert changes(cswbuild("diff", first.image, without, "--json")) == [("removed", "greeter", "")]
    assert changes(cswbuild("diff", without, first.image, "--json")) == [("added", "greeter", "")]
    assert cswbuild("diff", first.image, first.image).stdout == "they are the same image\n"


def test_the_sbom_lists_every_package(cswbuild, build):
    built = build()
    bom = json.loads(cswbuild("sbom", built.image).stdout)
    urls = {f"pkg:pypi/{name}@{each['version']}" for name, each in built.packages.items()}
    assert {component["purl"] for component in bom["components"]} == urls
    assert cswbuild("sbom", built.image, "--json").report["sbom"] == bom


def test_an_image_from_elsewhere(cswbuild, debian_base):
    seen = cswbuild("inspect", debian_base, "--json")
    assert (len(seen.report["layers"]), len(seen.findings("foreign-image"))) == (1, 1)
    assert "did not make" in cswbuild("sbom", debian_base, status=2).error
