"""Is this command a Cerebras job? The hook and the search for the flag both ask here."""

# Every start of Python that has arguments compiles this file, so it is short and imports nothing.

JOB_VERBS = {"fit", "validate", "validate_all", "lm_eval", "bigcode_eval"}  # Those of `cszoo` that start workers.
PARAMS_OPTIONS = {"--params", "-p"}
DEBUG_OPTIONS = {"--debug_args", "--debug_args_path"}


def job_words(arguments: "list[str]") -> "set[str]":
    """The options and verbs among `arguments` that jobs have. A command with none of them is no job."""
    return {word.partition("=")[0] for word in arguments} & {"CSX", *JOB_VERBS, *PARAMS_OPTIONS, *DEBUG_OPTIONS}


def is_cszoo(program: str) -> bool:
    """Here and below, `program` is the path of a script or the name of a module."""
    name = program.replace("/", ".").lstrip(".")
    return name == "cli.main.py" or f".{name}".endswith((".cszoo", ".modelzoo.cli.main", ".modelzoo.cli.main.py"))


def is_model_zoo(program: str) -> bool:
    return is_cszoo(program) or f"/{program}".endswith(("/run.py", ".run"))


def may_be_job(program: str, arguments: "list[str]") -> bool:
    """Whether the hook hands the command to `cswbuild launch`."""
    words = job_words(arguments)
    return bool(
        words & DEBUG_OPTIONS or (words and is_model_zoo(program)) or ("CSX" in words and words & PARAMS_OPTIONS)
    )


def is_surely_job(command: "list[str]") -> bool:
    """Any other command with debug args may be a script that only reads or writes them."""
    return "CSX" in command or any(map(is_model_zoo, command))
