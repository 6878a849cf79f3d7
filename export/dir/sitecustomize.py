# Makes the Python that finds this on its PYTHONPATH run the snapshot, as an image's Python runs the image's prefix.
# The functions of contents/site_hook.py, contents/home_hook.py and packed_imports.py stand in front of it.

import os
import site
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Callable

private_folder: "Callable[[], str]" = globals()["private_folder"]
settle_in: "Callable[[str, str], None]" = globals()["settle_in"]
put_mounted_venvs_last: "Callable[[], None]" = globals()["put_mounted_venvs_last"]
import_from_packs: "Callable[[str], None]" = globals()["import_from_packs"]

THIS_FILE = os.path.realpath(__file__)  # A link such as `current` may lead to another snapshot tomorrow.
ROOT = os.path.dirname(os.path.dirname(THIS_FILE))
ADDED = os.path.join(ROOT, "added")
LIBRARIES = os.path.join(ADDED, "libraries")
IMAGE_PREFIX = os.path.join("/opt", "cswbuild")

# The loader, the C library and Python read these only as a process starts.
READ_AT_START = ("GLIBC_", "LANG", "LC_", "LD_", "MALLOC_", "PYTHON")


def is_under(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder}/")


def lacking_libraries(names: "list[str]") -> "list[str]":
    """A worker's own copy of a library comes first, since its Python and its C library were built to go with that."""
    folders = [*os.environ.get("LD_LIBRARY_PATH", "").split(":"), "/usr/lib64"]
    try:
        with open("/proc/self/maps") as maps:
            folders += {os.path.dirname(line.split()[-1]) for line in maps if "/libc.so" in line or "/libc-" in line}
        with open("/etc/ld.so.cache", "rb") as cache:
            cached = cache.read()
    except OSError:
        cached = b""
    return [
        name
        for name in names
        if os.fsencode(f"/{name}\0") not in cached and not any(os.path.exists(f"{at}/{name}") for at in folders if at)
    ]


def folder_of_libraries() -> str:
    """A folder with just the snapshot's libraries that this machine lacks. It is empty text if there are none."""
    names = sorted(os.listdir(LIBRARIES)) if os.path.isdir(LIBRARIES) else []
    lacking = lacking_libraries(names) if names else []
    if not lacking or lacking == names:
        return LIBRARIES if lacking else ""
    try:
        folder = os.path.join(private_folder(), ".cswbuild-libraries", os.path.basename(ROOT))
        os.makedirs(folder, exist_ok=True)
        for name in lacking:
            try:
                os.symlink(os.path.join(LIBRARIES, name), os.path.join(folder, name))
            except FileExistsError:
                continue
    except OSError:
        return LIBRARIES
    return folder


def set_variables(variables: "dict[str, str]") -> bool:
    """Returns whether one has changed that is read only at the start."""
    wanted = {name: value.replace(IMAGE_PREFIX, ROOT) for name, value in variables.items() if name != "PYTHONHOME"}

    def extend(name: str, first: str = "", last: str = "") -> None:
        wanted[name] = ":".join(filter(None, [first, wanted.get(name, os.environ.get(name)), last]))

    if "PYTHONPATH" in wanted:
        extend("PYTHONPATH", first=os.environ.get("PYTHONPATH", ""))
    if libraries := folder_of_libraries():
        extend("LD_LIBRARY_PATH", last=libraries)
    wanted.setdefault("PATH", os.pathsep.join(os.get_exec_path()))
    extend("PATH", first=os.path.join(ROOT, "bin"))
    changed = [name for name, value in wanted.items() if os.environ.get(name) != value]
    os.environ.update(wanted, _CSWBUILD_SNAPSHOT=ROOT, _CSWBUILD_PYTHON=sys.executable)
    return any(name.startswith(READ_AT_START) for name in changed)


def start_again(python: str) -> None:
    """Nothing of the worker's program has run yet. A program that only embeds Python is left alone."""
    if os.path.realpath("/proc/self/exe") == os.path.realpath(sys.executable):
        with open("/proc/self/cmdline", "rb") as command:
            os.execv(python, [os.fsencode(python), *command.read().split(b"\0")[1:-1]])


def order_paths(site_folders: "list[str]") -> "list[str]":
    """As in a venv, the packages follow the standard library. Returns the worker's own folders, which follow them."""
    parts = os.path.join(os.path.dirname(os.path.dirname(ROOT)), "parts")
    others = [path for path in sys.path if not is_under(path, ROOT) and not is_under(os.path.realpath(path), ROOT)]
    end = max((i + 1 for i, path in enumerate(others) if path.endswith("/lib-dynload")), default=len(others))
    behind = [path for path in others[end:] if not is_under(path, parts)]
    sys.path[:] = others[:end]
    for folder in site_folders:
        site.addsitedir(folder)
    sys.path += [path for path in behind if path not in sys.path]
    put_mounted_venvs_last()
    return behind


def protect_namespaces(workers: "list[str]") -> None:
    """Python prefers a regular package to a namespace package, even one from a later folder of its path."""
    from importlib import machinery

    ours = [path for path in sys.path if is_under(path, ROOT)]

    class WorkersFinder(machinery.FileFinder):
        def find_spec(self, fullname: str, target: "ModuleType | None" = None) -> "ModuleSpec | None":
            spec = super().find_spec(fullname, target)
            is_regular = spec is not None and spec.loader is not None
            inner = fullname.replace(".", "/")
            return None if is_regular and any(os.path.isdir(f"{folder}/{inner}") for folder in ours) else spec

    def hook(folder: str) -> WorkersFinder:
        if not any(is_under(folder, top) for top in workers) or not os.path.isdir(folder):
            raise ImportError
        return WorkersFinder(
            folder,
            (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
            (machinery.SourceFileLoader, machinery.SOURCE_SUFFIXES),
            (machinery.SourcelessFileLoader, machinery.BYTECODE_SUFFIXES),
        )

    sys.path_hooks.insert(0, hook)
    for folder in workers:
        sys.path_importer_cache.pop(folder, None)


def let_ctypes_find_libraries() -> None:
    """`find_library` knows only the loader's cache, which a snapshot cannot extend."""
    try:
        from ctypes import util
    except ImportError:
        return
    find_on_worker = util.find_library

    def find_library(name: str) -> "str | None":
        shipped = (file for file in sorted(os.listdir(LIBRARIES), key=len) if f"{file}.".startswith(f"lib{name}.so."))
        return next(shipped, None) or find_on_worker(name)

    util.find_library = find_library


def run_hidden_sitecustomize() -> None:
    """This module hides the venv's or the worker's own of the same name."""
    from importlib import machinery

    for folder in sorted(sys.path, key=os.path.dirname(os.__file__).__eq__):  # Debian has one in the standard library.
        hidden = machinery.PathFinder.find_spec(__name__, [folder])
        if hidden and hidden.loader and os.path.realpath(hidden.origin or "") != THIS_FILE:
            from importlib import util

            sys.modules[__name__] = util.module_from_spec(hidden)
            hidden.loader.exec_module(sys.modules[__name__])
            return


def start(site_folders: "list[str]", own_python: str, variables: "dict[str, str]") -> None:
    if sys.prefix == ROOT:  # It has run already, under its other name.
        return
    python = os.path.join(ROOT, own_python) if own_python else sys.executable
    is_right_python = not own_python or os.path.realpath(python) == os.path.realpath(sys.executable)
    if os.environ.get("_CSWBUILD_SNAPSHOT") != ROOT:  # Otherwise a process above this one has done all this.
        settle_in(os.environ.get("HOME", ""), os.path.basename(ROOT))
        if own_python:
            os.environ.pop("PYTHONHOME", None)
        if set_variables(variables) or not is_right_python:
            start_again(python)
    try:  # noqa: SIM105  # To import contextlib would slow every start.
        import_from_packs(ROOT)
    except Exception:  # Whatever this Python does not allow is left to the files.
        pass
    sys.prefix = sys.exec_prefix = ROOT
    if own_python and is_right_python:
        sys.base_prefix = sys.base_exec_prefix = ROOT
    elif not own_python and os.path.exists("/bin/sh"):
        sys.executable = os.path.join(ROOT, "bin", "python")  # It finds the snapshot even if a child has no variables.
    protect_namespaces(order_paths([os.path.join(ROOT, folder) for folder in site_folders]))
    if os.path.isdir(LIBRARIES):
        let_ctypes_find_libraries()
    run_hidden_sitecustomize()
