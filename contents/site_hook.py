import os
import site
import sys


def put_mounted_venvs_last() -> None:
    """The Cerebras client puts the job's live venv on PYTHONPATH, where it would hide the image's packages."""
    given = {os.path.abspath(path) for path in os.environ.get("PYTHONPATH", "").split(":") if path}
    given -= set(site.getsitepackages([sys.base_prefix, sys.base_exec_prefix]))
    mounted = [path for path in sys.path if path in given and is_live_venv(path)]
    sys.path[:] = [path for path in sys.path if path not in mounted] + mounted


def is_live_venv(folder: str) -> bool:
    """The image's own folder and a `dir:` snapshot have the same shape."""
    *top, lib, python, name = ["", "", *folder.split("/")]
    is_snapshot = top[-2:-1] == ["snapshots"] and os.path.exists(f"{folder}/../../../../../cswbuild-dir")
    is_ours = is_snapshot or top[3:] == ["opt", "cswbuild"]
    return lib in ("lib", "lib64") and python.startswith("python3") and name == "site-packages" and not is_ours


def take_out(base_path: "list[str]") -> "list[str]":
    """Removes the folders of the base's own PYTHONPATH, but for the standard library's and the image's venv's."""
    stdlib = os.path.dirname(os.__file__)
    given = set(base_path) - {stdlib, f"{stdlib}/lib-dynload"}
    taken = [path for path in sys.path if path in given and path.split("/")[1:3] != ["opt", "cswbuild"]]
    sys.path[:] = [path for path in sys.path if path not in taken]
    return taken


def put_last(base_path: "list[str]") -> None:
    sys.path.extend(take_out(base_path))
    put_mounted_venvs_last()


def put_first(folders: "list[str]", base_path: "list[str]") -> None:
    """Adds site folders behind the standard library, and ahead of the base's PYTHONPATH and this Python's own."""
    own = [*site.getsitepackages([sys.base_prefix, sys.base_exec_prefix]), site.USER_SITE]
    taken = take_out(base_path)
    new = [folder for folder in folders if folder not in sys.path]
    start = next((i for i, folder in enumerate(sys.path) if folder in own), len(sys.path))
    behind = taken + sys.path[start:]
    del sys.path[start:]
    for folder in new:
        site.addsitedir(folder)
    sys.path += [folder for folder in behind if folder not in sys.path]
    ours = iter(sorted((folder for folder in sys.path if folder in folders), key=folders.index))
    sys.path[:] = [next(ours) if folder in folders else folder for folder in sys.path]
    put_mounted_venvs_last()
