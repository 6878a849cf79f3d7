"""Independent readers of an SBOM and of referrers. Tests that use syft or oras are marked `conda`."""

import json
import os

from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator

from rig.commands import run
from rig.conda import conda_program

CYCLONEDX = "application/vnd.cyclonedx+json"


def valid_bom(text):
    """The document, which must pass the CycloneDX schema."""
    fault = JsonStrictValidator(SchemaVersion.V1_5).validate_str(text)
    assert fault is None, str(fault)
    return json.loads(text)


def syft(*arguments):
    """The packages that syft reports. It asks no server for updates."""
    env = os.environ | {"SYFT_CHECK_FOR_APP_UPDATE": "false"}
    return json.loads(run(conda_program("syft"), *arguments, "--output", "syft-json", env=env))["artifacts"]


def syft_reads(file):
    return {each["purl"] for each in syft("convert", file) if each["purl"].startswith("pkg:pypi/")}


def syft_finds(image):
    """The name and version of each package in the image's venv, but for the copies that packages vendor."""
    cataloger = ["--override-default-catalogers", "python-installed-package-cataloger"]
    return {
        (each["name"].lower().replace("_", "-").replace(".", "-"), each["version"])
        for each in syft("scan", f"registry:{image}", *cataloger)
        for place in each["locations"]
        if place["path"].startswith("/opt/cswbuild/") and place["path"].partition("/site-packages/")[2].count("/") == 1
    }


def oras(verb, image, *arguments):
    """`image` is in a registry on loopback, a layout or an archive."""
    kind, _, place = image.partition(":")
    where = ["--oci-layout", place] if kind in ("oci", "oci-archive") else ["--plain-http", image]
    return run(conda_program("oras"), verb, *where, *arguments)


def discover(image):
    """The type of each referrer, by its digest."""
    found = json.loads(oras("discover", image, "--format", "json"))
    return {each["digest"]: each["artifactType"] for each in found.get("manifests") or found.get("referrers") or []}
