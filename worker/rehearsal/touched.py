"""Finds which bytecode, files and pages of libraries a rehearsal has touched, so that workers can read those ahead.

FORMATS.md describes the lines. Standard library only, Python 3.8 and later.
"""

# An audit event's arguments can be of any type.
# ruff: noqa: ANN401

from __future__ import annotations

import contextlib
import functools
import mmap
import os
import sys
from types import ModuleType
from typing import Any, Callable, ContextManager

BLOCK = 64 << 10  # Linux maps a file's pages in runs of this size, so nothing finer can be learnt.
LEAST_PRELOADED = 32  # For fewer files than this, threads would save a worker next to nothing.


def mapped_files() -> list[tuple[int, int, int, str]]:
    """For each mapping of a library: its first and last address, its offset in the file, and the file's path."""
    with open("/proc/self/maps", "rb") as maps:
        rows = [os.fsdecode(line).rstrip("\n").split(None, 5) for line in maps if b".so" in line]
    spans = [(row[0].split("-"), row[2], row[5]) for row in rows]
    return [(int(start, 16), int(end, 16), int(offset, 16), path) for (start, end), offset, path in spans]


def touched_blocks(page_map: int, start: int, end: int, offset: int) -> set[int]:
    """The kernel has eight bytes for each page. Their highest bit says that the process has the page."""
    pages = os.pread(page_map, (end - start) // mmap.PAGESIZE * 8, start // mmap.PAGESIZE * 8)
    places = range(offset, offset + end - start, mmap.PAGESIZE)
    return {place // BLOCK for place, flags in zip(places, memoryview(pages).cast("Q")) if flags >> 63}


def as_ranges(blocks: set[int]) -> str:
    starts = sorted(block for block in blocks if block - 1 not in blocks)
    ends = sorted(block + 1 for block in blocks if block + 1 not in blocks)
    return ",".join(f"{start * BLOCK}-{end * BLOCK}" for start, end in zip(starts, ends))


@functools.lru_cache(None)
def real_prefixes() -> list[str]:
    """A snapshot's parts stand for the prefix too."""
    parts = f"{sys.prefix}/cswbuild-parts"
    tops = [sys.prefix, *(f"{parts}/{name}" for name in (os.listdir(parts) if os.path.isdir(parts) else []))]
    return [f"{top}/" for top in map(os.path.realpath, tops)]


def path_in_prefix(path: str) -> str:
    """Empty for a file that does not ship."""
    return next((path[len(top) :] for top in real_prefixes() if path.startswith(top) and "\n" not in path), "")


def bytecode_rows() -> str:
    """Lazy modules act on any look at an attribute, so this goes past their own classes."""
    modules = [(name, module) for name, module in list(sys.modules.items()) if issubclass(type(module), ModuleType)]
    files = [(name, object.__getattribute__(module, "__dict__").get("__file__")) for name, module in modules]
    folders = {os.path.dirname(file): str(name).partition(".")[0] for name, file in files if isinstance(file, str)}
    rows = [(package, path_in_prefix(os.path.realpath(folder))) for folder, package in folders.items()]
    return "".join(f"{top} 0 all {inner}/__pycache__\n" for top, inner in rows if inner and top.isidentifier())


def package_being_imported(frame: Any) -> str:
    """The innermost top-level one. Empty if there is none, or if this is the import system reading a module."""
    if frame.f_code.co_filename.startswith("<frozen importlib"):
        return ""
    while frame and (frame.f_code.co_name != "<module>" or "." in str(frame.f_globals.get("__name__"))):
        frame = frame.f_back
    name = str(frame.f_globals.get("__name__")) if frame else ""
    return name if name.isidentifier() and name != "__main__" else ""


def file_rows(package: str, paths: set[str]) -> str:
    names: dict[str, list[str]] = {}
    for folder, name in map(os.path.split, sorted(paths)):
        if name.isascii() and name.split() == [name]:
            names.setdefault(folder, []).append(name)
    inner = {folder: path_in_prefix(os.path.realpath(folder)) for folder in names}
    return "".join(f"{package} files {'/'.join(names[folder])} {inner[folder]}\n" for folder in names if inner[folder])


class LoadedLibraries:
    """Notes which top-level package loads each library or file, since a worker reads ahead for each that it imports."""

    def __init__(self, unwatched: Callable[[], ContextManager[object]]) -> None:
        self.unwatched = unwatched
        self.loading = ""  # The package that has last begun to load native code.
        self.packages: dict[str, str] = {}  # By the library's path.
        self.opened: dict[str, set[str]] = {}  # What each package has read while it was being imported.
        sys.addaudithook(self.audit)

    def audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "import" and arguments[1]:
            self.pass_to(arguments[0])
        elif event == "open" and arguments[1] == "r" and type(arguments[0]) is str and arguments[0][-4:] != ".pyc":
            caller = sys._getframe().f_back
            if package := caller and package_being_imported(caller):
                self.opened.setdefault(package, set()).add(arguments[0])
        elif event == "ctypes.dlopen":
            frame: Any = sys._getframe().f_back
            while frame and str(frame.f_globals.get("__name__")).startswith("ctypes"):
                frame = frame.f_back
            self.pass_to(str(frame.f_globals.get("__name__")) if frame else "")

    def pass_to(self, module: str) -> None:
        package = module.partition(".")[0]
        if package != self.loading:
            with self.unwatched(), contextlib.suppress(OSError):
                self.packages = {**{path: self.loading for *_, path in mapped_files()}, **self.packages}
            self.loading = package

    def describe(self) -> str:
        """It lacks the libraries where the kernel does not tell of their pages."""
        self.pass_to("")
        blocks: dict[str, set[int]] = {}
        text = ""
        # The rows are only advice, so nothing that a loader has done to its modules may fail the rehearsal here.
        with self.unwatched(), contextlib.suppress(Exception):
            text = bytecode_rows()
            text += "".join(file_rows(*each) for each in self.opened.items() if len(each[1]) >= LEAST_PRELOADED)
        with self.unwatched(), contextlib.suppress(OSError), open("/proc/self/pagemap", "rb") as page_map:
            for start, end, offset, path in mapped_files():
                blocks.setdefault(path, set()).update(touched_blocks(page_map.fileno(), start, end, offset))
            for path, touched in blocks.items():
                package, inner = self.packages.get(path, ""), path_in_prefix(path)
                if touched and inner and package.isidentifier() and os.path.isfile(path):
                    text += f"{package} {os.path.getsize(path)} {as_ranges(touched)} {inner}\n"
        return text
