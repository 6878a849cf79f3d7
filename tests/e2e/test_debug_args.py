"""`cswbuild debug-args`, and what the newest Cerebras client makes of the debug args that a launch derives."""

import os
import shlex
import subprocess

import pytest

from rig.clients import JOB, TO_LOAD, USERS_FILE, client_venv_at, launch_job, pushed_image, write_with_client
from rig.commands import run
from rig.venvs import Venv

FLAG = "debug_usr {\n  build_custom_worker: true\n}\n"
SCHEMA = "cerebras/appliance/pb/workflow/appliance/common/common_config_pb2.py"


@pytest.fixture(scope="module")
def client_venv(tmp_path_factory):
    return client_venv_at(tmp_path_factory.mktemp("client") / "venv", TO_LOAD)


@pytest.fixture
def file(cswbuild):
    return cswbuild.home / "debug_args.out"


def test_makes_the_default_file_once(cswbuild, file):
    first = cswbuild("debug-args")
    assert (first.stdout, file.read_text()) == ("debug_args.out\n", FLAG)
    assert "the flag alone does nothing" in first.stderr
    inode = file.stat().st_ino
    assert "already on" in cswbuild("debug-args").stderr
    assert file.stat().st_ino == inode


def test_merges_through_a_link_and_keeps_the_mode(cswbuild, file, tmp_path):
    real = tmp_path / "real.out"
    real.write_bytes(b"\xef\xbb\xbf# mine\r\ndebug_usr {\r\n    later: 'x' # why\r\n}\r\n")
    real.chmod(0o640)
    file.symlink_to("../real.out")
    cswbuild("debug-args")
    assert real.read_bytes() == (
        b"\xef\xbb\xbf# mine\r\ndebug_usr {\r\n    later: 'x' # why\r\n    build_custom_worker: true\r\n}\r\n"
    )
    assert file.is_symlink()
    assert real.stat().st_mode & 0o777 == 0o640


def test_makes_the_target_of_a_dangling_link(cswbuild, file):
    file.symlink_to("later.out")
    cswbuild("debug-args")
    assert (cswbuild.home / "later.out").read_text() == FLAG


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\ndebug_usr {\n", "line 2: `debug_usr` is never closed"),
        (FLAG.encode("utf-16"), "line 1: the text is UTF-16"),
        (FLAG.replace("true", "yes").encode(), "line 2: `debug_usr.build_custom_worker` takes `true` or `false`"),
        (b"debug_usr: true\n", "line 1: `debug_usr` takes fields in braces"),
        (b"debug_mgr {\n  labels: 3\n}\n", 'line 2: Expected "{"'),
    ],
)
def test_never_overwrites_a_malformed_file(cswbuild, client_venv, file, content, cause):
    file.write_bytes(content)
    assert f"`debug_args.out`: {cause}" in cswbuild("debug-args", "--venv", client_venv, status=2).error
    assert file.read_bytes() == content


def test_refuses_what_is_no_file(cswbuild):
    os.mkfifo(cswbuild.home / "pipe")
    (cswbuild.home / "loop").symlink_to("loop")
    for name, cause in {"pipe": "regular file", ".": "regular file", "loop": "loop", "no/file": "No such"}.items():
        assert cause in cswbuild("debug-args", name, status=2).error


def test_prints_a_command_that_installs_the_hook(cswbuild, tmp_path):
    venv = Venv.make(tmp_path / "it's a venv")
    (warning,) = cswbuild("debug-args", "--venv", venv, "--json").findings("no-hook")
    cswbuild(*shlex.split(warning["hint"].split("`")[1])[1:])
    assert cswbuild("debug-args", "--venv", venv, "--json").findings() == []


def test_says_that_the_client_alone_rejects_the_flag(cswbuild, client_venv, file):
    (warning,) = cswbuild("debug-args", "--venv", client_venv, "--json").findings("client-rejects-field")
    assert "client 2.10.0 does not know `debug_usr.build_custom_worker`" in warning["message"]
    alone = subprocess.run([client_venv.python, "-Bc", JOB, "--debug_args_path", file], capture_output=True, text=True)
    assert 'no field named "build_custom_worker"' in alone.stderr


def test_runs_none_of_the_clients_packages(cswbuild, client_venv, tmp_path):
    venv = client_venv.copy(tmp_path / "venv")
    (venv.site / "cerebras/appliance/__init__.py").write_text("import torch")
    (venv.site / "exit.pth").write_text("import os; os._exit(9)")
    before = venv.snapshot()
    assert cswbuild("debug-args", "--venv", venv, "--json").findings("client-rejects-field")
    assert venv.snapshot() == before

    (venv.site / SCHEMA).write_text("raise ImportError('wrong protobuf')")
    assert "ImportError: wrong protobuf" in cswbuild("debug-args", "--venv", venv, status=2).error


@pytest.mark.parametrize("writer", ["user", "client"])
def test_the_client_loads_what_a_launch_derives(cswbuild, client_venv, repository, file, writer):
    if writer == "user":
        file.write_text(USERS_FILE)
    else:
        write_with_client(client_venv, file)
    before = file.read_bytes()
    loaded = launch_job(cswbuild, client_venv, file, "--registry", repository).report

    image = pushed_image(cswbuild)
    assert image.startswith(f"{repository}@sha256:")
    run("skopeo", "inspect", "--raw", "--tls-verify=false", f"docker://{image}")
    sidecars = {f"{task}_sidecar": {"image": image} for task in ("worker", "weight", "activation", "swdriver")}
    labels = {"team": "café a"} if writer == "user" else {"build_custom_worker": "false"}
    assert loaded == {"debug_usr": {"skip_image_build": True}, "debug_mgr": sidecars | {"labels": labels}}
    assert file.read_bytes() == before
