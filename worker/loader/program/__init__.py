"""The program behind `cswbuild analyze`. Standard library only, Python 3.8 and later.

No image holds it, so this text is run with `python -c`, and is given the name and the source of each module.
"""

import sys

PACKAGE = "cswbuild_analyze"


def start(words: "list[str]") -> None:
    """A module comes after those that it imports, and the last has `main`."""
    sys.path[:] = filter(None, sys.path)  # A `select.py` in the current folder is for the loader alone.
    for name, source in zip(words[::2], words[1::2]):
        module = sys.modules[f"{PACKAGE}.{name}"] = type(sys)(f"{PACKAGE}.{name}")
        module.__package__ = PACKAGE
        exec(compile(source, f"<{name}>", "exec"), vars(module))
    module.main()


if __name__ == "__main__":
    arguments, sys.argv[1:] = sys.argv[1:], []
    start(arguments)
