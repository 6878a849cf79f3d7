"""A job rehearses the loader that its client has pickled, with no option. A trial runs all of `rig/loaders`."""

import json
import re
import shlex

import pytest

from rig.clients import TO_RUN, client_venv_at
from rig.cluster import first_batch
from rig.jobs import FLAGGED, SUBMITTED, Submitter
from rig.loaders import FAILING, WORKING
from rig.loaders.trial import is_named, is_stopped, programs_without_isolation, submit_case
from rig.natives import site_module
from rig.product import settle

CASES = {case.name: case for case in FAILING + WORKING}


@pytest.fixture
def user(cswbuild, tmp_path):
    return Submitter(cswbuild, client_venv_at(tmp_path / "venv", TO_RUN), rehearses=True)


@pytest.fixture(params=["bubblewrap", "none"])
def path(request, tmp_path):
    """For the job's PATH."""
    return "/usr/bin:/bin" if request.param == "bubblewrap" else str(programs_without_isolation(tmp_path / "programs"))


def write_loader(user, code):
    (user.source / "zoo/loader.py").write_text(code)


def lines_of_cswbuild(result):
    return re.findall(
        r"^(?:cswbuild:|starting|building|rehears(?!ing)|note\[|warning\[).*", result.stderr, re.MULTILINE
    )


@pytest.mark.parametrize(
    ("name", "stops"), [("native-code-connects", True), ("prefetch-from-a-host-of-the-site", False)]
)
def test_a_job_stops_only_for_what_is_certain(cswbuild, tmp_path, name, stops):
    result = submit_case(CASES[name], cswbuild, tmp_path, {"PATH": "/usr/bin:/bin"})
    assert (is_named(CASES[name], result), is_stopped(result)) == (True, stops), result.stderr
    assert ("InitCompileJob" in result.calls) != stops


def test_it_changes_nothing_and_a_second_job_rehearses_nothing(user, path, tmp_path):
    (data := tmp_path / "data").mkdir()
    # The client pickles a closure with its globals and its sets, in an order that differs from run to run.
    code = f"""
def make(kinds=frozenset("abcdef")):
    return lambda: [[open("{data}/runs", "a").write("x"), len(kinds), int(abs(min(1, 2)))]]

batches = make()
"""
    write_loader(user, code)
    user.install_hook("--always")
    first = user.submit("--mount_dirs", data, env={"PATH": path})
    isolated = (
        "rehearsed the job's loader `zoo.loader:make.<lambda>` on this machine, and in the snapshot with bubblewrap"
    )
    assert (isolated if path == "/usr/bin:/bin" else "note[not-rehearsed]") in first.stderr
    second = user.submit("--mount_dirs", data, env={"PATH": path})
    assert len(lines_of_cswbuild(second)) <= 3, second.stderr
    assert not re.search("rehearsed|tried", second.stderr)
    assert (data / "runs").read_text() == "xx"  # Each job's own.


def test_a_hooked_job_is_stopped_and_its_hint_mends_it(user, podman, debian_base):
    (user.home / "vocab.txt").write_text("word")
    write_loader(
        user, "import os\ndef batches(): return [[open(os.path.expanduser('~/vocab.txt')).read(), os.environ['KIND']]]"
    )
    user.install_hook("--always")
    stopped = user.submit(volume=user.home, env={"KIND": "a, b"}, status=1)
    assert not stopped.executions
    settings = re.search(r"or put (.*) in `(.*)`", stopped.stderr)
    assert settings[2] == f"{user.venv}/cswbuild.yaml"
    (user.venv.path / "cswbuild.yaml").write_text("\n".join(re.findall("`(.*?)`", settings[1])))
    (execution,) = user.submit(volume=user.home, env={"KIND": "a, b"}).executions
    assert first_batch(podman, execution, debian_base) == ["word", "a, b"]


def test_an_image_gains_what_the_loader_needs(user, repository, podman, tmp_path):
    write_loader(user, "import ctypes\ndef batches(): return [[ctypes.CDLL('libcodec.so.1').codec()]]")
    env = site_module(tmp_path / "module")
    launch = user.launch("--registry", repository, "--base", "host")
    result = user.submit(*FLAGGED, under=launch, env=env)
    user.assert_only_the_image(result)
    assert ("`--add-needed` ships `libcodec.so.1`" in result.stderr, "debug-arg-replaced" in result.stderr) == (
        True,
        False,
    )
    (record,) = user.home.glob("model_dir/cswbuild/*")
    assert user.record()["image"] in (record / "debug_args.txt").read_text()
    assert first_batch(podman, result.executions[0]) == [43]
    second = user.submit(*FLAGGED, under=launch, env=env)
    assert (f"whose packages are in `{user.record()['image']}`" in second.stderr, len(lines_of_cswbuild(second))) == (
        True,
        3,
    )
    stopped = user.submit(*FLAGGED, under=[*launch[:-1], "--no-add-needed", "--"], env=env, status=1)
    assert "error[missing-library]" in stopped.stderr


def test_neither_a_slow_loader_nor_an_edit_stops_a_job(user, podman, debian_base):
    options = [*FLAGGED, "--mount_dirs", user.home]
    slow = "import sys, time\ndef batches():\n    time.sleep(0 if 'CSX' in sys.argv else 99)\n    return [[1]]"
    loader = (user.source / "zoo/loader.py").read_text()
    write_loader(user, slow)
    timed_out = user.submit(*options, under=user.launch("--loader-timeout", "3"))
    assert "warning[not-rehearsed]" in timed_out.stderr

    write_loader(user, loader)
    (user.home / "editing.py").write_text(
        "import pathlib, time, tokens, train, zoo.loader\ntime.sleep(0.05)\n"
        "pathlib.Path(tokens.__file__).write_text('raise KeyError')\ntrain.main()"
    )
    edited = user.submit(*options, under=user.launch(), script=["editing.py"])
    assert "tokens.py` was changed after the job had started" in edited.stderr
    assert first_batch(podman, edited.executions[0], debian_base) == SUBMITTED


def test_a_loader_of_the_settings_gets_the_jobs_params(user):
    (user.home / "params.yaml").write_text("size: 3")
    (user.source / "zoo/other.py").write_text("def make(params): return [[0] * params['size']]")
    user.cswbuild.config.write_text("loader: zoo.other:make\nrehearse: false")
    result = user.submit(*FLAGGED, "-p", "params.yaml", "--mount_dirs", user.home, under=user.launch())
    assert "cswbuild: rehearsed `zoo.other:make` on this machine" in result.stderr
    assert "fails-here" not in result.stderr


def test_check_finds_a_jobs_loader_and_contacts_no_cluster(user):
    write_loader(user, "import os\ndef batches(): return [[os.environ['SHARD']]]")
    check = [user.cswbuild.program, "check", "--json"]
    refused = user.submit(under=[*check, "--"], env={"SHARD": 7}, status=3)
    (finding,) = refused.findings("missing-variable")
    passed = user.submit(under=[*check, *shlex.split(finding["hint"].split("`")[1]), "--"], env={"SHARD": 7})
    assert passed.report["rehearsal"]["loader"] == "zoo.loader:batches"
    assert refused.calls + passed.calls == []
    assert not list(user.home.glob(".local/share/cswbuild/packages/*"))
    assert (
        "before it gave the Cerebras client a loader"
        in user.cswbuild("check", "--", user.venv.python, "-V", status=2).error
    )


def test_analyze_finds_it_in_the_same_way(user, podman):
    write_loader(user, "def batches(): return [[1, 2, 3]]")
    settle()
    analyze = ["analyze", "--venv", user.venv, "--runtime", podman.as_runtime(), "--duration", "0.1", "--json", "--"]
    result = user.submit(under=[user.cswbuild.program, *analyze], env={"SLURM_JOB_ID": 1})
    assert {each["samples_per_batch"] for each in json.loads(result.stdout)["measurements"]} == {3}
    assert result.calls == []


READS_BESIDE_ITSELF = """
import ctypes

def batches():
    return [[ctypes.CDLL("libcodec.so.1").codec(), open(__file__ + ".txt").read()]]
"""


def test_a_mend_ships_no_later_edit(user, podman, debian_base, tmp_path):
    write_loader(user, READS_BESIDE_ITSELF)
    (words := user.source / "zoo/loader.py.txt").write_text("submitted")
    (user.home / "editing.py").write_text(
        f"import pathlib, train\npathlib.Path('{words}').write_text('edited')\ntrain.main()"
    )
    options = {"under": user.launch(), "env": site_module(tmp_path / "module") | {"PATH": "/usr/bin:/bin"}}
    user.submit(*FLAGGED, "--mount_dirs", user.home, **options)
    (execution,) = user.submit(*FLAGGED, "--mount_dirs", user.home, script=["editing.py"], **options).executions
    assert first_batch(podman, execution, debian_base) == [43, "submitted"]


UNCERTAIN = """
import os, subprocess

def batches():
    line = "echo x >> runs; mkdir more-$$; sed -i s/^/y/ runs"
    subprocess.run(["/bin/sh", "-c", line], cwd=DATA, env={"PATH": "/bin"})
    if not os.path.exists(INDEX):
        open(DATA + "/index", "w").close()
    return [[1]]
"""


def test_without_isolation_no_child_writes_and_a_refused_write_stops_nothing(user, tmp_path):
    (data := tmp_path / "data").mkdir()
    (tmp_path / "index").touch()
    write_loader(user, f"DATA, INDEX = '{data}', '{tmp_path}/index'\n" + UNCERTAIN)
    path = programs_without_isolation(tmp_path / "programs")
    result = user.submit(*FLAGGED, "--mount_dirs", data, under=user.launch(), env={"PATH": path})
    assert "warning[missing-data]" in result.stderr
    assert ((data / "runs").read_text(), len(list(data.glob("more-*"))), (data / "index").exists()) == (
        "yx\n",
        1,
        False,
    )
