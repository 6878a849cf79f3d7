"""Files in places where installers do not usually put them, and a value that no image can hold."""

import os

from rig.natives import library
from rig.venvs import Venv, plain_editable


def test_what_lies_in_pycache_or_came_by_target(cswbuild, tmp_path, wheels, repository, podman):
    venv = Venv.make(tmp_path / "venv")
    for target in (venv.site, venv.site / "greeter/vendor"):
        venv.pip("install", "--isolated", "--no-index", "--no-deps", "--target", target, wheels["greeter"])
    # As cffi's `verify()` leaves its extension.
    for folder in (venv.site, venv.site / "greeter", tmp_path / "project/app", tmp_path / "added"):
        library(folder / "__pycache__/_cffi__x1.so", "int answer(void) { return 42; }")
    (tmp_path / "project/app/__init__.py").touch()
    plain_editable(venv, tmp_path / "project")
    options = ["--registry", repository, "--add-file", f"{tmp_path}/added:/added"]
    built = cswbuild.build(venv, *options)
    assert built.findings(level="warning") == []

    site = f"/opt/cswbuild/{venv.site.relative_to(venv.path)}"
    for folder in (site, f"{site}/greeter/vendor"):
        assert podman.run(built.image, f"{folder}/bin/greet", "you").stdout == "hello you\n"
    for folder in (site, f"{site}/greeter", "/opt/cswbuild/src/app/app", "/added"):
        code = f"import ctypes; print(ctypes.CDLL('{folder}/__pycache__/_cffi__x1.so').answer())"
        assert podman.python(built.image, code) == "42"

    for name in ("x.cpython-311.pyc.1234", "x.f-1.py311.nbi", "x.f-1.py311.1.nbc"):
        (venv.site / "greeter/__pycache__" / name).write_text("made again")
    assert cswbuild.build(venv, *options).image == built.image


def test_a_value_that_is_not_utf_8_is_refused_by_name(cswbuild, sample_venv):
    refused = cswbuild("--venv", sample_venv, "--env", os.fsdecode(b"PLACE=caf\xe9"), status=2)
    assert "`PLACE` is not UTF-8" in refused.error
