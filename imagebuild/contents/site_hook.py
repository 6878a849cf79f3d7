import site
import sys


def put_first(*folders: str) -> None:
    """Adds site folders behind the standard library and ahead of this Python's own."""
    own = site.getsitepackages([sys.base_prefix, sys.base_exec_prefix])
    new = [folder for folder in folders if folder not in sys.path]
    start = next((i for i, folder in enumerate(sys.path) if folder in own), len(sys.path))
    behind = sys.path[start:]
    del sys.path[start:]
    for folder in new:
        site.addsitedir(folder)
    sys.path += [folder for folder in behind if folder not in sys.path]
