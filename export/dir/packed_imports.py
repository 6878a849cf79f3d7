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

# preloaded_files.py stands in front of this file.
PreloadedFiles: "Any" = globals()["PreloadedFiles"]
for_each_at_once: "Callable[[Callable[[Any], None], list[Any]], None]" = globals()["for_each_at_once"]

INDEX_HEADING = b"cswbuild-index 1\n"
READ_AHEAD_HEADING = "cswbuild-read-ahead 1"
CHECKSUM_DIGITS = 8
MOST_OPEN_PACKS = min(64, os.sysconf("SC_OPEN_MAX") // 16)
MOST_LINKS = 4
READ_AHEAD_STEP = 128 << 10  # Linux reads no more than this for one piece of advice, unless a mount says so.
MOST_READ_AHEAD = 4 << 20  # Of a folder with more bytecode, most modules are probably never imported.
FOLDER_STAT = os.stat_result((0o040555, *[0] * 9))


def checksum_of(data: bytes) -> bytes:
    return b"%08x" % crc32(data)


def advise(descriptor: int, start: int, end: int) -> None:
    """The kernel sends these reads all at once, and nothing waits for them."""
    for offset in range(start, end, READ_AHEAD_STEP):
        os.posix_fadvise(descriptor, offset, min(READ_AHEAD_STEP, end - offset), os.POSIX_FADV_WILLNEED)


def read_index(tree: str) -> "dict[bytes, bytes]":
    """Each folder's listing, unparsed. It is empty if the index is missing, damaged or of another version."""
    try:
        with open(f"{tree}/cswbuild-packs/index", "rb", buffering=0) as file:
            start, body = file.read(len(INDEX_HEADING) + CHECKSUM_DIGITS), file.read()
    except OSError:
        return {}
    fields = body.split(b"\0\0") if start == INDEX_HEADING + checksum_of(body) else []
    return dict(zip(fields[::2], fields[1::2]))


def as_text(path: object) -> str:
    """Empty for what is neither text nor a path object that gives text."""
    text = os.fspath(path) if isinstance(path, os.PathLike) else path
    return text if isinstance(text, str) else ""


def is_packed(kind: str) -> bool:
    return kind.startswith("f") and kind != "f"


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

    def real_file(self, path: object) -> str:
        """The path without links. Empty unless an index has it as a file that is in no pack."""
        folder, name, kind = self.find(path) or (None, "", "")
        return f"{folder.tree}{folder.inner}/{name}" if folder and kind == "f" else ""

    def names_in(self, path: object) -> "list[str] | None":
        path = as_text(path)
        folder = self.folder_at(path) if self.kind_of(path) == "d" else None
        return list(folder.kinds) if folder else None

    def open_pack(self, folder: IndexedFolder) -> int:
        """The pack that has a `__pycache__`. The first call for a folder asks for all its bytecode at once."""
        start, end, name = folder.place_in_pack.split()
        if name not in self.packs and len(self.packs) < MOST_OPEN_PACKS:
            self.packs[name] = os.open(f"{folder.tree}/cswbuild-packs/{name}", os.O_RDONLY)
        if not folder.was_read and int(end) - int(start) <= MOST_READ_AHEAD:
            folder.was_read = True
            advise(self.packs[name], int(start), int(end))
        return self.packs[name]

    def bytecode_at(self, path: object) -> "bytes | None":
        folder, _, kind = self.find(path) or (None, "", "")
        if folder is None or not is_packed(kind):
            return None
        offset, size = map(int, kind[1:].split())
        try:
            member = os.pread(self.open_pack(folder), size, offset)
        except (OSError, KeyError):
            return None
        # The checksum is also wrong if the program has closed the descriptor, and another file has got its number.
        bytecode = member[CHECKSUM_DIGITS:]
        return bytecode if member[:CHECKSUM_DIGITS] == checksum_of(bytecode) else None


class ReadAhead:
    """As a package is first imported, asks for the bytecode, pages of libraries and files that its rows name."""

    def __init__(self, index: SnapshotIndex) -> None:
        self.index = index
        self.preloaded = PreloadedFiles(index.names_in)
        # The parent of a `spawn` child has read them already.
        self.rows: dict[str, list[list[str]]] | None = {} if "--multiprocessing-fork" in sys.argv else None

    def read_rows(self) -> "dict[str, list[list[str]]]":
        try:
            with open(f"{os.path.dirname(self.index.parts)}/read-ahead", "rb", buffering=0) as file:
                heading, *lines = os.fsdecode(file.read()).split("\n")
        except OSError:
            return {}
        rows: dict[str, list[list[str]]] = {}
        for line in lines if heading == READ_AHEAD_HEADING else []:
            package, *row = line.split(" ", 3)
            if len(row) == 3:
                rows.setdefault(package, []).append(row)
        return rows

    def advise_of_library(self, row: "list[str]") -> None:
        """A row for a file of another size is from another venv."""
        size, ranges, inner = row
        with open(self.index.real_file(f"{self.index.root}/{inner}"), "rb", buffering=0) as file:
            for span in ranges.split(",") if os.fstat(file.fileno()).st_size == int(size) else []:
                start, end = map(int, span.split("-"))
                advise(file.fileno(), start, min(end, int(size)))

    def advise_of_bytecode(self, inner: str) -> None:
        try:
            if cache := self.index.folder_at(f"{self.index.root}/{inner}"):
                self.index.open_pack(cache)
        except (OSError, KeyError, ValueError):
            return

    def on_import(self, module: str) -> None:
        if self.rows is None:
            self.rows = self.read_rows()
        self.preloaded.step_back_if_done()
        package, libraries = module.partition(".")[0], []
        files: list[str] = []
        for size, parts, inner in self.rows.pop(package, []):
            if size == "files":
                files += [f"{self.index.root}/{inner}/{name}" for name in parts.split("/")]
            elif parts == "all":
                self.advise_of_bytecode(inner)
            else:
                libraries.append([size, parts, inner])
        for_each_at_once(self.advise_of_library, libraries)
        if files:
            self.preloaded.preload(package, {path: self.index.real_file(path) for path in files})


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
        names = self.index.names_in(path)
        return self.system.listdir(path) if names is None else names


def replace_function(replacement: "Callable[..., object]", *owners: object) -> None:
    """It takes the place and the name of the original, so that it is pickled and inspected as that was."""
    original = getattr(owners[0], replacement.__name__)
    if original is replacement:  # Another thread was quicker.
        return
    for attribute in ("__module__", "__qualname__", "__doc__"):
        setattr(replacement, attribute, getattr(original, attribute, ""))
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


def answer_loaders(importlib: "Any", index: SnapshotIndex, on_load: "Callable[[str, str, str], None]") -> None:
    """`on_load` gets the name, the path and the real path of each module that is about to be loaded from a pack."""
    loader = importlib.SourceFileLoader
    stats_on_disk, data_on_disk, get_code = loader.path_stats, loader.get_data, loader.get_code.__code__

    def path_stats(self: object, path: str) -> object:
        """`get_code` asks for a source's date before it knows that the bytecode is valid for any."""
        real_path = index.real_file(path) if sys._getframe(1).f_code is get_code else ""
        cached = real_path and index.find(importlib.cache_from_source(path))
        if not cached or not is_packed(cached[2]):
            return stats_on_disk(self, path)
        on_load(str(getattr(self, "name", "")), path, real_path)
        return {"mtime": 0, "size": 0}

    def get_data(self: object, path: str) -> object:
        data = index.bytecode_at(path)
        if data is None:
            return data_on_disk(self, path)
        sys.audit("open", path, "r", os.O_RDONLY | os.O_CLOEXEC)
        return data

    replace_function(path_stats, loader)
    replace_function(get_data, loader)


def shorten_extension_paths(importlib: "Any", index: SnapshotIndex) -> None:
    """The dynamic loader looks for each library in many folders, which it names after the extension's own.

    Given that without its links, it comes to the same files with fewer requests.
    """
    create_at_path = importlib.ExtensionFileLoader.create_module

    def create_module(self: object, spec: "Any") -> object:
        path, real_path = spec.origin, index.real_file(spec.origin)
        folder = index.folder_at(os.path.dirname(path)) if real_path else None
        if not folder or folder.kinds[os.path.basename(path)] != "f":  # A link's own folder is the one to search.
            return create_at_path(self, spec)
        spec.origin = real_path
        try:
            module = create_at_path(self, spec)
        finally:
            spec.origin = path
        if getattr(module, "__dict__", {}).get("__file__") == real_path:
            module.__file__ = path
        return module

    replace_function(create_module, importlib.ExtensionFileLoader)


def answer_walks(index: SnapshotIndex) -> None:
    """A package that walks its own folders asks these of each name. What the index lacks is left to the files."""
    is_folder_on_disk, is_file_on_disk = os.path.isdir, os.path.isfile

    def isdir(s: "Any") -> bool:
        kind = index.kind_of(as_text(s))
        return kind == "d" if kind else is_folder_on_disk(s)

    def isfile(path: "Any") -> bool:
        kind = index.kind_of(as_text(path))
        return kind == "f" if kind else is_file_on_disk(path)

    replace_function(isdir, os.path, genericpath)
    replace_function(isfile, os.path, genericpath)


def answer_inspect(sources: "dict[str, str]") -> None:
    """To find a frame's module, as torch has it do, `inspect` asks both of these about the file of every module."""
    exists_on_disk, real_path_on_disk = os.path.exists, os.path.realpath

    def exists(path: "Any") -> bool:
        return (type(path) is str and path in sources) or exists_on_disk(path)

    def realpath(filename: "Any", *more: "Any", **options: "Any") -> object:
        return (type(filename) is str and sources.get(filename)) or real_path_on_disk(filename, *more, **options)

    replace_function(exists, os.path, genericpath)
    replace_function(realpath, os.path)


def answer_linecache(sources: "dict[str, str]") -> None:
    """For each frame that it describes, `inspect` has `linecache` look whether the source has changed."""
    linecache = sys.modules.get("linecache")  # To import it here would slow every start.
    check_on_disk: Any = getattr(linecache, "checkcache", None)
    if check_on_disk is None or hasattr(check_on_disk, "__wrapped__"):
        return

    def checkcache(filename: "Any" = None) -> None:
        if filename not in sources:
            check_on_disk(filename)

    replace_function(checkcache, linecache)


def answer_metadata(importlib: "Any", index: SnapshotIndex) -> None:
    """To list entry points, `importlib.metadata` tries to read a file of every package, which most do not have."""
    find_on_disk = getattr(importlib.PathFinder, "find_distributions", None)
    if find_on_disk is None:  # The backport has taken its place.
        return

    def read_text(self: "Any", filename: str) -> object:
        is_absent = index.kind_of(f"{getattr(self, '_path', '')}/{filename}") == ""
        return None if is_absent else vars(read_text)["__wrapped__"](self, filename)

    def find_distributions(*arguments: object, **options: object) -> object:
        found = find_on_disk(*arguments, **options)  # This imports the module.
        distribution: Any = getattr(sys.modules.get("importlib.metadata"), "PathDistribution", None)
        if distribution and not vars(read_text):
            replace_function(read_text, distribution)
        return found

    importlib.PathFinder.find_distributions = staticmethod(find_distributions)


def import_from_packs(root: str) -> None:
    importlib, index = sys.modules.get("_frozen_importlib_external"), SnapshotIndex(root)
    is_known = all(hasattr(importlib, name) for name in ("_os", "_path_isfile", "SourceFileLoader", "PathFinder"))
    if not is_known or not index.folder_at(root) or os.path.islink(index.parts):
        return
    read_ahead = ReadAhead(index)
    sources: dict[str, str] = {}  # The real path of each module that has come from a pack.

    def on_load(name: str, path: str, real_path: str) -> None:
        sources[path] = real_path
        read_ahead.on_import(name)
        answer_linecache(sources)

    answer_finders(importlib, index)
    answer_loaders(importlib, index, on_load)
    shorten_extension_paths(importlib, index)
    answer_walks(index)
    answer_inspect(sources)
    answer_metadata(importlib, index)
