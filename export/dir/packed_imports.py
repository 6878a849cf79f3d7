# Answers the import system's questions about a snapshot from the indexes and packs that packs.h explains.
#
# It adds no finder and no loader. Python's own, and those of any import hook, do all that they do in a venv, and only
# the few functions by which they reach files are replaced. Whatever an index or a pack cannot answer goes to the files.

# The import system has no types for its private names.
# ruff: noqa: ANN401

import genericpath
import os
import sys
from binascii import crc32

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

INDEX_HEADING = b"cswbuild-index 1\n"
READ_AHEAD_HEADING = "cswbuild-read-ahead 1"
CHECKSUM_DIGITS = 8
MOST_OPEN_PACKS = 64
MOST_LINKS = 4
READ_AHEAD_STEP = 128 << 10  # Linux reads no more than this for one piece of advice, unless a mount says so.
MOST_READ_AHEAD = 2 << 20  # Of a folder with more bytecode, most modules are probably never imported.
FOLDER_STAT = os.stat_result((0o040555, *[0] * 9))


def verified(data: bytes) -> "bytes | None":
    """What follows the checksum, if that is right."""
    body = data[CHECKSUM_DIGITS:]
    return body if data[:CHECKSUM_DIGITS] == b"%08x" % crc32(body) else None


def advise(descriptor: int, start: int, end: int) -> None:
    """The kernel sends these reads all at once, and nothing waits for them."""
    for offset in range(start, end, READ_AHEAD_STEP):
        os.posix_fadvise(descriptor, offset, min(READ_AHEAD_STEP, end - offset), os.POSIX_FADV_WILLNEED)


def read_index(tree: str) -> "dict[bytes, bytes]":
    """Each folder's listing, unparsed. It is empty if the index is missing, damaged or of another version."""
    try:
        with open(f"{tree}/cswbuild-packs/index", "rb", buffering=0) as file:
            data = file.read()
    except OSError:
        return {}
    body = verified(data[len(INDEX_HEADING) :]) if data.startswith(INDEX_HEADING) else None
    fields = body.split(b"\0\0") if body else []
    return dict(zip(fields[::2], fields[1::2]))


class IndexedFolder:
    def __init__(self, tree: str, inner: str, listing: bytes) -> None:
        self.tree, self.inner = tree, inner
        fields = os.fsdecode(listing).split("\0")
        self.kinds = dict(zip(fields[::2], fields[1::2]))
        self.place_in_pack = self.kinds.pop("/", "")
        self.was_read = False


class SnapshotIndex:
    """It takes no lock, so it is safe in any thread and after `fork`. At worst, two threads both work an answer out."""

    def __init__(self, root: str) -> None:
        output = os.path.dirname(os.path.dirname(root))
        self.root, self.parts = root, f"{output}/parts"
        self.prefixes = (f"{root}/", f"{self.parts}/")
        self.trees: dict[str, dict[bytes, bytes]] = {}
        self.folders: dict[str, IndexedFolder | None] = {}
        self.packs: dict[str, int] = {}  # They stay open, since each `open` is a request.

    def folder_in(self, tree: str, inner: str) -> "IndexedFolder | None":
        if tree not in self.trees:
            self.trees[tree] = {} if os.path.islink(tree) else read_index(tree)
        listing = self.trees[tree].get(os.fsencode(inner))
        return None if listing is None else IndexedFolder(tree, inner, listing)

    def folder_at(self, path: str, links: int = 0) -> "IndexedFolder | None":
        if path not in self.folders:
            if path == self.root or path.rpartition("/")[0] == self.parts:
                self.folders[path] = self.folder_in(path, "")
            elif (found := self.find(path, links)) and found[2] == "d":
                holder, name, _ = found
                self.folders[path] = self.folder_in(holder.tree, f"{holder.inner}/{name}")
            else:
                return None
        return self.folders[path]

    def find(self, path: object, links: int = 0) -> "tuple[IndexedFolder, str, str] | None":
        """The folder that really holds a path, its name there, and its kind, which is empty if there is no such file.

        Nothing if no index can tell. `links` is how many have been followed on the way here.
        """
        if not isinstance(path, str) or not path.startswith(self.prefixes):
            return None
        parent, _, name = path.rpartition("/")
        folder = self.folder_at(parent, links) if name not in ("", ".", "..") and name.isascii() else None
        if folder is None or (not folder.inner and name not in folder.kinds):
            return None
        kind = folder.kinds.get(name, "")
        if not kind.startswith("l"):
            return folder, name, kind
        if links == MOST_LINKS or os.path.normpath(kind[1:]) != kind[1:]:  # Only the kernel knows what `link/..` is.
            return None
        return self.find(os.path.normpath(os.path.join(folder.tree + folder.inner, kind[1:])), links + 1)

    def kind_of(self, path: object) -> "str | None":
        found = self.find(path)
        return found and found[2][:1]

    def bytecode_at(self, path: object) -> "bytes | None":
        folder, _, kind = self.find(path) or (None, "", "")
        if folder is None or len(kind) < 2:
            return None
        start, end, name = folder.place_in_pack.split()
        try:
            if name not in self.packs and len(self.packs) < MOST_OPEN_PACKS:
                self.packs[name] = os.open(f"{folder.tree}/cswbuild-packs/{name}", os.O_RDONLY)
            if not folder.was_read and int(end) - int(start) <= MOST_READ_AHEAD:
                folder.was_read = True
                advise(self.packs[name], int(start), int(end))
            offset, size = map(int, kind[1:].split())
            # If the program has closed the descriptor and another file has got its number, the checksum is wrong.
            return verified(os.pread(self.packs[name], size, offset))
        except (OSError, KeyError):
            return None


class ReadAhead:
    """As a package is first imported, asks for the pages of its libraries that read_ahead.h explains."""

    def __init__(self, index: SnapshotIndex) -> None:
        self.index = index
        # The parent of a `spawn` child has read them already.
        self.rows: dict[str, list[str]] | None = {} if "--multiprocessing-fork" in sys.argv else None

    def read_rows(self) -> "dict[str, list[str]]":
        try:
            with open(f"{os.path.dirname(self.index.parts)}/read-ahead", "rb", buffering=0) as file:
                heading, *lines = os.fsdecode(file.read()).split("\n")
        except OSError:
            return {}
        rows: dict[str, list[str]] = {}
        for line in lines if heading == READ_AHEAD_HEADING else []:
            package, _, row = line.partition(" ")
            rows.setdefault(package, []).append(row)
        return rows

    def read_library(self, row: str) -> None:
        """A row for a file of another size is from another venv."""
        size, ranges, inner = row.split(" ", 2)
        folder, name, kind = self.index.find(f"{self.index.root}/{inner}") or (None, "", "")
        if folder and kind == "f":
            with open(f"{folder.tree}{folder.inner}/{name}", "rb", buffering=0) as file:
                for span in ranges.split(",") if os.fstat(file.fileno()).st_size == int(size) else []:
                    start, end = map(int, span.split("-"))
                    advise(file.fileno(), start, min(end, int(size)))

    def on_import(self, module: str) -> None:
        if self.rows is None:
            self.rows = self.read_rows()
        for row in self.rows.pop(module.partition(".")[0], []):
            try:
                self.read_library(row)
            except (OSError, ValueError):
                continue


class IndexedSystem:
    """Stands for the module `posix` in the import system."""

    def __init__(self, system: "Any", index: SnapshotIndex) -> None:
        self.system, self.index = system, index

    def __getattr__(self, name: str) -> object:
        return getattr(self.system, name)

    def stat(self, path: str) -> object:
        """A finder asks this of its folder only to learn whether that has changed."""
        return FOLDER_STAT if self.index.kind_of(path) == "d" else self.system.stat(path)

    def listdir(self, path: str) -> object:
        folder = self.index.folder_at(path) if self.index.kind_of(path) == "d" else None
        return list(folder.kinds) if folder else self.system.listdir(path)


def replace_function(replacement: "Callable[..., object]", *owners: object) -> None:
    """It takes the place and the name of the original, so that it is pickled and inspected as that was."""
    original = getattr(owners[0], replacement.__name__)
    for attribute in ("__module__", "__qualname__", "__doc__"):
        setattr(replacement, attribute, getattr(original, attribute))
    vars(replacement)["__wrapped__"] = original
    for owner in owners:
        setattr(owner, replacement.__name__, replacement)


def answer_finders(importlib: "Any", index: SnapshotIndex) -> None:
    is_file_on_disk = importlib._path_isfile

    def _path_isfile(path: str) -> object:
        kind = index.kind_of(path)
        return is_file_on_disk(path) if kind is None else kind == "f"

    replace_function(_path_isfile, importlib)
    importlib._os = IndexedSystem(importlib._os, index)


def answer_loaders(importlib: "Any", index: SnapshotIndex, sources: "dict[str, str]") -> None:
    """`sources` gets the real path of each module that is loaded from a pack."""
    loader = importlib.SourceFileLoader
    stats_on_disk, data_on_disk, get_code = loader.path_stats, loader.get_data, loader.get_code.__code__
    read_ahead = ReadAhead(index)

    def path_stats(self: object, path: str) -> object:
        """`get_code` asks for a source's date before it knows that the bytecode is valid for any."""
        source = index.find(path) if sys._getframe(1).f_code is get_code else None
        cached = source and source[2] == "f" and index.find(importlib.cache_from_source(path))
        if not source or not cached or len(cached[2]) < 2:
            return stats_on_disk(self, path)
        sources[path] = f"{source[0].tree}{source[0].inner}/{source[1]}"
        read_ahead.on_import(str(getattr(self, "name", "")))
        return {"mtime": 0, "size": 0}

    def get_data(self: object, path: str) -> object:
        data = index.bytecode_at(path)
        if data is None:
            return data_on_disk(self, path)
        sys.audit("open", path, "r", os.O_RDONLY | os.O_CLOEXEC)
        return data

    replace_function(path_stats, loader)
    replace_function(get_data, loader)


def answer_inspect(sources: "dict[str, str]") -> None:
    """To find a frame's module, as torch has it do, `inspect` asks both of these about the file of every module."""
    exists_on_disk, real_path_on_disk = os.path.exists, os.path.realpath

    def exists(path: "Any") -> bool:
        return (type(path) is str and path in sources) or exists_on_disk(path)

    def realpath(filename: "Any", *more: "Any", **options: "Any") -> object:
        return (type(filename) is str and sources.get(filename)) or real_path_on_disk(filename, *more, **options)

    replace_function(exists, os.path, genericpath)
    replace_function(realpath, os.path)


def import_from_packs(root: str) -> None:
    importlib = sys.modules.get("_frozen_importlib_external")
    if not all(hasattr(importlib, name) for name in ("_os", "_path_isfile", "SourceFileLoader")):
        return
    index = SnapshotIndex(root)
    if index.folder_at(root) and not os.path.islink(index.parts):
        sources: dict[str, str] = {}
        answer_finders(importlib, index)
        answer_loaders(importlib, index, sources)
        answer_inspect(sources)
