"""Prints the default index of the first pip in the given folders or in this Python, and the file that says so."""

import contextlib
import os
import re
import site
import sys
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

places = [*sys.argv[1:], *site.getsitepackages(), site.getusersitepackages()]
places += map(str, Path(os.__file__).parent.glob("ensurepip/_bundled/pip-*.whl"))
places += map(str, Path(sys.base_prefix).glob("share/python*-wheels/pip-*.whl"))  # Debian and Red Hat move them.
for place in places:
    with contextlib.suppress(Exception):  # A pip that is absent or broken is passed over.
        module: Any = PathFinder.find_spec("index", [place + "/pip/_internal/models"])
        host = re.findall(r"""\nPyPI = PackageIndex\([^)]*?["'](http[^"']*)""", module.loader.get_source("index"))[0]
        print(host.rstrip("/") + "/simple", getattr(module.loader, "archive", module.origin), end="")
        break
