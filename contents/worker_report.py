"""Leaves a worker's report in its job's record folder. FORMATS.md has the fields.

It runs while Python starts, and only if the job has named that folder. All work on files is done on a thread, since
the storage may hang. Until the worker has died, that thread imports nothing, so the worker's own imports go as ever.
"""

import _thread
import atexit
import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import TracebackType
    from typing import Callable, Iterable

ENTRY: str = globals()["ENTRY"]  # How the entry of Python's path starts that names the folder.
# The text of support/credentials/variables.py is run before this one.
without_values: "Callable[[str, Iterable[tuple[str, str]]], str]" = globals()["without_values"]
FORMAT = 1
MOST_FILES = 4  # Of each kind. Workers that have the same to say share a file.
PATIENCE = 3.0  # For how many seconds a Python that is ending waits for a report that it has just begun.


def as_json(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{as_json(key)}:{as_json(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(as_json, value)) + "]"
    if isinstance(value, str):
        return '"' + "".join(c if c >= " " and c not in '"\\' else f"\\u{ord(c):04x}" for c in value) + '"'
    return str(value).lower()


def bytes_of(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError:
        return b""


def names_in(folder: str) -> "list[str]":
    try:
        return sorted(os.listdir(folder))
    except OSError:
        return []


def is_under(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder}/")


def system_name() -> str:
    lines = os.fsdecode(bytes_of("/etc/os-release") or bytes_of("/usr/lib/os-release")).splitlines()
    return next((line.partition("=")[2].strip("\"'") for line in lines if line.startswith("PRETTY_NAME=")), "Linux")


def glibc_version() -> str:
    try:
        return (os.confstr("CS_GNU_LIBC_VERSION") or "").rpartition(" ")[2]
    except (OSError, ValueError):
        return ""


def defined_versions(descriptor: int) -> "list[str] | None":
    """The symbol versions of a library. Nothing unless it is an ELF file of 64 bits, in little-endian order."""

    def number(data: bytes, start: int, size: int) -> int:
        return int.from_bytes(data[start : start + size], "little")

    header = os.pread(descriptor, 64, 0)
    if not header.startswith(b"\x7fELF\2\1"):
        return None
    table = os.pread(descriptor, 64 * number(header, 60, 2), number(header, 40, 8))
    for start in range(0, len(table), 64):
        if number(table, start + 4, 4) == 0x6FFFFFFD:  # SHT_GNU_verdef.
            strings = number(table, 64 * number(table, start + 40, 4) + 24, 8)
            entries = os.pread(descriptor, number(table, start + 32, 8), number(table, start + 24, 8))
            places, at = [], 0
            for _ in range(number(table, start + 44, 4)):
                places.append(number(entries, at + number(entries, at + 12, 4), 4))
                at += number(entries, at + 16, 4)
            return [os.fsdecode(os.pread(descriptor, 128, strings + place).partition(b"\0")[0]) for place in places]
    return []


def library_paths(first_folders: "list[str]") -> "list[str]":
    """In the loader's order. Of `libz.so.1` and `libz.so.1.3`, only the first is a name that anything asks for."""

    def libraries_in(folder: str) -> "list[str]":
        names = [name for name in names_in(folder) if ".so" in name]
        longer = tuple(f"{name}." for name in names if not name.endswith(".so"))
        return [f"{folder}/{name}" for name in names if not name.startswith(longer)]

    mapped = os.fsdecode(bytes_of("/proc/self/maps")).split()
    beside_libc = {os.path.dirname(word) for word in mapped if "/libc.so" in word or "/libc-" in word}
    cached = [word for word in os.fsdecode(bytes_of("/etc/ld.so.cache")).split("\0") if word.startswith("/")]
    before = [path for folder in first_folders for path in libraries_in(folder)]
    return before + cached + [path for folder in [*sorted(beside_libc), "/usr/lib64"] for path in libraries_in(folder)]


def system_libraries(first_folders: "list[str]") -> "dict[str, list[str]]":
    libraries = {}
    for path in library_paths(first_folders):
        name = os.path.basename(path)
        try:
            if name not in libraries and os.path.isfile(path):
                with open(path, "rb", buffering=0) as file:
                    versions = defined_versions(file.fileno())
                if versions is not None:
                    libraries[name] = versions
        except (OSError, OverflowError, MemoryError):
            continue
    return libraries


def hides(folder: str, name: str, shipped: "list[str]") -> bool:
    """Whether a file or a folder takes the place of a module in the `shipped` folders, or of one in their package."""
    module, path = name.partition(".")[0], f"{folder}/{name}"
    if name.endswith((".py", ".so")) or os.path.exists(f"{path}/__init__.py"):
        return any(other.partition(".")[0] == module for at in shipped for other in names_in(at))
    portions = [f"{at}/{name}" for at in shipped if os.path.isdir(f"{at}/{name}")]  # Of a namespace package.
    is_merged = bool(portions) and not any(os.path.exists(f"{at}/__init__.py") for at in portions)
    return is_merged and any(hides(path, inner, portions) for inner in names_in(path))


def hidden_modules(root: str, path: "list[str]") -> "list[str]":
    """The top-level modules under `root` that Python will take from a folder of PYTHONPATH instead."""
    stdlib = os.path.dirname(os.__file__)
    ahead = [
        at for at in path[: path.index(stdlib) if stdlib in path else 0] if not is_under(at, root) and os.path.isdir(at)
    ]
    sites = [folder for folder in path if is_under(folder, root)] if ahead else []
    path_files = [f"{site}/{name}" for site in sites for name in names_in(site) if name.endswith(".pth")]
    editables = [line for file in path_files for line in os.fsdecode(bytes_of(file)).splitlines() if line[:1] == "/"]
    names = {name.partition(".")[0] for folder in sites + editables for name in names_in(folder)}
    names = set(filter(str.isidentifier, names)) - {"sitecustomize", "usercustomize", "__init__"}
    alike = [(folder, name) for folder in ahead for name in names_in(folder) if name.partition(".")[0] in names]
    return sorted({name.partition(".")[0] for folder, name in alike if hides(folder, name, sites + editables)})


def without_credentials(message: str) -> str:
    """Hides whatever might be one. To hide too much costs little here, since the worker's own log has it all."""
    import re

    def unless_legible(found: "re.Match[str]") -> str:
        word = found[0]
        if word.startswith("_Z") or (word.startswith("/") and word.split("/")[1] in names_in("/")):
            return word  # A symbol of C++, or a path.
        parts = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", word)
        is_random = len("".join(parts)) < 3.5 * len(parts) and not re.fullmatch("[a-z_/-]*|[A-Z_]*", word)
        return "****" if is_random else word

    names = r"pass(?:word|wd|phrase)|secret|token|(?:api|[_-])key|credentials?|authorization|cookie"
    issuers = r"hf_|gh[pousr]_|github_pat_|glpat-|sk-|xox.-|pypi-|AKIA|ASIA|AIza|eyJ"
    for pattern, replacement in [
        (r"(?s)-----BEGIN.*", "****"),
        (r"(?<=://)\S*@", "****@"),
        (r"(://[^/?\s]*[/?])[^\s'\"]+", r"\1****"),
        (r"(?i)\b((?:bearer|basic) )\S+", r"\1****"),
        (rf"""(?i)((?:{names})['"]?(?: *[:=] *| (?=['"])))(?:"[^"]*"|'[^']*'|\S+)""", r"\1****"),
        (rf"\b(?:{issuers})[\w-]*[A-Za-z0-9]{{16}}[\w.+/=-]*", "****"),
    ]:
        message = re.sub(pattern, replacement, message)
    return re.sub(r"/[\w+/=.-]{19,}|[\w+/=-]{20,}", unless_legible, message)


def traceback_of(error: BaseException, variables: "list[tuple[str, str]]") -> str:
    """A line of source is left out if it has a string or a comment, since either could hold a credential."""
    import traceback

    text = ""
    for piece in traceback.format_exception(type(error), error, error.__traceback__):
        piece = without_values(piece, variables)
        if piece.startswith('  File "'):
            place, _, source = piece.partition("\n")
            text += place + "\n" + ("" if set(source) & set("\"'#") else source)
        else:
            text += without_credentials(piece[:4000]).rstrip("\n") + "\n"
    return text[-12000:]


def leave(folder: str, stem: str, report: "dict[str, object]") -> None:
    """Takes the first name that is free, unless another worker has written the same, or is writing it."""
    content = (as_json(report) + "\n").encode("utf-8", "replace")
    for number in range(MOST_FILES):
        path = f"{folder}/{stem}-{number}.json"
        try:
            with open(path, "xb") as file:
                file.write(content)
            return
        except FileExistsError:
            if content.startswith(bytes_of(path)):
                return


def in_background(work: "Callable[[], None]") -> "Callable[[], object]":
    """Returns a function that can be called once to wait for the work, but not beyond `PATIENCE` from now."""
    busy, deadline = _thread.allocate_lock(), time.monotonic() + PATIENCE

    def run() -> None:
        try:
            work()
        except BaseException:  # A report is worth no word in the worker's log.
            return
        finally:
            busy.release()

    busy.acquire()
    try:
        _thread.start_new_thread(run, ())
    except RuntimeError:  # There are no threads to be had.
        busy.release()
    return lambda: busy.acquire(timeout=max(0.0, deadline - time.monotonic()))


class Reporter:
    """Notes how Python was started before the worker's code can change that."""

    def __init__(self, folder: str, root: str, ran: "dict[str, object]") -> None:
        self.folder, self.root, self.ran = folder, root, ran
        self.path, self.variables, self.process = list(sys.path), dict(os.environ), os.getpid()
        self.has_failed = False
        self.wait_for_report = in_background(lambda: leave(folder, "worker", self.describe()))
        self.print_exception, sys.excepthook = sys.excepthook, self.on_exception
        atexit.register(self.on_exit)

    def describe(self) -> "dict[str, object]":
        folders = self.variables.get("LD_LIBRARY_PATH", "").split(":")
        folders = [at for at in folders if at and not is_under(at, self.root) and "/.cswbuild-libraries/" not in at]
        return {
            "format": FORMAT,
            **self.ran,
            "os": system_name(),
            "machine": os.uname().machine,
            "glibc": glibc_version(),
            "python": ".".join(map(str, sys.version_info[:3])),
            "home": self.variables.get("HOME") or os.path.expanduser("~"),
            "hidden": hidden_modules(self.root, self.path),
            "libraries": system_libraries(folders),
        }

    def report_failure(self, error: "BaseException | None") -> None:
        if isinstance(error, Exception) and not self.has_failed and os.getpid() == self.process:
            self.has_failed = True
            variables = [*self.variables.items(), *os.environ.items()]

            def write() -> None:
                leave(self.folder, "worker-failed", {**self.describe(), "exception": traceback_of(error, variables)})

            in_background(write)()

    def on_exception(self, kind: "type[BaseException]", error: BaseException, frames: "TracebackType | None") -> None:
        self.print_exception(kind, error, frames)
        self.report_failure(error)

    def on_exit(self) -> None:
        self.report_failure(getattr(sys, "last_value", None))  # The worker's code may have replaced the hook.
        if os.getpid() == self.process:
            self.wait_for_report()


def take_folder() -> str:
    """Takes the entry off the path, and out of PYTHONPATH, so that the worker's children do not report."""
    entry = next(path for path in sys.path if path.startswith(ENTRY))
    sys.path[:] = [path for path in sys.path if not path.startswith(ENTRY)]
    others = [path for path in os.environ.pop("PYTHONPATH", "").split(":") if not path.startswith(ENTRY)]
    if any(others):
        os.environ["PYTHONPATH"] = ":".join(others)
    first, *escaped = os.fsencode(entry[len(ENTRY) - 1 :]).split(b"%")
    return os.fsdecode(first + b"".join(bytes([int(part[:2], 16)]) + part[2:] for part in escaped))


def start(root: str, ran: "dict[str, object]") -> None:
    try:
        Reporter(take_folder(), root, ran)
    except Exception:  # The worker runs as well without.
        return


def report_image(root: str, variable: str) -> None:
    """A snapshot that is run on this image reports for itself."""
    if not any(path.endswith("/cswbuild-startup") and os.path.isdir(path) for path in sys.path):
        start(root, {"image": os.environ.get(variable, "")})


def report_snapshot(root: str, has_own_python: bool) -> None:
    start(root, {"snapshot": root, "has_own_python": has_own_python})
