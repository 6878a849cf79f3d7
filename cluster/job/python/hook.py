"""Hands a Cerebras job to `cswbuild launch`. It runs inside `site`, before the job's first line."""

import os  # `site` has loaded both already.
import sys

from .recognise import may_be_job

PROGRAM: bytes = globals()["PROGRAM"]  # `load` in start.py gives every module these two.
load = globals()["load"]


def programs() -> "list[str]":
    """Where cswbuild may be."""
    folders = [os.path.join(sys.prefix, "bin"), *filter(os.path.isabs, os.environ.get("PATH", "").split(":"))]
    return [os.fsdecode(PROGRAM), *(os.path.join(folder, "cswbuild") for folder in folders)]


def start() -> None:
    if os.environ.get("CSWBUILD_LAUNCHED"):
        return
    words = interpreter_words()
    script = script_of_module(words[-len(sys.argv)]) if sys.argv[0] == "-m" else sys.argv[0]
    if not may_be_job(script, sys.argv[1:]):
        return  # `CSWBUILD_LAUNCHED` stays unset, so a job that this script starts still gets its pre-step.
    for program in programs():
        try:
            os.execv(program, [program, "launch", "--venv", sys.prefix, "--", sys.executable, *words])
        except OSError:
            continue
    try:
        is_flagged = load("flag", "client", "look").find_request([script, *sys.argv[1:]]) is not None
    except Exception:  # The adapter will see the flag, if there is one.
        return
    if is_flagged:
        sys.stderr.write(
            f"error: this run sets `build_custom_worker`, but cswbuild cannot be run from `{programs()[0]}`, "
            f"`{os.path.dirname(programs()[1])}` or `PATH`\n"
            "  hint: install cswbuild again, or turn the flag off\n"
        )
        sys.stderr.flush()
        os._exit(2)  # `site` would turn a SystemExit into a fatal error.


def interpreter_words() -> "list[str]":
    """All that follows `python` on the command line."""
    if hasattr(sys, "orig_argv"):
        return list(sys.orig_argv[1:])
    try:
        with open("/proc/self/cmdline", "rb") as file:
            return [os.fsdecode(word) for word in file.read().split(b"\0")[1:-1]]
    except OSError:
        return sys.argv


def script_of_module(word: str) -> str:
    """`word` is the module's name, alone or joined to its option as in `-umrun`."""
    name = word.partition("m")[2] if word.startswith("-") else word
    return name.replace(".", "/") + ".py"
