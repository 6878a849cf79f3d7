"""A job with no registry and no settings finds a folder that its workers see, and gives them a snapshot."""

import json
import shutil
from pathlib import Path

import pytest

from rig.clients import TO_RUN, client_venv_at
from rig.cluster import first_batch
from rig.combinations import CUBLAS, make_binaries
from rig.jobs import FLAGGED, SUBMITTED, WAIT_FOR_PACKAGES, Submitter
from rig.natives import library
from rig.wheels import make_wheel

READS_FILES = """
import ctypes, os

def batches():
    assert ctypes.CDLL(PLUG_IN).number() == 7
    return [[open(os.path.expanduser(path)).read() for path in ("~/vocab.txt", VOCAB, "/data/words/a")]]
"""


@pytest.fixture
def user(cswbuild, tmp_path):
    return Submitter(cswbuild, client_venv_at(tmp_path / "work/venv", TO_RUN))


def test_with_the_home_on_a_volume(user, podman, debian_base):
    del user.cswbuild.env["CSWBUILD_REHEARSE"]
    user.install_hook("--always")
    folder = user.home / ".local/share/cswbuild/packages"
    first = user.submit("--python_paths", user.source, "--restart", volume=user.home)
    user.assert_only_a_snapshot(first, folder, [user.home])
    assert f"your jobs' packages are kept in `{folder}`" in first.stderr
    assert folder.with_name("history").stat().st_mode & 0o777 == 0o700
    user.edit_both()

    second = user.submit(volume=user.home)
    user.assert_only_a_snapshot(second, folder, [user.home])
    assert ("edits no longer reach" in second.stderr, "are kept in" in second.stderr) == (True, False)
    assert first_batch(podman, first.executions[1], debian_base) == SUBMITTED
    assert first_batch(podman, second.executions[0], debian_base) == [
        "the venv edited later",
        "the editable edited later",
    ]

    # The first job's model folder names its snapshot too.
    record = min(user.home.glob("model_dir/cswbuild/*/image.json"), key=lambda file: file.stat().st_mtime)
    again = user.submit(env={"CSWBUILD_IMAGE": record}, volume=user.home)
    assert again.executions[0].python_paths == first.executions[0].python_paths
    assert "note[venv-differs]" in again.stderr


def test_each_other_place_serves_in_its_turn(user, tmp_path):
    user.install_hook()
    (for_venvs := tmp_path / "venvs").mkdir()
    (data := tmp_path / "data").mkdir()
    beside = user.venv.path.parent
    user.assert_only_a_snapshot(user.submit(*FLAGGED, volume=beside), beside, [beside])
    # Each of these clusters cannot see the folder of the job before.
    user.assert_only_a_snapshot(user.submit(*FLAGGED, volume=for_venvs, for_venvs=True), for_venvs, [for_venvs])
    user.assert_only_a_snapshot(user.submit(*FLAGGED, "--mount_dirs", data), data, [data])
    later = user.submit(*FLAGGED, "--mount_dirs", data, user.home)
    user.assert_only_a_snapshot(later, data, [data, user.home])
    assert "are kept in" not in later.stderr


def test_a_mount_may_be_named_through_a_link(user, podman, debian_base, tmp_path):
    (tmp_path / "real").mkdir()
    (tmp_path / "link").symlink_to("real")
    (execution,) = user.submit(*FLAGGED, "--mount_dirs", tmp_path / "link", under=user.launch()).executions
    assert user.record()["snapshot"].startswith(f"{tmp_path}/real/")
    assert first_batch(podman, execution, debian_base) == SUBMITTED


def test_with_no_folder_a_flagged_job_stops_and_any_other_mounts_the_venv(user, tmp_path):
    user.install_hook("--always")
    (user.home / ".local/share/cswbuild/packages").mkdir(parents=True)
    (user.home / ".local/share/cswbuild/packages/mine").touch()
    stopped = user.submit(*FLAGGED, volume=user.home, status=2)
    assert not stopped.executions
    (said,) = [line for line in stopped.stderr.splitlines() if "error[no-snapshot-folder]" in line]
    assert "packages` is not empty" in said
    assert f"`{user.venv.path.parent}/.cswbuild-" in said
    assert "is on no volume" in said
    assert "CSWBUILD_OUTPUT=dir:DIR" in stopped.stderr

    # Once there is a folder, it is the pre-step before the job's start that fails.
    user.submit(volume=tmp_path)
    (user.venv.site / "outside.pth").write_text(f"{tmp_path}/work\n")
    for script in ("run.py", "train.py"):
        mounted = user.submit(script=[script], volume=tmp_path)
        assert (mounted.stderr.count("warning[venv-mounted]"), "error[" in mounted.stderr) == (1, False)
        assert str(user.venv.site) in mounted.executions[0].python_paths


def test_a_job_can_turn_it_off(user, tmp_path):
    user.install_hook("--always")
    user.install_hook()
    assert user.cswbuild("hook", "status", "--venv", user.venv, "--json").report["hook"]["always"]
    (user.home / "off.txt").write_text("debug_usr { build_custom_worker: false }\n")
    for arguments, settings in [
        (["--debug_args_path", "off.txt"], {}),
        (["--debug_args", "debug_usr.build_custom_worker=false"], {}),
        (["--job_labels", "build_custom_worker=false"], {"script": ["train.py"]}),
        ([], {"env": {"CSWBUILD_ALWAYS": "0"}}),
    ]:
        result = user.submit(*arguments, volume=tmp_path, **settings)
        assert str(user.venv.site) in result.executions[0].python_paths
        assert "cswbuild" not in result.stderr
    assert not (user.home / ".local/share/cswbuild/packages").exists()


def test_added_files_are_where_the_loader_looks(user, podman, debian_base, tmp_path):
    (user.home / "vocab.txt").write_text("vocabulary")
    (tmp_path / "words").mkdir()
    (tmp_path / "words/a").write_text("word")
    plug_in = library(tmp_path / "plug-ins/reader.so", "int number(void) { return 7; }")
    (user.source / "zoo/loader.py").write_text(
        f"VOCAB, PLUG_IN = {str(user.home / 'vocab.txt')!r}, {str(plug_in)!r}\n{READS_FILES}"
    )
    additions = ["--add-file", "~/vocab.txt", "--add-file", f"{tmp_path}/words:/data/words", "--add-library", plug_in]
    launch = user.launch("--always", *additions)
    (execution,) = user.submit(under=launch, volume=user.venv.path.parent).executions
    (user.home / "vocab.txt").write_text("edited later")
    assert first_batch(podman, execution, debian_base) == ["vocabulary", "vocabulary", "word"]


def test_a_job_leaves_gpu_code_out_and_inherits_and_says_so_once(user, tmp_path):
    files = {CUBLAS: (make_binaries(tmp_path / "binaries") / "libcublas.so.12").read_bytes()}
    shutil.unpack_archive(make_wheel(tmp_path, "nvidia-cublas-cu12", files=files), user.venv.site, "zip")
    shutil.unpack_archive(make_wheel(tmp_path, "needy", requires=["elsewhere"]), user.venv.site, "zip")
    shutil.unpack_archive(make_wheel(tmp_path, "elsewhere"), tmp_path / "module", "zip")
    env = {"PYTHONPATH": tmp_path / "module"}
    user.install_hook("--always")

    def shipped(said, **more):
        result = user.submit(volume=user.home, env=env | more)
        assert result.stderr.count("note[job-default]") == said, result.stderr
        report = user.cswbuild("inspect", "model_dir", "--json").report
        return "cpu_only" in report, "elsewhere" in {package["name"] for package in report["packages"]}

    assert shipped(2) == (True, True)
    assert user.cswbuild("diff", "model_dir", user.venv, "--json", env=env).report["changes"] == []
    user.edit_both()
    assert shipped(0) == (True, True)
    off = {"CSWBUILD_CPU_ONLY": "0", "CSWBUILD_INHERIT": "none", "CSWBUILD_ALLOW": "unmet-requirement"}
    assert shipped(0, **off) == (False, False)


def test_code_that_changes_while_the_first_job_waits_for_the_cluster_stops_it(user):
    (user.home / "run.py").write_text(
        f"import pathlib, tokens, train\n{WAIT_FOR_PACKAGES}\n"
        "pathlib.Path(tokens.__file__).write_text('WORD = 0')\ntrain.main()"
    )
    result = user.submit(*FLAGGED, under=user.launch(), volume=user.home, status=1)
    assert "tokens.py` changed during the build\n  hint: submit the job again" in result.stderr
    assert not result.executions
    assert json.loads(Path(user.home, ".local/share/cswbuild/history/jobs.json").read_text())["snapshot_folder"]
