"""Performs a rehearsal's steps, which are imports and a loader's first batch. Python 3.8 and later.

It reads a plan from standard input, and prints one line with an outcome for each step. The steps run in children,
so that one which hangs or crashes harms no other.
"""

# A loader can be of any type, and so can what a plan holds.
# ruff: noqa: ANN401

from __future__ import annotations

import contextlib
import faulthandler
import glob
import json
import os
import runpy
import shlex
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from typing import Any

HERE = os.path.dirname(os.path.abspath(__file__))
LONGEST_DETAILS = 4000
MOST_LINES = 30

# The kernel's, or what a runtime gives every container, or what libc does without.
ALWAYS_THERE = ("/dev/", "/proc/", "/run/", "/sys/", "/var/run/", "/var/lib/sss/", "/var/cache/nscd/", "/etc/host")
ALWAYS_THERE_TOO = ("/etc/group", "/etc/ld.so.cache", "/etc/localtime", "/etc/passwd", "/etc/resolv.conf")


def first_batch(plan: dict[str, Any]) -> Any:
    """Returns what keeps the loader alive."""
    loaders = runpy.run_path(f"{HERE}/loaders.py")
    batches = loaders["batch_sizes"](loaders["named_loader"](json.loads(plan["loader"])))
    next(batches)
    return batches


def describe(error: BaseException) -> dict[str, str]:
    if type(error).__module__ == "<run_path>":
        kind, details = error.args
        return {"result": "missing" if kind == "missing" else "failed", "summary": details or "it yields nothing"}
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith((HERE, "<frozen importlib"))]
    summary = f"{type(error).__name__}: {error}".strip().split("\n")[0]
    parts = [[line for line in part.split("\n") if line.strip(" ^~")][:4] for part in report.format()]
    details = "\n".join([line for part in parts for line in part][-MOST_LINES:])
    return {"result": "failed", "summary": summary[:300], "details": details[-LONGEST_DETAILS:]}


def size_of(path: str) -> int:
    return os.path.getsize(path) if os.path.exists(path) else 0


def perform(folder: str) -> None:
    """In a child. It stops at the first step that fails, since that may have left anything behind."""
    with open(f"{folder}/plan.json") as file:
        plan = json.load(file)
    sys.path[:] = plan["python_paths"] + [path for path in sys.path if path != HERE]
    del sys.argv[1:]
    faulthandler.enable()
    with contextlib.suppress(ImportError):
        import ctypes

        ctypes.CDLL(None).prctl(1, signal.SIGKILL)  # PR_SET_PDEATHSIG: no Ctrl-C reaches this session.
    watch = getattr(sys.modules.get("sitecustomize"), "WATCH", None)
    if watch:
        watch.performer = os.getpid()
    alive = []
    open(f"{folder}/outcomes", "w").close()
    for step in plan["steps"]:
        faulthandler.dump_traceback_later(plan["timeout"], exit=True)
        outcome: dict[str, Any] = {"result": "passed"}
        try:
            alive.append(first_batch(plan) if ":" in step else __import__(step))
        except BaseException as error:
            outcome = describe(error)
        if watch:
            watch.end_step()
        with open(f"{folder}/outcomes", "a") as file:
            print(json.dumps({**outcome, "end": size_of(f"{folder}/uses")}), file=file)
        if outcome["result"] != "passed":
            break
    os._exit(0)


def prepare_refusals(folder: str, refused: list[dict[str, str]]) -> dict[str, str]:
    """Shadows each program with one that fails, and each library with a file that the loader rejects."""
    keys = {}
    for use in refused:
        name = use["name"]
        keys[name] = name
        if use["kind"] == "library" and "/" not in name:
            open(f"{folder}/shadows/{name}", "w").close()
        elif use["kind"] == "program" and "/" not in name:
            line = shlex.quote(json.dumps({"kind": "refused", "name": name, "path": "", "by": ""}))
            with open(os.open(f"{folder}/shadows/{name}", os.O_WRONLY | os.O_CREAT, 0o755), "w") as script:
                script.write(f"#!/bin/sh\nprintf '%s\\n' {line} >>{shlex.quote(folder)}/uses\nexit 127\n")
            keys.update(
                {os.path.abspath(f"{each}/{name}"): name for each in [f"{folder}/shadows", *os.get_exec_path()]}
            )
    return keys


def variables_for(plan: dict[str, Any], folder: str) -> dict[str, str]:
    watch = plan.get("watch")
    if not watch:
        return {**os.environ, "HOME": "/"} if plan["fresh_home"] else dict(os.environ)
    os.mkdir(f"{folder}/shadows")
    os.mkdir(f"{folder}/loader")
    with open(f"{folder}/watch.json", "w") as file:
        json.dump({"venv": watch["venv"], "refused": prepare_refusals(folder, watch["refused"])}, file)
    env = {**watch["variables"], **os.environ}
    env = {name: value for name, value in env.items() if not name.startswith("CSWBUILD_")}
    if watch["home"]:
        env = {name: value for name, value in env.items() if not (name.startswith("XDG_") and name.endswith("_HOME"))}
        env["HOME"] = watch["home"]
    for name, first in (("PATH", f"{folder}/shadows"), ("LD_LIBRARY_PATH", f"{folder}/shadows"), ("PYTHONPATH", HERE)):
        env[name] = os.pathsep.join(filter(None, [first, env.get(name)]))
    env["PATH"] = env["PATH"].replace(":", f":{watch['venv']}/bin:", 1)
    debug = {"LD_DEBUG": "files", "LD_DEBUG_OUTPUT": f"{folder}/loader/log"}
    return {**env, **debug, "PYTHONDONTWRITEBYTECODE": "1", "CSWBUILD_WATCH": folder}


def run_child(plan: dict[str, Any], folder: str) -> int | None:
    """Its exit status, or None if it had to be stopped. With no terminal and no input, nothing waits for an answer."""
    with open(f"{folder}/plan.json", "w") as file:
        json.dump(plan, file)
    command, env = [sys.executable, f"{HERE}/perform.py", folder], variables_for(plan, folder)
    with open(f"{folder}/output", "w") as output:
        streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        child = subprocess.Popen(command, env=env, cwd=plan["folder"], start_new_session=True, **streams)
    progress, deadline = -1, 0.0
    while child.poll() is None and (size_of(f"{folder}/outcomes") != progress or time.monotonic() < deadline):
        if size_of(f"{folder}/outcomes") != progress:
            progress, deadline = size_of(f"{folder}/outcomes"), time.monotonic() + plan["timeout"] + 5
        time.sleep(0.01)
    status = child.poll()
    with contextlib.suppress(ProcessLookupError):
        os.killpg(child.pid, signal.SIGKILL)
    child.wait()
    return status


def read(path: str, start: int = 0) -> bytes:
    with contextlib.suppress(FileNotFoundError), open(path, "rb") as file:
        file.seek(start)
        return file.read()
    return b""


def sudden_end(status: int | None, folder: str, timeout: int) -> dict[str, Any]:
    details = read(f"{folder}/output", max(0, size_of(f"{folder}/output") - LONGEST_DETAILS)).decode(errors="replace")
    details = "\n".join(line for line in details.split("\n") if HERE not in line and "<frozen importlib" not in line)
    if status is None or "Timeout (" in details:
        return {"result": "hung", "summary": f"it did not end within {timeout} s", "details": details}
    cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
    return {"result": "failed", "summary": f"Python ended: {cause}", "details": details}


def settled_uses(log: bytes, began: float) -> list[dict[str, str]]:
    """Without files that the step made. A library's data comes with the links to it, since one may be its name."""
    uses, starter = [], HERE
    for use in map(json.loads, log.splitlines()):
        path = use["path"]
        if use["by"] == HERE and use["kind"] != "mapped":  # As in a child that runs `python -c`.
            use["by"] = starter
        starter = use["by"] if use["kind"] == "program" else starter
        if use["kind"] in ("file", "mapped"):
            is_libcs = path in ALWAYS_THERE_TOO or "/gconv/" in path or "/lib/locale/" in path
            if is_libcs or path.startswith(ALWAYS_THERE) or not os.path.exists(path) or os.stat(path).st_ctime >= began:
                continue
        if use["kind"] == "mapped" and path.startswith("/usr/"):
            links = glob.glob(f"/usr/share/*/{glob.escape(os.path.basename(path))}")
            uses += [{**use, "path": link} for link in sorted(links) if link != path and os.path.samefile(link, path)]
        uses.append(use)
    return uses


def attempt(plan: dict[str, Any], steps: list[str]) -> list[dict[str, Any]]:
    """The outcomes of the steps that one child gets to."""
    with tempfile.TemporaryDirectory(dir=plan["scratch"] or None) as folder:
        began = os.stat(folder).st_ctime
        status = run_child({**plan, "steps": steps}, folder)
        if not os.path.exists(f"{folder}/outcomes"):
            sys.exit(f"Python did not start: {read(f'{folder}/output').decode(errors='replace').strip()}")
        outcomes = [json.loads(line) for line in read(f"{folder}/outcomes").splitlines()]
        if len(outcomes) < len(steps) and all(outcome["result"] == "passed" for outcome in outcomes):
            outcomes.append(sudden_end(status, folder, plan["timeout"]))
        log, start = read(f"{folder}/uses"), 0
        for outcome, step in zip(outcomes, steps):
            end = outcome.pop("end", len(log))
            outcome.update(step=step, uses=settled_uses(log[start:end], began))
            start = end
        return outcomes


def direct(plan: dict[str, Any]) -> None:
    """Imports share a process while they pass. One that fails after others gets a second chance, by itself."""
    outcomes: list[dict[str, Any]] = []
    while steps := plan["steps"][len(outcomes) :]:
        more = attempt(plan, [step for step in steps if ":" not in step] or steps)
        outcomes += more[:-1] if len(more) > 1 and more[-1]["result"] == "failed" else more
    text = json.dumps(outcomes, ensure_ascii=False).encode(errors="replace")
    sys.stdout.buffer.write(b"\ncswbuild-outcomes " + text + b"\n")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        perform(sys.argv[1])
    else:
        direct(json.loads(sys.stdin.buffer.readline()))
