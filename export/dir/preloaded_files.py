# Some packages list and open hundreds of their own files as they are imported. transformers reads 1,400, one at a time.
# The files that a rehearsal saw such a package read are fetched many at once, and handed to it from memory.

# `open` takes arguments of many types.
# ruff: noqa: ANN401

import _thread
import builtins
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

READING_THREADS = 16
LARGEST_PRELOADED = 1 << 20


def for_each_at_once(task: "Callable[[Any], None]", items: "list[Any]") -> None:
    """For work that may fail or be left undone. Its threads have finished when it returns, so `fork` stays safe."""
    waiting, locks = iter(items), []

    def work(done: "Any" = None) -> None:
        for item in waiting:
            try:
                task(item)
            except Exception:  # The program will meet the fault itself, if it matters.
                continue
        if done:
            done.release()

    for _ in range(min(READING_THREADS, len(items)) - 1):
        (lock := _thread.allocate_lock()).acquire()
        try:
            _thread.start_new_thread(work, (lock,))
        except RuntimeError:  # `ulimit -u` allows no more.
            break
        locks.append(lock)
    work()
    for lock in locks:
        lock.acquire()


def file_in_memory(data: bytes) -> int:
    descriptor = os.memfd_create("cswbuild")
    if os.pwrite(descriptor, data, 0) != len(data):
        os.close(descriptor)
        raise OSError
    return descriptor


class PreloadedFiles:
    """Stands for `open` and `os.listdir`, but only while such a package is being imported."""

    def __init__(self, names_in: "Callable[[object], list[str] | None]") -> None:
        self.names_in = names_in
        self.contents: dict[str, bytes] = {}
        self.importing: list[object] = []  # The specs of those packages.
        self.open_on_disk: Any = builtins.open
        self.list_on_disk: Any = os.listdir

    def preload(self, package: str, real_paths: "dict[str, str]") -> None:
        """A program that has replaced one of the two itself keeps it so."""
        if hasattr(os, "memfd_create") and self.swap(self.open_on_disk, self.open, self.list_on_disk, self.listdir):
            self.importing.append(getattr(sys.modules.get(package), "__spec__", None))
            for_each_at_once(lambda paths: self.read(*paths), list(real_paths.items()))

    def read(self, path: str, real_path: str) -> None:
        with self.open_on_disk(real_path, "rb", buffering=0) as file:
            size = os.fstat(file.fileno()).st_size
            if size <= LARGEST_PRELOADED and len(data := file.read(size)) == size:
                self.contents[path] = data

    def swap(self, old_open: "Any", new_open: "Any", old_list: "Any", new_list: "Any") -> bool:
        if builtins.open not in (old_open, new_open) or os.listdir not in (old_list, new_list):
            return False
        builtins.open, os.listdir = new_open, new_list
        return True

    def step_back_if_done(self) -> None:
        if self.importing and not any(getattr(spec, "_initializing", False) for spec in self.importing):
            self.importing, self.contents = [], {}
            self.swap(self.open, self.open_on_disk, self.listdir, self.list_on_disk)

    def open(self, file: "Any", mode: "Any" = "r", *more: "Any", **options: "Any") -> "Any":
        """Either way, the result is one of Python's own files, with its path as its name."""
        self.step_back_if_done()
        is_plain = type(file) is str and mode in ("r", "rt", "rb") and not more and "opener" not in options
        if is_plain and (data := self.contents.pop(file, None)) is not None:
            try:
                return self.open_on_disk(file, mode, **options, opener=lambda *_: file_in_memory(data))
            except OSError:
                pass
        return self.open_on_disk(file, mode, *more, **options)

    def listdir(self, path: "Any" = None) -> "Any":
        self.step_back_if_done()
        names = self.names_in(path) if self.importing else None
        return self.list_on_disk(path) if names is None else names
