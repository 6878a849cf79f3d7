"""The pipeline is a library: examples/library links it without the command line."""

from rig.commands import run
from rig.images import read_image
from rig.product import built_program


def test_the_example_builds_the_image_that_the_program_does(cswbuild, sample_venv, tmp_path):
    image = run(built_program("build_image"), sample_venv, f"oci:{tmp_path}/images").strip()
    assert read_image(image).digest == cswbuild.build(sample_venv).report["digest"]
