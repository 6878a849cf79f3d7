"""Puts a snapshot's paths in order, and runs its `.pth` files, which Python does not do for folders on PYTHONPATH."""

import importlib.machinery
import importlib.util
import os
import site
import sys


def put_programs_on_path() -> None:
    programs = os.path.join(os.path.dirname(os.path.dirname(os.path.abspath(__file__))), "bin")
    if programs not in os.get_exec_path():  # Last, since the `python` in it is an image's.
        os.environ["PATH"] = os.pathsep.join([*os.get_exec_path(), programs])


def start(folders: "list[str]", site_folders: "list[str]") -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    order = [os.path.join(os.path.dirname(here), folder) for folder in folders]
    ours = iter(sorted((path for path in sys.path if path in order), key=order.index))  # The client shuffles them.
    sys.path[:] = [next(ours) if path in order else path for path in sys.path]
    for folder in site_folders:
        site.addsitedir(os.path.join(os.path.dirname(here), folder))

    # This module hides the venv's or the base's own of the same name.
    paths = [os.path.abspath(path) for path in sys.path]
    behind = paths[paths.index(here) :] if here in paths else []
    hidden = importlib.machinery.PathFinder.find_spec(__name__, [path for path in behind if path != here])
    if hidden and hidden.loader:
        sys.modules[__name__] = importlib.util.module_from_spec(hidden)
        hidden.loader.exec_module(sys.modules[__name__])
