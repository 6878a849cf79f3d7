"""A rehearsal names what the user's code would lack on a worker, and nothing else."""

import shlex
import shutil

import pytest

from rig.loaders.case import TokensHandler
from rig.loaders.trial import programs_without_isolation
from rig.natives import library, site_module
from rig.product import settle
from rig.servers import serving
from rig.wheels import make_wheel

PACKAGES = {
    "codec": "import ctypes\nVALUE = ctypes.CDLL('libcodec.so.1').codec()",
    "corpus": "import os\ndef words(): return open(os.path.expanduser('~/corpus/en/words')).read()",
    "player": """
import subprocess, sys
def play():
    child = "import os, sys; sys.exit(os.system('true && decode | cat >&2 && decode') != 0)"
    return subprocess.check_output([sys.executable, "-c", child], text=True).strip()
""",
    "modest": """
import ctypes.util, os, shutil, subprocess
if shutil.which("perl"):
    subprocess.run(["perl", "-e1"], check=True)
if os.path.exists("/etc/debian_version"):
    open("/etc/debian_version").close()
if name := ctypes.util.find_library("archive"):
    ctypes.CDLL(name)
ctypes.util.find_library("absent")
try:
    open(os.path.dirname(__file__) + "/cache", "w").close()
except OSError:
    pass
""",
}
LOADER = """
import codec, corpus, modest, player

def batches():
    yield [codec.VALUE, corpus.words(), player.play()]
"""
REHEARSE = ["--import", "all", "--loader", "loader:batches"]


def add_modules(venv, modules):
    for name, code in modules.items():
        shutil.unpack_archive(
            make_wheel(venv.path.parent / "wheels", name, files={f"{name}.py": code}), venv.site, "zip"
        )
    settle()


@pytest.fixture
def user(cswbuild, venv, tmp_path):
    cswbuild.env |= site_module(tmp_path / "module") | {"VIRTUAL_ENV": venv.path, "CSWBUILD_RUNTIME": "none"}
    (cswbuild.home / "corpus/en").mkdir(parents=True)
    (cswbuild.home / "corpus/en/words").write_text("the")
    (cswbuild.home / "loader.py").write_text(LOADER)
    add_modules(venv, PACKAGES)
    return cswbuild


def faults(result, level="error"):
    return {(each["code"], each["package"]) for each in result.findings(level=level) if each["code"] != "checks-failed"}


def test_a_plain_check_says_that_it_ran_nothing(user):
    assert "nothing was run: rehearse your code with `--import all`" in user("check").stdout


def test_every_fault_is_named_with_no_runtime_and_the_hints_mend_them(user, venv, repository, podman):
    before = venv.snapshot()
    result = user("check", *REHEARSE, "--json", status=3)
    assert faults(result) == {("missing-library", "codec"), ("missing-program", "player"), ("missing-data", "corpus")}
    assert (faults(result, "warning"), faults(result, "note")) == (set(), {("does-without", "modest")})
    assert venv.snapshot() == before

    hints = [shlex.split(each["hint"].split("`")[1]) for each in result.findings(level="error")[:-1]]
    image = user(*REHEARSE, *sum(hints, []), "--registry", repository, "--json").image
    code = LOADER + "print(next(batches()))"
    assert podman.python(image, code, options=["--tmpfs=/tmp:notmpcopyup"]) == "[43, 'the', '42']"


@pytest.mark.parametrize("base", ["host", "debian"])
def test_add_needed_ships_all_but_data(user, debian_base, repository, podman, base):
    options = [*REHEARSE, "--add-needed", "--runtime", podman.as_runtime(), "--registry", repository, "--json"]
    options += ["--base", debian_base if base == "debian" else base]
    refused = user(*options, status=3)
    assert faults(refused) == {("missing-data", "corpus"), ("fails-in-image", "")}
    assert "/opt/cswbuild/lib/python3.11/site-packages/corpus.py" in refused.findings("fails-in-image")[0]["details"]

    built = user(*options, "--add-file", "~/corpus")
    assert built.report["rehearsal"]["runtime"] == "podman"
    assert {each["name"] for each in user("inspect", built.image, "--json").report["additions"]} == {
        "decode",
        "libcodec.so.1",
        f"{user.home}/corpus",
    }
    again = user(*options, "--add-file", "~/corpus")
    assert (again.report["rehearsal"]["remembered"], again.image) == (True, built.image)


def test_it_is_remembered_until_something_that_it_used_changes(user, venv):
    (user.home / "mine.py").write_text("import greeter\nopen('runs', 'a').write('x')\nopen('table').read()")
    (user.home / "table").write_text("1")

    def runs(**options):
        settle()
        user("check", "--import", "mine", **options)
        return len((user.home / "runs").read_text())

    assert (runs(), runs(env={"SLURM_JOB_ID": 7})) == (1, 1)
    (user.home / "table").write_text("2")
    assert (runs(), runs()) == (2, 2)
    venv.edit("greeter/__init__.py", "hello", "howdy")
    assert (runs(), runs()) == (3, 3)


CONDITIONS = """
import getpass, os, socket, sys
if sys.prefix == "/opt/cswbuild":
    with open(REPORT, "w") as file:
        print(os.getuid(), getpass.getuser(), os.listdir(os.environ["HOME"]), os.access("/usr", os.W_OK), file=file)
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    assert "ONLY_HERE" not in os.environ and not os.path.exists(UNMOUNTED)
    assert os.path.getsize(sys.prefix + "/large") == 20_000_000
"""


@pytest.mark.parametrize("runtime", ["podman", pytest.param("apptainer", marks=pytest.mark.conda)])
def test_the_image_is_run_as_a_worker_has_it(user, venv, request, tmp_path, runtime):
    program = request.getfixturevalue(runtime)
    (tmp_path / "mount").mkdir()
    (venv.path / "large").write_bytes(bytes(20_000_000))
    names = f"REPORT, UNMOUNTED = '{tmp_path}/mount/report', '{tmp_path}/module'"
    add_modules(venv, {"probe": names + CONDITIONS, "needy": "import os\nos.environ['ONLY_HERE']"})
    options = [
        "--runtime",
        program.as_runtime() if runtime == "podman" else program,
        "--mount-dirs",
        tmp_path / "mount",
    ]
    result = user("check", "--import", "probe", "--import", "needy", *options, "--json", env={"ONLY_HERE": 1}, status=3)
    assert faults(result) == {("fails-in-image", "needy")}
    report = (tmp_path / "mount/report").read_text()
    assert report.endswith(" [] False\n")
    assert report.startswith("12345 worker") == (runtime == "podman")
    user("check", "--import", "needy", *options, "--allow", "fails-in-image:needy", env={"ONLY_HERE": 1})


def test_what_fails_here_too_is_a_warning_and_stops_no_other(user, venv):
    bad = {
        "asks": "input()",
        "crashes": "import os\nos.abort()",
        "hangs": "while True: pass",
        "quits": "raise SystemExit",
    }
    add_modules(venv, bad)
    result = user("check", "--import", "all", "--loader-timeout", "3", "--json", status=3)
    assert faults(result, "warning") == {("fails-here", name) for name in bad}
    assert faults(result) == {("missing-library", "codec")}
    assert "no module `absent`" in user("check", "--loader", "absent:batches", status=2).error


def test_a_runtime_that_cannot_start_is_told_of(user, tmp_path):
    (tmp_path / "podman").write_text("#!/bin/sh\necho 'no cgroups' >&2; exit 125")
    (tmp_path / "podman").chmod(0o755)
    result = user("check", "--import", "greeter", "--runtime", tmp_path / "podman")
    assert "no cgroups" in result.stderr
    assert "but not in the image" in result.stdout


def test_a_plug_in_that_is_not_loaded_stops_no_rehearsed_build(user, venv, debian_base, tmp_path):
    plug_in = library(
        tmp_path / "libgui.so",
        "int codec(void); int f(void) { return codec(); }",
        tmp_path / "module/lib/libcodec.so.1",
    )
    venv.install(
        make_wheel(tmp_path, "vision", files={"vision/__init__.py": "", "vision/libgui.so": plug_in.read_bytes()})
    )
    check = ["check", "--base", debian_base, "--json"]
    for unrehearsed in ([], ["--import", "greeter"]):
        assert faults(user(*check, *unrehearsed, status=3)) == {("missing-library", "vision")}
    assert ("missing-library", "vision") in faults(user(*check, "--import", "vision"), "note")

    (venv.site / "vision/__init__.py").write_text("import ctypes\nctypes.CDLL(__path__[0] + '/libgui.so')")
    user(*check, "--import", "vision", status=3)
    user(*check, "--import", "vision", "--add-needed")


def test_data_and_code_on_no_mount(user, tmp_path):
    for name in ("data/train/0", "data/train/1", "data/test/0", "data/test/1", "shared/helpers.py"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    code = f"import glob, helpers\nbatches = [[open(name).read() for name in glob.glob('{tmp_path}/data/*/*')]]"
    (user.home / "reader.py").write_text(code)
    settle()
    user.env["PYTHONPATH"] = tmp_path / "shared"
    result = user("check", "--loader", "reader:batches", "--json", status=3)
    assert {each["hint"].split("`")[1] for each in result.findings(level="error")[:-1]} == {
        f"--add-file {tmp_path}/data",
        f"--include {tmp_path}/shared",
    }
    user("check", "--loader", "reader:batches", "--mount-dirs", tmp_path / "data", "--include", tmp_path / "shared")


def test_an_addition_counts_only_where_the_code_looks(user, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/words").touch()
    (user.home / "reader.py").write_text(f"import os\nopen(os.environ.get('DATA', '{tmp_path}/data') + '/words')")
    settle()
    check = ["check", "--import", "reader", "--add-file", f"{tmp_path}/data:/srv/data", "--json"]
    assert faults(user(*check, status=3)) == {("missing-data", "")}
    assert user(*check, "--env", "DATA=/srv/data").findings() == []


def test_an_allowed_lack_is_not_refused_again_in_the_image(user, venv, podman):
    add_modules(venv, {"follower": "import codec"})
    options = ["--import", "codec", "--import", "follower", "--runtime", podman.as_runtime()]
    user("check", *options, "--allow", "missing-library:codec")


def test_what_failed_or_was_repointed_is_rehearsed_again(user, tmp_path):
    user.config.write_text("loader: mine:batches")
    assert "no module `mine`" in user("check").stderr
    (user.home / "mine.py").write_text("batches = [[open('current/words').read()]]")
    (user.home / "current").symlink_to("corpus/en")
    shutil.copytree(user.home / "corpus/en", tmp_path / "unmounted")
    settle()
    assert user("check", "--json").findings() == []
    (user.home / "current").unlink()
    (user.home / "current").symlink_to(tmp_path / "unmounted")
    user("check", status=3)


def test_no_function_of_python_changes_the_venv(user, venv):
    calls = [
        "shutil.rmtree(site + '/greeter')",
        "os.rename(file, 'moved')",
        "os.truncate(file, 0)",
        "sqlite3.connect(site + '/db')",
    ]
    start = "import os, shutil, sqlite3\nfile = __file__\nsite = os.path.dirname(file)\n"
    add_modules(venv, {f"writer{n}": start + call for n, call in enumerate(calls)})
    before = venv.snapshot()
    result = user("check", *(f"--import=writer{n}" for n in range(len(calls))))
    assert (result.stderr.count("Read-only file system"), venv.snapshot()) == (len(calls), before)


def check_loader(user, code, *options, **settings):
    (user.home / "mine.py").write_text(code)
    settle()
    return user("check", "--loader", "mine:batches", "--json", *options, **settings)


def options_in(finding):
    return shlex.split(finding["hint"].split("`")[1])


def test_a_loader_that_never_ran_has_not_passed(user):
    (user.home / "mine.py").write_text("def batches(params):\n    yield params")
    said = user("check", "--loader", "mine:batches").stdout
    assert (said.startswith("inconclusive: "), "passed" in said, "rehearsed" in said) == (True, False, False)


def test_a_download_is_named_and_is_not_made(user):
    class Counting(TokensHandler):
        requests = 0

        def do_GET(self):
            Counting.requests += 1
            super().do_GET()

    with serving(Counting) as url:
        code = f"import urllib.request\ndef batches(): yield urllib.request.urlopen({url!r}).read()"
        (finding,) = check_loader(user, code, status=3).findings("needs-network")
        check_loader(user, code, "--allow", "needs-network")
    assert (url.split("/")[2] in finding["message"], Counting.requests) == (True, 0)


HUB_LOADER = """
import os, socket, time

def batches():
    for _ in range(0 if os.environ.get("HF_HUB_OFFLINE") else 5):
        try:
            socket.create_connection(("hub.example", 443))
        except OSError as error:
            failure = error
            time.sleep(60)
    cache = os.environ.get("HF_HOME", os.path.expanduser("~/.cache/huggingface"))
    if not os.path.exists(cache + "/hub/models--org--one/snapshots/1/vocab"):
        raise failure
    yield [open(cache + "/hub/models--org--one/snapshots/1/vocab").read()]
"""


@pytest.mark.parametrize("place", ["home", "elsewhere", "mounted"])
def test_the_hint_for_a_model_is_complete(user, tmp_path, place):
    cache = user.home / ".cache/huggingface" if place == "home" else tmp_path / "hf"
    for model in ("one", "two"):
        (cache / f"hub/models--org--{model}/snapshots/1").mkdir(parents=True)
        (cache / f"hub/models--org--{model}/snapshots/1/vocab").write_text(model)
    user.env |= {"CSWBUILD_RUNTIME": None} | ({} if place == "home" else {"HF_HOME": cache})
    mounts = ["--mount-dirs", cache] if place == "mounted" else []
    (finding,) = check_loader(user, HUB_LOADER, *mounts, status=3).findings("needs-network")
    wanted = [] if place == "mounted" else ["--add-file", f"{cache}/hub/models--org--one"]
    wanted += [] if place == "home" else ["--env", f"HF_HOME={cache}"]
    assert options_in(finding) == [*wanted, "--env", "HF_HUB_OFFLINE=1"]
    mended = check_loader(user, HUB_LOADER, *mounts, *options_in(finding))
    assert (mended.findings(), mended.report["rehearsal"]["runtime"]) == ([], "bubblewrap")


def test_a_variable_with_a_credential_is_named_and_not_shown(user):
    token = "hf_" + "qZ3xK9mP2vL8nR5tW7yB4cD6fG1hJ0sAeU"
    code = "import os\ndef batches(): yield [len(os.environ['HF_TOKEN'])]"
    result = check_loader(user, code, env={"HF_TOKEN": token}, status=3)
    assert "`HF_TOKEN` may hold a credential" in result.findings("missing-variable")[0]["hint"]
    assert token not in result.stdout + result.stderr

    code = "import os\ndef batches(): raise ValueError(os.environ['LOGIN'])"
    result = check_loader(user, code, "--env", "LOGIN=someone-special")
    assert "ValueError: $LOGIN" in result.stderr
    result = check_loader(
        user, "import os\ndef batches(): yield [len(os.environ['DB'])]", env={"DB": "Tr0ub4dor"}, status=3
    )
    assert (options_in(result.findings("missing-variable")[0]), "Tr0ub4dor" in result.stderr) == (
        ["--env", "DB=$DB"],
        False,
    )


def test_a_failure_after_a_host_of_the_site_was_refused_is_a_warning(user):
    code = """
import socket
def batches():
    try:
        socket.create_connection(("index.internal", 80))
    except OSError:
        open(__file__).close()
    raise RuntimeError("no index")
"""
    assert [each["level"] for each in check_loader(user, code).findings("needs-network")] == ["warning"]


def test_a_data_set_that_native_code_reads_is_to_be_mounted(user, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/train.h5").write_text("samples")
    code = f"""
import ctypes
def batches():
    assert ctypes.CDLL(None).open(b"{tmp_path}/data/train.h5", 0) > 0
    yield [1]
"""
    (finding,) = check_loader(user, code, status=3).findings("missing-data")
    assert options_in(finding) == ["--mount-dirs", f"{tmp_path}/data"]
    assert check_loader(user, code, *options_in(finding)).findings() == []


def test_a_lock_in_an_added_folder_is_told_of_and_not_taken(user, tmp_path):
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache/rows").touch()
    code = f"def batches():\n    open('{tmp_path}/cache/rows.lock', 'w').close()\n    yield [1]"
    result = check_loader(user, code, "--add-file", tmp_path / "cache", status=3)
    assert "rows.lock`, which is read-only on the workers" in result.findings("read-only")[0]["message"]
    assert [file.name for file in (tmp_path / "cache").iterdir()] == ["rows"]


def test_a_runtime_that_failed_once_is_tried_again(user, podman, tmp_path):
    programs = programs_without_isolation(tmp_path / "programs")
    (programs / "podman").write_text(f'#!/bin/sh\n[ -e {tmp_path}/well ] && exec {podman.as_runtime()} "$@"\nexit 125')
    (programs / "podman").chmod(0o755)
    user.env |= {"PATH": programs, "CSWBUILD_RUNTIME": None}

    def build():
        return user("--import", "greeter", "--json").report["rehearsal"]

    assert build()["runtime"] == ""
    (tmp_path / "well").touch()
    assert [(each["runtime"], each["remembered"]) for each in (build(), build())] == [
        ("podman", False),
        ("podman", True),
    ]


def test_a_pass_is_remembered_with_its_variables_and_what_it_sought(user, tmp_path):
    for name in ("first", "second"):
        (user.home / name).mkdir()
        (user.home / name / "rows").write_text(name)
    code = f"""
import os
def batches():
    assert not os.path.exists("{user.home}/broken")
    yield [open(os.environ.get("DATA_DIR", "{user.home}/first") + "/rows").read()]
"""

    def verdict(**options):
        result = user("check", "--loader", "mine:batches", "--json", status=None, **options)
        return result.report["rehearsal"]["remembered"], [each["code"] for each in result.findings()]

    check_loader(user, code)
    assert verdict() == (True, [])
    assert verdict(env={"DATA_DIR": user.home / "second"}) == (False, ["batch-differs"])
    assert verdict() == (False, [])
    (user.home / "broken").touch()
    assert verdict() == (False, ["fails-here"])
    (user.home / "broken").unlink()
    (user.home / "first").rename(tmp_path / "moved")
    (user.home / "first").symlink_to(tmp_path / "moved")
    assert verdict() == (False, ["missing-data", "checks-failed"])


def test_a_snapshot_is_rehearsed_as_one(user, tmp_path):
    code = "import sys\ndef batches():\n    assert sys.prefix != '/opt/cswbuild'\n    yield [1]"
    user.env["CSWBUILD_RUNTIME"] = None
    assert check_loader(user, code, status=3).findings("fails-in-image")
    passed = check_loader(user, code, "--output", f"dir:{tmp_path}/packages")
    assert passed.report["rehearsal"]["runtime"] == "bubblewrap"


def test_a_slow_rehearsal_shows_what_the_loader_is_doing_and_not_what_it_prints(cswbuild, sample_venv):
    (cswbuild.home / "tardy.py").write_text("import time\nprint('open sesame', flush=True)\ntime.sleep(1.5)")
    (cswbuild.home / "mine.py").write_text("def make():\n    import tardy\n    return [1]")
    drawn = cswbuild.on_terminal("check", "--venv", sample_venv, "--loader", "mine:make").stderr
    assert " s, making the loader (last import `tardy`)" in drawn
    assert "sesame" not in drawn
