"""`cswbuild launch`: when it builds, what the job is given, and what passes through."""

import json
import signal
import sys
from pathlib import Path

import pytest

from rig.commands import ROOT
from rig.images import read_image
from rig.product import Cswbuild
from rig.slurm import Slurm
from rig.venvs import Venv
from rig.wheels import make_wheel

FLAG = "debug_usr { build_custom_worker: true }\n"
FLAG_KEY = "debug_usr.build_custom_worker"
FLAGGED = ("--debug_args_path", "on.txt")
SIDECARS = {"worker_sidecar": {"image": "STRING"}}
CONTAINER = {"task_spec_hints": [{"key": "STRING", "value": {"container_image": "STRING"}}]}

SCHEMA_MODULE = """
from types import SimpleNamespace as Plain

def field(name, shape):
    repeated = isinstance(shape, list)
    shape = shape[0] if repeated else shape
    nested = message(name, shape) if isinstance(shape, dict) else None
    constant = {} if nested else {"TYPE_" + shape: 1}
    return Plain(name=name, message_type=nested, enum_type=None, is_repeated=repeated, type=1, **constant)

def message(name, shape):
    return Plain(full_name=name, fields=[field(*item) for item in shape.items()])

DebugArgs = Plain(DESCRIPTOR=message("DebugArgs", SHAPE))
"""


def venv_with_client(folder, wheels, manager_fields):
    """The stand-in has a client's schema and nothing else."""
    shape = {"debug_mgr": manager_fields, "debug_usr": {"skip_image_build": "BOOL", "note": "STRING"}}
    module = "cerebras/appliance/pb/workflow/appliance/common/common_config_pb2.py"
    wheel = make_wheel(folder, "cerebras_appliance", files={module: f"SHAPE = {shape}\n{SCHEMA_MODULE}"})
    return Venv.make(folder / "venv", wheel, wheels["greeter"])


@pytest.fixture(scope="module")
def client_venv(tmp_path_factory, wheels):
    return venv_with_client(tmp_path_factory.mktemp("client"), wheels, SIDECARS)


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
    (cswbuild.home / "plain.txt").write_text('debug_usr { note: "mine" }\n')
    return cswbuild.home


@pytest.fixture
def launch(cswbuild, home, client_venv):
    def launch(*arguments, options=(), venv=client_venv, **more):
        return cswbuild("launch", *options, "--", venv.python, "run.py", "CSX", *arguments, **more)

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
    mine = '# kept\ndebug_usr { build_custom_worker: true note: "mine" typo: 1 }\n'
    (home / "on.txt").write_text(mine)
    env = {"VIRTUAL_ENV": sample_venv.path, "SLURM_ARRAY_TASK_ID": 7}
    result = launch(*FLAGGED, "-o", "out", options=["--json", "--registry", repository], env=env)

    derived = given(result, "--debug_args_path")
    record = json.loads((derived.parent / "image.json").read_text())
    assert derived.is_relative_to(home / "out")
    assert (record["schema"], record["slurm_array_task_id"]) == (1, "7")
    assert record["image"] == f"{repository}@{read_image(record['image']).digest}" == f"{repository}@{record['digest']}"
    for part in (record["image"], "skip_image_build: true", "# kept", '"mine"'):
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
    ],
)
def test_any_other_job_just_runs_even_with_broken_settings(cswbuild, launch, home, arguments):
    cswbuild.site_config.write_text("[")
    (home / "compiles.yaml").write_text("runconfig: {debug_args_path: on.txt, compile_only: True}")
    (home / "flagged.yaml").write_text(callbacks(loads("on.txt")))
    result = launch(*arguments, env={"CSWBUILD_JSON": 1})
    assert (result.report, result.stderr) == (["CSX", *arguments], "")
    assert not (home / "model_dir").exists()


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
        callbacks({"CheckLoss": {}}, loads("on.txt")),
        f'{{"trainer": [{callbacks(loads("on.txt"))}, {callbacks(loads("on.txt"))}]}}',
    ],
)
def test_a_path_in_the_params_is_overruled_by_the_option(relaunch, home, old_image, params):
    (home / "params.yaml").write_text(params)
    result = relaunch("--params", "params.yaml")
    assert old_image[1] in held(result)
    assert given(result, "--params") == Path("params.yaml")


def test_the_flag_is_found_on_the_command_line_and_taken_off_it(relaunch, old_image):
    settings = [f"{FLAG_KEY}=true", "debug_usr.note=x", "debug_usr.skip_image_build=false"]
    result = relaunch("--debug_args", *settings)
    assert result.report[:-1] == ["CSX", "--debug_args", "debug_usr.note=x", "--debug_args_path"]
    assert old_image[1] in held(result)


def test_the_flag_is_found_through_the_defaults(relaunch, home, old_image):
    (home / "defaults.yaml").write_text("debug_args_path: on.txt\n")
    assert old_image[1] in held(relaunch(env={"CEREBRAS_WAFER_SCALE_CLUSTER_DEFAULTS": "defaults.yaml"}))


@pytest.mark.parametrize(
    "form",
    [
        "runconfig: {debug_args: {FLAG}}",
        "runconfig:\r  debug_args:\r    FLAG",
        "trainer: {init: {callbacks: [{GlobalFlags: {csx.debug.debug_args: {FLAG}}}]}}",
    ],
)
def test_a_flag_in_the_params_is_left_out_of_a_copy(relaunch, home, old_image, form):
    params = home / "params.yaml"
    text = f"model: {{a: '1', b: !!str 2, c: &c 1e-3, d: *c}}\n{form}\n"
    params.write_text(text.replace("FLAG", f"{FLAG_KEY}: True"))
    params.chmod(0o600)
    result = relaunch("-p", params)
    copy = given(result, "-p").read_text()
    assert copy.startswith('model:\n  a: "1"\n  b: !<tag:yaml.org,2002:str> 2\n  c: &1 1e-3\n  d: *1\n')
    assert "".join(copy.split()).endswith("debug_args:{}")
    assert given(result, "-p").stat().st_mode & 0o777 == 0o600
    assert FLAG_KEY in params.read_text()
    assert old_image[1] in held(result)


@pytest.mark.parametrize(
    "params",
    [
        callbacks(loads("plain.txt"), loads("on.txt")),
        callbacks(loads("plain.txt"), {"GlobalFlags": {"csx.debug.debug_args": "on.txt"}}),
        f'{{"trainer": [{callbacks(loads("plain.txt"))}, {callbacks(loads("on.txt"))}]}}',
    ],
)
def test_callbacks_that_no_option_can_overrule_get_derived_files(relaunch, home, old_image, params):
    (home / "params.yaml").write_text(params)
    copy = given(relaunch("-p", "params.yaml"), "-p").read_text()
    first, second = (Path(word).read_text() for word in copy.split('"') if word.endswith(".txt"))
    assert old_image[1] in first
    assert old_image[1] in second
    assert "mine" in first
    assert "build_custom_worker" not in second


def test_a_named_image_is_only_confirmed_and_each_launch_has_its_own_record(launch, home, registry, old_image):
    registry.take_requests()
    for _ in range(2):
        assert old_image[1] in held(launch(*FLAGGED, env={"CSWBUILD_IMAGE": old_image[0]}))
    assert {request.method for request in registry.take_requests()} <= {"GET", "HEAD"}
    assert len(list(home.glob("model_dir/cswbuild/*/image.json"))) == 2


def test_a_job_does_not_start_without_its_image(launch, home, repository, dead_host, sample_venv):
    (home / "bad.yaml").write_text("runconfig:\n  a: 1\n b: 2\n")
    (home / "bad.txt").write_text("\ndebug_usr { ! }\n")
    no_registry = launch(*FLAGGED, status=2)
    assert "administrator for the `registry` setting" in no_registry.stderr
    for result, cause in [
        (no_registry, "no registry"),
        (launch(*FLAGGED, options=["--output", "oci:images"], status=2), "no registry"),
        (launch(*FLAGGED, options=["--registry", f"{dead_host}/worker"], status=1), dead_host),
        (launch(*FLAGGED, options=["--image", f"{repository}:gone"], status=2), "gone"),
        (launch(*FLAGGED, options=["--image", "oci:images"], status=2), "in no registry"),
        (launch(*FLAGGED, options=["--registry", repository], venv=sample_venv, status=2), "no Cerebras client"),
        (launch("-p", "bad.yaml", status=2), "bad.yaml`: line 3"),
        (launch("--debug_args_path", "bad.txt", status=2), "bad.txt`: line 2"),
    ]:
        assert cause in result.error
        assert result.stdout == ""
    assert not (home / "model_dir").exists()


def test_a_debug_arg_of_the_wrong_type_is_named_before_the_build(launch, home, registry, repository):
    (home / "on.txt").write_text(FLAG + "debug_usr { note: 7 }\n")
    registry.take_requests()
    result = launch(*FLAGGED, options=["--registry", repository], status=2)
    assert "`on.txt`: line 2: `debug_usr.note` takes a string" in result.error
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


def test_a_client_without_an_image_field_takes_the_folder_route(launch, home, wheels, repository, tmp_path):
    venv = venv_with_client(tmp_path, wheels, {"other": "BOOL"})
    assert "dir:" in launch(*FLAGGED, options=["--registry", repository], venv=venv, status=2).stderr

    (home / "code").mkdir()
    (home / "code/greeter.py").touch()
    mine = ["--mount_dirs", "code", "--python_paths", "code"]
    result = launch(*FLAGGED, *mine, options=["--output", "dir:shared"], venv=venv)
    record = json.loads((given(result, "--debug_args_path").parent / "image.json").read_text())
    assert result.report[3:] == [*mine[:2], *record["mount_dirs"], *mine[2:], *record["python_paths"]]
    assert any((Path(path) / "greeter").is_dir() for path in record["python_paths"])
    assert "build_custom_worker" not in held(result)
    assert "shadows the package `greeter`" in result.stderr


def test_cbcore_is_the_base_only_where_the_image_must_derive_from_it(launch, home, wheels, repository, tmp_path):
    (home / "admin.yaml").write_text(f"CBCORE_IMAGE: {repository}:cbcore\n")
    options = ["--registry", repository, "--admin-defaults", "admin.yaml"]
    old = venv_with_client(tmp_path, wheels, CONTAINER)
    assert "`CBCORE_IMAGE`" in launch(*FLAGGED, options=options, venv=old, status=2).error
    assert "no `base` is set" in launch(*FLAGGED, options=options).stderr


def test_the_pre_step_works_in_a_batch_script(cswbuild, home, client_venv, repository):
    (home / "run.py").write_text("import sys\nprint('training with', open(sys.argv[-1]).read())\n")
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
        assert f"{repository}@sha256:" in output.partition("training with")[2]

        status, output = train(slurm, CSWBUILD_BASE=f"{repository}:absent")
        assert status != "0:0"
        assert "absent" in output
        assert "training with" not in output
