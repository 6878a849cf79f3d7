"""Workers report to their job, and later checks use what they said."""

import json
import os
import shutil
import subprocess
from urllib.parse import quote

import pytest

from rig.clients import TO_RUN, client_venv_at
from rig.cluster.execution import REPORT_ENTRY
from rig.cluster.worker import run_worker
from rig.commands import PYTHON
from rig.jobs import FLAGGED, Submitter
from rig.natives import library
from rig.wheels import NEEDS_GLIBC_2_36, make_wheel, native_wheel

CONFIRMED = "cswbuild: the workers ran what was submitted, on Debian GNU/Linux 12 (bookworm), glibc 2.3"


def test_the_first_job_shows_why_its_worker_died_and_the_second_is_stopped_or_mended(
    cswbuild, tmp_path, podman, old_glibc_layout
):
    user = Submitter(cswbuild, client_venv_at(tmp_path / "work/venv", TO_RUN))
    old, new = native_wheel(tmp_path / "published", "2_17"), native_wheel(tmp_path, "2_36", NEEDS_GLIBC_2_36)
    shutil.unpack_archive(new, user.venv.site, "zip")
    user.install_hook()
    user.cluster_version = "1.0.8"
    code = "import native.fast; print(native.BUILD)"

    with user.waiting_job(*FLAGGED, volume=user.home) as first:
        run_worker(podman, first.execution, old_glibc_layout, code, status=1)
        first.wait_until(lambda: "error[worker-failed]" in first.said)  # The client is still waiting.
    assert first.said.count("  | Traceback") == first.said.count("version `GLIBC_2.36' not found") == 1
    assert (first.said.count(CONFIRMED), "unconfirmed" in first.said) == (1, False)
    (worker,) = cswbuild("inspect", "model_dir", "--json").report["workers"]
    assert (worker["glibc"], worker["python"][:5], worker["ran"]) == ("2.33", "3.11.", user.record()["snapshot"])
    assert "version `GLIBC_2.36' not found" in cswbuild("inspect", "model_dir").stdout

    shutil.rmtree(user.home / "model_dir")
    stopped = user.submit(*FLAGGED, volume=user.home, status=3)
    assert stopped.stderr.count("error[symbol-version]: native") == 1
    assert "but the workers' copy goes up to `GLIBC_2.33`" in stopped.stderr
    assert not stopped.executions
    assert cswbuild("check", "--venv", user.venv, "--json", status=3).findings("symbol-version", "error")

    mended = user.submit(*FLAGGED, volume=user.home, env={"CSWBUILD_WHEEL_CACHE": old.parent})
    assert "warning[wheel-swapped]: native" in mended.stderr
    assert run_worker(podman, mended.executions[0], old_glibc_layout, code).stdout == "2_17\n"

    user.cluster_version = "1.0.9"
    upgraded = user.submit(*FLAGGED, volume=user.home)
    assert "warning[symbol-version]: native" in upgraded.stderr
    assert "the cluster has been upgraded since" in upgraded.stderr


def test_the_workers_home_turns_a_warning_into_an_error_with_no_new_rehearsal(cswbuild, tmp_path, podman, debian_base):
    user = Submitter(cswbuild, client_venv_at(tmp_path / "venv", TO_RUN), rehearses=True)
    (user.home / "vocab").touch()
    code = "import os\ndef batches(): return [[open(os.path.expanduser('~/vocab')).read()]]"
    (user.source / "zoo/loader.py").write_text(code)
    user.install_hook()
    env = {"PATH": "/usr/bin:/bin", "CSWBUILD_VERBOSE": 1}
    with user.waiting_job(*FLAGGED, volume=user.home, env=env) as first:
        run_worker(podman, first.execution, debian_base, "pass")
        first.wait_until(lambda: CONFIRMED in first.said)
    assert "warning[missing-data]" in first.said
    second = user.submit(*FLAGGED, volume=user.home, status=3, env=env)
    assert "error[missing-data]" in second.stderr
    assert "rehearsing in the snapshot" not in second.stderr


def test_a_job_tells_its_own_image_from_another(cswbuild, tmp_path, repository, podman, sample_venv):
    user = Submitter(cswbuild, client_venv_at(tmp_path / "venv", TO_RUN), repository)
    user.install_hook()
    other = cswbuild.build(sample_venv).image
    with user.waiting_job(*FLAGGED, "--model_dir", "a b%é", volume=user.home) as job:
        image = user.record()["image"]
        run_worker(podman, job.execution, image, "import tokens")
        job.wait_until(lambda: "cswbuild: the workers ran what was submitted" in job.said)
        run_worker(podman, job.execution, other, "pass")  # The job's last look finds this one.
    assert job.said.count("error[workers-differ]: THE WORKERS DID NOT RUN WHAT WAS SUBMITTED") == 1
    assert job.said.count("cswbuild: the workers ran") == 1
    ours, theirs = cswbuild("inspect", "a b%é", "--json").report["workers"]
    assert (ours["ran"], ours["as_submitted"], theirs["as_submitted"]) == (image, True, False)
    assert "libc.so.6" in ours["libraries"]

    # On that other image, a snapshot reports for itself. A live folder that hides its code is no confirmation.
    cswbuild.config.write_text("output: dir:~/shared\n")
    (execution,) = user.submit(*FLAGGED, volume=user.home).executions
    run_worker(podman, execution, other, "pass")
    execution.request["python_paths"].append(str(user.source))
    run_worker(podman, execution, other, "pass")
    workers = cswbuild("inspect", "model_dir", "--json").report["workers"]
    assert [(each["ran"], each["hidden"]) for each in workers] == [
        (user.record()["snapshot"], h) for h in ([], ["zoo"])
    ]
    assert "the workers took `zoo` from a Python path" in cswbuild("inspect", "model_dir").stdout


class Workers:
    """This machine's Pythons, on a snapshot, for a job that has only a record folder."""

    def __init__(self, cswbuild, venv):
        self.cswbuild, self.venv = cswbuild, venv
        self.built = self.build()
        self.record = cswbuild.home / "model:dir/cswbuild/job"
        self.record.mkdir(parents=True)
        (self.record / "image.json").write_text(json.dumps(self.built.report | {"image": ""}))

    def build(self, *options, **settings):
        return self.cswbuild.build(self.venv, "--output", f"dir:{self.cswbuild.home}/packages", *options, **settings)

    def start(self, code, **variables):
        path = ":".join([*self.built.report["python_paths"], REPORT_ENTRY + quote(str(self.record))])
        variables |= {"PYTHONPATH": path, "HOME": str(self.cswbuild.home)}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen([PYTHON, "-Bc", code], env=variables, **pipes)

    def run(self, code, **variables):
        with self.start(code, **variables) as process:
            return (*process.communicate(timeout=60), process.returncode)

    def files(self):
        return sorted(file.name for file in self.record.glob("worker-*"))

    def report_to(self, server, days_ago=0, **fields):
        """Makes the first report, with other `fields`, the latest of a job on that cluster."""
        record = self.record.with_name(server)
        record.mkdir(exist_ok=True)
        (record / "cluster.json").write_text(json.dumps({"format": 1, "server": f"{server}:9000", "version": "1"}))
        file = record / "worker-0.json"
        file.write_text(json.dumps(json.loads((self.record / file.name).read_text()) | fields))
        now = int(file.stat().st_mtime)
        os.utime(file, (now, now - days_ago * 86400))
        memory = self.cswbuild.home / ".local/share/cswbuild/history/clusters.json"
        jobs = json.loads(memory.read_text())["jobs"] if memory.exists() else []
        jobs = [job for job in jobs if job["record"] != str(record)]
        jobs.append({"record": str(record), "client": "", "time": now, "server": "", "version": ""})
        memory.write_text(json.dumps({"schema": 1, "jobs": jobs}))


@pytest.fixture
def workers(cswbuild, venv):
    return Workers(cswbuild, venv)


def test_many_workers_leave_few_files_and_their_children_none(workers):
    child = "import os\nos.system('python -c 1/0')\nif not os.fork(): 1 / 0\nos.wait()"
    for process in [workers.start(child) for _ in range(6)]:
        assert process.communicate()[1].count("ZeroDivisionError") == 2
    assert workers.files() == ["worker-0.json"]

    failing = "import os, sys\nsys.excepthook = lambda *_: None\nraise OSError(os.getpid(), os.environ['KEY'])"
    for process in [workers.start(failing, KEY="open sesame") for _ in range(8)]:
        process.communicate()
    assert workers.files() == ["worker-0.json", *(f"worker-failed-{number}.json" for number in range(4))]
    for name in workers.files():
        text = (workers.record / name).read_text()
        assert ("sesame" in text, "$KEY" in text) == (False, "failed" in name)


def test_a_worker_is_the_same_whatever_the_storage_does(workers):
    code = "import os, sys; print(sys.path, os.environ['PYTHONPATH'], sorted(sys.modules))"
    usual = workers.run(code)
    assert (REPORT_ENTRY in usual[0], *usual[1:]) == (False, "", 0)
    (workers.record / "worker-0.json").unlink()
    os.mkfifo(workers.record / "worker-0.json")  # To open it hangs.
    assert workers.run(code) == usual
    shutil.rmtree(workers.record)
    assert workers.run(code) == usual
    assert workers.run("1 / 0")[1].count("Traceback") == 1


def test_a_report_is_not_trusted(workers, cswbuild):
    assert cswbuild("inspect", "model:dir", "--json").report["workers"] == []
    workers.run("pass")
    good = json.loads((workers.record / "worker-0.json").read_text())
    token = "hf_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL3o"
    forged = good | {"os": "\x1b[2J\nforged: line", "exception": f"\x1b]0;title\x07 {token}"}
    bad = ["", "[" * 10_000, " " * 2_000_000, good | {"format": 2}, good | {"os": "x" * 1000}, good | {"hidden": 1}]
    for number, content in enumerate([forged, *bad], 1):
        (workers.record / f"worker-{number}.json").write_text(
            content if isinstance(content, str) else json.dumps(content)
        )
    os.mkfifo(workers.record / "worker-9.json")
    shown = cswbuild("inspect", "model:dir")
    assert [text for text in ("\x1b", "\nforged", token) if text in shown.stdout + shown.stderr] == []
    result = cswbuild("inspect", "model:dir", "--json")
    assert (len(result.report["workers"]), len(result.findings("worker-report-unread"))) == (2, len(bad) + 1)


def test_later_builds_use_what_the_workers_have(cswbuild, venv, tmp_path):
    needed = library(tmp_path / "site/libcodec.so.1", NEEDS_GLIBC_2_36 + "int codec(void) { return 1; }")
    user = library(tmp_path / "libuser.so", "int codec(void); int use(void) { return codec(); }", needed)
    shutil.unpack_archive(make_wheel(tmp_path, "user", files={"user/libuser.so": user.read_bytes()}), venv.site, "zip")
    cswbuild.env["LD_LIBRARY_PATH"] = needed.parent
    workers = Workers(cswbuild, venv)
    assert workers.built.findings("workers-unchecked")
    workers.run("pass")
    libraries = json.loads((workers.record / "worker-0.json").read_text())["libraries"]
    assert "libcodec.so.1" not in libraries  # That is the snapshot's.

    def outcome(**fields):
        workers.report_to("one", **fields)
        built = workers.build(status=None)
        codes = ("symbol-version", "base-python-version", "missing-library", "workers-unchecked")
        return built, [f"{each['level']} {each['code']}" for each in built.findings() if each["code"] in codes]

    # The snapshot stays the same, although the workers have their own copy of what it brings.
    aged = libraries | {"libc.so.6": [name for name in libraries["libc.so.6"] if name != "GLIBC_2.36"]}
    built, findings = outcome(libraries=aged | {"libcodec.so.1": []})
    assert (findings, built.report["snapshot"]["path"]) == ([], workers.built.report["snapshot"]["path"])
    assert outcome(libraries=aged)[1] == ["error symbol-version"]
    assert outcome(libraries=aged, days_ago=31)[1] == ["warning symbol-version", "note workers-unchecked"]
    assert outcome(python="3.9.1", days_ago=31)[1] == ["warning base-python-version", "note workers-unchecked"]
    assert outcome(python="3.9.1", has_own_python=True)[1] == []

    built, findings = outcome(libraries={name: versions for name, versions in libraries.items() if "stdc" not in name})
    assert (findings, "`libstdc++.so.6" in built.findings("added")[0]["message"]) == ([], True)

    # A second cluster leaves it open which is meant, until the site's config says.
    assert outcome(python="3.9.1")[1] == ["error base-python-version"]
    workers.report_to("two")
    assert workers.build().findings("workers-unchecked")
    config = tmp_path / "config_v2"
    clusters = {"clusters": [{"name": "a", "server": "one:443"}], "contexts": [{"name": "b", "cluster": "a"}]}
    config.write_text(json.dumps(clusters | {"currentContext": "b"}))
    assert workers.build(env={"CSCONFIG_PATH": config}, status=3).findings("base-python-version", "error")
