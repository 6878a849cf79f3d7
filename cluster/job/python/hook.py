"""Hands a Cerebras job to `cswbuild launch`. It runs inside `site`, before the job's first line."""

import os  # `site` has loaded both already.
import sys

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
    script = words[-len(sys.argv)] if sys.argv[0] == "-m" else sys.argv[0]
    if not is_job(script, {word.partition("=")[0] for word in sys.argv[1:]}):
        return
    for program in programs():
        try:
            os.execv(program, [program, "launch", "--venv", sys.prefix, "--", sys.executable, *words])
        except OSError:
            continue
    try:
        is_flagged = load("flag", "look").find_request([script, *sys.argv[1:]]) is not None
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


def is_job(script: str, names: "set[str]") -> bool:
    """A script that is not plainly a job is left unmarked, so that jobs which it starts get the pre-step."""
    is_model_zoos = script.rpartition("/")[2] in ("run.py", "cszoo") or (sys.argv[0] == "-m" and is_job_module(script))
    has_params = not names.isdisjoint(("--params", "-p"))
    if not names.isdisjoint(("--debug_args", "--debug_args_path")) or ("CSX" in names and has_params):
        return True
    verbs = ("CSX", "fit", "validate", "validate_all", "lm_eval", "bigcode_eval")
    return is_model_zoos and (has_params or not names.isdisjoint(verbs))


def interpreter_words() -> "list[str]":
    """All that follows `python` on the command line."""
    if hasattr(sys, "orig_argv"):
        return list(sys.orig_argv[1:])
    try:
        with open("/proc/self/cmdline", "rb") as file:
            return [os.fsdecode(word) for word in file.read().split(b"\0")[1:-1]]
    except OSError:
        return sys.argv


def is_job_module(word: str) -> bool:
    """`word` is the module's name, alone or joined to its option as in `-umrun`."""
    name = word.partition("m")[2] if word.startswith("-") else word
    return name.rpartition(".")[2] == "run" or name == "cerebras.modelzoo.cli.main"
