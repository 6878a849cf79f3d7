"""A real docker-registry on loopback, with the log of what it was asked."""

import json
import re
import ssl
import subprocess
import time
import uuid
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPSConnection

from rig.commands import run

USER = "builder"
PASSWORD = "p@ss: w0rd/with+marks"


@dataclass
class Request:
    method: str
    path: str
    status: int

    @property
    def sends_blob(self):
        return self.method in ("PUT", "PATCH") and "/blobs/uploads/" in self.path

    @property
    def fetches_blob(self):
        return self.method == "GET" and "/blobs/sha256:" in self.path

    @property
    def puts_manifest(self):
        return self.method == "PUT" and "/manifests/" in self.path

    @property
    def only_reads_or_claims(self):
        return self.method in ("GET", "HEAD") or (self.puts_manifest and "-by-" in self.path)


def htpasswd_auth(folder):
    """The `auth` setting of a registry that takes USER and PASSWORD."""
    run("htpasswd", "-Bic", folder / "htpasswd", USER, input=PASSWORD)
    return {"htpasswd": {"realm": "tests", "path": str(folder / "htpasswd")}}


class Registry:
    """Runs for the length of a `with` block."""

    def __init__(self, folder, certificate=None, auth=None):
        self.folder = folder
        self.certificate = certificate
        self.config = {
            "version": "0.1",
            "log": {"level": "info"},
            "storage": {"filesystem": {"rootdirectory": str(folder / "storage")}, "delete": {"enabled": True}},
            "http": {"addr": "127.0.0.1:0", "secret": "tests"},
        }
        if certificate:
            self.config["http"]["tls"] = {"certificate": str(certificate.path), "key": str(certificate.key)}
        if auth:
            self.config["auth"] = auth
        self._taken = 0

    def __enter__(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        config = self.folder / "config.yml"
        config.write_text(json.dumps(self.config))
        with open(self.folder / "access.log", "w") as access, open(self.folder / "server.log", "w") as server:
            self._process = subprocess.Popen(["docker-registry", "serve", config], stdout=access, stderr=server)
        try:
            self.host = self._await("server.log", r"listening on (127\.0\.0\.1:\d+)")[1]
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()

    def new_repository(self):
        return f"{self.host}/tests/{uuid.uuid4().hex[:12]}"

    def all_tags(self, repository):
        """Read from the registry's disk, so that it needs no login."""
        return sorted(path.name for path in self._manifests(repository).glob("tags/*"))

    def tags(self, repository):
        """All but users' claims."""
        return [tag for tag in self.all_tags(repository) if not re.match(r"csw-\w{16}-by-", tag)]

    def tagged(self, repository):
        """The digest of each tag."""
        folder = self._manifests(repository) / "tags"
        return {tag: (folder / tag / "current/link").read_text() for tag in self.tags(repository)}

    def has_manifest(self, repository):
        return self._manifests(repository).exists()

    def take_requests(self):
        """The requests since the last call, in the order in which they ended."""
        marker = f"/marker-{uuid.uuid4().hex}"
        self._get(marker)
        log = self._await("access.log", marker).string
        fresh, self._taken = log[self._taken :], len(log)
        found = re.findall(r'"([A-Z]+) (/v2/\S*) HTTP/[\d.]+" (\d+)', fresh)
        return [Request(method, path, int(status)) for method, path, status in found]

    def _manifests(self, repository):
        return self.folder / "storage/docker/registry/v2/repositories" / repository.partition("/")[2] / "_manifests"

    def _get(self, path):
        if self.certificate:
            connection = HTTPSConnection(self.host, context=ssl.create_default_context(cafile=self.certificate.path))
        else:
            connection = HTTPConnection(self.host)
        connection.request("GET", path)
        connection.getresponse().read()
        connection.close()

    def _await(self, log, pattern):
        deadline = time.monotonic() + 60
        while not (found := re.search(pattern, (self.folder / log).read_text())):
            assert self._process.poll() is None, (self.folder / "server.log").read_text()
            assert time.monotonic() < deadline, f"`{pattern}` never appeared in {self.folder / log}"
            time.sleep(0.01)
        return found
