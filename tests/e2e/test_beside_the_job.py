"""The pre-step runs beside its job: what the job waits for, which edits count, and what stops whom."""

import os
import shutil
import subprocess
import threading
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest

from rig.cluster import StandInCluster, first_batch
from rig.jobs import FLAGGED, LOADER, SUBMITTED, WaitingJob
from rig.natives import library
from rig.product import settle

HAS_PACKAGES = "edits no longer reach the job"
ENDLESS_COMPILE = "import time, train\ntrain.compile_model = lambda _: time.sleep(999)\ntrain.main()"

# A pre-step asks the client for its version before it scans the venv, in a Python that has no `site`.
GATE = """
import os, sys, time
while sys.flags.no_site and os.path.exists({gate!r}):
    time.sleep(0.01)
"""

SLOW_CLOCK = """
#define _GNU_SOURCE
#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *now) {
  const int status = syscall(SYS_clock_gettime, clock, now);
  now->tv_sec -= clock == CLOCK_REALTIME && strstr(program_invocation_short_name, "cswbuild") ? 300 : 0;
  return status;
}
"""


@contextmanager
def running(user, *arguments, script="run.py", log=None, env=None, volume=None):
    settle()
    with StandInCluster(user.venv, volume) as cluster:
        words, variables = user.command_for(cluster, arguments, script=[script], env=env)
        job = WaitingJob(log or user.home / "job.log")
        with job.log.open("w") as said, subprocess.Popen(words, env=variables, cwd=user.home, stderr=said) as process:
            job.process, job.cluster = process, cluster
            try:
                yield job
            finally:
                process.kill()


@contextmanager
def held_before_scan(user):
    """Yields a function that lets the pre-step go on."""
    (gate := user.home / "gate").touch()
    version = user.venv.site / "cerebras/appliance/_version.py"
    version.write_text(version.read_text() + GATE.format(gate=str(gate)))
    try:
        yield gate.unlink
    finally:
        gate.unlink(missing_ok=True)


@contextmanager
def held_before_writing(user, folder):
    """Holds the lock of a folder of snapshots, as a run on another machine would."""
    user.cswbuild("--venv", user.venv, "--exclude", "tokens")
    lock, done = folder / ".lock", threading.Event()
    lock.write_text("elsewhere")

    def keep_alive():
        while not done.wait(0.5):
            os.utime(lock)

    thread = threading.Thread(target=keep_alive)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
        lock.unlink()


def processes_that_name(word):
    """The ids of those that have it in their command or their variables."""
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if str(word).encode() in (folder / "cmdline").read_bytes() + (folder / "environ").read_bytes():
                found.append(int(folder.name))
    return found


def test_the_job_compiles_meanwhile_and_its_own_code_is_taken_first(user, podman, debian_base, tmp_path):
    log, model = user.source / "zoo/said.txt", user.source / "zoo/model"
    (user.home / "logging_job.py").write_text(
        f"import os, shutil\nos.mkdir('{model}')\nshutil.copy(__file__, '{model}')\n"
        f"shutil.copy(__file__, '{user.source}/zoo/debug.log')\nimport train\ntrain.main()"
    )
    options = {"script": "logging_job.py", "log": log, "env": {"CSWBUILD_VERBOSE": 1}}
    with ExitStack() as lock:
        lock.enter_context(held_before_writing(user, tmp_path / "packages"))
        with running(user, *FLAGGED, "--model_dir", model, **options) as job:
            job.wait_until(lambda: "planning the image took" in job.said and "InitCompileJob" in job.cluster.calls)
            (user.source / "zoo/loader.py").write_text(LOADER.replace("as submitted", "edited later"))
            assert (job.cluster.executions, HAS_PACKAGES in job.said) == ([], False)
            lock.close()
            assert job.process.wait(120) == 0, job.said
            (execution,) = job.cluster.executions
    assert first_batch(podman, execution, debian_base) == SUBMITTED
    assert (job.said.count(HAS_PACKAGES), job.said.count("scanning the venv took")) == (1, 1), job.said
    (shipped,) = Path(execution.python_paths[0]).parent.glob("**/zoo")
    assert {path.name for path in shipped.iterdir()} == {"loader.py", "__pycache__"}


def test_once_it_has_the_packages_no_edit_counts(user, podman, debian_base):
    del user.cswbuild.env["CSWBUILD_REHEARSE"]
    (user.home / "patient.py").write_text(
        "import os, time, train, zoo.loader\nwhile not os.path.exists('go'): time.sleep(0.01)\ntrain.main()"
    )
    with running(user, *FLAGGED, script="patient.py") as job:
        job.wait_until(lambda: HAS_PACKAGES in job.said)
        (user.venv.site / "tokens.py").write_text("raise KeyError")
        shutil.rmtree(user.source / "zoo")
        (user.home / "go").touch()
        assert job.process.wait(120) == 0, job.said
        (execution,) = job.cluster.executions
    assert "warning[not-rehearsed]" in job.said
    assert first_batch(podman, execution, debian_base) == SUBMITTED


EARLY_EDITS = {
    "loader.py": lambda user: (user.source / "zoo/loader.py").write_text(LOADER + "\n"),
    "words.txt": lambda user: (user.home / "words.txt").rename(user.source / "zoo/words.txt"),
    "zoo": lambda user: (user.source / "zoo/extra.py").unlink(),
    "tokens.py": lambda user: user.venv.edit("tokens.py", "as submitted", "edited later"),
    "site-packages": lambda user: [
        (user.venv.site / "tokens.py").unlink(),
        shutil.rmtree(next(user.venv.site.glob("tokens-*"))),
    ],
}


@pytest.mark.parametrize("name", EARLY_EDITS)
def test_an_edit_that_comes_too_soon_stops_the_job_at_once(user, name):
    (user.home / "words.txt").touch()
    (user.source / "zoo/extra.py").touch()
    (user.home / "asleep.py").write_text("import sys, time\nprint('running', file=sys.stderr)\ntime.sleep(999)")
    with held_before_scan(user) as release, running(user, *FLAGGED, script="asleep.py") as job:
        job.wait_until(lambda: "running" in job.said)
        settle()
        EARLY_EDITS[name](user)
        release()
        assert job.process.wait(120) == 1
    assert f"{name}` was changed after the job had started" in job.said
    assert "Traceback" not in job.said


def test_it_stops_a_job_of_always_too_and_one_that_trains_in_a_thread(user):
    user.install_hook("--always")
    (user.home / "run.py").write_text(
        "import sys, threading, time\nthreading.Thread(target=time.sleep, args=[999]).start()\n"
        "print('running', file=sys.stderr)"
    )
    with held_before_scan(user) as release, running(user) as job:
        job.wait_until(lambda: "running" in job.said)
        settle()
        user.edit_both()
        release()
        assert job.process.wait(120) == 1
    assert "error[file-changed]" in job.said


def test_a_child_that_is_started_after_an_edit_gets_what_was_submitted(user):
    del user.cswbuild.env["CSWBUILD_REHEARSE"]
    (user.home / "twice.py").write_text(
        "import pathlib, sys, train\nif __name__ == '__main__':\n    sys.argv.append('--spawn')\n    train.main()\n"
        f"    pathlib.Path('{user.venv.site}/outside.pth').write_text('{user.home}')\n    sys.exit(train.main())"
    )
    first, second = user.submit(*FLAGGED, script=["twice.py"]).executions
    assert first.python_paths == second.python_paths


@pytest.mark.parametrize("spawns", [[], ["--spawn"]])
def test_a_script_that_tries_again_gets_no_workers_for_a_loader_that_failed(user, spawns):
    del user.cswbuild.env["CSWBUILD_REHEARSE"]
    (user.source / "zoo/loader.py").write_text("import os\ndef batches(): return [[os.environ['SHARD']]]")
    (user.home / "retry.py").write_text(
        "import contextlib, train\nif __name__ == '__main__':\n"
        "    with contextlib.suppress(Exception):\n        train.main()\n    train.main()"
    )
    assert user.submit(*FLAGGED, *spawns, script=["retry.py"], env={"SHARD": 7}, status=3).executions == []


def test_a_file_server_whose_clock_is_ahead_stops_no_job(user, tmp_path):
    user.submit(*FLAGGED)
    user.edit_both()
    result = user.submit(*FLAGGED, env={"LD_PRELOAD": library(tmp_path / "libslow.so", SLOW_CLOCK)})
    assert (HAS_PACKAGES in result.stderr, len(result.executions)) == (True, 1)


def test_a_loader_that_fails_its_rehearsal_ends_the_compile(user):
    del user.cswbuild.env["CSWBUILD_REHEARSE"]
    (user.source / "zoo/loader.py").write_text("import os\ndef batches(): return [[os.environ['SHARD']]]")
    (user.home / "slow.py").write_text("import os\nos.environ['SHARD'] = 'set in code'\n" + ENDLESS_COMPILE)
    result = user.submit(*FLAGGED, script=["slow.py"], status=3)
    assert ("error[missing-variable]" in result.stderr, "Traceback (most" in result.stderr) == (True, False)
    assert result.executions == []


def test_under_always_a_failure_during_the_compile_gives_way_to_the_mount(user, tmp_path):
    user.install_hook("--always")
    (user.venv.site / "outside.pth").write_text(f"{tmp_path}\n")
    with held_before_scan(user) as release, running(user, volume=tmp_path) as job:
        job.wait_until(lambda: "InitCompileJob" in job.cluster.calls)
        release()
        assert job.process.wait(120) == 0, job.said
        (execution,) = job.cluster.executions
    assert job.said.count("warning[venv-mounted]") == 1
    assert {str(user.venv.site), str(user.source)} <= set(execution.python_paths)
    assert "skip_image_build" not in execution.request["debug_args"].get("debug_usr", {})


@pytest.mark.parametrize("flag", [FLAGGED, ["--label-in-code"]])
def test_a_killed_job_leaves_nothing_running_and_nothing_half_written(user, tmp_path, flag):
    del user.cswbuild.env["CSWBUILD_REHEARSE"]
    (temporary := tmp_path / "tmp").mkdir()
    mark = f"999.{os.getpid()}{len(flag)}"
    hangs = f"'CSX' in sys.argv or subprocess.run(['/bin/sleep', '{mark}'])"
    (user.source / "zoo/loader.py").write_text(f"import subprocess, sys\ndef batches(): return [[bool({hangs})]]")
    (user.home / "slow.py").write_text(ENDLESS_COMPILE)

    with running(user, *flag, script="slow.py", env={"TMPDIR": temporary}) as job:
        job.wait_until(lambda: processes_that_name(mark))
        job.process.kill()
        job.process.wait()
        job.wait_until(lambda: not processes_that_name(temporary) + processes_that_name(mark))
    assert list(temporary.iterdir()) == []
    assert not [*(tmp_path / "packages").glob(".*-*"), *user.cswbuild.cache.glob(".*.lock")]
