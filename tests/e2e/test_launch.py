"""`cswbuild launch`: when it builds, what the job is given, and what passes through.

Most of these jobs start behind a wrapper, so their packages are taken first, and they can print what they were given.
"""

import json
import re
import signal
import sys
from pathlib import Path

import pytest

from rig.clients import TO_LOAD, client_venv_at
from rig.commands import ROOT, run
from rig.images import read_image
from rig.product import Cswbuild
from rig.slurm import Slurm
from rig.wheels import make_wheel

FLAG = "debug_usr { build_custom_worker: true }\n"
SCHEMA = "cerebras/appliance/pb/workflow/appliance/common/common_config_pb2.py"
FLAG_KEY = "debug_usr.build_custom_worker"
FLAGGED = ("--debug_args_path", "on.txt")


@pytest.fixture(scope="module")
def client_venv(tmp_path_factory, wheels):
    venv = client_venv_at(tmp_path_factory.mktemp("client") / "venv", TO_LOAD)
    venv.install(wheels["greeter"])
    return venv


@pytest.fixture(scope="module")
def old_image(tmp_path_factory, client_venv, registry):
    """An image by its tag, and by its digest."""
    cswbuild = Cswbuild(tmp_path_factory.mktemp("home"), cache=tmp_path_factory.getbasetemp() / "cache")
    repository = registry.new_repository()
    return f"{repository}:old", cswbuild.build(client_venv, "--registry", repository, "--tag", "old").image


@pytest.fixture
def home(cswbuild):
    (cswbuild.home / "run.py").write_text("import json, sys\nprint(json.dumps(sys.argv[1:]))\n")
    (cswbuild.home / "on.txt").write_text(FLAG)
    (cswbuild.home / "plain.txt").write_text("debug_usr { retry_small_payload: true }\n")
    return cswbuild.home


@pytest.fixture
def launch(cswbuild, home, client_venv):
    def launch(*arguments, options=(), venv=client_venv, **more):
        return cswbuild("launch", *options, "--", "env", venv.python, "run.py", "CSX", *arguments, **more)

    return launch


@pytest.fixture
def relaunch(launch, old_image):
    """Launches with no build."""
    return lambda *arguments, options=(), **more: launch(
        *arguments, options=["--image", old_image[0], *options], **more
    )


def given(result, option):
    return Path(result.report[result.report.index(option) + 1])


def held(result):
    return given(result, "--debug_args_path").read_text()


def callbacks(*entries):
    return json.dumps({"trainer": {"init": {"callbacks": entries}}})


def loads(path):
    return {"DebugArgsPath": {"debug_args_path": path}}


def test_a_flagged_job_gets_the_pushed_image_of_its_own_venv(launch, home, repository, sample_venv):
    mine = "# kept\ndebug_usr { build_custom_worker: true max_transfer_bytes: 77 typo: 1 }\n"
    (home / "on.txt").write_text(mine)
    env = {"VIRTUAL_ENV": sample_venv.path, "SLURM_ARRAY_TASK_ID": 7}
    result = launch(*FLAGGED, "-o", "out", options=["--json", "--registry", repository], env=env)

    derived = given(result, "--debug_args_path")
    record = json.loads((derived.parent / "image.json").read_text())
    assert derived.is_relative_to(home / "out")
    assert (record["schema"], record["slurm_array_task_id"]) == (1, "7")
    assert record["image"] == f"{repository}@{read_image(record['image']).digest}" == f"{repository}@{record['digest']}"
    for part in (record["image"], "skip_image_build: true", "max_transfer_bytes: 77"):
        assert part in held(result)
    assert "build_custom_worker" not in held(result)
    assert "no debug arg `debug_usr.typo`" in result.stderr
    assert "no `base` is set" in result.stderr
    assert str(sample_venv.path) not in result.stderr
    assert (home / "on.txt").read_text() == mine


@pytest.mark.parametrize(
    "arguments",
    [
        ["--debug_args_path", "plain.txt"],
        [*FLAGGED, "--compile_only"],
        [*FLAGGED, "--help"],
        [*FLAGGED, "--debug_args", f"{FLAG_KEY}=False"],
        ["-p", "absent.yaml", "", "a b"],
        ["-p", "compiles.yaml"],
        ["-p", "flagged.yaml", "--debug_args_path", "plain.txt"],
        ["--debug", "info"],
        ["--debug_args_path", "absent.txt"],
        ["--debug_args_path", "run.py"],
        ["--debug_args_path", "."],
        ["--debug_args_path"],
    ],
)
def test_any_other_job_just_runs_even_with_broken_settings(cswbuild, launch, home, arguments):
    cswbuild.site_config.write_text("[")
    (home / "compiles.yaml").write_text("runconfig: {debug_args_path: on.txt, compile_only: True}")
    (home / "flagged.yaml").write_text(callbacks(loads("on.txt")))
    result = launch(*arguments, env={"CSWBUILD_JSON": 1})
    assert (result.report, result.stderr) == (["CSX", *arguments], "")
    assert not (home / "model_dir").exists()


ODD_PARAMS = {
    "no-break space": "a: \u00a0b\n",
    "recursive alias": "a: &a [*a]\ntrainer: *a\nrunconfig: &r {debug_args: *r}\n",
    "long list": "files:\n" + "- f\n" * 200_001,
    "malformed": "runconfig:\n  a: 1\n b: 2\n",
    "deep": "a: " + "[" * 100_000,
    "wrong shapes": "runconfig: {model_dir: [], mount_dirs: {a: b}, debug_args: 3}\ntrainer: [1, {trainer: []}]\n",
    "tags": "a: !!python/tuple [1]\nb: !mine c\n",
    "two documents": "a: 1\n---\nb: 2\n",
}


@pytest.mark.parametrize("name", ODD_PARAMS)
def test_with_the_flag_off_no_params_stop_a_job(launch, home, name):
    (home / "params.yaml").write_text(ODD_PARAMS[name] + "# This makes the look read them: debug_args\n")
    result = launch("-p", "params.yaml")
    assert (result.report, result.stderr) == (["CSX", "-p", "params.yaml"], "")


def test_a_scripts_own_options_are_the_scripts(relaunch, home, old_image):
    own = ["--validate", "--model", "gpt2", "--debug", "info", "--mount", "absent", "--python", "3", "-output", "x"]
    result = relaunch(*own, *FLAGGED)
    assert result.report[1:-2] == own
    assert old_image[1] in held(result)
    assert [path.parts[-4] for path in home.glob("*/cswbuild/*/image.json")] == ["model_dir"]


def test_only_the_model_zoos_scripts_have_a_model_folder_after_o(cswbuild, home, client_venv, old_image):
    (home / "train.py").touch()
    cswbuild("launch", "--image", old_image[0], "--", client_venv.python, "train.py", "CSX", "-o", "adam", *FLAGGED)
    assert not (home / "adam").exists()


def test_python_is_as_it_would_have_been(cswbuild, home, client_venv):
    (home / "mine").mkdir()
    (home / "mine/sitecustomize.py").write_text("NAME = 'mine'")
    code = "import sys, sitecustomize; print(sys.path, getattr(sitecustomize, 'NAME', sitecustomize.__file__))"
    for variables in [{}, {"PYTHONPATH": f"{home}/mine"}, {"XDG_DATA_HOME": "/dev/null/full", "TMPDIR": str(home)}]:
        alone = run(client_venv.python, "-c", code, env=variables)
        assert cswbuild("launch", "--", client_venv.python, "-c", code, env=variables).stdout == alone


@pytest.mark.parametrize("flagged", [False, True])
def test_streams_status_and_signals_pass_through(cswbuild, home, client_venv, old_image, flagged):
    def run(code, **more):
        job = [client_venv.python, "-c", f"import os, sys; {code}", *(FLAGGED if flagged else ())]
        return cswbuild("launch", "-q", "--image", old_image[1], "--", *job, **more)

    with (home / "on.txt").open() as stdin:
        code = "print(sys.stdin.read(), os.environ['CSWBUILD_LAUNCHED']); print('e', file=sys.stderr); sys.exit(42)"
        result = run(code, stdin=stdin, status=42)
    assert (result.stdout, result.stderr) == (f"{FLAG} 1\n", "e\n")
    run("os.kill(os.getpid(), 15)", status=-signal.SIGTERM)


def test_a_pipe_is_left_for_the_job(cswbuild):
    script = f'echo text | "$@" launch -- {sys.executable} -c "print(input())" --params /dev/stdin'
    assert cswbuild(under=["sh", "-c", script, "sh"]).stdout == "text\n"


@pytest.mark.parametrize("arguments", [(), FLAGGED])
def test_a_command_that_cannot_start_has_a_shells_status(cswbuild, home, arguments):
    assert "`absent`" in cswbuild("launch", "--", "absent", *arguments, status=127).error
    assert "`./run.py`" in cswbuild("launch", "--", "./run.py", *arguments, status=126).error


@pytest.mark.parametrize(
    "params",
    [
        "runconfig:\n  debug_args_path: on.txt\n",
        "shared: &shared {debug_args_path: on.txt}\nrunconfig: {<<: *shared}\n",
        "\ufeffa: !!python/tuple [1]\r\nrunconfig: {debug_args_path: on.txt}\r\n",
        f"runconfig:\r  debug_args:\r    {FLAG_KEY}: True",
        "runconfig: {debug_args: {debug_usr: {build_custom_worker: yes}}}",
        "runconfig: {job_labels: [build_custom_worker=true]}",
        callbacks({"GlobalFlags": {"csx.debug.debug_args": {FLAG_KEY: True}}}),
        callbacks({"CheckLoss": {}}, loads("on.txt")),
        callbacks(loads("plain.txt"), loads("on.txt")),
        callbacks(loads("plain.txt"), {"GlobalFlags": {"csx.debug.debug_args": "on.txt"}}),
        f'{{"trainer": [{callbacks(loads("plain.txt"))}, {callbacks(loads("on.txt"))}]}}',
    ],
)
def test_a_request_in_the_params_is_seen_before_the_job_starts(relaunch, home, old_image, params):
    (home / "params.yaml").write_bytes(params.encode())
    result = relaunch("--params", "params.yaml")
    assert f"starting the job with `{old_image[1]}`" in result.stderr
    assert result.report == ["CSX", "--params", "params.yaml"]
    assert (home / "params.yaml").read_bytes() == params.encode()


@pytest.mark.parametrize(
    "words", [["--debug_args", "a.b=c", f"{FLAG_KEY}=true"], ["--job_labels", "build_custom_worker=true"]]
)
def test_so_is_one_on_the_command_line(relaunch, old_image, words):
    result = relaunch(*words)
    assert f"starting the job with `{old_image[1]}`" in result.stderr
    assert result.report == ["CSX", *words]


def test_and_one_in_the_defaults(relaunch, home, old_image):
    (home / "defaults.yaml").write_text("debug_args_path: on.txt\n")
    assert old_image[1] in relaunch(env={"CEREBRAS_WAFER_SCALE_CLUSTER_DEFAULTS": "defaults.yaml"}).stderr


def test_a_named_image_is_only_confirmed_and_each_launch_has_its_own_record(launch, home, registry, old_image):
    registry.take_requests()
    for _ in range(2):
        assert old_image[1] in held(launch(*FLAGGED, env={"CSWBUILD_IMAGE": old_image[0]}))
    assert all(request.only_reads_or_claims for request in registry.take_requests())
    assert len(list(home.glob("model_dir/cswbuild/*/image.json"))) == 2


def test_a_job_does_not_start_without_its_image(launch, home, repository, dead_host, sample_venv):
    (home / "bad.txt").write_text(FLAG + "debug_usr { ! }\n")
    (home / "wide.txt").write_text(FLAG, encoding="utf-16")
    named = ["--registry", repository]
    for result, cause in [
        (launch(*FLAGGED, options=["--output", "oci:images"], status=2), "no cluster can take"),
        (launch(*FLAGGED, options=["--registry", f"{dead_host}/worker"], status=1), dead_host),
        (launch(*FLAGGED, options=["--image", f"{repository}:gone"], status=2), "gone"),
        (launch(*FLAGGED, options=["--image", "oci:images"], status=2), "in no registry"),
        (launch(*FLAGGED, options=["--registry", repository], venv=sample_venv, status=2), "no Cerebras client"),
        (launch("--debug_args_path", "bad.txt", options=named, status=2), "bad.txt`: line 2"),
        (launch("--debug_args_path", "wide.txt", options=named, status=2), "UTF-16"),
    ]:
        assert cause in result.error
        assert result.stdout == ""
    assert not (home / "model_dir").exists()


def test_a_debug_arg_of_the_wrong_type_is_named_before_the_build(launch, home, registry, repository):
    (home / "on.txt").write_text(FLAG + "debug_usr { max_transfer_bytes: many }\n")
    registry.take_requests()
    result = launch(*FLAGGED, options=["--registry", repository], status=2)
    assert "`on.txt`: line 2: Couldn't parse integer: many" in result.error
    assert not registry.take_requests()


def test_python_paths_must_exist_and_be_mounted(relaunch, home):
    for folder in ("shared/code", "shared-not"):
        (home / folder).mkdir(parents=True)
    (home / "shared/leaves").symlink_to(home / "shared-not")
    (home / "enters").symlink_to("shared/code")
    (home / "defaults.yaml").write_text("mount_dirs: shared\n")
    (home / "params.yaml").write_text("runconfig: {python_paths: [shared/leaves]}\n")
    env = {"CEREBRAS_WAFER_SCALE_CLUSTER_DEFAULTS": "defaults.yaml"}

    relaunch(*FLAGGED, "--python_paths", "enters", "shared", env=env)
    result = relaunch(*FLAGGED, "-p", "params.yaml", "--python_paths", "shared/absent", env=env, status=3)
    assert "`shared/absent` does not exist" in result.stderr
    assert f"add `{home}/shared-not` to `--mount_dirs`" in result.stderr
    assert result.stdout == ""
    relaunch(*FLAGGED, "-p", "params.yaml", options=["--allow", "unmounted-python-path"])


def rename_in_schema(venv, *names):
    """The same client, as if its debug args had no such fields."""
    file = venv.site / SCHEMA
    text = file.read_text()
    for name in names:
        assert name in text
        text = text.replace(name, name[:-1] + "X")
    file.write_text(text)


def test_a_client_without_an_image_field_takes_the_folder_route(launch, home, client_venv, repository, tmp_path):
    venv = client_venv.copy(tmp_path / "venv")
    rename_in_schema(venv, "_sidecar", "task_spec_hints")
    venv.edit(SCHEMA, "TaskSpecHintsEntry", "TaskSpecHintXEntry")
    venv.edit(SCHEMA, "TASKSPECHINTSENTRY", "TASKSPECHINTXENTRY")
    assert "dir:" in launch(*FLAGGED, options=["--registry", repository], venv=venv, status=2).stderr

    (home / "code").mkdir()
    (home / "code/greeter.py").touch()
    mine = ["--mount_dirs", "code", "--python_paths", "code"]
    result = launch(*FLAGGED, *mine, options=["--output", "dir:shared"], venv=venv)
    record = json.loads((given(result, "--debug_args_path").parent / "image.json").read_text())
    assert any((Path(path) / "greeter").is_dir() for path in record["python_paths"])
    assert "build_custom_worker" not in held(result)
    assert "shadows the package `greeter`" in result.stderr


def test_cbcore_is_the_base_only_where_the_image_must_derive_from_it(launch, home, client_venv, repository, tmp_path):
    (home / "admin.yaml").write_text(f"CBCORE_IMAGE: {repository}:cbcore\n")
    options = ["--registry", repository, "--admin-defaults", "admin.yaml"]
    old = client_venv.copy(tmp_path / "venv")
    rename_in_schema(old, "_sidecar")
    assert "`CBCORE_IMAGE`" in launch(*FLAGGED, options=options, venv=old, status=2).error
    assert "no `base` is set" in launch(*FLAGGED, options=options).stderr


def test_the_workers_must_have_what_their_programs_start_from(
    launch, client_venv, old_image, registry, repository, debian_base, tmp_path
):
    venv = client_venv.copy(tmp_path / "venv")
    venv.install(make_wheel(tmp_path, "torch"), make_wheel(tmp_path, "cerebras-pytorch"))
    registry.take_requests()
    for options, packages in [
        (["--registry", repository, "--exclude", "torch"], ["torch"]),
        (["--output", "dir:shared", "--exclude", "cerebras_pytorch"], ["cerebras-pytorch"]),
        (["--image", old_image[0]], ["cerebras-pytorch", "torch"]),
        (["--image", debian_base], ["cerebras-pytorch", "torch"]),
    ]:
        result = launch(*FLAGGED, options=options, venv=venv, status=3)
        assert re.findall(r"error\[missing-sidecar-package\]: `?([\w-]+)", result.stderr) == packages
        assert result.stdout == ""
    assert all(request.only_reads_or_claims for request in registry.take_requests())
    launch(*FLAGGED, options=["--image", old_image[0], "--allow", "missing-sidecar-package"], venv=venv)


def test_the_pre_step_works_in_a_batch_script(cswbuild, home, client_venv, repository):
    (home / "run.py").write_text("import sys\nprint('training')\n")
    env = cswbuild.env | {"PATH": f"{cswbuild.program.parent}:/usr/bin:/bin", "CSWBUILD_REGISTRY": repository}
    command = [
        "sbatch",
        "--parsable",
        ROOT / "examples/slurm/train.sbatch",
        client_venv.path,
        "run.py",
        "CSX",
        *FLAGGED,
    ]

    def train(slurm, **more):
        number = slurm(*command, env=env | more, cwd=home).strip()
        return slurm.finished(number)["ExitCode"], (home / f"train_{number}.out").read_text()

    with Slurm() as slurm:
        status, output = train(slurm)
        assert status == "0:0", output
        assert f"whose packages are in `{repository}@sha256:" in output

        status, output = train(slurm, CSWBUILD_BASE=f"{repository}:absent")
        assert status != "0:0"
        assert "absent" in output
