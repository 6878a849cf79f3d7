import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# These are given with the text. Every start of Python compiles it, so it is short.
sources: "dict[str, str]" = globals()["sources"]
program: bytes = globals()["program"]
started = time.time()
always = False  # A hook that was installed with `--always` sets it.


def load(*names: str) -> "Any":  # noqa: ANN401
    for name in names:
        module = sys.modules.setdefault(f"cswbuild_job.{name}", type(sys)(f"cswbuild_job.{name}"))
        if vars(module).get("load") is not load:  # The hook of another version may have loaded its own.
            vars(module).update(__package__="cswbuild_job", PROGRAM=program, ALWAYS=always, STARTED=started, load=load)
            exec(compile(sources[name], f"<cswbuild {name}>", "exec"), vars(module))
    return module


def cswbuild_finder(folder: str) -> "Any":  # noqa: ANN401
    ends = ("/cerebras/appliance", "/cerebras/appliance/utils", "/cerebras_appliance", "pytorch/utils/data")
    if str(folder).endswith(ends) and "/cerebras" in str(folder):
        load("flag", "client", "debug_args", "recognise", "look", "hook", "link", "delivery", "volumes")
        return load("batch", "loader", "reports", "job", "parsers", "manager", "adapter").ClientFinder(folder)
    raise ImportError


def watch() -> None:
    others = [hook for hook in sys.path_hooks if getattr(hook, "__name__", "") != "cswbuild_finder"]
    sys.path_hooks[:] = [cswbuild_finder, *others]
