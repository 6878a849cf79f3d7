"""The rest of the `sitecustomize.py` by which `cswbuild launch` reaches a job: it steps out of the way."""

import os
import sys


def step_aside(file: str) -> None:
    """Leaves `sys.path` as it would have been, and runs the module of the same name that was hidden."""
    here = os.path.dirname(file)
    sys.path[:] = [path for path in sys.path if path != here]
    ours = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ModuleNotFoundError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", ours)
