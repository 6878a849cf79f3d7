"""An image has the variables that conda and pixi themselves set, but for those that may be credentials."""

import json
import random
import shutil
import string

import pytest

from rig.commands import run
from rig.conda import conda_environment, conda_program
from rig.images import read_image
from rig.product import Cswbuild

pytestmark = pytest.mark.conda

MANIFEST = """
[workspace]
name = "project"
channels = []
platforms = ["linux-64", "linux-aarch64"]

[activation]
scripts = ["setup.sh"]

[activation.env]
lower = "x"
DATA = "$CONDA_PREFIX/share"
BELOW = "$DATA/below"
FIRST = "default"
BOTH = "table"
AT = "any"

[target.linux.activation.env]
AT = "linux"

[feature.a.activation.env]
FIRST = "a"
NAMED = "$PIXI_ENVIRONMENT_NAME"

[feature.b.activation.env]
FIRST = "b"

[feature.c.activation.env]
UNUSED = "c"

[environments]
two = ["a", "b"]
other = ["c"]
"""


@pytest.fixture(scope="module")
def env(tmp_path_factory):
    return conda_environment(tmp_path_factory.mktemp("activation") / "env", "python=3.11", "proj")


@pytest.fixture
def cswbuild(tmp_path, env):
    """The tests share a cache, so that the environment is packed once."""
    return Cswbuild(tmp_path / "home", cache=env.path.parent / "cache")


def variables_in(lines, prefix):
    return dict(line.replace(str(prefix), "/opt/cswbuild").split("=", 1) for line in lines if "=" in line)


def shipped(built):
    return dict(line.split("=", 1) for line in read_image(built.image).config["config"]["Env"])


def made_up(length):
    return "".join(random.Random(length).choices(string.ascii_letters + string.digits, k=length))


def test_as_conda_activates_it_but_for_credentials(cswbuild, env, repository, tmp_path):
    credentials = {
        "WANDB_API_KEY_TEAM": made_up(40),
        "AWS_BEARER_TOKEN_BEDROCK": made_up(60),
        "GH": "gho_" + made_up(36),
        "STORAGE": f"AccountName=a;AccountKey={made_up(86)}==",
        "DATABASE": f"host=db password={made_up(12)}",
        "SHARE": f"https://a.example/c?sig={made_up(44)}",
        "NOTIFY": f"https://chat.example/services/T01/B02/{made_up(24)}",
        "UNHEARD_OF": made_up(20),
    }
    (env.path / "etc/conda/env_vars.d").mkdir(exist_ok=True)
    (env.path / "etc/conda/env_vars.d/more.json").write_text(json.dumps({"GONE": "1", "stays": "2"}))
    # `conda env create` leaves the `variables` of an `environment.yml` here, with their types.
    state = {"OMP_NUM_THREADS": 4, "RATE": 0.5, "FAST": True, "GONE": "3"}
    (env.path / "conda-meta/state").write_text(json.dumps({"env_vars": state}))
    conda, clean = conda_program("conda"), {"HOME": str(tmp_path), "PATH": "/usr/bin:/bin"}
    settings = [f"{name}={value}" for name, value in (credentials | {"team": "vision"}).items()]
    run(conda, "env", "config", "vars", "set", "--prefix", env, *settings, env=clean)
    run(conda, "env", "config", "vars", "unset", "--prefix", env, "GONE", env=clean)
    printed = run("bash", "-c", 'eval "$("$0" shell.posix activate "$1")"; env', conda, env, env=clean)
    theirs = variables_in(printed.splitlines(), env)

    built = cswbuild.build(env, "--registry", repository)
    ours = shipped(built)
    of_the_shell = ("_", "CONDA_", "HOME", "PATH", "PS1", "PWD", "SHLVL")
    expected = {name: value for name, value in theirs.items() if not name.startswith(of_the_shell)}
    assert {name: ours.get(name) for name in expected} == expected | dict.fromkeys(credentials)
    assert (ours["PROJ_DATA"], ours["TEAM"], "GONE" in ours) == ("/opt/cswbuild/share/proj", "vision", False)

    warnings = built.findings("activate-variables", "warning")
    assert all(each["message"].startswith("`conda-meta/state` sets") for each in warnings)
    assert [name for name in credentials if f"`{name}`" not in str(warnings)] == []
    assert "`--env " in next(each["hint"] for each in warnings if "UNHEARD_OF" in each["message"])
    files = [*cswbuild.home.rglob("*"), *cswbuild.cache.rglob("*")]
    stored = b"".join(path.read_bytes() for path in files if path.is_file())
    seen = stored + (built.stdout + built.stderr + json.dumps(read_image(built.image).config)).encode()
    assert [name for name, value in credentials.items() if value.encode() in seen] == []

    again, opened = cswbuild.traced_build(env, "--registry", repository)
    assert (again.image, [path for path in opened if path.is_relative_to(env.path)]) == (built.image, [])


def test_as_pixi_activates_it(cswbuild, env, repository, tmp_path):
    (tmp_path / "pixi.toml").write_text(MANIFEST)
    (tmp_path / "setup.sh").write_text("export BOTH=script SCRIPT=$PIXI_PROJECT_NAME\n")
    clean = {"HOME": str(tmp_path), "PATH": "/usr/bin:/bin"}
    printed = run(conda_program("pixi"), "run", "--environment", "two", "env", cwd=tmp_path, env=clean)
    theirs = variables_in(printed.splitlines(), tmp_path / ".pixi/envs/two")
    note = env.path / "conda-meta/pixi"
    shutil.copy(tmp_path / ".pixi/envs/two/conda-meta/pixi", note)
    try:
        ours = shipped(cswbuild.build(env, "--registry", repository))
        (tmp_path / "pixi.toml").write_text("[activation")
        (failure,) = cswbuild.build(env, status=3).findings("activation-failed")
    finally:
        note.unlink()
    names = ["lower", "DATA", "BELOW", "FIRST", "BOTH", "AT", "NAMED", "SCRIPT"]
    assert ([ours.get(name) for name in names], "UNUSED" in ours) == ([theirs[name] for name in names], False)
    assert "pixi.toml" in failure["message"]
