"""What the real client asks a cluster for, with the adapter in its process, and what a worker then yields."""

import random
from dataclasses import replace

import pytest

from rig.clients import TO_RUN, client_venv_at
from rig.cluster import first_batch
from rig.commands import run
from rig.jobs import FLAGGED, LABEL, SUBMITTED, Submitter

FLAG_KEY = "debug_usr.build_custom_worker"
MANAGER = "cerebras/appliance/appliance_manager.py"


@pytest.fixture
def user(cswbuild, tmp_path, repository):
    return Submitter(cswbuild, client_venv_at(tmp_path / "venv", TO_RUN), repository)


@pytest.mark.parametrize("way", ["hook", "launch", "released hook"])
def test_the_workers_yield_what_was_submitted(user, podman, way):
    {"hook": user.install_hook, "released hook": user.install_released_hook, "launch": lambda: None}[way]()
    before = (user.venv.site / MANAGER).read_bytes()
    under = user.launch() if way == "launch" else ()
    result = user.submit(*FLAGGED, "--python_paths", user.source, "--spawn", "--restart", under=under)
    user.assert_only_the_image(result)
    assert len(result.executions) == 2
    assert "note[python-path-bundled]" in result.stderr
    assert (user.venv.site / MANAGER).read_bytes() == before

    user.edit_both()
    assert first_batch(podman, result.executions[-1]) == SUBMITTED


def test_a_flag_that_only_the_client_sees_gets_its_image(user):
    launch = user.launch("--tag", "late", "--no-json")
    user.assert_only_the_image(user.submit("--label-in-code", "--path-in-code", user.source, under=launch))
    user.cswbuild("inspect", user.record()["image"].replace("@", ":late@").partition("@")[0])

    user.install_hook()
    (user.home / "params.yaml").write_text("runconfig: {debug_args_path: field.txt}")
    (user.home / "quiet.py").write_text("import sys, train\nsys.argv += ['-p', 'params.yaml']\ntrain.main()")
    for script, arguments in [
        (["train.py"], ["--debug_args_path", "label.txt"]),
        (["train.py"], ["--label-in-code", "--spawn", "-o", "elsewhere"]),
        (["-I", "train.py"], FLAGGED),
        (["quiet.py"], []),
    ]:
        user.assert_only_the_image(user.submit(*arguments, script=script))
    assert list(user.home.glob("elsewhere/cswbuild/*/image.json"))


def test_the_hook_of_release_0_2_is_still_answered(user):
    user.install_released_hook("0.2")
    user.assert_only_the_image(user.submit("--label-in-code", script=["train.py"]), asks_for_reports=False)
    user.assert_only_the_image(user.submit(*FLAGGED, script=["-I", "run.py"]), asks_for_reports=False)

    # Under `-I` only the hook's own adapter loads, and it repeats the options of this version's `launch`.
    result = user.submit("--label-in-code", script=["-I", "run.py"], under=user.launch("-t", "old"))
    user.assert_only_the_image(result, asks_for_reports=False)
    user.cswbuild("inspect", user.record()["image"].partition("@")[0] + ":old")

    # Otherwise this version's adapter takes over, and does not call the program that the hook names.
    user.install_released_hook("0.2", program="/bin/false")
    user.assert_only_the_image(user.submit("--label-in-code", under=user.launch()))


def test_a_failed_build_stops_the_job(user, dead_host):
    user.install_hook()
    env = {"CSWBUILD_REGISTRY": f"{dead_host}/worker", "CSWBUILD_RETRIES": 0}
    early = user.submit("--debug_args_path", "label.txt", script=["train.py"], env=env, status=1)
    late = user.submit("--label-in-code", script=["train.py"], env=env, status=1)
    assert early.executions + late.executions == []
    assert dead_host in early.error
    assert dead_host in late.error


def test_without_the_program_a_flag_in_code_stops_the_job(user):
    user.install_hook()
    user.venv.edit("cswbuild_hook.pth", str(user.cswbuild.program), "/gone/cswbuild")
    result = user.submit("--label-in-code", script=["train.py"], status=1)
    assert "cswbuild cannot be run from `/gone/cswbuild`" in result.stderr
    assert result.executions == []


def test_with_the_flag_off_the_request_is_the_clients_own(user, tmp_path):
    (user.home / "off.txt").write_text("debug_usr { build_custom_worker: false }")

    def request(*arguments, **options):
        result = user.submit("--python_paths", user.source, *arguments, volume=tmp_path, **options)
        assert "cswbuild" not in result.stderr
        (execution,) = result.executions
        return (
            sorted(execution.mounts),
            execution.whole_path,
            {k: v for k, v in execution.request["debug_args"].items() if v},
        )

    alone = request()
    assert str(user.venv.site) in alone[1]
    assert request(under=user.launch()) == alone
    user.install_hook()
    assert request("--debug_args_path", "off.txt") == alone
    assert request("--debug_args", "debug_usr.build_custom_worker=false") == alone
    assert user.submit(*FLAGGED, "--compile_only").executions == []
    assert not list(user.home.glob("*/cswbuild/*/image.json"))


def test_only_a_debug_arg_is_ever_dropped(user):
    params = (
        b"runconfig:\n  debug_args: {num_workers: 2, debug_usr.max_transfer_bytes: 77}\ntrain_input: {num_workers: 8}\n"
    )
    (user.home / "params.yaml").write_bytes(params)
    (user.home / "show.py").write_text("import run\nprint(open(run.parse_options().params).read(), end='')\nrun.main()")
    result = user.submit("-p", "params.yaml", *FLAGGED, script=["show.py"], under=user.launch())
    user.assert_only_the_image(result)
    assert result.stdout.encode().startswith(params)
    assert result.stderr.count("has no debug arg `num_workers`") == 1
    assert int(result.executions[0].request["debug_args"]["debug_usr"]["max_transfer_bytes"]) == 77


@pytest.mark.parametrize("option", ["--python_paths", "--path-in-code"])
def test_other_python_paths_stay_and_say_what_they_hide(user, option):
    other = user.home / "other"
    (other / "zoo").mkdir(parents=True)
    (other / "zoo/loader.py").touch()
    (other / "tokens.py").touch()
    result = user.submit(*FLAGGED, "--mount_dirs", other, option, other, under=user.launch())
    assert result.executions[0].python_paths == [str(other)]
    assert result.stderr.count("warning[shadowed-package]") == 2
    assert "`zoo.loader` in the Python path" in result.stderr


def test_the_image_wins_even_where_the_mount_is_kept(user, podman, tmp_path):
    result = user.submit(*FLAGGED, under=user.launch("--keep-venv-mount"), volume=tmp_path)
    (execution,) = result.executions
    assert execution.images == {user.record()["image"]}
    assert {str(user.venv.site), str(user.source)} <= set(execution.python_paths)
    assert "and the client also mounts the venv" in result.stderr

    user.venv.edit("tokens.py", "as submitted", "edited later")
    assert first_batch(podman, execution) == SUBMITTED


def test_a_snapshot_takes_the_venvs_place_in_any_order(user, podman, sample_venv):
    clusters_own = user.cswbuild.build(sample_venv).image
    user.install_hook()
    result = user.submit(*FLAGGED, "--python_paths", user.source, "--restart", env={"CSWBUILD_OUTPUT": "dir:shared"})
    first, execution = result.executions
    assert first.python_paths == execution.python_paths
    assert all(path.startswith(f"{user.home}/shared/snapshots/") for path in execution.python_paths)
    assert execution.mounts == [(f"{user.home}/shared",) * 2]
    assert execution.images == set()

    user.edit_both()
    paths = [*execution.python_paths, str(user.venv.site)]
    mounts = [*execution.request["mount_dirs"], {"path": str(user.venv), "container_path": str(user.venv)}]
    for order in [paths, paths[::-1], random.Random(1).sample(paths, len(paths))]:
        shuffled = replace(execution, request=execution.request | {"python_paths": order, "mount_dirs": mounts})
        assert first_batch(podman, shuffled, clusters_own) == SUBMITTED


def test_an_old_image_runs_its_own_packages(user, podman):
    old = user.cswbuild.build(user.venv).image
    assert "venv-differs" not in user.submit(*FLAGGED, under=user.launch("--image", old)).stderr

    user.install_hook()
    user.edit_both()
    result = user.submit(*FLAGGED, "--python_paths", user.source, env={"CSWBUILD_IMAGE": old})
    user.assert_only_the_image(result)
    assert "`app` edited (`zoo/loader.py`), `tokens` edited (`tokens.py`)" in result.stderr
    assert first_batch(podman, result.executions[0]) == SUBMITTED


@pytest.mark.parametrize("name", ["copy_user_venv", "pip_list(editable=True)", "request_execute_job"])
def test_a_client_that_is_not_recognised_stops_a_flagged_job_alone(user, tmp_path, name):
    new = {"pip_list(editable=True)": "pip_list(True)"}.get(name, "renamed_" + name)
    user.venv.edit(MANAGER, name, new)
    for script in ("run.py", "train.py"):
        (user.home / script).write_text((user.home / script).read_text().replace(name, new))
    user.install_hook()
    for arguments in [FLAGGED, ["--label-in-code"]]:
        result = user.submit(*arguments, script=["train.py"], volume=tmp_path, status=2)
        assert "client 2.10.0" in result.error
        assert "--keep-venv-mount" in result.stderr
        assert result.executions == []
        kept = user.submit(*arguments, script=["train.py"], volume=tmp_path, env={"CSWBUILD_KEEP_VENV_MOUNT": 1})
        assert kept.executions[0].images == {user.record()["image"]}
    assert user.submit(volume=tmp_path).executions[0].images == set()


def test_a_path_that_the_client_adds_in_a_new_way_stops_the_job(user):
    line = "        self._failure_events = []\n\n        debug_args = self.construct_debug_args()\n"
    user.venv.edit(MANAGER, line, line + "        self._additional_python_paths += site.getsitepackages()\n")
    result = user.submit(*FLAGGED, under=user.launch(), status=1)
    assert "client 2.10.0 puts" in result.stderr
    assert result.executions == []


def test_a_job_that_loses_the_adapter_never_mounts_in_silence(user, tmp_path):
    user.assert_only_the_image(user.submit(*FLAGGED, under=[*user.launch(), "env", "PYTHONPATH=."]))
    assert "`python -I`" in user.submit(*FLAGGED, under=user.launch(), script=["-I", "run.py"], status=2).error

    under = [*user.launch(), "env", "--unset=PYTHONPATH"]
    result = user.submit(*FLAGGED, under=under, volume=tmp_path, status=1)
    assert "venv mounting are disabled" in result.stderr
    assert result.executions == []


def test_a_mistyped_flag_stops_the_job(user):
    user.install_hook()
    (user.home / "typo.txt").write_text("debug_usr { build_custom_worker: ture }")
    for arguments in [["--debug_args_path", "typo.txt"], ["--debug_args", f"{FLAG_KEY}=ture"]]:
        result = user.submit(*arguments, status=1)
        assert "`true` or `false`" in result.stderr
        assert result.executions == []


def test_a_script_that_saves_its_debug_args_keeps_its_file_and_its_flag(user):
    user.install_hook()
    (user.home / "save.py").write_text(
        "import sys\nfrom cerebras.appliance.utils.debug_args import *\n"
        "write_debug_args(get_debug_args(sys.argv[2]), sys.argv[2])"
    )
    run(user.venv.python, "save.py", *FLAGGED, cwd=user.home, env=user.cswbuild.env)
    assert "".join(LABEL.split()) in "".join((user.home / "field.txt").read_text().split())


def test_each_job_of_a_driver_has_its_own_say(user, tmp_path):
    user.install_hook()
    (user.home / "twice.py").write_text(
        f"import sys, train\nwords = sys.argv[:]\nsys.argv += ['--debug_args', '{FLAG_KEY}=false']\ntrain.main()\n"
        "sys.argv[:] = [*words, '--debug_args_path', 'field.txt']\ntrain.main()"
    )
    for arguments in [[], FLAGGED]:
        off, on = user.submit(*arguments, script=["twice.py"], volume=tmp_path).executions
        assert str(user.venv.site) in off.python_paths
        assert (on.images, on.python_paths) == ({user.record()["image"]}, [])

    first = user.record()["image"]
    other = user.venv.copy(tmp_path / "other")
    other.edit("tokens.py", "as submitted", "of the other venv")
    (user.home / "driver.py").write_text(
        f"import subprocess, sys\nsubprocess.run([{str(other.python)!r}, 'train.py', *sys.argv[1:], *{FLAGGED}])"
    )
    (execution,) = user.submit(*FLAGGED, script=["driver.py"]).executions
    assert execution.images == {user.record()["image"]} != {first}


def test_an_earlier_jobs_debug_args_run_its_image_again(user):
    user.install_hook()
    (first,) = user.submit(*FLAGGED).executions
    (copy,) = user.home.glob("model_dir/cswbuild/*/debug_args.txt")
    user.edit_both()
    result = user.submit("--debug_args_path", copy)
    user.assert_only_the_image(result)
    assert result.executions[0].images == first.images


def test_code_beside_the_script_is_told_of_and_can_be_included(user, podman, tmp_path):
    user.install_hook()
    job = tmp_path / "job"
    job.mkdir()
    (job / "myloader.py").write_text("def batches(): return [['mine']]")
    (job / "run.py").write_text("import myloader\n" + (user.home / "run.py").read_text())
    assert "warning[missing-code]" in user.submit(*FLAGGED, script=[job / "run.py"]).stderr

    settings = user.venv.path / "cswbuild.yaml"
    settings.write_text("loader: myloader:batches\nruntime: none\n")
    refused = user.submit(*FLAGGED, script=[job / "run.py"], status=3)
    assert (f"`--include {job}`" in refused.stderr, refused.executions) == (True, [])

    settings.write_text(settings.read_text() + "include: ../job\n")
    result = user.submit(*FLAGGED, "--python_paths", job, script=[job / "run.py"])
    user.assert_only_the_image(result)
    assert "missing-code" not in result.stderr
    assert str(job) not in str(result.executions)
    assert podman.python(user.record()["image"], "import myloader; print(myloader.batches())") == "[['mine']]"
