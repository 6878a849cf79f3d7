"""Small HTTP servers on loopback, and certificates for them."""

import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import ThreadingHTTPServer
from pathlib import Path

from rig.commands import run


class Server(ThreadingHTTPServer):
    request_queue_size = 128


@contextmanager
def serving(handler):
    """Yields the URL of a server that answers with `handler`."""
    with Server(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def refusing():
    """Yields a HOST:PORT that refuses connections, and that nothing else can take meanwhile."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


@dataclass
class Certificate:
    """Self-signed for 127.0.0.1, so it is its own trust root."""

    path: Path
    key: Path

    @classmethod
    def make(cls, folder):
        made = cls(folder / "certificate.pem", folder / "key.pem")
        request = "req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=tests -addext subjectAltName=IP:127.0.0.1"
        run("openssl", *request.split(), "-out", made.path, "-keyout", made.key)
        return made


@contextmanager
def listening(command):
    """Runs `command(port)`, and yields its URL once it takes connections."""
    with refusing() as host:
        port = int(host.partition(":")[2])
    with subprocess.Popen([str(word) for word in command(port)]) as process:
        try:
            while True:
                assert process.poll() is None
                with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.02)
            yield f"http://{host}"
        finally:
            process.kill()
