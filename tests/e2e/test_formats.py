"""The bytes of a layer change only on purpose: every stored image, and every worker's cache, depends on them."""

from rig.images import read_image
from rig.venvs import Venv
from rig.wheels import make_wheel

FILES = {
    "fixed/data.txt": "words\n",
    "fixed/empty": "",
    "fixed/caf\u00e9.bin": bytes(range(256)) * 5000,
    "fixed/" + "long/" * 30 + "name.txt": "x",
    "fixed-1.0.data/scripts/tool": "#!/bin/sh\n",
}
DIFF_ID = "sha256:2a08a022dc8f3369e328036acbac3275d725b962b908170dfccaef94a8d3605a"


def test_a_fixed_package_has_the_diff_id_that_it_always_had(cswbuild, tmp_path):
    venv = Venv.make(tmp_path / "venv", make_wheel(tmp_path, "fixed", files=FILES, scripts={"run": "fixed:main"}))
    result = cswbuild.build(venv)
    (index,) = [i for i, layer in enumerate(result.report["layers"]) if layer["packages"] == ["fixed"]]
    assert read_image(result.image).config["rootfs"]["diff_ids"][index] == DIFF_ID
