"""Real conda environments: as the input, and as the parent of a venv."""

import json
import secrets
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from rig.bases import base_without_python
from rig.clients import TO_RUN
from rig.cluster import first_batch
from rig.commands import run
from rig.conda import conda_environment
from rig.jobs import FLAGGED, SUBMITTED, Submitter
from rig.natives import library, program
from rig.product import Cswbuild
from rig.venvs import Venv, plain_editable
from rig.wheels import make_wheel

pytestmark = pytest.mark.conda

SPECS = ["python=3.11", "pyyaml=6.0.2", "six=1.17.0", "idna=3.10", "file"]
SEEN = """
import os, ssl, subprocess, sys, sysconfig
import app, idna, six, yaml
print(sys.prefix, sysconfig.get_config_var("prefix"), ssl.get_default_verify_paths().openssl_cafile)
print(yaml.load("a: 1", yaml.CLoader), six.EDITED, idna.BY, app.WORD, os.environ["DATA"], os.environ["TEAM"])
print(subprocess.check_output(["file", "-b", "--mime-type", sys.prefix + "/lib/python3.11/os.py"], text=True))
"""
FINDER = """
import sys
from importlib.util import spec_from_file_location

MAPPING = {'app': 'SOURCE/app'}

class Finder:
    def find_spec(name, path=None, target=None):
        return spec_from_file_location(name, MAPPING[name] + ".py") if name in MAPPING else None

def install():
    sys.meta_path.append(Finder)
"""


def furnish(path, source):
    """With a hand edit, a package that pip has put over conda's, an editable and variables of the user's."""
    env = conda_environment(path, *SPECS)
    with (env.site / "six.py").open("a") as file:
        file.write("EDITED = 'edited'\n")
    env.install(make_wheel(source.parent / "wheels", "idna", "99", files={"idna/__init__.py": "BY = 'pip'\n"}))
    source.mkdir(exist_ok=True)
    (source / "app.py").write_text("WORD = 'editable'\n")
    plain_editable(env, source)
    (path / "conda-meta/state").write_text(json.dumps({"env_vars": {"TEAM": "vision", "API_TOKEN": "hunter2hunter2"}}))
    (path / "etc/conda/activate.d").mkdir(parents=True, exist_ok=True)
    script = 'export DATA="${CONDA_PREFIX}/share"\nexport STAMP=$(date)\n'
    (path / "etc/conda/activate.d/own.sh").write_text(script)
    return env


@pytest.fixture(scope="module")
def env():
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        yield furnish(Path(folder, "an-environment"), Path(folder, "project"))


@pytest.fixture
def short_path():
    """Shorter than the prefix of an image. Nothing is there yet."""
    path = Path("/tmp", secrets.token_hex(3))
    assert not path.exists()
    yield path
    shutil.rmtree(path, ignore_errors=True)


def test_it_computes_when_it_is_gone(env, public_path, repository, podman, debian_layout, registry, tmp_path):
    cswbuild = Cswbuild(public_path / "home").unprivileged()
    bare = f"{registry.new_repository()}:base"
    run(
        "skopeo",
        "copy",
        "-q",
        "--dest-tls-verify=false",
        base_without_python(tmp_path / "base", debian_layout),
        f"docker://{bare}",
    )
    builds = [cswbuild.build(env, "--registry", repository, "--base", base) for base in ("host", bare)]
    away = env.path.rename(env.path.with_name("away"))
    try:
        for built in builds:
            assert podman.python(built.image, SEEN).split() == [
                *("/opt/cswbuild", "/opt/cswbuild", "/opt/cswbuild/ssl/cert.pem"),
                *("{'a':", "1}", "edited", "pip", "editable", "/opt/cswbuild/share", "vision", "text/x-script.python"),
            ]
    finally:
        away.rename(env.path)
    search = podman.run(built.image, "grep", "-rlF", "-e", env.path, "-e", "hunter2", "/opt/cswbuild", status=1)
    assert search.stdout == ""

    origins = {name: built.packages[name]["origin"] for name in ("python", "pyyaml", "idna", "app")}
    assert origins == {"python": "conda", "pyyaml": "conda", "idna": "unchecked", "app": "editable"}
    assert {name: each["modified"] for name, each in built.packages.items() if each["modified"]} == {"six": ["six.py"]}
    named = " ".join(each["message"] for each in built.findings("activate-variables", "warning"))
    assert ("`STAMP`" in named, "`API_TOKEN`" in named, "hunter2" in built.stdout) == (True, True, False)
    assert {each["code"] for each in built.findings(level="warning")} == {"activate-variables", "modified-files"}

    purls = {each["name"]: each["purl"] for each in json.loads(cswbuild("sbom", built.image).stdout)["components"]}
    assert purls["pyyaml"].startswith("pkg:conda/pyyaml@6.0.2?build=py311")
    assert purls["pyyaml"].endswith("&channel=conda-forge&subdir=linux-64")
    assert purls["idna"] == "pkg:pypi/idna@99"
    assert cswbuild("diff", built.image, env, "--base", bare, "--json").report["changes"] == []


def test_neither_its_path_nor_a_second_build_costs_anything(cswbuild, env, short_path, tmp_path):
    first = cswbuild.build(env)
    again, opened = cswbuild.traced_build(env)
    assert [path for path in opened if path.is_relative_to(env.path)] == []
    other = furnish(short_path, tmp_path / "project")
    assert cswbuild.build(other).report["digest"] == first.report["digest"] == again.report["digest"]


def test_a_snapshot_is_relocated_to_its_own_place(cswbuild, env, tmp_path):
    snapshot = cswbuild.build(env, "--output", f"dir:{tmp_path}/out").report["snapshot"]["path"]
    code = "import ssl; print(ssl.get_default_verify_paths().openssl_cafile)"
    assert run(f"{snapshot}/bin/python", "-Bc", code) == f"{Path(snapshot, 'ssl').resolve()}/cert.pem\n"


@pytest.mark.parametrize("output", ["oci:images", "dir:packages"])
def test_it_is_restored_at_another_path(cswbuild, env, tmp_path, output):
    first = cswbuild.build(env, "--output", output).report
    image = first.get("image") or output
    old = tmp_path / "a-much-longer-path-than-the-image-has/old"
    assert cswbuild("restore", image, old, "--json", env={"PATH": "/nonexistent"}).findings() == []
    seen = run("micromamba", "run", "-p", old, "env", "TEAM=any", "python", "-c", SEEN).split()
    assert seen[:3] == [str(old), str(old), f"{old}/ssl/cert.pem"]
    assert seen[3:] == ["{'a':", "1}", "edited", "pip", "editable", f"{old}/share", "any", "text/x-script.python"]
    assert "pyyaml" in run(old / "bin/pip", "list").lower()
    assert "6.0.2" in run("micromamba", "list", "-p", old, "pyyaml")
    again = cswbuild.build(old, "--output", output)
    assert {name: each["modified"] for name, each in again.packages.items() if each["modified"]} == {"six": ["six.py"]}
    assert (again.report.get("digest"), again.report.get("snapshot", {}).get("path")) == (
        first.get("digest"),
        first.get("snapshot", {}).get("path"),
    )


def test_the_active_one_counts_unless_it_is_the_base(cswbuild, env):
    assert "six" in cswbuild("scan", "--json", env={"CONDA_PREFIX": env}).packages
    refused = cswbuild("scan", env={"CONDA_PREFIX": env, "CONDA_DEFAULT_ENV": "base"}, status=2)
    assert "base environment" in refused.stderr


def test_a_venv_inherits_from_it_with_the_libraries(cswbuild, env, tmp_path, repository, podman, debian_layout):
    venvs = []
    for name, needs in (("one", ["pyyaml"]), ("two", ["pyyaml", "six"])):
        run(env.python, "-Bm", "venv", "--without-pip", "--system-site-packages", tmp_path / name)
        venvs.append(Venv(tmp_path / name))
        shutil.unpack_archive(make_wheel(tmp_path, name, requires=needs), venvs[-1].site, "zip")
    (unmet,) = cswbuild.build(venvs[0], status=3).findings("unmet-requirement")
    assert ("`pyyaml`" in unmet["message"], "`--inherit needed`" in unmet["hint"]) == (True, True)

    code = "import yaml; print(yaml.load('a: 1', yaml.CLoader))"
    options = ["--inherit", "needed", "--registry", repository]
    for base in ("host", debian_layout):
        one = cswbuild.build(venvs[0], *options, "--base", base)
        assert podman.python(one.image, code) == "{'a': 1}"
    assert (one.packages["yaml"]["place"], "six" in one.packages) == ("parent", False)
    two = cswbuild.build(venvs[1], *options, "--base", debian_layout)
    assert {name for layer in two.layers("uploaded") for name in layer["packages"]} == {"six", "two"}


def test_the_pre_step_reaches_the_cluster(cswbuild, tmp_path, repository, podman, debian_base):
    env = conda_environment(tmp_path / "env", "python=3.11")
    env.pip("install", "--no-deps", *TO_RUN)
    user = Submitter(cswbuild, env, repository)
    user.install_hook()
    result = user.submit(*FLAGGED)
    user.assert_only_the_image(result)
    cswbuild.config.unlink()
    (data := tmp_path / "data").mkdir()
    with_snapshot = user.submit(*FLAGGED, "--mount_dirs", data)
    user.assert_only_a_snapshot(with_snapshot, data, [data])
    user.edit_both()
    assert first_batch(podman, result.executions[-1]) == SUBMITTED
    assert first_batch(podman, with_snapshot.executions[0], debian_base) == SUBMITTED


def test_python_3_15_starts_by_start_files(cswbuild, tmp_path, wheels, repository, podman):
    parent = conda_environment(tmp_path / "env", "python=3.15")
    venv = Venv.make(tmp_path / "venv", python=parent.python)
    shutil.unpack_archive(wheels["greeter"], venv.site, "zip")
    (tmp_path / "code").mkdir()
    (tmp_path / "code/own.py").write_text("")
    options = ["--registry", repository, "--include", tmp_path / "code"]
    built = cswbuild.build(venv, *options)
    code = "import sys, greeter, own; print('_start_00_mounted_venvs' in sys.modules)"
    for python in ("python", "/usr/bin/python3"):
        seen = podman.run(built.image, python, "-v", "-c", code)
        assert (seen.stdout, "deprecated" in seen.stderr) == ("True\n", False)

    cswbuild("hook", "install", "--venv", venv)
    (tmp_path / "run.py").write_text("import os; print(os.environ.get('CSWBUILD_LAUNCHED'))")
    job = subprocess.run([venv.python, "-v", tmp_path / "run.py", "CSX"], capture_output=True, text=True, env={})
    assert (job.stdout != "None\n", job.returncode, "deprecated" in job.stderr) == (True, 0, False)
    assert cswbuild.build(venv, *options).image == built.image
    cswbuild("hook", "remove", "--venv", venv)
    assert list(venv.site.glob("*cswbuild*")) == []

    # As setuptools installs an editable. Python runs this `import` line before any `.start` file.
    source = tmp_path / "project"
    source.mkdir()
    (source / "app.py").write_text("WORD = 'submitted'")
    files = {
        "__editable__.app-1.0.pth": "import __editable___app_1_0_finder; __editable___app_1_0_finder.install()",
        "__editable___app_1_0_finder.py": FINDER.replace("SOURCE", str(source)),
        "app-1.0.dist-info/direct_url.json": json.dumps({"url": source.as_uri(), "dir_info": {"editable": True}}),
    }
    shutil.unpack_archive(make_wheel(tmp_path, "app", files=files), venv.site, "zip")
    image = cswbuild.build(venv, *options).image
    (source / "app.py").write_text("WORD = 'live'")
    live = [f"--volume={tmp_path}:{tmp_path}:ro", f"--env=PYTHONPATH={venv.site}"]
    for python in ("python", "/usr/bin/python3"):
        assert podman.run(image, python, "-c", "import app; print(app.WORD)", options=live).stdout == "submitted\n"


@pytest.fixture
def cramped(short_path):
    """An environment of Python, and of one program that has no room for a longer path."""
    conda_environment(short_path, "python=3.11")
    program(short_path / "bin/tight", f'const char home[] = "{short_path}\\0next"; int main() {{}}')
    row = {"_path": "bin/tight", "file_mode": "binary", "prefix_placeholder": str(short_path)}
    record = {"name": "tight", "version": "1", "files": ["bin/tight"], "paths_data": {"paths": [row]}}
    (short_path / "conda-meta/tight-1-0.json").write_text(json.dumps(record))
    return short_path


def test_the_users_own_files_are_relocated_with_care(cswbuild, cramped, tmp_path):
    (cramped / "paths.txt").write_text(f"-I{cramped}/include {cramped}_data /usr{cramped} {cramped}.")
    key = "-----BEGIN PRIVATE KEY-----\n" + "A" * 64 + "\n-----END PRIVATE KEY-----\n"
    (cramped / "server.conf").write_text(f"root {cramped}/www\n{key}")
    (cramped / "index.db").write_text(f"\0{cramped}/share\0")
    (cramped / "etc/conda/activate.d").mkdir(parents=True, exist_ok=True)
    script = "export A=1 B=2\ndeclare -x C=3\nexport D=4\nD=5\n. other.sh\n"
    (cramped / "etc/conda/activate.d/own.sh").write_text(script)
    (cramped / "etc/conda/activate.d/site.sh").write_text("source /etc/site.sh\n")
    built = cswbuild.build(cramped, "--exclude", "tight", "--output", f"dir:{tmp_path}/out")
    said = {each["code"]: each["message"] for each in built.findings(level="warning")}
    assert ("server.conf" in said["secret-left-out"], "index.db" in said["venv-path-left"]) == (True, True)
    own, site = (each["message"] for each in built.findings("activate-variables", level="warning"))
    assert ("own.sh` has a command that fails" in own, "site.sh` has a command that fails" in site) == (True, True)
    snapshot = Path(built.report["snapshot"]["path"])
    assert (snapshot / "paths.txt").read_text().partition(" ")[2].startswith(f"{cramped}_data /usr{cramped} /")


def test_cpu_only_cuts_a_library_that_is_relocated(cswbuild, env, tmp_path, repository, podman):
    code = f'''__attribute__((section(".nv_fatbin"))) const char device[8 << 20] = {{1}};
               const char* home(void) {{ return "{env.path}/share"; }}'''
    made = library(env.path / "lib/libkernels.so", code)
    row = {"_path": "lib/libkernels.so", "file_mode": "binary", "prefix_placeholder": str(env.path)}
    record = env.path / "conda-meta/kernels-1-0.json"
    fields = {"name": "kernels", "version": "1", "files": [row["_path"]], "paths_data": {"paths": [row]}}
    record.write_text(json.dumps(fields))
    try:
        built = cswbuild.build(env, "--cpu-only", "--registry", repository)
    finally:
        made.unlink()
        record.unlink()
    call = (
        "import ctypes, os; p = '/opt/cswbuild/lib/libkernels.so'; f = ctypes.CDLL(p).home; f.restype = ctypes.c_char_p"
    )
    assert podman.python(built.image, call + "; print(f(), os.path.getsize(p) < 1e6)") == "b'/opt/cswbuild/share' True"


def test_nothing_ships_half_relocated(cswbuild, cramped):
    (tight,) = cswbuild("check", "--venv", cramped, "--json", status=3).findings("unrelocatable")
    assert (tight["package"], "13 characters" in tight["hint"]) == ("tight", True)
    cswbuild("check", "--venv", cramped, "--exclude", "tight")

    (record,) = cramped.glob("conda-meta/openssl-*.json")
    record.write_bytes(record.read_bytes()[:1000])
    (damaged,) = cswbuild.build(cramped, "--exclude", "tight", "--exclude", "openssl", status=3).findings(
        "damaged-record"
    )
    assert (damaged["package"], "install `openssl` again" in damaged["hint"]) == ("openssl", True)
