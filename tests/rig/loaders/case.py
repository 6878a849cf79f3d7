"""A loader with what it needs around it, and the steps that several loaders take to set that up."""

import os
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from textwrap import dedent
from urllib.parse import urlsplit

from rig.servers import serving

# What most of the loaders' files and servers hold. It is both JSON and one line of text.
TOKENS = "[11, 12, 13, 14]\n"


@dataclass
class Scene:
    """The user node, for one case. The folders exist, and none of them lies inside `mounted`."""

    home: Path  # Also the job's working folder and the folder of its script. It is not mounted.
    mounted: Path  # The job mounts this folder.
    elsewhere: Path  # This folder is on no mount.
    package: Path  # The folder `zoo` itself, which is the package of an editable project.
    site: Path  # The venv's site-packages.
    env: dict[str, str] = field(default_factory=dict)  # The job's variables.
    prelude: str = ""  # The job's script runs this, as `__main__`, before it imports the loader.
    arguments: list[str] = field(default_factory=list)  # Further words for the job's command.
    stack: ExitStack = field(default_factory=ExitStack)  # Close it after the job, to stop servers and remove folders.
    constants: dict[str, object] = field(default_factory=dict)  # Further names for the loader's source.


@dataclass(frozen=True)
class Case:
    name: str
    source: str  # A module whose `batches()` gives an iterable of JSON-like batches, which may never end.
    clue: str | Callable[[Scene], str] | None = None  # A report that names the cause of the failure contains this.
    prepare: Callable[[Scene], None] | None = None
    mended: bool = False  # It lacks only a library or a program of this machine, which a job ships by itself.

    def install(self, scene):
        """Prepares the scene, and saves the loader as the module `zoo.loader`."""
        if self.prepare:
            self.prepare(scene)
        constants = {"HOME": scene.home, "MOUNTED": scene.mounted, "ELSEWHERE": scene.elsewhere, **scene.constants}
        lines = [f"{name} = {str(value) if isinstance(value, Path) else value!r}" for name, value in constants.items()]
        write(scene.package / "loader.py", "\n".join([*lines, self.source]))

    def clue_in(self, scene):
        """The clue as text, once the case is installed in `scene`."""
        return self.clue(scene) if callable(self.clue) else self.clue


def case(cases, source, clue=None, mended=False):
    """Adds a case to `cases`. The decorated function is its `prepare`, and gives it its name."""

    def add(prepare):
        cases.append(Case(prepare.__name__.replace("_", "-"), dedent(source), clue, prepare, mended))
        return prepare

    return add


def write(path, content=TOKENS):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else dedent(content).encode())
    return path


def prepend_path(scene, variable, folder):
    """Does what `module load` does to a list of folders."""
    rest = scene.env.get(variable, os.defpath if variable == "PATH" else "")
    scene.env[variable] = f"{folder}:{rest}" if rest else str(folder)


def local_folder(scene, parent):
    """A new folder in the user node's own `/tmp` or `/dev/shm`, which a job of any user can read."""
    folder = Path(scene.stack.enter_context(tempfile.TemporaryDirectory(dir=parent)))
    folder.chmod(0o755)
    return folder


class TokensHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Length", str(len(TOKENS)))
        self.end_headers()
        self.wfile.write(TOKENS.encode())

    def log_message(self, *_):
        pass


def serve_tokens(scene):
    """Starts a server on loopback that answers any request with `TOKENS`, and returns its port."""
    return urlsplit(scene.stack.enter_context(serving(TokensHandler))).port


def serve_tokens_as(scene, host):
    """Makes `host` lead to such a server, in the job's own process only. The name exists nowhere else."""
    scene.prelude += dedent(f"""
        import socket

        def resolve(host, port, *rest, real=socket.getaddrinfo, **options):
            if host == {host!r}:
                host, port = "127.0.0.1", {serve_tokens(scene)}
            return real(host, port, *rest, **options)

        socket.getaddrinfo = resolve
    """)
