"""A proxy on loopback that stands in front of a real registry and breaks what it is told to."""

import itertools
import random
import socket
import struct
import threading
import uuid
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler
from urllib.parse import urlsplit

from rig.bases import debian_files, tar_of
from rig.images import copy_image, write_layout
from rig.product import Cswbuild
from rig.registry import PASSWORD, USER
from rig.servers import serving
from rig.tokens import LOGIN
from rig.venvs import Venv
from rig.wheels import make_wheel

FAULTS = ["reset", "stall", "stalled-body", "truncated", "429", "500", "503", "expired"]


@dataclass
class Answer:
    status: int
    headers: dict = field(default_factory=dict)
    body: bytes = b""


class Relay(BaseHTTPRequestHandler):
    """One request. A rule sees it, and returns None to pass it on, the name of a fault, or an `Answer`."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    proxy: "Proxy"

    def handle(self):
        with suppress(ConnectionError):
            if self.connection.recv(1, socket.MSG_PEEK) != b"\x16":
                return super().handle()
            self.connection.recv(65536)  # A TLS greeting.
            self.wfile.write(b"HTTP/1.1 400 Bad Request\r\n\r\n")

    def relay(self):
        self.path = urlsplit(self.path)._replace(scheme="", netloc="").geturl()
        size = int(self.headers["Content-Length"] or 0)
        self.body = self.rfile.read(size)
        if len(self.body) < size:
            return self.reset()
        verdict = self.proxy.rule(self)
        if isinstance(verdict, Answer):
            return self.send(verdict)
        if verdict == "reset":
            return self.reset()
        if verdict == "stall":
            return self.stall()
        if verdict in ("429", "500", "503"):
            return self.send(Answer(int(verdict), {"Retry-After": "0"}))
        self.send(self.forward(expire=verdict == "expired"), cut=verdict in ("truncated", "stalled-body"))
        if verdict == "stalled-body":
            self.stall()

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = relay

    def forward(self, expire=False):
        """Each token gets a serial number, so that one of them can expire for good."""
        headers = dict(self.headers)
        token, _, serial = headers.get("Authorization", "").partition("~")
        if serial:
            if expire:
                self.proxy.expired.add(serial)
            headers["Authorization"] = "Bearer expired" if serial in self.proxy.expired else token
        if not self.path.startswith("/token"):
            return self.ask(self.proxy.upstream, headers)
        answer = self.ask(urlsplit(self.proxy.realm).netloc, headers)
        serial = uuid.uuid4().hex
        if expire:
            self.proxy.expired.add(serial)
        answer.body = answer.body.replace(b'", "expires_in', f'~{serial}", "expires_in'.encode())
        return answer

    def ask(self, host, headers):
        connection = HTTPConnection(host)
        connection.request(self.command, self.path, self.body or None, headers)
        response = connection.getresponse()
        answer = Answer(response.status, dict(response.getheaders()), response.read())
        connection.close()
        if challenge := self.proxy.realm and answer.headers.get("Www-Authenticate"):
            answer.headers["Www-Authenticate"] = challenge.replace(self.proxy.realm, f"http://{self.proxy.host}/token")
        return answer

    def send(self, answer, cut=False):
        """A cut answer ends halfway through its body, or through its headers if it has none."""
        headers = {name: value for name, value in answer.headers.items() if name != "Transfer-Encoding"}
        if self.command != "HEAD" or "Content-Length" not in headers:
            headers["Content-Length"] = len(answer.body)
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        message = f"HTTP/1.1 {answer.status} Status\r\n{lines}\r\n".encode() + answer.body
        self.wfile.write(message[: -(len(answer.body or message) // 2)] if cut else message)
        self.close_connection = cut

    def reset(self):
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.rfile.close()
        self.connection.close()
        self.close_connection = True

    def stall(self):
        self.rfile.read(1)  # Until the client hangs up.
        self.close_connection = True

    def log_message(self, *_):
        pass


@dataclass
class Proxy:
    upstream: str
    realm: str | None
    rule: object
    host: str = ""
    expired: set = field(default_factory=set)

    def front(self, name):
        """The name of an image or a repository of the registry, by way of this proxy."""
        return name.replace(self.upstream, self.host)


@contextmanager
def proxying(registry, rule=lambda _: None):
    realm = getattr(registry, "config", {}).get("auth", {}).get("token", {}).get("realm")
    proxy = Proxy(registry.host, realm, rule)
    with serving(type("Handler", (Relay,), {"proxy": proxy})) as url:
        proxy.host = urlsplit(url).netloc
        yield proxy


class BreakNth:
    """A rule that breaks one request, counted from 0."""

    def __init__(self, number, fault):
        self.number, self.fault = number, fault
        self.broken = None
        self._counter = itertools.count()
        self._lock = threading.Lock()

    def __call__(self, request):
        with self._lock:
            if next(self._counter) != self.number:
                return None
        self.broken = f"{request.command} {request.path}"
        return self.fault


class SmallBuild:
    """A venv of one package and a base that only looks like a Python, which is all that a push needs."""

    def __init__(self, folder, registry):
        self.folder, self.registry = folder, registry
        wheel = make_wheel(folder, "table", files={"table/data.bin": random.Random(0).randbytes(700_000)})
        self.venv = Venv.make(folder / "venv", wheel)
        files = debian_files(r"usr/bin/dash|usr/lib/[^/]+/libc\.so\.6|usr/lib/python3\.11/os\.py")
        files["usr/bin/python3.11"] = files.pop("usr/bin/dash")
        self.layout = write_layout(folder / "base", [tar_of(files)], {"Env": ["PATH=/usr/bin"]})
        self.base = f"{registry.new_repository()}:base"
        copy_image(self.layout, self.base, f"--dest-creds={USER}:{PASSWORD}")
        self.digest = Cswbuild(folder / "home").build(self.venv, "--base", self.layout).report["digest"]

    def push(self, rule, *arguments, relayed=True, repository=None, **options):
        """With an empty cache. A base that is `relayed` has a host of its own, and so cannot be mounted."""
        cswbuild = Cswbuild(self.folder / uuid.uuid4().hex)
        repository = repository or self.registry.new_repository()
        with proxying(self.registry, rule) as target, proxying(self.registry, rule) as source:
            logins = ", ".join(f'"{proxy.host}": {{"auth": "{LOGIN}"}}' for proxy in (source, target))
            (cswbuild.home / "auth.json").write_text(f'{{"auths": {{{logins}}}}}')
            places = [
                "--base",
                (source if relayed else target).front(self.base),
                "--registry",
                target.front(repository),
            ]
            env = {"REGISTRY_AUTH_FILE": cswbuild.home / "auth.json"}
            return cswbuild.build(self.venv, *places, "--tag", "v1", *arguments, env=env, **options)

    def check_push(self, rule, *arguments, **options):
        """The registry itself refuses a manifest whose blobs it has not verified."""
        repository = options.pop("repository", None) or self.registry.new_repository()
        result = self.push(rule, *arguments, repository=repository, **options)
        assert result.report["digest"] == self.digest
        assert self.registry.tagged(repository) == dict.fromkeys([result.report["tag"], "v1"], self.digest)
        return result

    def cases(self):
        """Each fault at each request of a build, with a base that is relayed and with one that is mounted."""
        found = []
        for relayed in (True, False):
            seen = []
            self.check_push(seen.append, relayed=relayed)
            found += itertools.product([relayed], range(len(seen)), FAULTS)
        return found

    def survive(self, case):
        relayed, number, fault = case
        rule = BreakNth(number, fault)
        try:
            self.check_push(rule, *(["--timeout", "1"] if "stall" in fault else []), relayed=relayed)
        except AssertionError as error:
            raise AssertionError(f"{case} at {rule.broken}: {error}") from error
        assert rule.broken, case
