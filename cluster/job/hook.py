"""Hands a Cerebras job to `cswbuild launch`. It runs inside `site`, before the job's first line.

`cswbuild hook install` puts this text in a `.pth` file, behind a test that other starts of Python do not pass.
"""

import os  # `site` has loaded both already.
import sys

LARGEST_FILE = 1 << 24


def start(installed_program: bytes) -> None:
    if os.environ.get("CSWBUILD_LAUNCHED") or not any(map(is_job_argument, sys.argv[1:])):
        return
    words = interpreter_words()
    if sys.argv[0] == "-m" and not is_job_module(words[-len(sys.argv)]):
        return
    folders = [os.path.join(sys.prefix, "bin"), *filter(os.path.isabs, os.environ.get("PATH", "").split(":"))]
    programs = [os.fsdecode(installed_program), *(os.path.join(folder, "cswbuild") for folder in folders)]
    for program in programs:
        try:
            os.execv(program, [program, "launch", "--venv", sys.prefix, "--", sys.executable, *words])
        except OSError:
            continue
    if asks_for_image(sys.argv[1:]):
        sys.stderr.write(
            f"error: this run sets `build_custom_worker`, but cswbuild cannot be run from `{programs[0]}`, "
            f"`{folders[0]}` or `PATH`\n"
            "  hint: install cswbuild again, or turn the flag off\n"
        )
        sys.stderr.flush()
        os._exit(2)  # `site` would turn a SystemExit into a fatal error.


def is_job_argument(word: str) -> bool:
    """Every job has one. A script with none is left unmarked, so that jobs which it starts get the pre-step."""
    name = word.partition("=")[0]
    if name.startswith("--"):
        return name != "--" and ("--params".startswith(name) or "--debug_args_path".startswith(name))
    return word in ("CSX", "fit", "validate", "validate_all", "lm_eval", "bigcode_eval") or word.startswith("-p")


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


def asks_for_image(arguments: "list[str]") -> bool:
    """Whether the flag is on, as far as can be told without cswbuild's parsers."""
    import re

    if {"CPU", "GPU", "--compile_only", "--validate_only", "--help", "-h"}.intersection(arguments):
        return False
    words = [part for argument in arguments for part in argument.split("=", argument.startswith("--"))]
    files = [word for before, word in zip(["", *words], words) if before in ("--debug_args_path", "--params", "-p")]
    files += [word for word in words if word.endswith((".yaml", ".yml"))]
    files.append(os.environ.get("CEREBRAS_WAFER_SCALE_CLUSTER_DEFAULTS", ""))
    text = "\n".join(map(without_comments, files))
    if "--debug_args_path" not in words:
        named = re.findall(r"""debug_args_path["']?\s*:\s*["']?([^"'\n,}]+)""", text)
        text = "\n".join([text, *(without_comments(path.strip()) for path in named)])
    values = re.findall(r"""build_custom_worker["']?\s*(?:value\s*)?[:=]\s*["']?(\w+)""", "\n".join([text, *words]))
    return bool(values) and values[-1].lower() in ("true", "t", "1", "yes", "on")


def without_comments(path: str) -> str:
    if not os.path.isfile(path):  # Reading a pipe would take its text from the job.
        return ""
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            return "\n".join(line.partition("#")[0] for line in file.read(LARGEST_FILE).splitlines())
    except OSError:
        return ""
