"""Performs a rehearsal's steps, which are imports and a loader's first batch. Python 3.8 and later.

It reads a plan from standard input, and prints one line with an outcome for each step. The steps run in children,
so that one which hangs or crashes harms no other.
"""

# A loader can be of any type, and so can what a plan holds.
# ruff: noqa: ANN401

from __future__ import annotations

import contextlib
import faulthandler
import json
import os
import re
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
STDLIB = os.path.dirname(os.__file__)
LONGEST_DETAILS = 4000
MOST_LINES = 30

# The kernel's, or what a runtime gives every container, or what libc does without.
ALWAYS_THERE = ["/proc", "/sys", "/var/lib/sss", "/var/cache/nscd", "/etc/group", "/etc/ld.so.cache", "/etc/localtime"]
ALWAYS_THERE += [f"/etc/{name}" for name in ("host.conf", "hostname", "hosts", "passwd", "resolv.conf")]
ALWAYS_THERE += [f"{run}/{name}" for run in ("/run", "/var/run") for name in ("nscd", "nslcd", "systemd")]

# The C library and OpenSSL read these in nearly every process, and do without.
SPARE = re.compile(r"/gconv/|/lib/locale/|/crypto-policies/|/openssl[^/]*\.cnf$")

# What the text of a failure says of its cause. A loader's child process passes on only that text.
CAUSES = {
    "resources": r"MemoryError|Cannot allocate memory|can't start new thread|No space left|BlockingIOError|: Killed",
    "write": r"Read-only file system|readonly database|Value too large for defined data type",
    "network": r"gaierror|failure in name resolution|Network is unreachable|Connection refused|Could not resolve",
    "unpickling": r'_dill\.py", line \d+, in loads',
}


def announce(folder: str, phase: str) -> None:
    """Tells the parent what this child turns to, and where in the log of uses that begins."""
    with open(f"{folder}/phases", "a") as file:
        print(json.dumps([phase, size_of(f"{folder}/uses")]), file=file)


def first_batch(plan: dict[str, Any], folder: str) -> tuple[Any, Any]:
    """The batch, and what keeps the loader alive."""
    loaders = runpy.run_path(f"{HERE}/loaders.py")
    announce(folder, "importing the loader")
    if not plan["loader"]:
        with open(f"{HERE}/job.json") as file:
            make = loaders["pickled_loader"](json.load(file), "worker" if plan["as_worker"] else "user")
    else:
        make = loaders["named_loader"](json.loads(plan["loader"]))
    announce(folder, "making the loader")
    loader = make()
    announce(folder, "waiting for the first batch")
    batches = iter(loader)
    for batch in batches:
        return batch, batches
    raise loaders["Failure"]("empty", "")


def masked(text: str) -> str:
    """Any variable may hold a secret. Paths and short values stay, since a traceback is of no use without them."""
    variables = [
        (name, value)
        for name, value in os.environ.items()
        if len(value) >= 8 and not value.startswith("/") and name not in ("LOGNAME", "USER")
    ]
    return str(runpy.run_path(f"{HERE}/variables.py")["without_values"](text, variables))


def describe(error: BaseException) -> dict[str, str]:
    if type(error).__module__ == "<run_path>":
        kind, details = error.args
        return {"result": "missing" if kind == "missing" else "failed", "summary": details or "it yields nothing"}
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith((HERE, "<frozen importlib"))]
    summary = f"{type(error).__name__}: {error}".strip().split("\n")[0].replace(f" from '{HERE}/perform.py'", "")
    parts = [[line for line in part.split("\n") if line.strip(" ^~")][:4] for part in report.format()]
    details = "\n".join([line for part in parts for line in part][-MOST_LINES:])
    summary, details, whole = masked(summary), masked(details), "".join(report.format())
    return {"result": "failed", "summary": summary[:300], "details": details[-LONGEST_DETAILS:], "whole": whole}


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
    if "watch" in plan:
        watch = sys.modules["sitecustomize"].WATCH
        watch.performer = os.getpid()
    else:
        watch = runpy.run_path(f"{HERE}/sitecustomize.py")["start"](folder)
    describe_batch = runpy.run_path(f"{HERE}/batch.py")["describe_batch"]
    libraries = runpy.run_path(f"{HERE}/touched.py")["LoadedLibraries"](watch.paused)
    alive = []
    open(f"{folder}/outcomes", "w").close()
    for step in plan["steps"]:
        faulthandler.dump_traceback_later(plan["timeout"], exit=True)
        outcome: dict[str, Any] = {"result": "passed"}
        try:
            if ":" in step:
                batch, batches = first_batch(plan, folder)
                alive.append(batches)
                outcome.update(describe_batch(batch))
            else:
                announce(folder, f"importing `{step}`")
                __import__(step)
        except BaseException as error:
            with watch.paused():
                outcome = describe(error)
        watch.end_step()
        if step == plan["steps"][-1]:
            outcome["touched"] = libraries.describe()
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
        if use["kind"] == "native":
            keys[use["path"]] = name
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


def write_rules(watch: dict[str, Any], folder: str) -> None:
    """For watch.py and for the interposer, which describes its own form."""
    refused = prepare_refusals(folder, watch["refused"])
    quiet = [watch["venv"], STDLIB, HERE, *ALWAYS_THERE]
    with open(f"{folder}/watch.json", "w") as file:
        json.dump({"quiet": quiet, "refused": refused, "writes": watch["writes"]}, file)
    rules = [f"l{folder}/uses", *(f"q{path}" for path in quiet), *(f"p{port}" for port in watch["taken_ports"])]
    # Only data is hidden. To find out which of a hundred plug-ins a library can do without would take too many runs.
    data = [use for use in watch["refused"] if use["kind"] in ("file", "native")]
    rules += [f"h{path}" for use in data for path in {use["name"], use["path"]}]
    rules += [("w" if is_writable else "r") + path for path, is_writable in watch["writes"]]
    with open(f"{folder}/rules", "wb") as stream:
        stream.write(b"".join(os.fsencode(rule) + b"\0" for rule in rules))


def variables_for(plan: dict[str, Any], folder: str) -> dict[str, str]:
    watch = plan.get("watch")
    open(f"{folder}/uses", "w").close()
    if not watch:
        with open(f"{folder}/watch.json", "w") as file:
            json.dump({"quiet": [sys.prefix, STDLIB, HERE, *ALWAYS_THERE], "refused": {}, "writes": []}, file)
        paths = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), *plan["python_paths"]]))
        return {**os.environ, "PYTHONPATH": paths, **({"HOME": "/"} if plan["fresh_home"] else {})}
    os.mkdir(f"{folder}/shadows")
    os.mkdir(f"{folder}/loader")
    write_rules(watch, folder)
    env = {**watch["variables"], **{name: os.environ[name] for name in watch["inherited"] if name in os.environ}}
    firsts = {"LD_LIBRARY_PATH": f"{folder}/shadows", "LD_PRELOAD": f"{HERE}/interposer.so", "PYTHONPATH": HERE}
    for name, first in {**firsts, "PATH": f"{folder}/shadows:{watch['venv']}/bin"}.items():
        env[name] = os.pathsep.join(filter(None, [first, env.get(name)]))
    debug = {"LD_DEBUG": "files", "LD_DEBUG_OUTPUT": f"{folder}/loader/log"}
    return {
        **env,
        **debug,
        "PYTHONDONTWRITEBYTECODE": "1",
        "CSWBUILD_WATCH": folder,
        "CSWBUILD_RULES": f"{folder}/rules",
    }


def describe_use(use: dict[str, str]) -> str:
    """Only names are shown. What a loader prints is not, since that may hold a secret of any shape."""
    if use["kind"] == "module":
        parts = use["path"][len(os.path.dirname(use["name"])) + 1 :].split("/")
        return "import `{}`".format(".".join([*parts[:-1], parts[-1].partition(".")[0]]).replace(".__init__", ""))
    verb = {"file": "read", "program": "program"}.get(use["kind"])
    return f"{verb} `{os.path.basename(use['path'])}`" if verb else ""


def activity_in(folder: str) -> str:
    """The child's phase, and the last module, file or program that it has used in that phase."""
    phases = read(f"{folder}/phases").split(b"\n")[:-1]
    if not phases:
        return "starting Python"
    phase, start = json.loads(phases[-1])
    for line in reversed(read(f"{folder}/uses", max(start, size_of(f"{folder}/uses") - 16000)).split(b"\n")):
        with contextlib.suppress(ValueError):  # A line may be cut, or be the interposer's.
            use = json.loads(line) if line.startswith(b"{") else None
            is_users = use and not use["path"].startswith((HERE, folder))
            if use and is_users and (words := describe_use(use)):
                return f"{phase} (last {words})"
    return str(phase)


def report_activity(folder: str) -> None:
    words = masked(activity_in(folder)).replace("\n", " ")
    sys.stdout.buffer.write(b"\ncswbuild-activity " + words.encode(errors="replace") + b"\n")
    sys.stdout.buffer.flush()


def run_child(plan: dict[str, Any], folder: str) -> int | None:
    """Its exit status, or None if it had to be stopped. With no terminal and no input, nothing waits for an answer."""
    with open(f"{folder}/plan.json", "w") as file:
        json.dump(plan, file)
    command, env = [sys.executable, f"{HERE}/perform.py", folder], variables_for(plan, folder)
    with open(f"{folder}/output", "w") as output:
        streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        child = subprocess.Popen(command, env=env, cwd=plan["folder"], start_new_session=True, **streams)
    progress, deadline, reported = -1, 0.0, time.monotonic()
    while child.poll() is None and (size_of(f"{folder}/outcomes") != progress or time.monotonic() < deadline):
        if size_of(f"{folder}/outcomes") != progress:
            progress, deadline = size_of(f"{folder}/outcomes"), time.monotonic() + plan["timeout"] + 5
        if time.monotonic() > reported + 0.5:
            reported = time.monotonic()
            report_activity(folder)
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


def read_log(log: bytes, keys: dict[str, str]) -> list[dict[str, str]]:
    """A line of the interposer's has only an event and its subject. It is the doing of whatever ran last."""
    uses, starter, runner = [], HERE, HERE
    for line in log.splitlines():
        if line.startswith(b"{"):
            use = json.loads(line)
        else:
            kind, _, digits = line.decode().partition(" ")
            name = os.fsdecode(bytes.fromhex(digits))
            path = "" if kind == "host" else os.path.normpath(name)
            use = {"kind": kind, "name": keys.get(name, name), "path": path, "by": runner}
        if use["by"] == HERE:  # As in a child that runs `python -c`.
            use["by"] = starter
        starter = use["by"] if use["kind"] == "program" else starter
        runner = use["by"]
        uses.append(use)
    return [use for use in uses if use["kind"] != "caller" and (use["by"] or use["kind"] != "native")]


def native_uses(use: dict[str, str]) -> list[dict[str, str]]:
    """A system's file comes with the one that it is a link to, since a library may know it by either name."""
    path, real = use["path"], os.path.realpath(use["path"])
    if not os.path.isfile(path):
        return [{**use, "kind": "sought"}]
    if not real.startswith(("/etc/", "/usr/", "/var/")):
        return [{**use, "kind": "file", "name": path}]
    return [{**use, "name": real, "path": each} for each in dict.fromkeys([path, real])]


def is_given(path: str, began: float) -> bool:
    """Whether a step found the file there, and a worker may not."""
    is_device = path.startswith("/dev/") and not path.startswith("/dev/shm/")
    is_spare = SPARE.search(path) or f"{path}/".startswith(tuple(f"{top}/" for top in ALWAYS_THERE))
    return not is_device and not is_spare and os.path.exists(path) and os.stat(path).st_ctime < began


def settled_uses(logged: list[dict[str, str]], began: float) -> list[dict[str, str]]:
    """The interposer also sees what Python opens, of which Python's own account is the better."""
    known = {use["path"] for use in logged if use["kind"] not in ("native", "sought", "refused")}
    uses = []
    for use in logged:
        if use["kind"] != "native":
            uses.append(use)
        elif use["path"] not in known and not use["path"].endswith((".py", ".pyc", ".pth", "/pyvenv.cfg")):
            known.add(use["path"])
            uses += native_uses(use)
    return [use for use in uses if use["kind"] not in ("file", "native") or is_given(use["path"], began)]


def find_cause(outcome: dict[str, Any], logged: list[dict[str, str]]) -> dict[str, str]:
    """If the failure's text does not tell, a refusal that was the step's last event does."""
    text = outcome.pop("whole", outcome.get("summary", ""))
    events = [use["kind"] for use in logged if use["kind"] not in ("binary", "library", "module", "program", "native")]
    last = {"host": "network", "written": "write"}.get([*events[-1:], ""][0], "other")
    cause = next((cause for cause, pattern in CAUSES.items() if re.search(pattern, text)), last)
    written = re.findall(r"(?:Read-only file system|defined data type): '(/[^']*)'", text)
    written = written or [use["path"] for use in logged if use["kind"] == "written"]
    return {"cause": cause, "written": [*written[-1:], ""][0]}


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
            logged = read_log(log[start:end], json.loads(read(f"{folder}/watch.json"))["refused"])
            outcome.update(find_cause(outcome, logged) if outcome["result"] == "failed" else {})
            outcome.update(step=step, uses=settled_uses(logged, began))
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
