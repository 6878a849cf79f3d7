"""Runs the `.pth` files of a snapshot, which Python does not do for folders on PYTHONPATH."""

import importlib.machinery
import importlib.util
import os
import site
import sys


def start(*site_folders: str) -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    for folder in site_folders:
        site.addsitedir(os.path.join(os.path.dirname(here), folder))

    # This module hides the venv's or the base's own of the same name.
    paths = [os.path.abspath(path) for path in sys.path]
    behind = paths[paths.index(here) :] if here in paths else []
    hidden = importlib.machinery.PathFinder.find_spec(__name__, [path for path in behind if path != here])
    if hidden and hidden.loader:
        sys.modules[__name__] = importlib.util.module_from_spec(hidden)
        hidden.loader.exec_module(sys.modules[__name__])
