"""200 killed builds, and 16 at once, leave every tag valid. Needs `crane` on PATH."""

import pytest

from rig.commands import run
from rig.images import copy_image
from rig.turmoil import Turmoil


@pytest.fixture
def turmoil(cold_cswbuild, venv, tmp_path, registry):
    return Turmoil(cold_cswbuild, venv, tmp_path, registry)


@pytest.fixture
def validate(registry):
    def validate(image):
        if image.startswith("oci"):  # crane reads neither a layout nor its archive.
            copy = f"{registry.new_repository()}:copy"
            copy_image(image, copy)
            image = copy
        assert "PASS" in run("crane", "validate", "--insecure", "--remote", image)

    return validate


def test_200_killed_builds(turmoil, validate):
    turmoil.kill_builds(200, validate)
    for image in turmoil.images():
        validate(image)


def test_16_builds_at_once(turmoil, validate):
    turmoil.crowd(16)
    for image in turmoil.images():
        validate(image)
    assert turmoil.leftovers() == []
