"""Kills, signals, crowds, full disks and low limits."""

import os
import signal
import time

import pytest

from rig.images import read_image
from rig.turmoil import Turmoil


@pytest.fixture
def turmoil(cold_cswbuild, venv, tmp_path, registry):
    return Turmoil(cold_cswbuild, venv, tmp_path, registry)


def caught_writing(turmoil):
    """A build that is stopped while it has a partial layer."""
    turmoil.edit(0, size=4_000_000)
    process = turmoil.start(
        preexec_fn=lambda: [signal.signal(n, signal.SIG_DFL) for n in (signal.SIGINT, signal.SIGHUP)]
    )
    while process.poll() is None:
        process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        if any(turmoil.cswbuild.cache.glob("*/.cswbuild-partial-*")):
            return process
        process.send_signal(signal.SIGCONT)
        time.sleep(0.002)
    raise AssertionError(process.communicate())


def test_killed_builds_leave_whole_images(turmoil):
    turmoil.kill_builds(3, read_image)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interrupted_build_clears_up_and_dies_by_the_signal(turmoil, number):
    process = caught_writing(turmoil)
    process.send_signal(number)
    process.send_signal(signal.SIGCONT)
    process.communicate(timeout=30)
    assert process.returncode == -number
    assert turmoil.leftovers() == []


def test_the_next_build_removes_what_a_killed_one_left(turmoil):
    process = caught_writing(turmoil)
    process.kill()
    process.communicate()
    assert turmoil.leftovers()
    young, old = (turmoil.layout / f".cswbuild-partial-elsewhere-{n}-0" for n in (4_000_000, 4_000_001))
    turmoil.layout.mkdir(exist_ok=True)
    young.touch()
    old.touch()
    os.utime(old, (0, 0))
    turmoil.finish(turmoil.start())
    assert turmoil.leftovers() == [young]


def test_a_stopped_build_does_not_block_others(turmoil):
    stopped = caught_writing(turmoil)
    try:
        waiter = turmoil.start("waiter")
        assert "waiting to reuse its work" in waiter.communicate(timeout=60)[1]
    finally:
        stopped.send_signal(signal.SIGCONT)
    assert turmoil.finish(stopped)["digest"] == turmoil.layout_tags()["waiter"] == turmoil.layout_tags()["latest"]


def test_a_crowd_without_flock_loses_no_tag_and_works_once(turmoil):
    no_flock = ["strace", "-f", "--seccomp-bpf", "-o", os.devnull, "-etrace=flock", "-einject=flock:error=ENOSYS"]
    reports = turmoil.crowd(6, under=no_flock)
    assert sum(any(layer["action"] == "uploaded" for layer in report["layers"]) for report in reports) == 1
    assert turmoil.leftovers() == []


def test_a_low_limit_on_open_files(turmoil):
    report = turmoil.finish(turmoil.start("latest", "--jobs=64", under=["prlimit", "--nofile=32"]))
    assert report["digest"] == turmoil.right_digest()


def test_a_full_disk_keeps_the_old_image(turmoil):
    """The outputs are on a tmpfs of 1 MB in a mount namespace, and are copied out of it for a look."""
    script = """out=$1 big=$2; shift 2
        mount -t tmpfs -o size=1m tmpfs "$out" && "$@" >/dev/null || exit 99
        head -c 2000000 /dev/urandom >"$big"
        "$@"; status=$?
        cp -a "$out" "$out.copy"; exit $status"""
    out = turmoil.layout.parent
    old = turmoil.right_digest()
    process = turmoil.start(under=["unshare", "-rm", "sh", "-c", script, "sh", out, turmoil.venv.site / "big.bin"])
    stderr = process.communicate(timeout=60)[1]
    assert process.returncode == 1, stderr
    assert "space" in stderr
    out.with_suffix(".copy").rename(out)
    assert read_image(f"oci:{turmoil.layout}:latest").digest == old
    assert turmoil.leftovers() == []
    assert turmoil.finish(turmoil.start())["digest"] == turmoil.right_digest() != old
