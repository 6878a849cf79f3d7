"""The image runs the venv's packages, whatever its base holds or sets."""

import shutil

import pytest

from rig.bases import derive_base
from rig.venvs import plain_editable
from rig.wheels import make_wheel

SHADOW = b"raise SystemExit('the copy of the base')"


@pytest.mark.parametrize("folder", ["opt/site", "usr/local/lib/python3.11/dist-packages"])
def test_a_base_that_sets_pythons_variables(cswbuild, venv, debian_layout, tmp_path, repository, podman, folder):
    for name in ("source/app.py", "job/word_table.py"):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text("WORD = 'mine'")
    plain_editable(venv, tmp_path / "source")
    (venv.site / "early.pth").write_text("import greeter\n")
    files = {f"{folder}/greeter.py": SHADOW, f"{folder}/app.py": SHADOW, f"{folder}/only_base.py": b""}
    files["opt/user/lib/python3.11/site-packages/doubler.py"] = SHADOW
    python_path = f"/{folder}/:/usr/lib/python3.11:/opt/é"
    env = [f"PYTHONPATH={python_path}", "PYTHONHOME=/opt/other", "PYTHONUSERBASE=/opt/user"]
    base = derive_base(tmp_path / "base", debian_layout, files, env=env)
    image = cswbuild.build(venv, "--base", base, "--registry", repository).image

    code = "import app, doubler, greeter, only_base; print(greeter.GREETING, app.WORD)"
    for python in ("python", "/usr/bin/python3"):
        assert podman.run(image, python, "-c", code).stdout == "hello mine\n"
    job = [f"--volume={tmp_path}/job:/job:ro", f"--env=PYTHONPATH={python_path}:/job"]
    assert podman.python(image, "import greeter, word_table; print(word_table.WORD)", options=job) == "mine"


def test_an_image_on_host_is_a_base_whose_venv_is_replaced(cswbuild, venv, tmp_path, repository, podman):
    earlier = cswbuild.build(venv, "--registry", repository).image
    for folder in [*venv.site.glob("greeter*"), *venv.site.glob("[wW]ord_[tT]able*")]:
        shutil.rmtree(folder)
    (venv.path / "bin/greet").unlink()
    shutil.unpack_archive(make_wheel(tmp_path, "greeter", "2.0"), venv.site, "zip")
    later = cswbuild.build(venv, "--base", earlier, "--registry", repository)

    assert podman.python(later.image, "import doubler, greeter; print(doubler.twice(2), greeter.VERSION)") == "4 2.0"
    assert "No module named" in podman.run(later.image, "python", "-c", "import word_table", status=1).stderr
    seen = cswbuild("inspect", later.image, "--json")
    assert (sorted(seen.packages), seen.findings()) == (["doubler", "greeter"], [])
