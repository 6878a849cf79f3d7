"""Python finds in an image what it assumes of any Linux, and a check names what it will not find."""

import json
import shutil

import pytest

from rig.commands import run
from rig.venvs import plain_editable
from rig.wheels import make_wheel

WITH_TMP = ["--tmpfs=/tmp", "--passwd=false"]
WHO = "import getpass, os; home = os.path.expanduser('~'); print(getpass.getuser(), home, oct(os.stat(home).st_mode))"
ASSUMED = """
import ctypes.util, locale, mimetypes, platform, socket, subprocess
print(ctypes.util.find_library("c"), ctypes.util.find_library("stdc++"), mimetypes.guess_type("a.flac")[0])
print(socket.getservbyname("https"), platform.freedesktop_os_release()["ID"], socket.gethostbyname("localhost"))
line = "echo é | cat | gzip | zcat | iconv -f UTF-8 -t LATIN1 | od -An -tx1 | awk '{print $1}' | sed s/e/E/ | xargs"
print(subprocess.run(["/usr/bin/env", "bash", "-c", line], capture_output=True, text=True).stdout)
"""


@pytest.mark.parametrize("base", ["host", "debian"])
def test_any_uid_has_a_name_and_a_private_home(cswbuild, sample_venv, debian_base, repository, podman, base):
    image = cswbuild.build(
        sample_venv, "--registry", repository, "--base", debian_base if base != "host" else base
    ).image
    assert podman.python(image, WHO, options=WITH_TMP) == "worker /tmp/cswbuild-home-12345 0o40700"
    assert podman.python(image, WHO, options=[*WITH_TMP, "-eHOME=/usr", "-eUSER=me"]) == "me /usr 0o40755"
    taken = podman.run(image, "sh", "-c", f'mkdir -m777 /tmp/cswbuild-home-12345; python -c "{WHO}"', options=WITH_TMP)
    assert taken.stdout.startswith("worker /tmp/cswbuild-home-12345-")
    assert podman.run(image, "python", "-c", "pass").stderr == ""  # With no `/tmp` to write in.


def test_the_host_base_answers_as_this_machine_does(cswbuild, sample_venv, repository, podman):
    image = cswbuild.build(sample_venv, "--registry", repository).image
    here = run(sample_venv.python, "-c", ASSUMED)
    assert "audio/flac" in here
    assert podman.run(image, "python", "-c", ASSUMED, options=WITH_TMP).stdout == here


def warnings_of(cswbuild, venv, code, *options):
    return cswbuild("check", "--venv", venv, "--json", *options).findings(code)


def test_a_script_whose_program_is_lacking(cswbuild, venv):
    for name, line in {"a": "/usr/bin/env -S perl -w", "b": "/usr/bin/env bash", "c": "/bin/sh -e"}.items():
        (venv.path / "bin" / name).write_text(f"#!{line}\n")
        (venv.path / "bin" / name).chmod(0o755)
    (finding,) = warnings_of(cswbuild, venv, "missing-program")
    assert ("`bin/a`" in finding["message"], "`--add-program perl`" in finding["hint"]) == (True, True)
    assert warnings_of(cswbuild, venv, "missing-program", "--add-program", "perl") == []


def test_the_venvs_path_in_a_file(cswbuild, venv):
    assert warnings_of(cswbuild, venv, None) == []
    kernel = venv.path / "share/jupyter/kernels/mine/kernel.json"
    kernel.parent.mkdir(parents=True)
    kernel.write_text(json.dumps({"argv": [str(venv.python)]}))
    (finding,) = warnings_of(cswbuild, venv, "venv-path-left")
    assert "kernel.json" in finding["message"]


def test_variables_that_were_added_to_activate(cswbuild, venv):
    with (venv.path / "bin/activate").open("a") as script:
        script.write("export NLTK_DATA=/hunter2\r\nOTHER=1; \n  export OTHER\n")
    (finding,) = warnings_of(cswbuild, venv, "activate-variables", "--env", "OTHER=1")
    assert finding["message"] == "`bin/activate` sets `NLTK_DATA`, which the workers will not get"


def test_every_way_to_export_from_activate(cswbuild, venv):
    with (venv.path / "bin/activate").open("a") as script:
        script.write('export A=1 B="c d"\nBACKUP_DIR=1; export BACKUP_DIR\ndeclare -x E=1  # export F\n# export G\n')
        script.write("export -f greet\nexport -n H\n")
        script.write('echo "please export TOKEN first"\nif true; then export I=1; fi\n')
    (finding,) = warnings_of(cswbuild, venv, "activate-variables")
    assert "sets `A`, `B`, `BACKUP_DIR`, `E` and `I`, which" in finding["message"]


def test_what_an_editable_loses_is_named_and_can_be_added(cswbuild, venv, tmp_path, repository, podman):
    code = "import pathlib\nhere = pathlib.Path(__file__).parent\n"
    code += "print((here / 'vocab.bin').read_text(), (here.parents[1] / 'configs/a.yaml').read_text())"
    files = {"src/app/__init__.py": code, "src/app/vocab.bin": "V", "configs/a.yaml": "C", "notes/a.txt": ""}
    for name, text in (files | {".gitignore": "*.bin\n"}).items():
        (tmp_path / "project" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "project" / name).write_text(text)
    plain_editable(venv, tmp_path / "project")
    (venv.site / "app.pth").write_text(f"{tmp_path}/project/src")

    options = []
    while findings := warnings_of(cswbuild, venv, "editable-left-out", *options):
        assert "notes" not in findings[0]["message"]
        options += findings[0]["hint"].split("`")[1].split()
        assert len(options) <= 4
    assert podman.python(cswbuild.build(venv, *options, "--registry", repository).image, "import app") == "V C"


def test_a_meson_editable_is_an_error(cswbuild, venv, tmp_path):
    (tmp_path / "project/build").mkdir(parents=True)
    files = {
        "_app_editable_loader.py": f"install('app', {{'app'}}, '{tmp_path}/project/build', ['ninja'], False)",
        "app-editable.pth": "import _app_editable_loader",
        "app-1.0.dist-info/direct_url.json": json.dumps(
            {"url": f"file://{tmp_path}/project", "dir_info": {"editable": True}}
        ),
    }
    shutil.unpack_archive(make_wheel(tmp_path, "app", files=files), venv.site, "zip")
    assert "without `-e`" in cswbuild.build(venv, status=3).findings("editable-unusable")[0]["hint"]
