"""Each release of the Cerebras client asks a stand-in cluster for workers that have the image and nothing live.

    CSWBUILD_TEST_BIN=build/release/cswbuild scripts/pytest tests/trials/test_client_releases.py

TRIAL_CLIENTS names a folder with a venv for each release, such as `2.1.1`; they are only read. Without it, pip makes
them, which needs `python3.8` and `python3.11` on PATH. FORMATS.md has the same table.
"""

import os
from pathlib import Path

import pytest

from rig.clients import USERS_FILE, write_with_client
from rig.cluster import first_batch
from rig.commands import run
from rig.jobs import FLAGGED, SUBMITTED, Submitter
from rig.venvs import Venv

OLD = ["2.0.1", "2.1.1", "2.2.1", "2.3.1", "2.4.3", "2.5.0"]
NEW = ["2.6.0", "2.7.1", "2.8.0", "2.9.0", "2.10.0"]

# The client counts on torch to bring these.
UNDECLARED = ["packaging", "typing_extensions"]


@pytest.fixture(scope="module", params=OLD + NEW)
def client_venv(request, tmp_path_factory):
    if given := os.environ.get("TRIAL_CLIENTS"):
        return Venv(Path(given).resolve() / request.param)
    path = tmp_path_factory.mktemp("client") / "venv"
    run("python3.8" if request.param in OLD else "python3.11", "-m", "venv", path)
    run(path / "bin/pip", "install", "--quiet", f"cerebras_appliance=={request.param}", *UNDECLARED, timeout=1800)
    return Venv(path)


@pytest.fixture
def user(cswbuild, client_venv, tmp_path, repository):
    return Submitter(cswbuild, client_venv.copy(tmp_path / "venv"), repository)


def test_the_request_has_the_image_and_nothing_live(user, podman):
    (user.home / "mine.txt").write_text(USERS_FILE)
    write_with_client(user.venv, user.home / "written.txt")
    as_sites_do = ["--python_paths", user.source]
    for arguments in [["--debug_args_path", "mine.txt", "--spawn"], ["--label-in-code"]]:
        user.assert_only_the_image(user.submit(*arguments, *as_sites_do, under=user.launch()))
    user.install_released_hook()
    user.assert_only_the_image(user.submit(*FLAGGED, "--restart"))
    user.install_hook()
    user.assert_only_the_image(user.submit("--label-in-code", "--spawn", *as_sites_do, script=["train.py"]))
    result = user.submit("--debug_args_path", "written.txt", *as_sites_do)
    user.assert_only_the_image(result)

    user.edit_both()
    assert first_batch(podman, result.executions[0]) == SUBMITTED


def test_a_snapshot_takes_the_venvs_place(user):
    (shared := user.home / "shared").mkdir()
    (execution,) = user.submit(*FLAGGED, under=user.launch("--output", "dir:shared"), volume=shared).executions
    assert execution.python_paths
    assert all(path.startswith(f"{user.home}/shared/snapshots/") for path in execution.python_paths)
    assert set(execution.mounts) == {(str(shared), str(shared))}


def test_a_job_with_no_settings_finds_its_folder(user, tmp_path):
    user.cswbuild.config.unlink()
    user.install_hook("--always")
    for name in ("venvs", "data"):
        (tmp_path / name).mkdir()
    for place, arguments, cluster in [
        (user.home, [], {"volume": user.home}),
        (tmp_path / "venvs", [], {"volume": tmp_path / "venvs", "for_venvs": True}),
        (tmp_path / "data", ["--mount_dirs", tmp_path / "data"], {}),
    ]:
        if not cluster and next(user.venv.site.glob("cerebras_appliance-2.4.*"), None):
            continue  # This release itself refuses a mount that is on no volume.
        result = user.submit(*arguments, **cluster)
        # An older client does not mount every volume by itself.
        (mount,) = {source for source, _ in result.executions[0].mounts}
        assert Path(mount) in (place, Path(user.record()["snapshot"]).parents[1])
        user.assert_only_a_snapshot(result, place, [mount])


def test_the_loader_is_rehearsed_through_the_clients_own_pickle(user, tmp_path):
    del user.cswbuild.env["CSWBUILD_REHEARSE"]
    user.cswbuild.config.unlink()
    result = user.submit(*FLAGGED, under=user.launch(), volume=tmp_path)
    assert "`zoo.loader:batches` on this machine, and in the snapshot with bubblewrap\n" in result.stderr
    (user.source / "zoo/loader.py").write_text("import os\ndef batches(): return [[os.environ['SHARD']]]")
    refused = user.submit(under=[user.cswbuild.program, "check", "--"], env={"SHARD": 7}, status=3)
    assert ("--env SHARD=7" in refused.stderr, refused.calls) == (True, [])


def test_the_mount_can_be_kept(user, tmp_path):
    (execution,) = user.submit(*FLAGGED, under=user.launch("--keep-venv-mount"), volume=tmp_path).executions
    assert execution.images == {user.record()["image"]}
    assert str(user.venv.site) in execution.python_paths
