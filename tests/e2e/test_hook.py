"""`cswbuild hook`, and what the hook does to a start of Python."""

import json
import os
import re
import shutil
import subprocess

import pytest

from rig.commands import PYTHON, ROOT, run
from rig.images import read_image
from rig.venvs import Venv

# More interpreters to try the hook in, separated by colons.
PYTHONS = [str(PYTHON), *filter(None, os.environ.get("TEST_PYTHONS", "").split(":"))]
AWKWARD = os.fsdecode(b'it\'s a "b" \\x41 {c} $(d)\n\xc3\xa9\xff')
FLAG_ON = "debug_usr {\n  build_custom_worker: true\n}\n"


@pytest.fixture(params=PYTHONS)
def hooked(request, cswbuild, tmp_path):
    """A venv whose hook names a program that is gone. Jobs start in the home, where `run.py` is."""
    venv = Venv.make(tmp_path / "a 'venv'", python=request.param)
    real, cswbuild.program = cswbuild.program, tmp_path / AWKWARD
    shutil.copy(real, cswbuild.program)
    cswbuild("hook", "install", "--venv", venv, errors="replace")
    cswbuild.program.unlink()
    cswbuild.program = real
    for name in ["run.py", "cszoo", "rerun.py"]:
        (cswbuild.home / name).write_text("print('ran')")
    return venv


def python(cswbuild, venv, *arguments, under=(), env=None, **options):
    variables = {name: str(value) for name, value in (cswbuild.env | (env or {})).items()}
    command = [*under, venv.python, *arguments]
    return subprocess.run(command, env=variables, cwd=cswbuild.home, capture_output=True, text=True, **options)


def stand_in(path, name="named"):
    """Prints its name and its arguments where cswbuild would act on them."""
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!{PYTHON} -S\nimport json, sys\nprint(json.dumps([{name!r}, *sys.argv[1:]]))\n")
    path.chmod(0o755)
    return path


def test_status_follows_install_edit_and_remove(cswbuild, venv):
    def hook(action):
        return cswbuild("hook", action, "--venv", venv).stdout.strip()

    before = set(venv.snapshot())
    file = venv.site / "cswbuild_hook.pth"
    assert [hook("status"), hook("remove"), hook("install"), hook("status")] == ["absent"] * 2 + ["installed"] * 2
    assert set(venv.snapshot()) - before == {file}
    report = cswbuild("hook", "status", "--venv", venv, "--json").report
    assert report["hook"] == {
        "state": "installed",
        "file": str(file),
        "program": str(cswbuild.program),
        "always": False,
    }

    for text in [file.read_text().replace("format 3", "format 0"), "", '{"program": b"/\\x']:
        file.write_text(text)
        assert hook("status") == "outdated"
    assert [hook("install"), hook("remove")] == ["installed", "absent"]
    assert set(venv.snapshot()) == before


def test_wrong_calls_are_explained(cswbuild, venv, tmp_path):
    assert "did you mean `install`?" in cswbuild("hook", "instal", "--venv", venv, status=2).stderr
    assert "`remove`" in cswbuild("hook", "uninstall", "--venv", venv, status=2).stderr
    assert str(tmp_path) in cswbuild("hook", "install", "--venv", tmp_path, status=2).error


def test_everyone_who_can_use_the_venv_can_read_the_hook(cswbuild, venv):
    venv.site.chmod(0o755)
    cswbuild("hook", "install", "--venv", venv, umask=0o077)
    assert (venv.site / "cswbuild_hook.pth").stat().st_mode & 0o777 == 0o644


@pytest.mark.parametrize("empty", [False, True])
def test_the_hook_is_not_in_the_image(cswbuild, venv, tmp_path, empty):
    venv = Venv.make(tmp_path / "empty") if empty else venv

    def facts():
        return cswbuild.build(venv).report["digest"], cswbuild("scan", "--venv", venv, "--json").report

    before = facts()
    cswbuild("hook", "install", "--venv", venv)
    python(cswbuild, venv, "-c", "pass", check=True)
    assert facts() == before


def test_jobs_go_to_launch_word_for_word(cswbuild, hooked, tmp_path):
    stand_in(tmp_path / AWKWARD)
    assert cswbuild("hook", "status", "--venv", hooked, errors="replace").stdout == "installed\n"
    for words in [
        ["run.py", "--params=params.yaml"],
        ["rerun.py", "--debug_args_path", "on.out"],
        ["rerun.py", "CSX", "-p", "params.yaml"],
        ["run.py", "--debug_args", "debug_usr.build_custom_worker=true"],
        ["-u", "-X", "utf8", "-Wignore", cswbuild.home / "run.py", "CSX", "", AWKWARD, "--", ""],
        ["-I", "cszoo", "fit", "params.yaml"],
        ["-m", "models.gpt.run", "CSX"],
        ["-umrun", "CSX", "-m", "train"],
        ["-m", "cerebras.modelzoo.cli.main", "fit", "params.yaml"],
    ]:
        expected = ["named", "launch", "--venv", hooked, "--", hooked.python, *words]
        assert json.loads(python(cswbuild, hooked, *words).stdout) == list(map(str, expected))

    for words in [
        ["run.py", "--port", "1"],
        ["rerun.py", "run.py", "CSX"],
        ["-m", "rerun", "CSX"],
        ["-c", "print('ran')", "run.py"],
    ]:
        assert python(cswbuild, hooked, *words).stdout == "ran\n"
    assert python(cswbuild, hooked, "run.py", "CSX", env={"CSWBUILD_LAUNCHED": 1}).stdout == "ran\n"


def test_a_program_that_moved_is_found_in_the_venv_and_then_on_the_path(cswbuild, hooked, tmp_path):
    env = {"PATH": tmp_path / "bin"}
    assert cswbuild("hook", "status", "--venv", hooked, env=env).stdout == "program-missing\n"
    for folder in [tmp_path / "bin", hooked.path / "bin"]:
        program = stand_in(folder / "cswbuild", str(folder))
        assert json.loads(python(cswbuild, hooked, "run.py", "CSX", env=env).stdout)[0] == str(folder)
        assert cswbuild("hook", "status", "--venv", hooked, "--json", env=env).report["hook"]["program"] == str(program)


def test_without_the_program_only_a_flagged_run_stops(cswbuild, hooked):
    for name, text in {
        "on.out": FLAG_ON,
        "off.out": "# build_custom_worker: true\ndebug_usr { build_custom_worker: false }",
        "params.yaml": "runconfig:\n  debug_args_path: 'on.out'  # as always\n",
    }.items():
        (cswbuild.home / name).write_text(text)
    hooked.pip("install", "--no-compile", "PyYAML")

    for line in [
        "",
        "CSX --debug_args_path absent.out",
        "CSX --params params.yaml --debug_args_path off.out",
        "CSX --debug_args_path on.out --debug_args debug_usr.build_custom_worker=False",
        "CSX --debug_args_path on.out --compile_only",
        "CPU --debug_args_path on.out",
    ]:
        done = python(cswbuild, hooked, "run.py", *line.split())
        assert (done.returncode, done.stdout, done.stderr) == (0, "ran\n", ""), line
    for line in [
        "run.py CSX --debug_args_path on.out",
        "run.py CSX --debug_args_path=on.out",
        "run.py CSX --debug_args debug_usr.build_custom_worker=true",
        "cszoo fit params.yaml",
    ]:
        done = python(cswbuild, hooked, *line.split())
        assert (done.returncode, done.stdout) == (2, ""), line
        assert done.stderr.count("error: this run sets `build_custom_worker`, but cswbuild cannot be run") == 1


@pytest.mark.parametrize("words", [["-c", "pass"], ["rerun.py"], ["-m", "rerun"], ["-m", "rerun", "--port", "1"]])
def test_other_starts_import_open_and_run_nothing_more(cswbuild, hooked, tmp_path, words):
    def work():
        log = tmp_path / "strace.log"
        strace = ["strace", "-f", "-qq", "-e", "trace=open,openat,execve,clone,clone3,fork,vfork", "-o", log]
        done = python(cswbuild, hooked, "-B", "-X", "importtime", *words, under=strace, check=True)
        return re.findall(r"\| +(\S+)$", done.stderr, re.M), re.findall(r'(\w+)\((?:\w+, )?(".*?")?', log.read_text())

    with_hook = work()
    (hooked.site / "cswbuild_hook.pth").write_text("# Python itself opens and decodes every .pth file.\n")
    assert with_hook == work()
    assert "site" in with_hook[0]


@pytest.mark.parametrize("arguments", [[], ["CSX", "a b", "--json"], ["-p", "80"]])
def test_an_unrelated_run_py_works_as_before(cswbuild, venv, arguments):
    (cswbuild.home / "run.py").write_text("import sys\nprint(sys.orig_argv, sys.path, input())\nsys.exit(7)")
    cswbuild.config.write_text("not: [yaml")

    def outcome():
        done = python(cswbuild, venv, "-O", "run.py", *arguments, input="typed")
        return done.returncode, done.stdout, done.stderr

    before = outcome()
    cswbuild("hook", "install", "--venv", venv, env={"XDG_CONFIG_HOME": venv})
    assert outcome() == before
    assert before[0] == 7


def test_a_job_is_launched_once_and_its_children_never(cswbuild, venv, tmp_path):
    (cswbuild.home / "run.py").write_text(
        "import subprocess, sys\nif len(sys.argv) < 4: subprocess.run([sys.executable, *sys.argv, 'CSX'], check=True)"
    )
    cswbuild("hook", "install", "--venv", venv)
    log = tmp_path / "strace.log"
    for arguments in [["CSX"], []]:  # The second is no job itself, but starts one.
        python(cswbuild, venv, "run.py", *arguments, under=["strace", "-f", "-e", "execve", "-o", log], check=True)
        assert log.read_text().count('"launch"') == 1


def test_a_job_does_not_start_if_the_pre_step_fails(cswbuild, venv):
    (cswbuild.home / "run.py").write_text("print('ran')")
    (cswbuild.home / "on.out").write_text(FLAG_ON)
    cswbuild("hook", "install", "--venv", venv)
    done = python(cswbuild, venv, "run.py", "CSX", "--debug_args_path", "on.out")
    assert (done.returncode, done.stdout) == (2, "")
    assert "error[no-client]" in done.stderr


def test_the_example_hands_its_job_an_image_that_is_in_the_registry(cswbuild, repository, tmp_path):
    pips = {name: value for name, value in os.environ.items() if name.startswith("PIP_") or "proxy" in name.lower()}
    own = cswbuild.env | {"CSWBUILD": cswbuild.program, "PIP_CONFIG_FILE": None} | pips
    env = {name: str(value) for name, value in own.items() if value is not None}
    output = run(ROOT / "examples/pre-step/run.sh", tmp_path / "example", repository, env=env)
    [image] = set(re.findall(r'"image": "(.*)"', output))
    assert image.startswith(f"{repository}@sha256:")
    names = {member.name.rpartition("/")[2] for layer in read_image(image).layers for member in layer}
    assert "my_loader.py" in names
    assert "cswbuild_hook.pth" not in names
