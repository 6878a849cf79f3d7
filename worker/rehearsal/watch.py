"""Notes what a Python process uses, and refuses it what the image lacks. Standard library only, Python 3.8 and later.

A rehearsal has this file on PYTHONPATH as `sitecustomize`, so that Python's own children are watched too. In
an image it refuses nothing, and only notes what is used. Native code is watched by the interposer.
"""

# An audit event's arguments can be of any type.
# ruff: noqa: ANN401

from __future__ import annotations

import contextlib
import errno
import importlib.machinery
import importlib.util
import json
import os
import re
import shutil
import sys
import threading
import time
from typing import Any, Callable, Iterator

HERE = os.path.dirname(os.path.abspath(__file__))
STDLIB = os.path.dirname(os.__file__)

# A loader may look at each of a million files. Their folder stands for those past this many.
MOST_SOUGHT_IN_A_FOLDER = 100

# They do without the programs that they try, on any Linux.
SELF_SUFFICIENT = tuple(f"{STDLIB}/{name}.py" for name in ("ctypes/util", "platform", "uuid"))

# For each event that changes files, which arguments name them.
CHANGES = {
    **dict.fromkeys(
        ("os.chmod", "os.mkdir", "os.remove", "os.rmdir", "os.truncate", "os.utime", "shutil.rmtree"), (0,)
    ),
    "os.chown": (0,),
    "os.link": (1,),
    "os.rename": (0, 1),
    "os.symlink": (1,),
}

ASKED_FOR = re.compile(r"\tfile=(\S+) \[\d+\];  (needed|dynamically loaded) by (.*) \[")
REPORTED = re.compile(r"\t(calling init: |initialize program: |opening file=)(.*?)( \[\d+\]; direct_opencount=1)?$")


def absolute(path: Any) -> str:
    """Empty for a descriptor."""
    return os.path.abspath(os.fsdecode(path)) if isinstance(path, (str, bytes, os.PathLike)) else ""


def calling_file() -> str:
    """The innermost source that is no plumbing. Empty where the standard library acts for itself."""
    frame: Any = sys._getframe()
    while frame:
        name: str = frame.f_code.co_filename
        if name in SELF_SUFFICIENT:
            return ""
        is_stdlib = name.startswith(STDLIB) and "-packages/" not in name
        if not (is_stdlib or name.startswith(("<", HERE)) or "/cffi/" in name or "/pycparser/" in name):
            return name
        frame = frame.f_back
    return HERE


def is_importing() -> bool:
    """Whether it is the import system that raised the event in hand."""
    frame: Any = sys._getframe()
    while frame and frame.f_code.co_filename.startswith(HERE):
        frame = frame.f_back
    return bool(frame) and frame.f_code.co_filename.startswith("<frozen importlib")


def module_at(path: str) -> tuple[str, str]:
    """The folder on Python's path that holds a module's file, and the top package or module there."""
    roots = [root for root in map(os.path.abspath, sys.path) if path.startswith(root + "/")]
    root = max(roots, key=len, default=os.path.dirname(path))
    return root, os.path.join(root, path[len(root) + 1 :].split("/")[0])


class Watch:
    def __init__(self, folder: str) -> None:
        with open(f"{folder}/watch.json") as file:
            plan = json.load(file)
        self.folder = folder
        self.quiet = tuple(f"{path}/" for path in plan["quiet"])
        self.writes: list[tuple[str, bool]] = plan["writes"]  # The first folder that holds a path decides.
        self.sought: dict[str, int] = {}
        self.is_offline = False  # Whether it has been refused the network since it last slept.
        self.refused: dict[str, str] = plan["refused"]  # From a path or a library's name, to the key of its use.
        self.noted: set[tuple[str, str]] = set()
        self.busy = threading.local()
        self.caller = HERE
        self.performer = 0  # The process that reads the dynamic loader's logs, which all processes write.
        self.read_so_far: dict[str, int] = {}
        self.opened_as: dict[str, str] = {}
        self.handlers: dict[str, Callable[..., None]] = {
            "ctypes.dlopen": lambda name: self.refuse_if_due(name if isinstance(name, str) else ""),
            "import": lambda _, file, *rest: self.on_extension(file or ""),
            "open": self.on_open,
            "os.exec": self.on_start,
            "os.listdir": self.on_listing,
            "os.posix_spawn": self.on_start,
            "os.scandir": self.on_listing,
            "os.system": lambda line: self.on_shell(os.fsdecode(line), None),
            "socket.connect": lambda _, address: self.on_host(address[0] if isinstance(address, tuple) else ""),
            "socket.getaddrinfo": lambda host, *rest: self.on_host(host),
            "socket.gethostbyname": self.on_lookup,
            "sqlite3.connect": self.on_database,
            "subprocess.Popen": lambda program, words, cwd, env: self.on_start(program, words, env, cwd),
        }

    def write(self, kind: str, name: str, path: str) -> None:
        log = os.open(f"{self.folder}/uses", os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        os.write(log, json.dumps({"kind": kind, "name": name, "path": path, "by": self.caller}).encode() + b"\n")
        os.close(log)

    def note(self, kind: str, name: str, path: str) -> None:
        if self.caller and (kind, path or name) not in self.noted:
            self.noted.add((kind, path or name))
            self.write(kind, name, path)

    def refusal_of(self, path: str) -> str:
        while self.refused and path not in self.refused and path.count("/") > 1:
            path = os.path.dirname(path)
        return self.refused.get(path, "")

    def refuse_if_due(self, path: str) -> None:
        if key := self.refusal_of(path):
            self.read_loader_logs()
            self.write("refused", key, path)
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)

    def guard(self, path: str) -> None:
        real = os.path.realpath(path) + "/" if path else ""
        if not next((is_writable for top, is_writable in self.writes if real.startswith(top + "/")), True):
            self.write("written", path, path)
            raise OSError(errno.EROFS, os.strerror(errno.EROFS), path)

    @contextlib.contextmanager
    def paused(self) -> Iterator[bool]:
        """Nothing that this thread does meanwhile is watched. It yields whether that was so before."""
        was_paused = getattr(self.busy, "now", False)
        self.busy.now = True
        try:
            yield was_paused
        finally:
            self.busy.now = was_paused

    def on_change(self, event: str, arguments: tuple[Any, ...]) -> None:
        """A folder that is there already is not changed by `mkdir`. Only the kernel can follow a `dir_fd`."""
        has_folder = event in ("os.remove", "os.rmdir", "os.mkdir") and arguments[-1] not in (-1, None)
        for path in [] if has_folder else [absolute(arguments[index]) for index in CHANGES[event]]:
            if event != "os.mkdir" or not os.path.isdir(path):
                self.guard(path)

    def audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if (event not in self.handlers and event not in CHANGES) or getattr(self.busy, "now", False):
            return
        with self.paused():
            if (caller := calling_file()) != self.caller:
                if os.path.dirname(caller) != os.path.dirname(self.caller):
                    self.read_loader_logs()
                    self.caller = caller
                    self.write("caller", "", "")  # What native code does next is put down to it.
                self.caller = caller
            if event in CHANGES:
                self.on_change(event, arguments)
            else:
                self.handlers[event](*arguments)

    def on_host(self, host: Any) -> None:
        name = os.fsdecode(host or "")
        if name not in ("", "localhost", "0.0.0.0", "::", "::1", os.uname().nodename) and not name.startswith("127."):
            self.is_offline = True
            self.write("host", name, "")

    def on_lookup(self, host: Any) -> None:
        """The interposer does not see this older way to look a name up."""
        self.is_offline = False
        self.on_host(host)
        if self.is_offline and not re.fullmatch(r"[\d.]+", host):
            raise sys.modules["socket"].gaierror(-3, "Temporary failure in name resolution")

    def on_database(self, name: Any) -> None:
        if os.path.isfile(absolute(name)):
            self.on_open(name, "", os.O_RDONLY)
        elif absolute(name) and not os.fsdecode(name).startswith((":memory:", "file:")) and name:
            self.guard(absolute(name))

    def on_look(self, path: str, function: str) -> None:
        """To ask for a file's size, or whether it is there, is to use it. A program is often sought and not needed."""
        folder = os.path.dirname(path)
        if not path or f"{path}/".startswith(self.quiet) or self.sought.get(folder, 0) > MOST_SOUGHT_IN_A_FOLDER:
            return
        self.sought[folder] = self.sought.get(folder, 0) + 1
        self.note("sought", path, path)
        if function == "stat" and os.path.isfile(path) and not os.access(path, os.X_OK) and not path.endswith(".py"):
            self.caller = calling_file()
            self.note("file", path, path)

    def on_open(self, name: Any, _: Any, flags: int) -> None:
        path = absolute(name)
        if flags & (os.O_WRONLY | os.O_RDWR):
            self.guard(path)
            if not flags & os.O_CREAT:
                self.on_open(name, "", os.O_RDONLY)
        elif path.endswith((".py", ".pyc")) and is_importing():
            folder, file = os.path.split(path)
            is_cached = folder.endswith("/__pycache__")
            self.on_module(f"{os.path.dirname(folder)}/{file.split('.')[0]}.py" if is_cached else path)
        elif path:
            self.refuse_if_due(path)
            self.note("file" if os.path.isfile(path) else "sought", path, path)

    def on_module(self, path: str) -> None:
        if path and not (path.startswith(STDLIB) and "-packages/" not in path):
            try:
                self.refuse_if_due(path)
            except FileNotFoundError:
                raise ModuleNotFoundError(f"No module at {path!r}") from None
            self.note("module", module_at(path)[1], path)

    def on_extension(self, path: str) -> None:
        """What it loads as it starts is its own package's doing."""
        self.on_module(path)
        if path and self.caller and not path.startswith(STDLIB) and "/_cffi_backend." not in path:
            self.read_loader_logs()
            self.caller = path

    def on_listing(self, name: Any) -> None:
        path = absolute(name or ".")
        if path and not is_importing() and path not in map(absolute, sys.path):
            self.refuse_if_due(path)
            self.note("file" if os.path.isdir(path) else "sought", path, path)

    def find_program(self, word: str, env: Any = None) -> tuple[str, str]:
        """Its name if `PATH` leads to it, or else its path; and its path."""
        folders = os.pathsep.join(folder for folder in os.get_exec_path(env) if not folder.startswith(self.folder))
        path = absolute(shutil.which(word, path=folders))
        return (os.path.basename(path) if shutil.which(os.path.basename(path), path=folders) == path else path), path

    def on_start(self, program: Any, words: Any, env: Any, cwd: Any = None) -> None:
        word = os.fsdecode(program) if absolute(program) else ""
        name, path = self.find_program(os.path.join(absolute(cwd), word) if "/" in word else word, env)
        if path and self.caller:
            self.refuse_if_due(path)
            self.note("program", name, path)
            if name in ("sh", "bash") and len(words) > 2 and words[1] == "-c":
                self.on_shell(os.fsdecode(words[2]), env)

    def on_shell(self, line: str, env: Any) -> None:
        """The dynamic loader tells of most programs that a shell starts, but not of scripts and static ones."""
        for word in re.findall(r"(?:^|[|;&(\n])\s*([\w./+-]+)", line):
            name, path = self.find_program(word, env)
            if path and not self.refusal_of(path):
                self.note("program", name, path)

    def read_loader_logs(self) -> None:
        if os.getpid() != self.performer:
            return
        for log in sorted(os.scandir(f"{self.folder}/loader"), key=lambda log: log.name):
            start = self.read_so_far.get(log.name, 0)
            if log.stat().st_size > start:
                with open(log, "rb") as file:
                    file.seek(start)
                    whole_lines = file.read().rpartition(b"\n")[0]
                self.read_so_far[log.name] = start + len(whole_lines) + 1
                for line in os.fsdecode(whole_lines).split("\n"):
                    self.on_loader_line(line)

    def on_loader_line(self, line: str) -> None:
        """One of those that glibc writes under `LD_DEBUG=files`."""
        if asked := ASKED_FOR.search(line):
            name, how, by = asked.groups()
            if name in self.refused and "/" not in name:
                self.write("refused", name, "")
            elif how != "needed" and not os.path.basename(by).startswith(("libc.so", "libc-")):
                self.opened_as[os.path.basename(name)] = name
        elif reported := REPORTED.search(line):
            what, text = reported.group(1, 2)
            if what.startswith("calling"):
                self.note("binary", text, os.path.realpath(text))
            elif what.startswith("initialize"):
                name, path = self.find_program(text)
                if path and path != sys.executable:
                    self.note("program", name, path)
            elif (name := self.opened_as.pop(os.path.basename(text), "")) and ("module", text) not in self.noted:
                self.note("library", absolute(name) if "/" in name else name, absolute(text))

    def end_step(self) -> None:
        with self.paused():
            self.read_loader_logs()
            self.caller = HERE

    def watch_variables(self) -> None:
        """Notes those that it asks for in vain."""
        variables: Any = type(os.environ)
        look_up = variables.__getitem__

        def watched(environ: Any, name: Any) -> Any:
            try:
                return look_up(environ, name)
            except KeyError:
                with self.paused() as was_paused:
                    if not was_paused and ("variable", os.fsdecode(name)) not in self.noted:
                        self.caller = calling_file()
                        self.note("variable", os.fsdecode(name), "")
                raise

        variables.__getitem__ = watched

    def watch_searches(self) -> None:
        import ctypes.util

        search = ctypes.util.find_library

        def find_library(name: str) -> str | None:
            found = search(name)
            self.audit("import", ("", ""))
            with self.paused():
                if found in self.refused:
                    self.write("refused", found, "")
                elif found:
                    self.note("library", found, "")
            return None if found in self.refused else found

        ctypes.util.find_library = find_library


class Hiding:
    """A function of `os` that notes what is sought, and finds nothing that is refused.

    Unlike a function, it never becomes a method.
    """

    def __init__(self, watch: Watch, name: str) -> None:
        self.watch, self.function, self.__name__ = watch, getattr(os, name), name
        for able in (os.supports_dir_fd, os.supports_effective_ids, os.supports_fd, os.supports_follow_symlinks):
            if self.function in able:
                able.add(self)

    def __call__(self, path: Any, *arguments: Any, **options: Any) -> Any:
        watch = self.watch
        with watch.paused() as was_paused:
            whole = "" if was_paused or options.get("dir_fd") is not None else absolute(path)
            if key := watch.refusal_of(whole):
                watch.write("refused", key, "")
                path = f"{watch.folder}/absent/{os.path.basename(whole)}"
            else:
                watch.on_look(whole, self.__name__)
        try:
            return self.function(path, *arguments, **options)
        except FileNotFoundError as error:
            error.filename = whole if key else error.filename
            raise


class Sleep:
    """Stands for `time.sleep`. It is no use to wait before the network is tried again."""

    def __init__(self, watch: Watch) -> None:
        self.watch, self.sleep, self.__name__ = watch, time.sleep, "sleep"

    def __call__(self, seconds: float) -> None:
        was_offline, self.watch.is_offline = self.watch.is_offline, False
        self.sleep(min(seconds, 0.01) if was_offline else seconds)


def run_hidden_sitecustomize() -> None:
    hidden = importlib.machinery.PathFinder.find_spec(__name__, [path for path in sys.path if path != HERE])
    if hidden and hidden.loader:
        hidden.loader.exec_module(importlib.util.module_from_spec(hidden))


def start(folder: str) -> Watch:
    watch = Watch(folder)
    with contextlib.suppress(ImportError):
        watch.watch_searches()
    for name in ("access", "lstat", "stat"):
        setattr(os, name, Hiding(watch, name))
    vars(time)["sleep"] = Sleep(watch)
    watch.watch_variables()
    sys.addaudithook(watch.audit)
    return watch


if __name__ == "sitecustomize" and "CSWBUILD_WATCH" in os.environ:
    run_hidden_sitecustomize()
    WATCH = start(os.environ["CSWBUILD_WATCH"])
